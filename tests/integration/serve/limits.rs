//! Huge reviews and stalled clients cost neither much memory nor anyone else's review.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use rustix::process::{Resource, getrlimit, setrlimit};
use serde_json::json;

use super::{in_shell, ordinary_review, pool_given_by, to_pool};
use crate::support::{
    Connection, Object, Webhook, eventually, http_get, pod, policy, required_affinity, review,
    wait_until,
};

const MIB: usize = 1 << 20;

/// Escaping is how a legal Pod of 3 MB makes a review this large.
fn review_of_17_mb() -> Vec<u8> {
    let spec = json!({"containers": [{"name": "main", "args": ["<"]}]});
    let review = review(&pod("apps", "huge").with_pod_spec(spec)).to_string();
    review.replace('<', &"\\u003c".repeat(17_000_000 / 6)).into_bytes()
}

/// Many systems start a process with 1,024.
fn allow_many_sockets() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum.map(|maximum| maximum.min(8192));
    setrlimit(Resource::Nofile, limit).expect("a soft limit can be raised");
}

fn stalled_in_body(webhook: &Webhook, length: usize) -> Connection {
    let mut connection = webhook.connect();
    connection.announce("/mutate", length);
    connection.write(b"{");
    connection
}

#[test]
fn a_review_over_32_mib_is_refused_before_it_is_sent() {
    let webhook = Webhook::serving(to_pool("a"));
    let mut connection = webhook.connect();
    connection.announce("/mutate", 32 * MIB + 1);
    assert_eq!(connection.answer().unwrap().status, 413);

    let mut padded = ordinary_review();
    padded.resize(32 * MIB, b' ');
    assert_eq!(webhook.connect().post("/mutate", &padded).status, 200);

    let mut chunked = webhook.connect();
    chunked.write(b"POST /mutate HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2000001\r\n");
    chunked.write(&[&padded[..], b" "].concat());
    assert_eq!(chunked.answer().unwrap().status, 413);
}

#[test]
fn a_large_review_that_gets_no_turn_is_told_to_retry_and_a_stalled_one_times_out() {
    let webhook = Webhook::serving(to_pool("a"));
    let mut silent = TcpStream::connect(webhook.webhook).unwrap();
    let hogs = [(); 2].map(|()| stalled_in_body(&webhook, 32 * MIB));
    let mut large = ordinary_review();
    large.resize(MIB, b' ');

    let mut connection = webhook.connect();
    let busy = eventually("the budget is used up", || {
        Some(connection.post("/mutate", &large)).filter(|answer| answer.status != 200)
    });
    assert!(busy.status == 429 && busy.headers.contains("retry-after: 1"));
    assert_eq!(pool_given_by(&webhook), "a");

    for mut hog in hogs {
        assert_eq!(hog.answer().unwrap().status, 408);
    }
    assert_eq!(connection.post("/mutate", &large).status, 200);
    assert_eq!(silent.read(&mut [0]).unwrap(), 0, "a handshake that never starts is ended");
    assert_eq!(webhook.metrics().count("requests_rejected_total", "reason=timeout"), 2);
}

#[test]
fn twenty_huge_reviews_and_500_stalled_connections_take_under_96_mib_besides_code() {
    allow_many_sockets();
    let webhook = Webhook::serving(to_pool("a"));
    let huge = review_of_17_mb();
    let _before_tls: Vec<_> =
        (0..250).map(|_| TcpStream::connect(webhook.webhook).unwrap()).collect();
    let _in_body: Vec<_> = (0..250).map(|_| stalled_in_body(&webhook, 6000)).collect();

    let (statuses, ordinary) = thread::scope(|scope| {
        let send = || webhook.connect().post("/mutate", &huge).status;
        let senders: Vec<_> = (0..20).map(|_| scope.spawn(send)).collect();
        let mut ordinary = 0;
        while !senders.iter().all(thread::ScopedJoinHandle::is_finished) {
            assert_eq!(pool_given_by(&webhook), "a");
            ordinary += 1;
        }
        (senders.into_iter().map(|sender| sender.join().unwrap()).collect::<Vec<_>>(), ordinary)
    });
    let peak = peak_mib_besides_code(&webhook);
    println!(
        "huge reviews: {statuses:?}; ordinary ones answered meanwhile: {ordinary}; peak: {peak} MiB"
    );
    assert!(statuses.contains(&200) && statuses.iter().all(|status| [200, 429].contains(status)));
    assert!(ordinary > 0 && peak < 96);
}

/// Mapped code is most of a debug build's memory, and says nothing about a review.
fn peak_mib_besides_code(webhook: &Webhook) -> u64 {
    (webhook.memory_kib("VmHWM") - webhook.memory_kib("RssFile")) / 1024
}

#[test]
fn a_large_affinity_under_a_rule_of_256_terms_takes_under_32_mib_besides_code() {
    let terms: Vec<_> =
        (0..256).map(|n| format!("{{key: zone, operator: In, values: [z{n}]}}")).collect();
    let affinity = required_affinity(&terms.iter().map(String::as_str).collect::<Vec<_>>());
    let zones = policy(&format!("- {{name: zones, affinity: {affinity}}}"));

    let many_values = |values: usize| json!([{"key": "rack", "operator": "In", "values": (0..values).map(|n| format!("{n:x}")).collect::<Vec<_>>()}]);
    let many_keys = |keys: usize| {
        (0..keys).map(|n| json!({"key": format!("k{n}"), "operator": "Exists"})).collect()
    };
    // Two Pods of 350 KB, and two whose product only just fits and so is really made.
    for (requirements, fits) in [
        (many_values(50_000), false),
        (many_keys(9_800), false),
        (many_values(900), true),
        (many_keys(160), true),
    ] {
        let mut own = required_affinity(&[""]);
        own["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
            [0]["matchExpressions"] = requirements;
        let pod = pod("apps", "wide").with_pod_spec(json!({"affinity": own}));
        let webhook = Webhook::serving(&zones);
        assert_eq!(webhook.admit(&pod)["spec"] != pod["spec"], fits);
        let peak = peak_mib_besides_code(&webhook);
        println!("a Pod of {} KB: {peak} MiB", pod.to_string().len() / 1000);
        assert!(peak < 32);
    }
}

/// Were the large ones decided on the async worker, each small one would wait for one of them.
#[test]
fn small_reviews_and_probes_are_answered_while_large_ones_are_decided() {
    const LARGE: usize = 6;
    let webhook =
        Webhook::serving_with(to_pool("a"), |command| _ = command.env("TOKIO_WORKER_THREADS", "1"));
    let selector: serde_json::Map<_, _> =
        (0..20_000).map(|n| (format!("k{n}"), "v".into())).collect();
    let large = review(&pod("apps", "large").with_pod_spec(json!({"nodeSelector": selector})));
    let (large, small) = (large.to_string(), ordinary_review());

    let decided = AtomicUsize::new(0);
    let mut connection = webhook.connect();
    // By how many large ones had been answered by then.
    let mut answered = [0; LARGE + 1];
    thread::scope(|scope| {
        let send = || {
            let status = webhook.connect().post("/mutate", large.as_bytes()).status;
            decided.fetch_add(1, Ordering::SeqCst);
            assert_eq!(status, 200);
        };
        let senders = [(); LARGE].map(|()| scope.spawn(send));
        while !senders.iter().all(thread::ScopedJoinHandle::is_finished) {
            assert_eq!(connection.post("/mutate", &small).status, 200);
            assert_eq!(http_get(webhook.admin, "/livez").unwrap().0, 200);
            answered[decided.load(Ordering::SeqCst)] += 1;
        }
    });
    // From the first large answer to the last, some are being decided all the time.
    let meanwhile: usize = answered[1..LARGE].iter().sum();
    assert!(meanwhile > 2 * LARGE, "{answered:?}");
}

#[test]
fn at_the_connection_cap_those_that_never_asked_give_way() {
    allow_many_sockets();
    let webhook = Webhook::serving(to_pool("a"));
    let mut pooled = webhook.connect();
    assert_eq!(pooled.post("/mutate", &ordinary_review()).status, 200);
    let mut idle: Vec<_> = (1..1024).map(|_| webhook.connect()).collect();

    assert_eq!(pool_given_by(&webhook), "a");
    assert!(idle[0].answer().is_none());
    assert_eq!(pooled.post("/mutate", &ordinary_review()).status, 200);
}

#[test]
fn a_workload_with_too_long_a_list_is_not_let_through_unplaced() {
    let webhook = Webhook::serving(to_pool("a"));
    for (length, operation, is_allowed) in
        [(10_000, "CREATE", true), (10_001, "CREATE", false), (10_001, "UPDATE", true)]
    {
        let pod = pod("apps", "web").with_pod_spec(json!({"tolerations": vec![json!({}); length]}));
        let review = review(&pod).with(json!({"request": {"operation": operation}}));
        assert_eq!(webhook.ask("/mutate", &review)["allowed"], is_allowed);
    }
}

#[test]
fn connections_that_asked_once_and_then_idle_cannot_lock_the_port() {
    allow_many_sockets();
    let webhook =
        Webhook::serving_with(to_pool("a"), |command| in_shell(command, "ulimit -Sn 1024", ""));
    let ask_once = |_| {
        let mut connection = webhook.connect();
        assert_eq!(connection.post("/other", b"").status, 404);
        connection
    };
    let _idle: Vec<_> = (0..1024).map(ask_once).collect();
    assert_eq!(pool_given_by(&webhook), "a");
}

#[test]
fn a_client_that_never_reads_its_answers_gives_way() {
    const ASK: &[u8] = b"GET /metrics HTTP/1.1\r\n\r\n";
    allow_many_sockets();
    let webhook = Webhook::serving(to_pool("a"));
    let mut deaf = TcpStream::connect(webhook.admin).unwrap();
    deaf.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
    let mut ask = || deaf.write_all(&ASK.repeat(1000)).map_err(|error| error.kind());
    while ask().is_ok() {}

    let ask_once = |_| {
        let mut connection = TcpStream::connect(webhook.admin).unwrap();
        connection.write_all(ASK).unwrap();
        connection.read_exact(&mut [0]).unwrap();
        connection
    };
    let _crowd: Vec<_> = (0..1024).map(ask_once).collect();
    wait_until("it is hung up on", || ask().is_err_and(|kind| kind != ErrorKind::WouldBlock));
}

#[test]
fn many_rules_cannot_multiply_a_long_annotation() {
    let copying =
        (0..900).map(|n| format!("- {{name: r{n}, nodeSelector: {{k{n}: $(annotations.a)}}}}\n"));
    let last = "- {name: last, nodeSelector: {pool: $(namespace)}}";
    let webhook = Webhook::serving(crate::support::policy(&(copying.collect::<String>() + last)));
    let long =
        pod("apps", "web").with(json!({"metadata": {"annotations": {"a": "x".repeat(200_000)}}}));
    let before = webhook.memory_kib("VmHWM");
    let response = webhook.ask("/mutate", &review(&long));
    assert!(webhook.memory_kib("VmHWM") - before < 16 << 10);
    assert!(response.text("/warnings/5").contains("give over 1 MiB together"), "{response}");
    assert_eq!(crate::support::patched(&long, &response).applied_rules(), "last");
}
