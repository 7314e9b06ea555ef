//! The right to acknowledge a batch.

use std::fmt;
use std::sync::Arc;

use crate::delivery::Loss;
use crate::state::State;

/// Acknowledges the batch that it was [split](crate::Batch::split) from.
///
/// Dropping it frees the batch's bytes but abandons the batch, which then never counts as
/// delivered. The receipt of an empty batch, or from a queue that is not acknowledged, is blank
/// and does nothing.
#[must_use = "dropping a receipt abandons its batch"]
pub struct Receipt(pub(crate) Option<Claim>);

pub(crate) struct Claim {
    pub(crate) state: Arc<State>,
    pub(crate) start: u64,
    bytes: u64,
}

impl Receipt {
    pub(crate) const BLANK: Self = Self(None);

    pub(crate) fn new(state: &Arc<State>, start: u64, bytes: u64) -> Self {
        Self(state.settings.acknowledged.then(|| Claim {
            state: Arc::clone(state),
            start,
            bytes,
        }))
    }

    /// Counts the batch as delivered and frees its bytes.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().acknowledged().sizer(|_| 8).build().unwrap();
    /// producer.enqueue(1u64).unwrap();
    /// let (_records, receipt) = consumer.try_poll().unwrap().split();
    /// assert_eq!(producer.metrics().held_bytes, 8);
    /// receipt.ack();
    /// assert_eq!(producer.metrics().held_bytes, 0);
    /// ```
    pub fn ack(mut self) {
        self.settle(None);
    }

    fn settle(&mut self, loss: Option<Loss>) {
        if let Some(claim) = self.0.take() {
            claim.state.settle(claim.start, claim.bytes, loss);
        }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.settle(Some(Loss::Abandoned));
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}
