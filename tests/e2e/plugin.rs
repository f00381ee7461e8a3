//! The binary as a kubectl plugin. It needs kubectl, but no cluster.

use crate::support::{Ran, Scratch, binary, tool};

#[test]
#[ignore = "needs kubectl: make test"]
fn kubectl_runs_it_and_its_help_says_so() {
    let directory = Scratch::new();
    let plugin = directory.path().join("kubectl-podplacer");
    std::os::unix::fs::symlink(binary().get_program(), plugin).unwrap();
    let policy = directory.write("policy.yaml", "version: 1");
    let kubectl = |arguments: &[&str]| {
        let mut kubectl = tool("kubectl");
        kubectl.env("PATH", directory.path()).env("KUBECONFIG", "/dev/null");
        Ran::from(kubectl.arg("podplacer").args(arguments))
    };
    kubectl(&["check", policy.to_str().unwrap()]).exits(0);
    assert!(kubectl(&["check"]).exits(2).stderr.contains("Usage: kubectl podplacer check"));

    let overview = kubectl(&["--help"]).exits(0).stdout;
    assert!(overview.contains("Usage: kubectl podplacer <COMMAND>"), "{overview}");
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    for name in names.filter(|name| *name != "help") {
        let help = kubectl(&[name, "--help"]).exits(0).stdout;
        let (all, through_kubectl) =
            (format!("podplacer {name}"), format!("kubectl podplacer {name}"));
        assert!(help.matches(&all).count() >= 2, "{help}");
        assert_eq!(help.matches(&all).count(), help.matches(&through_kubectl).count(), "{help}");
    }
}
