//! Runs large reviews on other threads. A review takes time in proportion to its size, and small
//! reviews and probes must never wait behind a large one.

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::runtime::background;

/// The largest review that is answered on the listener's own thread, which takes about a
/// millisecond.
const SMALL: usize = 64 << 10;
/// Limits how many large reviews run at once, since each may take many times its size in memory.
/// With two turns, one review can run while the other waits for a look-up.
static TURNS: Semaphore = Semaphore::const_new(2);

/// Runs `review` here if its body has few `bytes`, and otherwise on another thread.
pub async fn by_size<F>(bytes: usize, review: impl FnOnce() -> F + Send + 'static) -> F::Output
where
    F: Future<Output: Send + 'static>,
{
    if bytes <= SMALL {
        return review().await;
    }
    // The work goes on if the client hangs up, so the turn goes with the work.
    let (turn, runtime) = (TURNS.acquire().await, Handle::current());
    background::run(move || {
        let _turn = turn;
        runtime.block_on(review())
    })
    .await
}
