//! The producer's async methods.

use std::time::Duration;

use super::suspend::{admit, step_aside, suspend};
use crate::admission::{FOREVER, Verdict};
use crate::error::{EnqueueError, FlushError, TryEnqueueError};
use crate::flush;
use crate::ledger::Refusal;
use crate::producer::{Producer, give_back};
use crate::shipment::Shipment;
use crate::sync::back_off;

/// The async forms, with the feature `async`. They need no particular runtime.
///
/// An enqueue that has waited long has room kept for it, as in any fair semaphore. So poll it or
/// drop it: one that is merely set aside holds the other producers up.
impl<T> Producer<T> {
    /// The async form of [`enqueue`](Self::enqueue).
    ///
    /// # Cancelling
    /// The record is not enqueued, and is dropped with the future. To keep it, use
    /// [`enqueue_from_async`](Self::enqueue_from_async).
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// # futures::executor::block_on(async {
    /// producer.enqueue_async("insert").await.unwrap();
    /// assert_eq!(consumer.drain(), ["insert"]);
    /// # });
    /// ```
    #[inline]
    pub async fn enqueue_async(&self, record: T) -> Result<(), EnqueueError<T>> {
        let enqueued = self.enqueue_timeout_async(record, FOREVER).await;
        enqueued.map_err(|error| EnqueueError(error.into_inner()))
    }

    /// The async form of [`enqueue_timeout`](Self::enqueue_timeout).
    ///
    /// # Cancelling
    /// The record is not enqueued, and is dropped with the future.
    ///
    /// ```
    /// # use {change_event_queue::{Builder, TryEnqueueError}, std::time::Duration};
    /// let (producer, _consumer) = Builder::new().max_queue_size(1).build().unwrap();
    /// # futures::executor::block_on(async {
    /// producer.enqueue_async(1).await.unwrap();
    /// let refused = producer.enqueue_timeout_async(2, Duration::from_millis(1)).await;
    /// assert_eq!(refused, Err(TryEnqueueError::Full(2)));
    /// # });
    /// ```
    #[inline]
    pub async fn enqueue_timeout_async(
        &self,
        record: T,
        timeout: Duration,
    ) -> Result<(), TryEnqueueError<T>> {
        let size = self.queue.sizer.size(&record);
        let mut slot = match self.queue.slip_in(record, size, || back_off(0)) {
            Ok(()) => return Ok(()),
            Err(record) => Some(record),
        };
        let verdict = self.admit_from(&mut slot, size, timeout).await;
        if verdict == Err(Refusal::Full) {
            step_aside().await;
        }
        give_back(verdict, slot)
    }

    /// Enqueues the record in `slot`, if there is one, and takes it out only in the moment that it
    /// is accepted. If the queue is closed, it stays there.
    ///
    /// # Cancelling
    /// Is safe: the record is still in `slot`. This is the one to use in a `select!` loop. But the
    /// room that was kept for it is given up, so keep one future for as long as you mean to send.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// # let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    /// # runtime.unwrap().block_on(async {
    /// let mut keep_alive = tokio::time::interval(std::time::Duration::from_secs(10));
    /// let mut slot = Some("insert");
    /// let mut enqueue = std::pin::pin!(producer.enqueue_from_async(&mut slot));
    /// loop {
    ///     tokio::select! {
    ///         accepted = &mut enqueue => break accepted.unwrap(),
    ///         _ = keep_alive.tick() => println!("still here"),
    ///     }
    /// }
    /// assert_eq!(consumer.drain(), ["insert"]);
    /// # });
    /// ```
    pub async fn enqueue_from_async(&self, slot: &mut Option<T>) -> Result<(), EnqueueError<()>> {
        let size = slot
            .as_ref()
            .map_or(0, |record| self.queue.sizer.size(record));
        let verdict = self.admit_from(slot, size, FOREVER).await;
        verdict.map_err(|_| EnqueueError(()))
    }

    /// The async form of [`enqueue_batch`](Self::enqueue_batch).
    ///
    /// # Cancelling
    /// Is safe: what was not accepted stays in the vector, in order.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// # futures::executor::block_on(async {
    /// producer.enqueue_batch_async(&mut vec![1, 2, 3]).await.unwrap();
    /// assert_eq!(consumer.drain(), [1, 2, 3]);
    /// # });
    /// ```
    pub async fn enqueue_batch_async(&self, records: &mut Vec<T>) -> Result<(), EnqueueError<()>> {
        let mut shipment = Shipment::new(&self.queue, records);
        while !shipment.is_done() {
            let verdict = admit(&self.queue.state, FOREVER, |caller| shipment.offer(caller)).await;
            verdict.map_err(|_| EnqueueError(()))?;
        }
        Ok(())
    }

    /// The async form of [`flush`](Self::flush). It covers what was accepted before its first poll.
    ///
    /// # Cancelling
    /// Is safe. The records stay due.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// # futures::executor::block_on(async {
    /// producer.enqueue_async(1).await.unwrap();
    /// let both = futures::future::join(producer.flush_async(), consumer.next_batch_async());
    /// assert_eq!(both.await.0, Ok(()));
    /// # });
    /// ```
    pub async fn flush_async(&self) -> Result<(), FlushError> {
        self.flush_timeout_async(FOREVER).await
    }

    /// The async form of [`flush_timeout`](Self::flush_timeout).
    ///
    /// # Cancelling
    /// Is safe. The records stay due.
    ///
    /// ```
    /// # use {change_event_queue::{Builder, FlushError}, std::time::Duration};
    /// # let (producer, _consumer) = Builder::new().build().unwrap();
    /// # futures::executor::block_on(async {
    /// producer.enqueue_async("nobody polls").await.unwrap();
    /// let flushed = producer.flush_timeout_async(Duration::from_millis(1)).await;
    /// assert_eq!(flushed, Err(FlushError::Timeout));
    /// # });
    /// ```
    pub async fn flush_timeout_async(&self, timeout: Duration) -> Result<(), FlushError> {
        let outcome = suspend(flush::start(&self.queue.state, timeout)).await;
        if outcome == Err(FlushError::Timeout) {
            step_aside().await;
        }
        outcome
    }

    pub(super) fn admit_from(
        &self,
        slot: &mut Option<T>,
        size: usize,
        timeout: Duration,
    ) -> impl Future<Output = Verdict> {
        let queue = &*self.queue;
        admit(&queue.state, timeout, move |caller| {
            queue.offer(slot, size, caller)
        })
    }
}
