//! The hold-back's async methods.

use super::Buffered;
use crate::error::EnqueueError;
use crate::queue::{Record, enqueue};

impl<T> Buffered<T> {
    /// The async form of [`enqueue`](Self::enqueue).
    ///
    /// # Cancel safety
    ///
    /// The earlier record is still held, and this one is dropped with the future.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// futures::executor::block_on(async {
    ///     let mut buffered = producer.buffered();
    ///     buffered.enqueue_async(1).await.unwrap();
    ///     buffered.enqueue_async(2).await.unwrap();
    ///     assert_eq!(consumer.drain(), [1]);
    /// });
    /// ```
    pub async fn enqueue_async(&mut self, record: T) -> Result<(), EnqueueError<T>> {
        let size = self.producer.queue().size_of(&record);
        self.release_async().await;
        self.hold(record, size)
    }

    /// The async form of [`flush_buffer`](Self::flush_buffer).
    ///
    /// # Cancel safety
    ///
    /// The record is still held. It has been modified if the future was ever polled.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// futures::executor::block_on(async {
    ///     let mut buffered = producer.buffered();
    ///     buffered.enqueue_async(1).await.unwrap();
    ///     buffered.flush_buffer_async(|last| *last = -1).await.unwrap();
    ///     assert_eq!(consumer.drain(), [-1]);
    /// });
    /// ```
    pub async fn flush_buffer_async(
        &mut self,
        modify: impl FnOnce(&mut T),
    ) -> Result<(), EnqueueError<T>> {
        self.modify(modify);
        self.release_async().await;
        self.give_back()
    }

    /// A record is still held after this only if the queue is closed.
    async fn release_async(&mut self) {
        let queue = self.producer.queue();
        queue.cooperate().await;
        let mut offer = Record::new(&mut self.held, self.size);
        _ = enqueue::asynchronous(queue, &mut offer).await;
    }
}
