//! The tasks that a replica cannot do without. A replica that lost one of them would look healthy
//! while it served a stale policy or nothing at all. So the replica exits instead, and Kubernetes
//! starts another.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::task::JoinSet;

#[derive(Default)]
pub struct Tasks(JoinSet<&'static str>);

impl Tasks {
    pub fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.0.spawn(AssertUnwindSafe(task).catch_unwind().map(move |_| name));
    }

    /// Waits until a task returns or panics, and returns that task's name.
    pub async fn next_to_stop(&mut self) -> &'static str {
        match self.0.join_next().await {
            Some(Ok(name)) => name,
            // There is no task, or the runtime is shutting down.
            None | Some(Err(_)) => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_returns_or_panics_is_named() {
        let mut tasks = Tasks::default();
        tasks.spawn("runs", std::future::pending());
        tasks.spawn("returns", async {});
        assert_eq!(tasks.next_to_stop().await, "returns");
        tasks.spawn("panics", crate::runtime::background::run(|| panic!("a bug")));
        assert_eq!(tasks.next_to_stop().await, "panics");
    }
}
