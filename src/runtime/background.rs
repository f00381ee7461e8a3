//! Keeps work that takes far longer than a review, such as loading a large policy, from delaying one.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinError, JoinHandle};

/// Runs `work` off the threads that answer reviews. A panic in `work` goes on in the caller.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    result_of(tokio::task::spawn_blocking(work)).await
}

/// Runs `work` as [`run`] does, but always on the same thread, after any earlier such work. glibc
/// keeps freed memory for the thread that allocated it, so each thread that loaded a large policy
/// would hold that much for good.
pub async fn run_in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    static ONE_THREAD: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(1).build().expect("a thread can be started")
    });
    result_of(ONE_THREAD.spawn(async move { work() })).await
}

async fn result_of<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}
