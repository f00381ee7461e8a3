//! The shipped recipes work together.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, Scratch, binary, example_policy, read, repo, yaml};

/// The recipes, in the order of the ConfigMaps that their pages create.
fn recipes_in_name_order() -> Vec<String> {
    let pages = fs::read_dir(repo("docs/recipes")).expect("the recipes can be read").map(|page| {
        fs::read_to_string(page.expect("the recipes can be read").path())
            .expect("the recipes can be read")
    });
    let pages = pages.collect::<String>();
    let created = pages.lines().filter_map(|line| {
        let (name, file) = line.split_once("create configmap ")?.1.split_once(' ')?;
        Some((name, file.rsplit_once('/')?.1.strip_suffix(".yaml")?))
    });
    let mut created: Vec<_> = created.collect();
    created.sort_unstable();
    created.into_iter().map(|(_, recipe)| recipe.to_owned()).collect()
}

/// A workload's namespace belongs to a team, so that the tenants' rules compete for the workload.
#[test]
fn each_recipes_tests_pass_in_a_teams_namespace_with_all_the_others_installed() {
    let files = Scratch::new();
    let mut recipes = recipes_in_name_order();
    // Karpenter's recipe stands in for the tenants' recipe.
    recipes.retain(|recipe| recipe != "karpenter");
    let policies: Vec<_> = recipes
        .iter()
        .map(|name| files.write(&format!("{name}.yaml"), example_policy(name)))
        .collect();
    Ran::from(binary().args(["check", "--strict"]).args(&policies)).exits(0);

    for (recipe, namespace) in [("tekton", "ci"), ("shipwright", "default"), ("kueue", "research")]
    {
        let mut suite = yaml(&read(&format!("deploy/policies/{recipe}.test.yaml")));
        let team = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": {"team": "shop", "ml": "true"}}});
        let manifests = suite["manifests"].as_array().into_iter().flatten().cloned().chain([team]);
        suite["manifests"] = manifests.collect();
        suite["policy"] = json!(policies);
        let tests = suite["tests"].as_array_mut().unwrap();
        // A workload that the recipe leaves alone goes to its team's nodes.
        tests.retain(|test| test["expect"]["nodeSelector"] != json!({}));
        for test in tests {
            if let Some(Value::Array(rules)) = test["expect"].get_mut("rules") {
                rules.insert(0, "teams".into());
            }
        }
        Ran::from(binary().arg("test").arg(files.write("all.test.yaml", suite.to_string())))
            .exits(0);
    }
    for recipe in ["flux", "flux-v1", "knative", "fleet", "tenants"] {
        let mut suite = yaml(&read(&format!("deploy/policies/{recipe}.test.yaml")));
        suite["policy"] = json!(policies);
        Ran::from(binary().arg("test").arg(files.write("all.test.yaml", suite.to_string())))
            .exits(0);
    }
}
