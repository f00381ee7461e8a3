//! Reviews a second: against the empty server, with more rules, and with a larger Pod.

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
    at_most("Resident MiB after load, 100 rules", &mib(webhook.memory_kib("VmRSS")), 16.0);
    note("Log lines dropped", webhook.metrics().count("log_lines_dropped_total", ""));

    let loads = [Load::on(&webhook, &pod), Load::on(&webhook, &large_pod)];
    let [small, large] = interleaved(ROUNDS, &loads, |load| load.rate(REVIEWS / 4));
    at_most("Time per review, tenfold Pod against the plain one", &small.over(&large), 11.0);

    for keyed in [Keyed::Build, Keyed::Namespace, Keyed::Label] {
        let webhooks = [100, 10_000].map(|count| Webhook::serving(work::rules(count, keyed)));
        let loads = webhooks.each_ref().map(|webhook| Load::on(webhook, &pod));
        let [few, many] = interleaved(ROUNDS, &loads, |load| load.rate(REVIEWS));
        at_least(
            format_args!("At 10,000 rules against 100, keyed by {keyed:?}"),
            &many.over(&few),
            0.9,
        );
        at_most("  resident MiB after load", &mib(webhooks[1].memory_kib("VmRSS")), 48.0);
    }
}
