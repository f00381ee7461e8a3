//! `tests/tools.sh` on a machine without conda, against a local file server.

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use crate::support::{Ran, Scratch, read, repo, stdout_of};

/// All that the script may use. Leaving out conda and apt forces it to download.
const UTILITIES: &str = "bash awk chmod cksum curl cut flock grep gzip ln mkdir mktemp mv realpath rm sha256sum sort tar uname";

struct Machine {
    files: Scratch,
    mirror: String,
}

impl Machine {
    fn new() -> Self {
        let files = Scratch::new();
        let bin = files.path().join("bin");
        fs::create_dir(&bin).expect("a directory for PATH");
        let path = env::var_os("PATH").expect("PATH is set");
        for utility in UTILITIES.split(' ') {
            let found =
                env::split_paths(&path).map(|dir| dir.join(utility)).find(|file| file.exists());
            symlink(found.expect(utility), bin.join(utility)).expect("a link");
        }
        let mirror = serve_files(files.path().join("www"));
        Self { files, mirror }
    }

    fn script(&self, tools: &[&str]) -> Command {
        let mut command = Command::new(repo("tests/tools.sh"));
        command
            .args(tools)
            .env_clear()
            .env("PATH", self.files.path().join("bin"))
            .env("HOME", self.files.path())
            .env("PODPLACER_TOOLS_MIRROR", &self.mirror);
        command
    }

    fn refuses(&self, tool: &str) -> String {
        let ran = Ran::from(&mut self.script(&[tool])).exits(1);
        assert_eq!(ran.stdout, "");
        ran.stderr
    }

    /// A program that prints `says`.
    fn program(&self, path: &str, says: &str) -> PathBuf {
        let file = self.files.write(path, format!("#!/bin/sh\necho {says}\n"));
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).expect("it is our file");
        file
    }

    /// Lays out a release as its project does, and returns the file that is downloaded.
    fn publish(&self, tool: &str) -> PathBuf {
        let (url, checksums, member) = release_of(tool);
        let file = self.program(&format!("www/{url}"), tool);
        if let Some(member) = &member {
            self.program(&format!("staging/{member}"), tool);
            let staging = self.files.path().join("staging");
            stdout_of(Command::new("tar").arg("-czf").arg(&file).arg(member).current_dir(staging));
        }
        let digest = &stdout_of(Command::new("sha256sum").arg(&file))[..64];
        let name = url.rsplit('/').next().expect("a file name");
        let listing = match checksums.rsplit('.').next() {
            Some("sha256") => digest.into(),
            _ => format!("{}  other.zip\n{digest}  {name}\n", "0".repeat(64)),
        };
        self.files.write(&format!("www/{checksums}"), listing);
        file
    }
}

/// The download, its checksum file, and the program's path if the download is an archive.
fn release_of(tool: &str) -> (String, String, Option<String>) {
    let script = read("tests/tools.sh");
    let pin =
        |name| script.split_whitespace().find_map(|word| word.strip_prefix(name)).expect("a pin");
    let linux = if cfg!(target_arch = "aarch64") { "linux-arm64" } else { "linux-amd64" };
    let on_github = |project, version, folder: String, checksums| {
        let base = format!("github.com/{project}/releases/download/v{version}");
        (
            format!("{base}/{folder}.tar.gz"),
            format!("{base}/{checksums}"),
            Some(format!("{folder}/{tool}")),
        )
    };
    match tool {
        "etcd" => {
            let version = pin("ETCD=");
            on_github("etcd-io/etcd", version, format!("etcd-v{version}-{linux}"), "SHA256SUMS")
        }
        "promtool" => {
            let version = pin("PROMETHEUS=");
            on_github(
                "prometheus/prometheus",
                version,
                format!("prometheus-{version}.{linux}"),
                "sha256sums.txt",
            )
        }
        "helm" => {
            let url = format!("get.helm.sh/helm-v{}-{linux}.tar.gz", pin("HELM="));
            (url.clone(), url + ".sha256sum", Some(format!("{linux}/helm")))
        }
        "actionlint" => {
            let version = pin("ACTIONLINT=");
            let base = format!(
                "github.com/rhysd/actionlint/releases/download/v{version}/{tool}_{version}"
            );
            let url = format!("{base}_{}.tar.gz", linux.replace('-', "_"));
            (url, base + "_checksums.txt", Some(tool.into()))
        }
        "cargo-deny" => {
            let version = pin("CARGO_DENY=");
            let folder = format!("cargo-deny-{version}-{}-unknown-linux-musl", env::consts::ARCH);
            let url = format!(
                "github.com/EmbarkStudios/cargo-deny/releases/download/{version}/{folder}.tar.gz"
            );
            (url.clone(), url + ".sha256", Some(format!("{folder}/{tool}")))
        }
        _ => {
            let url = format!(
                "dl.k8s.io/release/v{}/bin/{}/{tool}",
                pin("KUBERNETES="),
                linux.replace('-', "/")
            );
            (url.clone(), url + ".sha256", None)
        }
    }
}

fn serve_files(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let url = format!("http://{}", listener.local_addr().expect("it is bound"));
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).expect("a request line");
            let _ = stream.write_all(&match fs::read(root.join(&path[1..])) {
                Ok(body) => [b"HTTP/1.0 200 OK\r\n\r\n", &body[..]].concat(),
                Err(_) => b"HTTP/1.0 404 Not Found\r\n\r\n".into(),
            });
        }
    });
    url
}

fn says(directory: &str, tool: &str) -> String {
    let program = Path::new(directory.trim_end()).join(tool);
    stdout_of(&mut Command::new(program)).trim_end().into()
}

#[test]
#[ignore = "needs curl and tar: make test"]
fn releases_are_downloaded_once() {
    let machine = Machine::new();
    let tools = [
        "etcd",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "kubectl",
        "helm",
        "promtool",
    ];
    for tool in tools {
        machine.publish(tool);
    }
    let directory = stdout_of(&mut machine.script(&[]));
    for tool in tools {
        assert_eq!(says(&directory, tool), tool);
    }

    fs::remove_dir_all(machine.files.path().join("www")).unwrap();
    assert_eq!(stdout_of(&mut machine.script(&tools)), directory);
}

#[test]
#[ignore = "needs curl and tar: make test"]
fn a_download_that_fails_its_checksum_is_not_kept() {
    let machine = Machine::new();
    for tool in ["kubectl", "etcd", "cargo-deny", "actionlint"] {
        assert!(machine.refuses(tool).contains("could not download"));

        fs::write(machine.publish(tool), "corrupted").unwrap();
        assert!(machine.refuses(tool).contains("has the SHA-256"));

        machine.publish(tool);
        assert_eq!(says(&stdout_of(&mut machine.script(&[tool])), tool), tool);
    }
    assert!(machine.refuses("shellcheck").contains("install shellcheck"));
    assert!(machine.refuses("kubelet").contains("unknown tool 'kubelet'"));
}

#[test]
#[ignore = "needs curl and tar: make test"]
fn the_oldest_versions_never_come_from_the_usual_ones_cache() {
    let machine = Machine::new();
    for (tool, oldest) in [("kube-apiserver", "/v1.30."), ("helm", "/helm-v3.")] {
        machine.publish(tool);
        stdout_of(&mut machine.script(&[tool]));
        let ran = Ran::from(machine.script(&[tool]).env("PODPLACER_OLDEST", "1")).exits(1);
        assert!(ran.stderr.contains(oldest), "{ran:?}");
    }
}

#[test]
#[ignore = "needs curl and tar: make test"]
fn kubebuilder_assets_come_first_while_they_are_set() {
    let machine = Machine::new();
    machine.publish("etcd");
    machine.publish("helm");
    machine.program("assets/etcd", "mine");

    let assets = machine.files.path().join("assets");
    let directory = stdout_of(machine.script(&["etcd", "helm"]).env("KUBEBUILDER_ASSETS", assets));
    assert_eq!(says(&directory, "etcd"), "mine");
    assert_eq!(says(&directory, "helm"), "helm");

    assert_eq!(says(&stdout_of(&mut machine.script(&["etcd"])), "etcd"), "etcd");
}

#[test]
#[ignore = "needs curl and tar: make test"]
fn promtool_is_downloaded_if_apt_lists_it_but_cannot_get_it() {
    let machine = Machine::new();
    machine.publish("promtool");
    machine.program("bin/apt-cache", "prometheus - monitoring system");
    machine.program("bin/apt-get", "404 Not Found; exit 100");
    let ran = Ran::from(&mut machine.script(&["promtool"])).exits(0);
    assert!(ran.stderr.contains("404 Not Found"), "{ran:?}");
    assert_eq!(says(&ran.stdout, "promtool"), "promtool");
}
