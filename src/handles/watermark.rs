//! The source position up to which everything is acknowledged.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use super::receipt::Receipt;
use crate::state::{Marks, Shared};

/// Answers "which source position may I checkpoint?" while batches finish out of order.
///
/// Acknowledge each batch through it, with the position `P` that the batch ends at. It gives back
/// the latest position before which every batch is acknowledged or rejected, and so never passes an
/// abandoned one. Its memory is in proportion to the unsettled stretches of the stream. Clones share it.
///
/// # Examples
///
/// ```
/// use change_event_queue::Builder;
///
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
    shared: Arc<Shared>,
    marks: Arc<Marks<P>>,
}

impl<P> Watermark<P> {
    pub(super) fn new(shared: &Arc<Shared>) -> Self {
        Self {
            shared: Arc::clone(shared),
            marks: Arc::default(),
        }
    }

    /// Acknowledges a batch that ends at `position`. For one with no position to resume from, such
    /// as the middle of a transaction, use [`Receipt::ack`]. A blank receipt changes nothing.
    /// The [forks](Receipt::fork) of a receipt all end at the same position. For a
    /// [part](crate::Batch::split_off) of a batch, or a batch of one key, give the position of its
    /// last record. That counts once all records before that one are settled too.
    ///
    /// # Errors
    ///
    /// If the queue is not acknowledged, or the receipt is from another queue.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let (producer, consumer) = Builder::new().acknowledged().build().unwrap();
    /// producer.enqueue(7).unwrap();
    /// let watermark = consumer.watermark();
    /// let (offsets, receipt) = consumer.try_poll().unwrap().split();
    /// watermark.ack(receipt, offsets[0]).unwrap();
    /// assert_eq!(watermark.get(), Some(7));
    /// ```
    pub fn ack(&self, receipt: Receipt, position: P) -> Result<(), ForeignReceipt> {
        let claim = receipt
            .claim()
            .filter(|claim| claim.shared().settings().acknowledged);
        let is_foreign = claim.is_some_and(|claim| !Arc::ptr_eq(claim.shared(), &self.shared));
        if is_foreign || !self.shared.settings().acknowledged {
            return Err(ForeignReceipt(receipt));
        }
        // The mark comes first, so that `get` finds the position as soon as a flush returns. The
        // positions that it makes needless are dropped last, since their drop may panic.
        let last = claim.map(|claim| claim.positions().last());
        let _needless = last.map(|last| self.marks.add(last, position, &self.shared));
        receipt.ack();
        Ok(())
    }

    /// The latest position that is safe to checkpoint, if there is one yet. Threads that ask at
    /// the same time take turns to clone it.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let builder = Builder::new().max_batch_size(1).acknowledged();
    /// let (producer, consumer) = builder.build().unwrap();
    /// producer.enqueue_batch(&mut vec![1, 2]).unwrap();
    /// let watermark = consumer.watermark();
    /// drop(consumer.poll()); // abandoned
    /// watermark.ack(consumer.poll().unwrap().split().1, 2).unwrap();
    /// assert_eq!(watermark.get(), None);
    /// ```
    pub fn get(&self) -> Option<P>
    where
        P: Clone,
    {
        self.marks.latest_passed(&self.shared)
    }
}

impl<P> Clone for Watermark<P> {
    fn clone(&self) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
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
