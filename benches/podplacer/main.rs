//! `make bench`. `docs/performance.md` explains the figures.
//!
//! Each is a ratio within this one run, or a size, so a slower machine moves it little. Name parts
//! to run only those: `make bench ONLY="throughput reload"`.

#[path = "../../tests/support/mod.rs"]
mod support;

mod api_server;
mod bystanders;
mod empty;
mod explain;
mod growth;
mod h2load;
mod large_cluster;
mod loading;
mod report;
mod shapes;
mod throughput;
mod work;

const PARTS: [(&str, fn()); 10] = [
    ("throughput", throughput::run),
    ("rules", throughput::with_other_rules),
    ("loading", loading::scaling),
    ("growth", growth::run),
    ("reload", loading::under_load),
    ("api-server", api_server::run),
    ("bystanders", bystanders::run),
    ("explain", explain::run),
    ("large-cluster", large_cluster::run),
    ("import", large_cluster::import),
];

fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if named == [empty::ARGUMENT] {
        return empty::serve();
    }
    let known = PARTS.map(|(name, _)| name);
    assert!(named.iter().all(|name| known.contains(&name.as_str())), "the parts are {known:?}");
    for (name, run) in PARTS {
        if named.is_empty() || named.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            let started = std::time::Instant::now();
            run();
            report::note("Seconds that this part took", started.elapsed().as_secs());
        }
    }
}
