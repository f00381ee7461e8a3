//! Notes what becomes of each Pod, for the progress lines and for the report.

use std::collections::BTreeMap;

use super::{Eviction, Left, Moved, PodName, Reason, Stop};

/// A line of progress.
pub struct Progress {
    pub done: usize,
    pub total: usize,
    pub pod: PodName,
    pub news: News,
}

pub enum News {
    /// The Pod was evicted, and these volumes are lost.
    Evicted(Vec<String>),
    Waiting(Reason),
    /// A dry run has met a reason that a real run would wait out.
    WouldWait(Reason),
    Moved,
    /// A dry run would move the Pod, and these volumes would be lost.
    Movable(Vec<String>),
    /// Someone else has deleted or replaced the Pod.
    Resolved,
    Left(Reason),
}

pub struct Ledger {
    eviction: Eviction,
    /// What each Pod waits for, as last told.
    waits: BTreeMap<PodName, Reason>,
    done: usize,
    total: usize,
    pub untold: Vec<Progress>,
}

impl Ledger {
    /// `total` Pods are yet to get their turn.
    pub fn new(eviction: Eviction, total: usize) -> Self {
        Self { eviction, waits: BTreeMap::new(), done: 0, total, untold: Vec::new() }
    }

    pub fn is_stopped(&self) -> bool {
        self.eviction.stopped.is_some()
    }

    /// Notes that no more Pods are evicted. Only the first cause is reported.
    pub fn stop(&mut self, stop: Stop) {
        self.eviction.stopped.get_or_insert(stop);
    }

    pub fn tell(&mut self, pod: PodName, news: News) {
        self.untold.push(Progress { done: self.done, total: self.total, pod, news });
    }

    pub fn waits(&mut self, pod: &PodName, reason: &Reason) {
        if self.waits.insert(pod.clone(), reason.clone()).as_ref() != Some(reason) {
            self.tell(pod.clone(), News::Waiting(reason.clone()));
        }
    }

    pub fn moved(&mut self, moved: Moved) {
        let news =
            if self.eviction.dry_run { News::Movable(moved.lost.clone()) } else { News::Moved };
        self.conclude(moved.pod.clone(), news);
        self.eviction.moved.push(moved);
    }

    pub fn left(&mut self, left: Left) {
        let news = if left.would_wait { News::WouldWait } else { News::Left };
        self.conclude(left.pod.clone(), news(left.reason.clone()));
        self.eviction.left.push(left);
    }

    pub fn conclude(&mut self, pod: PodName, news: News) {
        self.waits.remove(&pod);
        self.done += 1;
        self.tell(pod, news);
    }

    /// Returns the report, in which the `queued` Pods count as left.
    pub fn close(mut self, queued: impl Iterator<Item = PodName>) -> Eviction {
        for pod in queued {
            let reason = self.waits.remove(&pod).unwrap_or(Reason::NotTried);
            self.eviction.left.push(Left::untouched(pod, reason));
        }
        // Evicted Pods that need attention come last, where a terminal shows them.
        self.eviction.left.sort_by(|a, b| (a.evicted, &a.pod).cmp(&(b.evicted, &b.pod)));
        self.eviction
    }
}
