//! Which sets of reservations the API server should hold next. Replicas have no leader, so each
//! adds only the set that it newly wants, and removes only what no live replica relies on.

use std::collections::BTreeSet;

use crate::engine::policy::ReservationSet;
use crate::engine::text::Text;

/// What one replica knows when it chooses the sets to store.
pub struct Situation<'a> {
    /// The sets that the API server holds, oldest first. This is one open set if there is no
    /// generated policy.
    pub stored: &'a [ReservationSet],
    pub wanted: &'a ReservationSet,
    /// The sets that go with this replica's rules, or did a moment ago.
    pub serving: &'a [ReservationSet],
    /// The ids of the sets that the other live replicas rely on, if those can be read.
    pub others: Option<&'a BTreeSet<Text>>,
    /// Whether this replica has yet to store `wanted`, or no replica wrote what is stored.
    pub insists: bool,
    /// The ids of the stored sets that the other replicas have had their time to leave.
    pub overdue: &'a BTreeSet<Text>,
}

impl Situation<'_> {
    /// The sets that the API server should hold next, oldest first. `None` if another replica has
    /// replaced the wanted set, and so may have a newer policy.
    pub fn next_sets(&self) -> Option<Vec<ReservationSet>> {
        let Self { stored, wanted, serving, others, overdue, .. } = *self;
        let mut sets = stored.to_vec();
        let is_absent = stored.iter().any(ReservationSet::is_open);
        if is_absent {
            sets.extend(serving.iter().filter(|set| !set.is_open()).cloned());
        }
        let is_abandoned = stored.last().is_none_or(|newest| {
            others.is_some_and(|ids| !ids.contains(newest.id())) && !stored.contains(wanted)
        });
        if self.insists || is_absent || is_abandoned {
            sets.retain(|set| set != wanted);
            sets.push(wanted.clone());
        } else if !sets.contains(wanted) {
            return None;
        }

        let is_stored = |id: &Text| sets.iter().any(|set| set.id() == id);
        let is_needed_by_another = |set: &ReservationSet| match others {
            // A replica that switched to a narrower set relies on a wider one without naming it.
            Some(ids) => ids.contains(set.id()) || !ids.iter().all(is_stored),
            // Leases that cannot be read must not keep the API server from refusing anything.
            None => !set.is_open(),
        };
        // Only the replica with the newest set may overrule the others.
        let leads = sets.last() == Some(wanted);
        let stays = |set: &&ReservationSet| {
            let is_overruled = leads && overdue.contains(set.id());
            *set == wanted || serving.contains(set) || (is_needed_by_another(set) && !is_overruled)
        };
        Some(sets.iter().filter(stays).cloned().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::policy::load;
    use crate::engine::yaml::Source;

    /// Makes a set for each of `letters`, which allows only that letter as a value. `-` makes the
    /// open set.
    fn sets(letters: &str) -> Vec<ReservationSet> {
        let set = |letter| {
            let mode = if letter == '-' { "audit" } else { "enforce" };
            let reservation =
                format!("{{name: r, taint: k, mode: {mode}, allow: [{{value: '{letter}'}}]}}");
            let text = format!("{{version: 1, reservations: [{reservation}]}}");
            let loaded = load("pools", &Source::new("pools", text.as_bytes())).unwrap();
            loaded.iter().map(|loaded| &loaded.document).collect()
        };
        letters.chars().map(set).collect()
    }

    /// Checks the next sets for `case`, whose four words are the sets that are stored, wanted,
    /// served, and relied on by other replicas (`?` for unknown).
    #[track_caller]
    fn assert_next(case: &str, mood: &str, expected: Option<&str>) {
        let [stored, wanted, serving, others] = case.split(' ').collect::<Vec<_>>()[..] else {
            panic!("a case has four words")
        };
        let ids =
            |letters| sets(letters).iter().map(|set| set.id().clone()).collect::<BTreeSet<_>>();
        let relied_on = (others != "?").then(|| ids(others));
        let situation = Situation {
            stored: &sets(stored),
            wanted: &sets(wanted)[0],
            serving: &sets(serving),
            others: relied_on.as_ref(),
            insists: mood == "insists",
            overdue: &ids(if mood == "overdue" { stored } else { "" }),
        };
        assert!(situation.next_sets() == expected.map(sets), "{case}, {mood}");
    }

    #[test]
    fn an_edit_widens_and_narrows_once_every_replica_has_switched() {
        assert_next("a b a a", "insists", Some("ab"));
        assert_next("ab b b ab", "", Some("ab"));
        assert_next("ab b ab b", "", Some("ab"));
        assert_next("ab b b b", "", Some("b"));
    }

    #[test]
    fn quick_edits_keep_each_set_that_a_replica_relies_on() {
        assert_next("ab c a bc", "insists", Some("abc"));
        assert_next("abc c c bc", "", Some("bc"));
        assert_next("ab a a b", "insists", Some("ba"));
    }

    #[test]
    fn nothing_is_narrowed_while_a_replica_cannot_be_accounted_for() {
        assert_next("ac c c bc", "", Some("ac"));
        assert_next("ab b b ?", "", Some("ab"));
        assert_next("ab b b ?", "overdue", Some("b"));
    }

    #[test]
    fn a_replica_that_lags_is_overruled_and_does_not_fight_back() {
        assert_next("ab b b a", "overdue", Some("b"));
        assert_next("ab a a b", "overdue", Some("ab"));
        assert_next("b a a b", "overdue", None);
    }

    #[test]
    fn a_set_that_no_live_replica_relies_on_is_replaced_at_once() {
        assert_next("b a a a", "", Some("a"));
        assert_next("b a a ?", "", None);
    }

    #[test]
    fn the_first_reservation_waits_for_the_rules_and_a_deleted_one_comes_back_at_once() {
        assert_next("- a - -", "insists", Some("-a"));
        assert_next("- a a a", "", Some("a"));
        assert_next("- a a ?", "", Some("a"));
        assert_next("- b a ab", "", Some("ab"));
        assert_next("e a - -", "insists", Some("ea"));
    }
}
