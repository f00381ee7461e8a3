//! Reviews a second: against the empty server, with more rules or ConfigMaps, with a variable, and
//! with a larger Pod.

use crate::empty;
use crate::h2load::Load;
use crate::report::{at_least, at_most, interleaved, mib, note};
use crate::support::Webhook;
use crate::work::{self, Keyed};

const ROUNDS: usize = 21;
/// Under a second's worth, so that both sides of a ratio meet the same machine.
const REVIEWS: u32 = 10_000;

pub fn run() {
    let (pod, large_pod) = (work::pod(1), work::pod(10));
    let sizes = [&pod, &large_pod].map(|pod| work::review(pod).len());
    note("Bytes in the review, and in that of the tenfold Pod", format_args!("{sizes:?}"));

    let (yardstick, webhook) = (empty::start(), Webhook::serving(work::rules(100, Keyed::Build)));
    let loads = [Load::new(yardstick.webhook, &pod, "{}"), Load::on(&webhook, &pod)];
    let [nothing, ours] = interleaved(ROUNDS, &loads, |load| load.rate(REVIEWS));
    note(
        "Reviews a second: empty server, podplacer",
        format_args!("{:.0}, {:.0}", nothing.median(), ours.median()),
    );
    at_least("At 100 rules, against the empty server", &ours.over(&nothing), 0.6);
    note("Resident MiB after load, 100 rules", mib(webhook.memory_kib("VmRSS")));
    note("  of which mapped code", mib(webhook.memory_kib("RssFile")));
    note("Log lines dropped", webhook.metrics().count("log_lines_dropped_total", ""));

    let loads = [Load::on(&webhook, &pod), Load::on(&webhook, &large_pod)];
    let [small, large] = interleaved(ROUNDS, &loads, |load| load.rate(REVIEWS / 4));
    at_most("Time per review, tenfold Pod against the plain one", &small.over(&large), 11.0);

    let compare = |what, policies: [String; 2], target| {
        let webhooks = policies.map(Webhook::serving);
        let loads = webhooks.each_ref().map(|webhook| Load::on(webhook, &pod));
        let [first, second] = interleaved(ROUNDS, &loads, |load| load.rate(REVIEWS));
        at_least(what, &first.over(&second), target);
        webhooks
    };
    let with_variable = [work::WITH_VARIABLE.into(), work::rules(100, Keyed::Build)];
    compare("One rule with $(build), against 100 literal ones".into(), with_variable, 0.9);
    for (what, more) in [
        ("1,000 ConfigMaps of one rule, against one of 1,000", ""),
        ("  when each repeats a controller's definition", work::OWN_CONTROLLER),
    ] {
        let whole = work::rules(1000, Keyed::Build) + more;
        compare(what.into(), [work::config_maps(1000, Keyed::Build, more), whole], 0.8);
    }

    for keyed in [Keyed::Build, Keyed::Namespace, Keyed::Label] {
        let policies = [10_000, 100].map(|count| work::rules(count, keyed));
        let what = format!("At 10,000 rules against 100, keyed by {keyed:?}");
        let [many, _] = compare(what, policies, 0.9);
        note("  resident MiB after load", mib(many.memory_kib("VmRSS")));
    }
}
