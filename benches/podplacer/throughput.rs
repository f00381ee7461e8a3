//! Reviews a second: against the empty server, with an expression, with more rules or ConfigMaps,
//! with a variable, and with a larger Pod.

use crate::empty;
use crate::h2load::Load;
use crate::report::{at_least, at_most, interleaved, medians, mib, note};
use crate::support::Webhook;
use crate::work::{self, Keyed};

const ROUNDS: usize = 15;
/// About half a second's worth, so that both sides of a ratio meet the same machine.
const REVIEWS: u32 = 5000;

pub fn run() {
    let pod = work::pod(1);
    note("Bytes in the review", work::review(&pod).len());
    let yardstick = empty::start();
    let webhooks =
        [work::rules(100, Keyed::Build), work::WITH_EXPRESSION.into()].map(Webhook::serving);
    let [literal, with_expression] = webhooks.each_ref().map(|webhook| Load::on(webhook, &pod));
    let loads = [Load::new(yardstick.webhook, &pod, "{}"), literal, with_expression];
    let [nothing, literal, with_expression] = medians(7, 7, &loads, |load| load.rate(REVIEWS));
    note(
        "Reviews a second: empty server, podplacer",
        format_args!("{:.0}, {:.0}", nothing.median(), literal.median()),
    );
    at_least("At 100 rules, against the empty server", &literal.over(&nothing), 0.5);
    let what = "One rule with an expression, against 100 literal ones";
    at_least(what, &with_expression.over(&literal), 0.5);
    note("Log lines dropped", webhooks[0].metrics().count("log_lines_dropped_total", ""));

    let many = Webhook::serving(work::rules(10_000, Keyed::Build));
    Load::on(&many, &pod).rate(10 * REVIEWS);
    for (rules, webhook, target) in [("100", &webhooks[0], 8.0), ("10,000", &many, 36.0)] {
        let heap = mib(webhook.memory_kib("RssAnon"));
        at_most(format_args!("MiB of heap after load, {rules} rules"), &heap, target);
    }
    note("MiB of mapped code", mib(many.memory_kib("RssFile")));
}

pub fn with_other_rules() {
    let (pod, large_pod) = (work::pod(1), work::pod(10));
    let webhook = Webhook::serving(work::rules(100, Keyed::Build));
    let loads = [Load::on(&webhook, &pod), Load::on(&webhook, &large_pod)];
    let [small, large] = interleaved(ROUNDS, &loads, |load| load.rate(REVIEWS / 4));
    at_most("Time per review, tenfold Pod against the plain one", &small.over(&large), 11.0);

    let compare = |what, policies: [String; 2], target| {
        let webhooks = policies.map(Webhook::serving);
        let loads = webhooks.each_ref().map(|webhook| Load::on(webhook, &pod));
        let [first, second] = interleaved(ROUNDS, &loads, |load| load.rate(REVIEWS));
        at_least(what, &first.over(&second), target);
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
        compare(what, policies, 0.9);
    }
}
