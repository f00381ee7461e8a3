//! A review takes time in proportion to its size. The large ones take theirs on other threads, so
//! that the small ones and the probes never wait behind them.

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::runtime::background;

/// A review of this size is answered within about a millisecond.
const SMALL: usize = 64 << 10;
/// Each may take many times its size in memory. With two, one can wait for a look-up.
static TURNS: Semaphore = Semaphore::const_new(2);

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
