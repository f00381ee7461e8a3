//! A flag that is set once and stays set, and that tasks can wait for.

use std::sync::Arc;

use tokio::sync::SetOnce;

#[derive(Clone, Default)]
pub struct Latch(Arc<SetOnce<()>>);

impl Latch {
    pub fn set(&self) {
        let _already_set = self.0.set(());
    }

    pub fn is_set(&self) -> bool {
        self.0.initialized()
    }

    pub async fn wait(&self) {
        self.0.wait().await;
    }
}
