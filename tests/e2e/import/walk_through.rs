//! The commands of the adoption guide, run in order by a shell, as a reader would paste them.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::thread;

use super::mutator::{self, MUTATED};
use super::{agent, first_pod_of, placement, successor};
use crate::support::{
    Cluster, FALLBACK_API, Object, Ran, Release, Scratch, binary, code_block_under, code_blocks,
    deployment, pod, repo, tool, wait_until, yaml,
};

const PAGE: &str = "docs/adopting.md";
/// Only root may listen on the Service's usual port.
const HELM: &str = r#"helm() { command helm "$@" --set service.port=19443; }"#;

/// A directory that holds the checkout's chart, and the three programs that the guide uses.
struct Desk<'a> {
    cluster: &'a Cluster,
    directory: Scratch,
}

impl<'a> Desk<'a> {
    fn new(cluster: &'a Cluster) -> Self {
        let directory = Scratch::new();
        let link = |target: &std::ffi::OsStr, name| {
            symlink(target, directory.path().join(name)).expect("a link");
        };
        link(repo("deploy").as_os_str(), "deploy");
        link(binary().get_program(), "podplacer");
        link(tool("helm").get_program(), "helm");
        link(tool("kubectl").get_program(), "kubectl");
        Self { cluster, directory }
    }

    /// Runs the commands under `heading`, each of which must succeed, and returns their output.
    fn follow(&self, heading: &str) -> String {
        let commands = code_block_under(PAGE, heading, "sh");
        let home = self.directory.path();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", &format!("{HELM}\n{commands}")]).current_dir(home).env_clear();
        shell.env("PATH", format!("{}:/usr/bin:/bin", home.display())).env("HOME", home);
        shell.env("KUBECONFIG", &self.cluster.kubeconfig).env("IMAGE", "example/podplacer");
        Ran::from(&mut shell).exits(0).stdout
    }

    /// Follows the step that installs, and plays the kubelet for Helm's `--wait`.
    fn install(&self) -> Release<'a> {
        thread::scope(|scope| {
            let helm = scope.spawn(|| self.follow("3. Install"));
            wait_until("podplacer has Pods", || {
                self.cluster.pods_in("podplacer-system").len() == 2
            });
            let release = Release::installed(self.cluster, "podplacer", "podplacer-system");
            release.start_replica();
            release.start_replica();
            self.cluster.play_kubelets("podplacer-system");
            helm.join().expect("Helm succeeds");
            release
        })
    }
}

#[test]
#[ignore = "needs a control plane: make test"]
fn the_guide_leads_from_another_mutator_to_an_enforced_policy() {
    let cluster = &Cluster::start_with(&FALLBACK_API);
    cluster.add_node("general", "", &[]);
    let team = "namespaceObject.metadata.labels['team']";
    let placing = mutator::select_pool("true", team).into_iter();
    mutator::install(cluster, placing.chain([mutator::tolerate("true", "dedicated", team)]));
    let workloads = ["billing", "search", "shop"].map(|team| {
        cluster.add_node(team, &format!("pool={team}"), &[&format!("dedicated={team}:NoSchedule")]);
        cluster.add_namespace(team, &format!("team={team},{MUTATED}=on"));
        mutator::wait_for_mark(cluster, team, "on");
        let workload = cluster.api.create(&deployment(team, "api"));
        (cluster.scheduled_pod_of(&workload), workload)
    });
    cluster.add_namespace("logging", "");
    let agent = cluster.api.create(&agent("logging", "fluent-bit"));
    let intruder = pod("shop", "intruder")
        .with_pod_spec(yaml("tolerations: [{key: dedicated, value: search}]"));

    let desk = Desk::new(cluster);
    desk.follow("1. Import");
    assert!(!desk.follow("2. Preview").contains("From another mutator"));
    let _podplacer = desk.install();
    desk.follow("4. Opt in");
    let status = desk.follow("5. Wait until it is in force");
    assert!(
        status.contains("3 enabled") && status.contains("would refuse 0 workloads"),
        "{status}"
    );
    cluster.admits(&intruder);
    desk.follow("6. Remove the old mutator");
    mutator::wait_for_mark(cluster, "shop", "");
    desk.follow("7. Enforce");

    assert!(cluster.api.dry_run(&intruder).refused().contains("reservation dedicated"));
    cluster.admits(&successor(&agent, &first_pod_of(cluster, &agent)));
    for (running, workload) in &workloads {
        assert_eq!(placement(&cluster.admits(&successor(workload, running))), placement(running));
        assert_eq!(cluster.pods_of(workload)[0].name(), running.name());
    }
}

#[test]
fn the_readmes_five_commands_are_the_guides() {
    let guide = code_blocks(PAGE, "sh").concat();
    let mut steps = guide.lines();
    for line in code_block_under("README.md", "Install", "sh").lines() {
        assert!(steps.any(|step| step == line), "{PAGE} lacks {line:?}, or has it earlier");
    }
}
