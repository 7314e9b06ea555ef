//! The one-record hold-back.

use std::fmt;

use crate::admission::FOREVER;
use crate::error::EnqueueError;
use crate::producer::Producer;

/// A producer that holds its latest record back, made by [`Producer::buffered`].
///
/// If it is dropped with a record, that record is enqueued unmodified. If that would block, or the
/// queue is closed, the stream ends in [`PollError::Failed`](crate::PollError::Failed).
pub struct Buffered<T> {
    pub(crate) producer: Producer<T>,
    pub(crate) held: Option<T>,
    /// The size of `held`. A drop may be part of a panic, and must not call the sizer again.
    pub(crate) size: usize,
}

impl<T> Buffered<T> {
    pub(crate) fn new(producer: Producer<T>) -> Self {
        Self {
            producer,
            held: None,
            size: 0,
        }
    }

    /// Enqueues the record that is held, blocking while the queue is full, and holds this one.
    ///
    /// # Errors
    /// If the queue is closed, with this record. [`flush_buffer`](Self::flush_buffer) then gives
    /// back the one that is held.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// let mut buffered = producer.buffered();
    /// buffered.enqueue(1).unwrap();
    /// buffered.enqueue(2).unwrap();
    /// assert_eq!(consumer.drain(), [1]);
    /// ```
    pub fn enqueue(&mut self, record: T) -> Result<(), EnqueueError<T>> {
        let size = self.producer.queue.sizer.size(&record);
        self.release();
        self.hold(record, size)
    }

    /// Lets `modify` change the record that is held, if there is one, and enqueues it, blocking
    /// while the queue is full. The hold-back can then be used again.
    ///
    /// # Errors
    /// If the queue is closed, with the modified record.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// let mut buffered = producer.buffered();
    /// buffered.enqueue(String::from("row")).unwrap();
    /// buffered.flush_buffer(|row| row.push_str(", the last")).unwrap();
    /// assert_eq!(consumer.drain(), ["row, the last"]);
    /// ```
    pub fn flush_buffer(&mut self, modify: impl FnOnce(&mut T)) -> Result<(), EnqueueError<T>> {
        self.modify(modify);
        self.release();
        self.give_back()
    }

    /// A record is still held after this only if the queue is closed.
    fn release(&mut self) {
        _ = (self.producer).enqueue_from(&mut self.held, self.size, FOREVER);
    }

    pub(crate) fn hold(&mut self, record: T, size: usize) -> Result<(), EnqueueError<T>> {
        if self.held.is_some() || self.producer.queue.state.ledger.read().closed {
            return Err(EnqueueError(record));
        }
        (self.held, self.size) = (Some(record), size);
        Ok(())
    }

    pub(crate) fn modify(&mut self, modify: impl FnOnce(&mut T)) {
        if let Some(record) = &mut self.held {
            modify(record);
            self.size = self.producer.queue.sizer.size(record);
        }
    }

    pub(crate) fn give_back(&mut self) -> Result<(), EnqueueError<T>> {
        self.held.take().map(EnqueueError).map_or(Ok(()), Err)
    }
}

impl<T> Drop for Buffered<T> {
    fn drop(&mut self) {
        let Some(record) = self.held.take() else {
            return;
        };
        // Bound to a name, so that a record which panics in its drop does so after the marking.
        if let Err(_refused) = self.producer.try_enqueue_slowly(record, self.size) {
            let cause = "a hold-back was dropped with a record that the queue could not take";
            self.producer.queue.state.cut_short(cause);
        }
    }
}

impl<T> fmt::Debug for Buffered<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffered").finish_non_exhaustive()
    }
}
