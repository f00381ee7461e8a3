//! The README and the reference pages say what is so.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{
    Object, Scratch, Webhook, binary, code_block_under, code_blocks, example_policy, patched, pod,
    read, repo, review, run_console_examples, stdout_of, yaml,
};

#[test]
fn the_readme_shows_what_explain_prints() {
    run_console_examples("README.md");
}

#[test]
fn the_policy_references_examples_pass_a_strict_check() {
    let (files, mut examples) = (Scratch::new(), code_blocks("docs/policy.md", "yaml"));
    examples.retain(|example| !example.starts_with("# The Pod"));
    assert!(!examples.is_empty());
    for example in examples {
        stdout_of(binary().args(["check", "--strict"]).arg(files.write("policy.yaml", example)));
    }
}

/// An example is a policy, perhaps a block with what the Pod has, and then a block with what it gets.
/// A comment in that last block shows a warning. Every Pod has the label `app=db`.
#[test]
fn the_policy_references_pods_get_what_it_shows() {
    let (mut policy, mut sent, mut checked) = (String::new(), example_pod("{}"), 0);
    for block in code_blocks("docs/policy.md", "yaml") {
        if block.starts_with("# The Pod has") {
            sent = example_pod(&block);
        } else if block.starts_with("# The Pod gets") {
            let response = Webhook::serving(&policy).ask("/mutate", &review(&sent));
            assert_eq!(patched(&sent, &response)["spec"], example_pod(&block)["spec"], "{block}");
            let shown: Vec<_> =
                block.lines().filter_map(|line| line.strip_prefix("# Warning: ")).collect();
            assert_eq!(messages(&response), shown, "{block}");
            checked += 1;
        } else {
            (policy, sent) = (block, example_pod("{}"));
        }
    }
    assert!(checked >= 6, "only {checked} examples were found");
}

#[test]
fn the_policy_reference_shows_what_each_way_to_settle_a_conflict_does() {
    let (page, policy) =
        (read("docs/policy.md"), code_block_under("docs/policy.md", "Conflicts", "yaml"));
    let sent = example_pod("nodeSelector: {pool: web}");
    for mode in ["keep", "override", "deny"] {
        let policy = policy.replace("onConflict: keep", &format!("onConflict: {mode}"));
        let response = Webhook::serving(policy).ask("/mutate", &review(&sent));
        let row = page.lines().find(|line| line.starts_with(&format!("| `{mode}` |"))).unwrap();
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        assert_eq!(messages(&response), [cells[3]]);
        assert_eq!(response["allowed"], cells[2] != "is refused", "{row}");
        if mode != "deny" {
            let shown = cells[2].strip_prefix("gets `").expect("a selector");
            assert_eq!(patched(&sent, &response).node_selector(), &yaml(shown), "{row}");
        }
    }
}

fn example_pod(spec: &str) -> Value {
    pod("apps", "db").labelled("app=db").with_pod_spec(yaml(spec))
}

/// The warnings of a response, or its refusal.
fn messages(response: &Value) -> Vec<&str> {
    let warnings = response["warnings"].as_array().into_iter().flatten();
    let messages = warnings.chain([&response["status"]["message"]]).filter_map(Value::as_str);
    messages.map(|message| message.trim_start_matches("podplacer: ")).collect()
}

#[test]
fn the_policy_reference_shows_a_real_record() {
    let rule = "- {name: r, onConflict: override, nodeSelector: {pool: gpu}, tolerations: [{key: dedicated}]}";
    let pod = pod("apps", "web").with_pod_spec(yaml("nodeSelector: {pool: web}"));
    let placed = Webhook::serving(crate::support::policy(rule)).admit(&pod);
    let record = placed.text("/metadata/annotations/podplacer.io~1applied");
    assert_eq!(record, code_blocks("docs/policy.md", "json")[0].trim());
}

#[test]
fn the_policy_reference_lists_every_built_in_controller_and_component() {
    let (page, built_in) =
        (read("docs/policy.md"), yaml(&read("src/engine/policy/controllers.yaml")));
    for controller in built_in["controllers"].as_array().unwrap() {
        let start = format!("| `{}` ", controller.text("/name"));
        let row = page.lines().find(|line| line.starts_with(&start)).expect(&start);
        for component in controller.items("/components") {
            assert!(row.contains(&format!("`{}`", component.text("/name"))), "{row}");
        }
    }
}

fn pages(directory: &Path) -> Vec<PathBuf> {
    let entries =
        fs::read_dir(directory).expect("a directory").map(|entry| entry.expect("an entry").path());
    entries.flat_map(|path| if path.is_dir() { pages(&path) } else { vec![path] }).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in pages(&repo("docs")).into_iter().chain([repo("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(
                target.exists() && (section.is_empty() || has_section()),
                "{}: {link}",
                page.display()
            );
        }
    }
}

#[test]
fn the_sample_review_gets_a_patch() {
    let review = yaml(&code_blocks("docs/commands/README.md", "json")[0]);
    let response = Webhook::serving(example_policy("shipwright")).ask("/mutate", &review);
    assert_eq!(patched(&review["request"]["object"], &response).applied_rules(), "builds");
}
