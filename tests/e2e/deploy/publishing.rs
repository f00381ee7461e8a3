//! What a release would publish. Nothing is pushed.

use std::process::Command;

use super::{objects_from, of_kind};
use crate::support::{Object, Ran, Scratch, read, repo, stdout_of, tool, yaml};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn make(arguments: &[&str]) -> Command {
    let mut make = Command::new("make");
    make.args(arguments).current_dir(repo(""));
    make
}

#[test]
#[ignore = "needs make: make test"]
fn only_the_versions_own_tag_is_published() {
    stdout_of(make(&["check-tag"]).env("TAG", format!("v{VERSION}")));
    for tag in ["", VERSION, "v99.0.0"] {
        let refusal = Ran::from(make(&["check-tag"]).env("TAG", tag)).exits(2).stderr;
        assert!(refusal.contains(&format!("says {VERSION}")), "{refusal}");
    }
}

#[test]
#[ignore = "needs Helm: make test"]
fn the_packed_chart_runs_the_published_image() {
    let target = Scratch::new();
    let mut chart = make(&["chart", "REGISTRY=registry.example/Owner"]);
    stdout_of(chart.env("CARGO_TARGET_DIR", target.path()));

    let mut helm = tool("helm");
    helm.args(["template", "--set=monitoring.dashboard=true,monitoring.alerts=true"])
        .arg(target.path().join(format!("files/podplacer-{VERSION}.tgz")));
    let objects = objects_from(helm.env("HOME", target.path()));
    let image = of_kind(&objects, "Deployment").template().text("/spec/containers/0/image");
    assert_eq!(image, format!("registry.example/owner/podplacer:{VERSION}"));
}

#[test]
#[ignore = "needs make: make test"]
fn the_workflows_run_only_ci_and_targets_that_exist() {
    let mut commands = Vec::new();
    for name in ["ci", "release"] {
        let workflow = yaml(&read(&format!(".github/workflows/{name}.yaml")));
        let steps =
            workflow["jobs"].as_object().unwrap().values().flat_map(|job| job.items("/steps"));
        commands.extend(steps.filter_map(|step| step["run"].as_str().map(String::from)));
    }
    assert!(
        [".ci/run", "make publish"].iter().all(|command| commands.contains(&(*command).into()))
    );
    for command in commands.iter().filter(|command| *command != ".ci/run") {
        let targets = command.strip_prefix("make ").expect(command).split(' ');
        stdout_of(make(&["--dry-run", "REGISTRY=registry.example/owner"]).args(targets));
    }
}
