//! The one-record hold-back.

#[cfg(feature = "async")]
mod asynchronous;

use std::fmt;

use super::producer::Producer;
use crate::error::EnqueueError;
use crate::queue::{Record, enqueue};
use crate::wait::FOREVER;

/// A producer that holds its latest record back, made by [`Producer::buffered`].
///
/// If it is dropped with a record, that record is enqueued unmodified. If that would block, or the
/// queue is closed, the stream ends in [`PollError::Failed`](crate::PollError::Failed).
pub struct Buffered<T> {
    producer: Producer<T>,
    held: Option<T>,
    /// The size of `held`. A drop may be part of a panic, and must not call the sizer again.
    size: usize,
}

impl<T> Producer<T> {
    /// A hold-back that keeps its latest record until the next one comes, so that the last can
    /// still be marked as the last. It counts as a producer until it is dropped.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// let mut snapshot = producer.buffered();
    /// snapshot.enqueue(("row 1", false)).unwrap();
    /// snapshot.enqueue(("row 2", false)).unwrap();
    /// snapshot.flush_buffer(|(_, last)| *last = true).unwrap();
    /// assert_eq!(consumer.drain(), [("row 1", false), ("row 2", true)]);
    /// ```
    pub fn buffered(&self) -> Buffered<T> {
        Buffered {
            producer: self.clone(),
            held: None,
            size: 0,
        }
    }
}

impl<T> Buffered<T> {
    /// Enqueues the record that is held, blocking while the queue is full, and holds this one.
    ///
    /// # Errors
    ///
    /// If the queue is closed, with this record. [`flush_buffer`](Self::flush_buffer) then gives
    /// back the one that is held.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// let mut buffered = producer.buffered();
    /// buffered.enqueue(1).unwrap();
    /// buffered.enqueue(2).unwrap();
    /// assert_eq!(consumer.drain(), [1]);
    /// ```
    pub fn enqueue(&mut self, record: T) -> Result<(), EnqueueError<T>> {
        let size = self.producer.queue().size_of(&record);
        self.release();
        self.hold(record, size)
    }

    /// Lets `modify` change the record that is held, if there is one, and enqueues it, blocking
    /// while the queue is full. The hold-back can then be used again.
    ///
    /// # Errors
    ///
    /// If the queue is closed, with the modified record.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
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
        let mut offer = Record::new(&mut self.held, self.size);
        _ = enqueue::blocking(self.producer.queue(), &mut offer, FOREVER);
    }

    fn hold(&mut self, record: T, size: usize) -> Result<(), EnqueueError<T>> {
        if self.held.is_some() || self.producer.is_closed() {
            return Err(EnqueueError(record));
        }
        self.held = Some(record);
        self.size = size;
        Ok(())
    }

    fn modify(&mut self, modify: impl FnOnce(&mut T)) {
        if let Some(record) = &mut self.held {
            modify(record);
            self.size = self.producer.queue().size_of(record);
        }
    }

    fn give_back(&mut self) -> Result<(), EnqueueError<T>> {
        self.held.take().map(EnqueueError).map_or(Ok(()), Err)
    }
}

impl<T> Drop for Buffered<T> {
    fn drop(&mut self) {
        let cause = "a hold-back was dropped with a record that the queue could not take";
        let mut offer = Record::new(&mut self.held, self.size);
        enqueue::or_cut_short(self.producer.queue(), &mut offer, cause);
    }
}

impl<T> fmt::Debug for Buffered<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffered").finish_non_exhaustive()
    }
}
