//! The consumer's async methods.

use std::time::Duration;

use super::stream::BatchStream;
use super::suspend::{step_aside, suspend};
use crate::batch::Batch;
use crate::consumer::Consumer;
use crate::error::PollError;
use crate::take::Take;

/// The async forms, with the feature `async`. They need no particular runtime.
impl<T> Consumer<T> {
    /// The async form of [`poll`](Self::poll).
    ///
    /// # Cancelling
    /// Is safe: no record has left the queue. The next poll starts its interval anew.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// # futures::executor::block_on(async {
    /// producer.enqueue(1).unwrap();
    /// drop(producer);
    /// assert_eq!(*consumer.poll_async().await.unwrap(), [1]);
    /// # });
    /// ```
    pub async fn poll_async(&self) -> Result<Batch<T>, PollError> {
        (self.poll_timeout_async(self.queue.state.settings.poll_interval)).await
    }

    /// The async form of [`poll_timeout`](Self::poll_timeout). The time counts from its first poll.
    ///
    /// # Cancelling
    /// Is safe: no record has left the queue.
    ///
    /// ```
    /// # let (_producer, consumer) = change_event_queue::Builder::<u8>::new().build().unwrap();
    /// # futures::executor::block_on(async {
    /// let batch = consumer.poll_timeout_async(std::time::Duration::from_millis(1)).await;
    /// assert!(batch.unwrap().is_empty());
    /// # });
    /// ```
    pub async fn poll_timeout_async(&self, timeout: Duration) -> Result<Batch<T>, PollError> {
        let mut take = Take::poll(&self.queue, timeout);
        let batch = suspend(|| take.attempt()).await?;
        // Never with something in hand, which cancelling would lose.
        if batch.is_empty() && batch.dropped() == 0 {
            step_aside().await;
        }
        Ok(batch)
    }

    /// The async form of [`next_batch`](Self::next_batch).
    ///
    /// # Cancelling
    /// Is safe: no record has left the queue, and the oldest keeps its age. This is the one to use
    /// in a `select!` loop.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().max_batch_size(1).build().unwrap();
    /// # futures::executor::block_on(async {
    /// producer.enqueue(1).unwrap();
    /// assert_eq!(*consumer.next_batch_async().await.unwrap(), [1]);
    /// # });
    /// ```
    pub async fn next_batch_async(&self) -> Result<Batch<T>, PollError> {
        let mut take = Take::next_batch(&self.queue);
        suspend(|| take.attempt()).await
    }

    /// A stream over [`next_batch_async`](Self::next_batch_async). It counts as a consumer.
    ///
    /// # Cancelling
    /// Is safe, for one item or for the whole stream.
    ///
    /// ```
    /// # use futures::StreamExt;
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// # futures::executor::block_on(async {
    /// producer.enqueue(1).unwrap();
    /// drop(producer);
    /// let mut batches = consumer.stream();
    /// assert_eq!(*batches.next().await.unwrap().unwrap(), [1]);
    /// assert!(batches.next().await.is_none());
    /// # });
    /// ```
    pub fn stream(&self) -> BatchStream<T>
    where
        T: Send + 'static,
    {
        BatchStream::new(self.clone())
    }
}
