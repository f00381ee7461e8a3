//! HTTP and SOCKS proxies.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use serde_json::json;

use super::{Laptop, base64};
use crate::support::Cluster;

/// A name that only the tunnel can find.
const BEHIND_THE_PROXY: &str = "cluster.invalid:6443";

/// An HTTP and SOCKS proxy that leads to one backend, whatever it is asked for.
pub struct Tunnel {
    pub address: SocketAddr,
    requests: Receiver<String>,
}

impl Tunnel {
    pub fn to(backend: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let address = listener.local_addr().expect("it is bound");
        let (seen, requests) = mpsc::channel();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let seen = seen.clone();
                thread::spawn(move || relay(client, backend, &seen));
            }
        });
        Self { address, requests }
    }

    /// The requests that the proxy has had since the last call.
    pub fn requests(&self) -> String {
        self.requests.try_iter().collect()
    }
}

fn relay(mut client: TcpStream, backend: SocketAddr, seen: &Sender<String>) -> io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    let mut request = String::new();
    let answer: &[u8] = if reader.fill_buf()?.starts_with(&[5]) {
        let mut read = |count: u8| {
            let mut bytes = vec![0; count.into()];
            reader.read_exact(&mut bytes).map(|()| bytes)
        };
        let methods = read(2)?[1];
        read(methods)?;
        client.write_all(&[5, 0])?;
        let name_length = read(5)?[4];
        request = format!("SOCKS {}", String::from_utf8_lossy(&read(name_length)?));
        read(2)?;
        &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]
    } else {
        while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request)? > 0 {}
        b"HTTP/1.1 200 OK\r\n\r\n"
    };
    let _ = seen.send(request);
    let mut from_backend = TcpStream::connect(backend)?;
    let mut to_backend = from_backend.try_clone()?;
    client.write_all(answer)?;
    thread::spawn(move || {
        let _ = io::copy(&mut reader, &mut to_backend);
        to_backend.shutdown(Shutdown::Both)
    });
    io::copy(&mut from_backend, &mut client)?;
    client.shutdown(Shutdown::Both)
}

fn remote(cluster: &Cluster) -> Laptop {
    Laptop::new(cluster).with_cluster(json!({"server": format!("https://{BEHIND_THE_PROXY}")}))
}

pub fn the_environments_is_used_unless_the_server_is_exempt(cluster: &Cluster) {
    let tunnel = Tunnel::to(cluster.address);
    let address = tunnel.address.to_string();
    for (name, url) in [("HTTPS_PROXY", &format!("http://{address}")), ("https_proxy", &address)] {
        remote(cluster)
            .with_variable(name, url)
            .with_variable("NO_PROXY", "a.invalid,")
            .both_work();
        assert!(tunnel.requests().starts_with(&format!("CONNECT {BEHIND_THE_PROXY} ")));

        Laptop::new(cluster).with_variable(name, url).both_work();
        assert_eq!(tunnel.requests(), "", "loopback is exempt");
    }
}

pub fn the_kubeconfigs_is_always_used(cluster: &Cluster) {
    let tunnel = Tunnel::to(cluster.address);
    for (start, expected) in [
        ("http://me:p%40ss@", format!("Basic {}", base64("me:p@ss"))),
        ("socks5://", "SOCKS cluster.invalid".into()),
    ] {
        let proxy = json!({"proxy-url": format!("{start}{}", tunnel.address)});
        let laptop = remote(cluster).with_cluster(proxy).with_variable("NO_PROXY", "*");
        for run in [Laptop::podplacer, Laptop::kubectl] {
            run(&laptop).exits(0);
            let requests = tunnel.requests();
            assert!(requests.contains(&expected), "{requests}");
        }
    }
}

pub fn a_failure_names_the_proxy_but_not_its_password(cluster: &Cluster) {
    let closed = SocketAddr::from((cluster.new_pod_ip(), 3128));
    let through = |scheme| format!("{scheme}://me:s3cret@{closed}");
    let laptop = remote(cluster).with_variable("HTTPS_PROXY", &through("http"));
    laptop.fails_with(&[&format!("through the proxy {closed}"), "refused"], "s3cret");
    let laptop = remote(cluster).with_variable("HTTPS_PROXY", &through("ftp"));
    laptop.fails_with(&["HTTPS_PROXY is not the URL"], "s3cret");
}
