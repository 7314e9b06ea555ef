//! The source position up to which everything is acknowledged.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use crate::receipt::Receipt;
use crate::state::State;
use crate::sync::Mutex;

/// Answers "which source position may I checkpoint?" while batches finish out of order.
///
/// Acknowledge each batch through it, with the position `P` that the batch ends at. It gives back
/// the latest position before which every batch is acknowledged, and so never passes an abandoned
/// one. Its memory is in proportion to the batches that are out at once. Clones share it.
///
/// ```
/// # use change_event_queue::Builder;
/// let (producer, consumer) = Builder::new().max_batch_size(1).acknowledged().build()?;
/// producer.enqueue_batch(&mut vec!["binlog.1:100", "binlog.1:200"])?;
/// let watermark = consumer.watermark();
/// let (first, first_receipt) = consumer.poll()?.split();
/// let (second, second_receipt) = consumer.poll()?.split();
///
/// watermark.ack(second_receipt, second[0])?;
/// assert_eq!(watermark.get(), None);
/// watermark.ack(first_receipt, first[0])?;
/// assert_eq!(watermark.get(), Some("binlog.1:200"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Watermark<P> {
    state: Arc<State>,
    /// Positions with the starts of their batches, in order.
    marks: Arc<Mutex<Vec<(u64, P)>>>,
}

impl<P> Watermark<P> {
    pub(crate) fn new(state: &Arc<State>) -> Self {
        Self {
            state: Arc::clone(state),
            marks: Arc::new(Mutex::new(Vec::new())),
        }
    }

    /// Acknowledges a batch that ends at `position`. For one with no position to resume from, such
    /// as the middle of a transaction, use [`Receipt::ack`]. A blank receipt changes nothing.
    ///
    /// # Errors
    /// If the queue is not acknowledged, or the receipt is from another queue.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// # let (producer, consumer) = Builder::new().acknowledged().build().unwrap();
    /// # producer.enqueue(7).unwrap();
    /// let watermark = consumer.watermark();
    /// let (offsets, receipt) = consumer.try_poll().unwrap().split();
    /// watermark.ack(receipt, offsets[0]).unwrap();
    /// assert_eq!(watermark.get(), Some(7));
    /// ```
    pub fn ack(&self, receipt: Receipt, position: P) -> Result<(), ForeignReceipt> {
        let foreign =
            (receipt.0.as_ref()).is_some_and(|claim| !Arc::ptr_eq(&claim.state, &self.state));
        if foreign || !self.state.settings.acknowledged {
            return Err(ForeignReceipt(receipt));
        }
        if let Some(claim) = &receipt.0 {
            // Marked first, so that `get` finds the position as soon as a flush returns.
            self.mark(claim.start, position);
        }
        receipt.ack();
        Ok(())
    }

    fn mark(&self, start: u64, position: P) {
        let mut marks = self.marks.lock();
        if marks.len() == marks.capacity() {
            // Of two marks that the prefix passes together, only the later can be the answer.
            marks.dedup_by(|later, earlier| {
                let together = !(self.state.book.lock().delivery).may_stop_in(earlier.0..=later.0);
                if together {
                    std::mem::swap(later, earlier);
                }
                together
            });
            // Or a list that stays nearly full would be gone through for every mark.
            let kept = marks.len();
            marks.reserve(kept);
        }
        let index = marks.partition_point(|(other, _)| *other < start);
        marks.insert(index, (start, position));
    }

    /// The latest position that is safe to checkpoint, if there is one yet.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// # let builder = Builder::new().max_batch_size(1).acknowledged();
    /// # let (producer, consumer) = builder.build().unwrap();
    /// # producer.enqueue_batch(&mut vec![1, 2]).unwrap();
    /// let watermark = consumer.watermark();
    /// drop(consumer.poll()); // abandoned
    /// watermark.ack(consumer.poll().unwrap().split().1, 2).unwrap();
    /// assert_eq!(watermark.get(), None);
    /// ```
    pub fn get(&self) -> Option<P>
    where
        P: Clone,
    {
        let marks = self.marks.lock();
        let prefix = self.state.book.lock().delivery.prefix();
        let passed = marks.iter().take_while(|(start, _)| *start < prefix);
        passed.last().map(|(_, position)| position.clone())
    }
}

impl<P> Clone for Watermark<P> {
    fn clone(&self) -> Self {
        Self {
            state: Arc::clone(&self.state),
            marks: Arc::clone(&self.marks),
        }
    }
}

impl<P> fmt::Debug for Watermark<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watermark").finish_non_exhaustive()
    }
}

/// A [`Watermark`] was given a receipt that it cannot track. Holds the receipt, still unsettled.
#[derive(Debug)]
pub struct ForeignReceipt(pub Receipt);

impl fmt::Display for ForeignReceipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the receipt is from another queue, or the queue is not `acknowledged()`")
    }
}

impl Error for ForeignReceipt {}
