//! Keeps the admission policies that enforce reservations as the replicas need them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::watch;

use super::enforced::{Enforced, Reading};
use super::gate::Gate;
use super::plan::Situation;
use super::platform::Platform;
use super::wish::Wish;
use crate::cluster::{self, Cluster, Generated, Grant, Replicas, StoredObjects};
use crate::engine::cel::{self, Bound, TooLarge};
use crate::engine::json;
use crate::engine::kubernetes::Selector;
use crate::engine::policy::ReservationSet;
use crate::engine::text::Text;
use crate::runtime::background;
use crate::runtime::metrics::Metrics;
use crate::server::support::upkeep::{Lapse, Upkeep};

/// How long to wait before relying on a stored policy. An API server acts on it within a second,
/// plus the time to compile it.
const SETTLING: Duration = Duration::from_secs(2);
/// For each this many bytes of a policy, the API server is given another second to compile it.
const BYTES_A_SECOND: usize = 100_000;
/// How long after a switch a Pod that the old rules placed may still be on its way through admission.
const DRAINING: Duration = Duration::from_secs(2);
/// How long the other replicas have to switch their rules, before the sets that they rely on are
/// removed anyway.
const LONGEST_WAIT: Duration = Duration::from_mins(1);

/// The task that writes the reservations' admission policies, and tells the gate what they enforce.
pub struct Enforcer {
    generated: Generated,
    replicas: Arc<Replicas>,
    wishes: watch::Receiver<Wish>,
    enforced: watch::Sender<Enforced>,
    /// Tells the warner of each wish whose rollout has ended.
    fulfilled: watch::Sender<Option<Wish>>,
    progress: WishProgress,
    /// The sets that go with this replica's current and recent rules, each with the time when it
    /// was last in use.
    served: Vec<(ReservationSet, Instant)>,
    /// Since when each stored set that this replica does not need has been waiting to be removed.
    unneeded: HashMap<Text, Instant>,
    written: Option<WrittenSets>,
}

/// The last sets of reservations that fitted in an admission policy, and the policies made from
/// them.
struct WrittenSets {
    sets: Vec<ReservationSet>,
    /// The policy that enforces the sets, and the policy that audits.
    policies: [Option<Bound>; 2],
}

/// How far the current wish has come.
#[derive(Default)]
struct WishProgress {
    wish: u64,
    /// Whether this replica has stored the wanted set, or found it stored.
    was_stored: bool,
    /// Since when the API server has held a policy that allows all that is wanted.
    allowed_since: Option<Instant>,
}

impl Enforcer {
    /// Makes an enforcer, with the gate and the platform that follow what it enforces. `role` is
    /// the ClusterRole that grants the rights and says where reservations hold. Until the role has
    /// been read, reservations are taken to hold in `share`.
    pub fn new(
        cluster: &Cluster,
        role: &str,
        share: Selector,
        replicas: Arc<Replicas>,
        metrics: &Arc<Metrics>,
    ) -> (Self, Gate, Platform) {
        let names = [role.into(), cel::audit_name(role)];
        let (wish_sender, wishes) = watch::channel(Wish::default());
        let (enforced_sender, seen) = watch::channel(Enforced { share, ..Enforced::default() });
        let platform = Platform::new(cluster.clone(), seen.clone());
        let gate = Gate::new(platform.clone(), wish_sender, seen);
        let enforcer = Self {
            generated: Generated::new(cluster, role, cel::VALIDATING_POLICY, &names, metrics),
            replicas,
            wishes,
            enforced: enforced_sender,
            fulfilled: watch::Sender::new(None),
            progress: WishProgress::default(),
            served: Vec::new(),
            unneeded: HashMap::new(),
            written: None,
        };
        (enforcer, gate, platform)
    }

    /// A receiver of each wish whose rollout has ended, and of `None` while one is under way.
    pub fn fulfilled(&self) -> watch::Receiver<Option<Wish>> {
        self.fulfilled.subscribe()
    }

    pub async fn keep_current(mut self, mut upkeep: Upkeep) {
        loop {
            let wish = self.wishes.borrow_and_update().clone();
            let attempt = async {
                let attempt = self.reconcile(&wish).await;
                if let Err(Lapse::Cluster(error)) = &attempt {
                    self.note_failure(error);
                }
                self.fulfilled.send_replace(attempt.is_ok().then_some(wish));
                attempt
            };
            let pause = upkeep.attempt(attempt).await;
            tokio::select! {
                Ok(()) = self.wishes.changed() => {}
                () = self.generated.changed() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    async fn reconcile(&mut self, wish: &Wish) -> Result<(), Lapse> {
        if self.progress.wish != wish.number {
            self.progress = WishProgress { wish: wish.number, ..WishProgress::default() };
        }
        let serving = self.note_serving(wish);
        let relied_on = serving.iter().chain((wish.number > 0).then_some(&wish.wanted));
        // A replica announces a set before it adds it, and reads the Leases after the policy.
        // So no replica finds a set stored and misses the Lease that relies on it.
        let announced =
            self.replicas.announce(relied_on.map(|set| set.id().clone()).collect()).await;
        let stored = self.generated.read().await?;
        let known = self.look_at(&stored, wish).await;
        let grant = self.generated.grant(&stored)?;
        // A wish that was made without a look at the API server may lack reservations that it holds.
        if !wish.is_informed {
            return Err(Lapse::NoPolicy);
        }
        if wish.lacks_a_policy && self.enforced.borrow().names_more_than(&wish.wanted) {
            return Err(Lapse::Unaccounted);
        }

        // A policy that does not say what it holds is taken to go with the rules in force.
        let held =
            known.unwrap_or_else(|| serving.iter().filter(|set| !set.is_open()).cloned().collect());
        let wanted = std::slice::from_ref(&wish.wanted);
        let mut others = Some(BTreeSet::new());
        if held != wanted {
            others = announced.and(self.replicas.others_rely_on().await).ok();
        }
        let is_edited =
            stored.objects[0].as_ref().is_some_and(|policy| !StoredObjects::is_intact(policy));
        let unneeded = held.iter().filter(|set| **set != wish.wanted && !serving.contains(set));
        let situation = Situation {
            stored: &held,
            wanted: &wish.wanted,
            serving: &serving,
            others: others.as_ref(),
            insists: !self.progress.was_stored || is_edited,
            overdue: &self.overdue_among(unneeded),
        };
        let sets = situation.next_sets().ok_or(Lapse::Deferred)?;
        let is_final = sets == wanted && serving == wanted;
        self.store(sets, wish, &stored, &grant).await?;
        self.progress.was_stored = true;
        if is_final { Ok(()) } else { Err(Lapse::UnderWay) }
    }

    fn note_failure(&mut self, error: &cluster::Error) {
        // The other replicas cannot switch while writes fail, so that time does not count against them.
        if !error.is_conflict() {
            self.unneeded.clear();
        }
        // A replica that may never read the policies must still start.
        if error.is_forbidden() && self.enforced.borrow().reading == Reading::Awaited {
            self.enforced.send_modify(|enforced| enforced.reading = Reading::Forbidden);
        }
    }

    /// Notes which stored sets are `unneeded`, and returns the ids of those that have been so for
    /// longer than [`LONGEST_WAIT`].
    fn overdue_among<'a>(
        &mut self,
        unneeded: impl Iterator<Item = &'a ReservationSet>,
    ) -> BTreeSet<Text> {
        let since = |id: &Text| self.unneeded.get(id).copied().unwrap_or_else(Instant::now);
        self.unneeded = unneeded.map(|set| (set.id().clone(), since(set.id()))).collect();
        let overdue = self.unneeded.iter().filter(|(_, since)| since.elapsed() > LONGEST_WAIT);
        overdue.map(|(id, _)| id.clone()).collect()
    }

    /// Returns the sets that go with the replica's rules, or did within the time for draining.
    fn note_serving(&mut self, wish: &Wish) -> Vec<ReservationSet> {
        let now = Instant::now();
        // The last set was in use until this wish came, however long ago it was first seen.
        if let Some((_, last_used)) = self.served.last_mut() {
            *last_used = now;
        }
        if let Some(set) = &wish.serving {
            self.served
                .retain(|(earlier, last_used)| earlier != set && now < *last_used + DRAINING);
            self.served.push((set.clone(), now));
        }
        self.served.iter().map(|(set, _)| set.clone()).collect()
    }

    /// Tells the gate what the API server enforces. Returns the stored sets, if they are known.
    async fn look_at(
        &mut self,
        stored: &StoredObjects,
        wish: &Wish,
    ) -> Option<Vec<ReservationSet>> {
        let [policy, binding, audit, _] = &stored.objects[..] else {
            unreachable!("there are two policies, each with a binding")
        };
        let open = || Some(vec![ReservationSet::default()]);
        let recorded = match policy {
            Some(policy) => sets_in(policy).await.or_else(|| self.sets_written_as(policy)),
            None => open(),
        };
        let audited = match audit {
            Some(audit) => sets_in(audit).await.and_then(|mut sets| sets.pop()),
            None => None,
        };
        // A policy without its binding refuses nothing, but still says what it would.
        let is_allowed =
            binding.is_none() || recorded.iter().flatten().any(|set| set.covers(&wish.wanted));
        let since = &mut self.progress.allowed_since;
        *since = is_allowed.then(|| since.unwrap_or_else(Instant::now));
        let compiling = Duration::from_secs((json::size(policy) / BYTES_A_SECOND) as u64);
        let has_settled = since.is_some_and(|since| since.elapsed() >= SETTLING + compiling);

        let share = self.generated.grant(stored).map(|grant| grant.share());
        let seen = Enforced {
            reading: Reading::Done,
            names: policy.iter().filter(|_| recorded.is_none()).flat_map(cel::names_in).collect(),
            sets: recorded.clone(),
            audited: audited.unwrap_or_default(),
            is_exported: policy.as_ref().or(audit.as_ref()).is_some_and(StoredObjects::is_exported),
            is_lifted: stored.role.is_none() && (policy.is_none() || binding.is_none()),
            settled_wish: has_settled.then_some(wish.number),
            share: share.unwrap_or_else(|_| self.enforced.borrow().share.clone()),
        };
        self.enforced.send_if_modified(|enforced| {
            let is_news = *enforced != seen;
            *enforced = seen;
            is_news
        });
        recorded
    }

    /// The sets in the `stored` policy, if this replica generated that policy. Sets that are too
    /// large for an annotation can be known in no other way.
    fn sets_written_as(&self, stored: &Value) -> Option<Vec<ReservationSet>> {
        let WrittenSets { sets, policies: [enforcing, _] } = self.written.as_ref()?;
        (enforcing.as_ref()?[0]["spec"] == stored["spec"]).then(|| sets.clone())
    }

    /// Generates the admission policies for `sets`, and stores them. If `sets` do not fit in a
    /// policy, the last sets that did are kept.
    async fn store(
        &mut self,
        sets: Vec<ReservationSet>,
        wish: &Wish,
        stored: &StoredObjects,
        grant: &Grant,
    ) -> Result<(), Lapse> {
        let audited = wish.serving.clone().unwrap_or_else(|| wish.wanted.clone());
        let target = grant.target.clone();
        let generate = move || -> Result<_, TooLarge> {
            Ok((cel::enforcing(&sets, &target)?, cel::auditing(&audited, &target)?, sets))
        };
        let fits = background::run(generate).await.map(|(enforcing, auditing, sets)| {
            self.written = Some(WrittenSets { sets, policies: [enforcing, auditing] });
        });
        if let Some(WrittenSets { policies, .. }) = &self.written {
            let wanted = policies.iter().flat_map(|bound| grant.owning(bound.clone()));
            if !self.generated.keep(wanted, stored).await? {
                return Err(Lapse::Deferred);
            }
        }
        fits.map_err(Lapse::TooManyReservations)
    }
}

async fn sets_in(policy: &Value) -> Option<Vec<ReservationSet>> {
    let metadata = policy["metadata"].clone();
    background::run(move || cel::sets_in(&metadata)).await
}
