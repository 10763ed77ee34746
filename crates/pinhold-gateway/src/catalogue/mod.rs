//! What clients are offered: the outcome of comparing a server with its pins.

pub mod backlog;
pub mod names;
pub mod quarantine;
pub mod signals;
mod view;

pub use view::{Entry, Form, View};

/// Comparisons build a tree of a whole list. Hundreds at once finish no sooner, and each of their
/// threads keeps its memory.
static COMPARING: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(4);

/// Runs a comparison off the async runtime, once it is its turn.
pub async fn in_turn<T: Send + 'static>(
    compare: impl FnOnce() -> T + Send + 'static,
) -> Result<T, tokio::task::JoinError> {
    let _turn = COMPARING.acquire().await;
    tokio::task::spawn_blocking(compare).await
}
