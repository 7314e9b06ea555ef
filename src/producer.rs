//! The producer's handle.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::admission::{self, FOREVER, Verdict};
use crate::buffered::Buffered;
use crate::error::{EnqueueError, Failure, FlushError, TryEnqueueError};
use crate::ledger::{Caller, Refusal};
use crate::metrics::{Metrics, Monitor};
use crate::queue::Queue;
use crate::shipment::Shipment;
use crate::sync::{Ordering::Relaxed, back_off};
use crate::{flush, wait};

/// Puts records into a queue. Clone it, or share it by reference.
///
/// Dropping the last producer closes the queue. If one is dropped by a panic, the others go on,
/// but the stream ends in [`PollError::Failed`](crate::PollError::Failed).
///
/// A handle crosses threads only if its records can:
///
/// ```compile_fail,E0277
/// # use {change_event_queue::Builder, std::rc::Rc};
/// let (producer, _consumer) = Builder::<Rc<u8>>::new().build().unwrap();
/// std::thread::spawn(move || producer.close());
/// ```
pub struct Producer<T> {
    pub(crate) queue: Arc<Queue<T>>,
}

impl<T> Producer<T> {
    pub(crate) fn first(queue: Arc<Queue<T>>) -> Self {
        Self { queue }
    }

    /// Enqueues a record, and blocks while the queue is full.
    ///
    /// # Errors
    /// If the queue is closed, or closes meanwhile.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue("insert").unwrap();
    /// assert_eq!(*consumer.try_poll().unwrap(), ["insert"]);
    /// ```
    #[inline]
    pub fn enqueue(&self, record: T) -> Result<(), EnqueueError<T>> {
        self.enqueue_timeout(record, FOREVER)
            .map_err(|error| EnqueueError(error.into_inner()))
    }

    /// Enqueues a record, and blocks for up to `timeout` while the queue is full.
    ///
    /// # Errors
    /// If the queue is still full then, or is closed.
    ///
    /// ```
    /// # use {change_event_queue::{Builder, TryEnqueueError}, std::time::Duration};
    /// let (producer, _consumer) = Builder::new().max_queue_size(1).build().unwrap();
    /// let timeout = Duration::from_millis(1);
    /// assert_eq!(producer.enqueue_timeout(1, timeout), Ok(()));
    /// assert_eq!(producer.enqueue_timeout(2, timeout), Err(TryEnqueueError::Full(2)));
    /// ```
    #[inline]
    pub fn enqueue_timeout(&self, record: T, timeout: Duration) -> Result<(), TryEnqueueError<T>> {
        let size = self.queue.sizer.size(&record);
        let lost = || self.queue.state.give_way();
        (self.queue.slip_in(record, size, lost))
            .or_else(|record| self.enqueue_slowly(record, size, timeout))
    }

    /// Enqueues a record if there is room now. A refusal makes a batch due, as a blocked producer
    /// does, so retrying gets there without a timeout.
    ///
    /// # Errors
    /// If the queue is full or closed.
    ///
    /// ```
    /// # use change_event_queue::{Builder, TryEnqueueError};
    /// let (producer, _consumer) = Builder::new().max_queue_size(1).build().unwrap();
    /// assert_eq!(producer.try_enqueue(1), Ok(()));
    /// assert_eq!(producer.try_enqueue(2), Err(TryEnqueueError::Full(2)));
    /// ```
    #[inline]
    pub fn try_enqueue(&self, record: T) -> Result<(), TryEnqueueError<T>> {
        let size = self.queue.sizer.size(&record);
        (self.queue.slip_in(record, size, || back_off(0)))
            .or_else(|record| self.try_enqueue_slowly(record, size))
    }

    /// Enqueues a record if there is room now, and otherwise drops and counts it. Returns whether
    /// it was accepted. The count shows in [`Metrics::dropped_records`] and in
    /// [`Batch::dropped`](crate::Batch::dropped).
    ///
    /// # Errors
    /// If the queue is closed.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().max_queue_size(1).build().unwrap();
    /// assert_eq!(producer.enqueue_or_drop("kept"), Ok(true));
    /// assert_eq!(producer.enqueue_or_drop("dropped"), Ok(false));
    /// assert_eq!(consumer.poll().unwrap().dropped(), 1);
    /// ```
    pub fn enqueue_or_drop(&self, record: T) -> Result<bool, EnqueueError<T>> {
        match self.try_enqueue(record) {
            Ok(()) => Ok(true),
            Err(TryEnqueueError::Closed(record)) => Err(EnqueueError(record)),
            Err(TryEnqueueError::Full(_record)) => {
                // Relaxed: a count, which guards no data.
                self.queue.state.dropped.fetch_add(1, Relaxed);
                Ok(false)
            }
        }
    }

    /// Enqueues any number of records, in order, and blocks while the queue is full. This is
    /// several times faster than one by one. What fits goes in at once, so other producers'
    /// records can come between the pieces. The vector keeps its capacity.
    ///
    /// # Errors
    /// If the queue closes first. What was not accepted stays in the vector, in order.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// let mut rows = vec![1, 2, 3];
    /// producer.enqueue_batch(&mut rows).unwrap();
    /// assert!(rows.is_empty());
    /// assert_eq!(consumer.drain(), [1, 2, 3]);
    /// ```
    pub fn enqueue_batch(&self, records: &mut Vec<T>) -> Result<(), EnqueueError<()>> {
        let mut shipment = Shipment::new(&self.queue, records);
        while !shipment.is_done() {
            admission::block(&self.queue.state, FOREVER, |caller| shipment.offer(caller))
                .map_err(|_| EnqueueError(()))?;
        }
        Ok(())
    }

    /// A hold-back that keeps its latest record until the next one comes, so that the last can
    /// still be marked as the last. It counts as a producer until it is dropped.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// let mut snapshot = producer.buffered();
    /// snapshot.enqueue(("row 1", false)).unwrap();
    /// snapshot.enqueue(("row 2", false)).unwrap();
    /// snapshot.flush_buffer(|(_, last)| *last = true).unwrap();
    /// assert_eq!(consumer.drain(), [("row 1", false), ("row 2", true)]);
    /// ```
    pub fn buffered(&self) -> Buffered<T> {
        Buffered::new(self.clone())
    }

    /// Makes what is queued due at once, and blocks until every record accepted before this call is
    /// delivered: acknowledged on an [acknowledged](crate::Builder::acknowledged) queue, and
    /// otherwise handed out. A record in a hold-back is not yet in the queue.
    ///
    /// # Errors
    /// If one of those records was abandoned or can no longer be delivered. Once one was, every
    /// later flush fails too.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().acknowledged().build().unwrap();
    /// std::thread::spawn(move || consumer.next_batch().unwrap().ack());
    /// producer.enqueue("commit").unwrap();
    /// assert_eq!(producer.flush(), Ok(()));
    /// ```
    pub fn flush(&self) -> Result<(), FlushError> {
        self.flush_timeout(FOREVER)
    }

    /// Like [`flush`](Self::flush), but blocks for at most `timeout`.
    ///
    /// # Errors
    /// Also [`FlushError::Timeout`].
    ///
    /// ```
    /// # use {change_event_queue::{Builder, FlushError}, std::time::Duration};
    /// # let (producer, _consumer) = Builder::new().build().unwrap();
    /// producer.enqueue("nobody polls").unwrap();
    /// assert_eq!(producer.flush_timeout(Duration::ZERO), Err(FlushError::Timeout));
    /// ```
    pub fn flush_timeout(&self, timeout: Duration) -> Result<(), FlushError> {
        let state = &self.queue.state;
        wait::block(&state.yielder, flush::start(state, timeout))
    }

    /// Ends the batch here, as before a schema change. What is queued is due at once, and no batch
    /// holds both a record enqueued before this call and one enqueued after it. It needs no room
    /// and waits for nobody.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue("old schema").unwrap();
    /// producer.cut();
    /// producer.enqueue("new schema").unwrap();
    /// assert_eq!(*consumer.poll().unwrap(), ["old schema"]);
    /// ```
    pub fn cut(&self) {
        self.queue.cut();
    }

    /// Closes the queue with an error, which every later poll returns, even over a backlog (but see
    /// [`backlog_before_failure`](crate::Builder::backlog_before_failure)). The first error wins.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// producer.fail("binlog purged");
    /// assert_eq!(consumer.poll().unwrap_err().to_string(), "a producer failed: binlog purged");
    /// assert_eq!(consumer.drain(), [1]);
    /// ```
    pub fn fail(&self, error: impl Into<Box<dyn Error + Send + Sync>>) {
        self.queue.state.fail(Failure::new(error.into()));
    }

    /// Closes the queue for all producers, and wakes those that are blocked. Consumers get the
    /// backlog, then [`PollError::Closed`](crate::PollError::Closed).
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// producer.close();
    /// assert!(producer.enqueue(2).is_err());
    /// assert_eq!(*consumer.poll().unwrap(), [1]);
    /// ```
    pub fn close(&self) {
        self.queue.state.close();
    }

    /// The gauges and totals as they are now.
    ///
    /// ```
    /// # let (producer, _consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// assert_eq!(producer.metrics().remaining_capacity, 8191);
    /// ```
    pub fn metrics(&self) -> Metrics {
        Metrics::of(&self.queue.state)
    }

    /// A handle that reads the metrics without keeping the queue open.
    ///
    /// ```
    /// # let (producer, _consumer) = change_event_queue::Builder::<u8>::new().build().unwrap();
    /// let monitor = producer.monitor();
    /// drop(producer);
    /// assert!(monitor.metrics().closed);
    /// ```
    pub fn monitor(&self) -> Monitor {
        Monitor::new(&self.queue.state)
    }

    #[cold]
    fn enqueue_slowly(
        &self,
        record: T,
        size: usize,
        timeout: Duration,
    ) -> Result<(), TryEnqueueError<T>> {
        let mut slot = Some(record);
        give_back(self.enqueue_from(&mut slot, size, timeout), slot)
    }

    pub(crate) fn enqueue_from(
        &self,
        slot: &mut Option<T>,
        size: usize,
        timeout: Duration,
    ) -> Verdict {
        let queue = &*self.queue;
        admission::block(&queue.state, timeout, |caller| {
            queue.offer(slot, size, caller)
        })
    }

    #[cold]
    pub(crate) fn try_enqueue_slowly(
        &self,
        record: T,
        size: usize,
    ) -> Result<(), TryEnqueueError<T>> {
        let mut slot = Some(record);
        let verdict = self.queue.offer(&mut slot, size, Caller::Anyone);
        if verdict == Err(Refusal::Full) {
            // Or a queue that is full by bytes, yet short of a batch, would stay so until a timeout.
            self.queue.state.refused();
        }
        give_back(verdict, slot)
    }
}

/// Puts the record that a refusal left in `slot` into the error.
pub(crate) fn give_back<T>(verdict: Verdict, slot: Option<T>) -> Result<(), TryEnqueueError<T>> {
    match (verdict, slot) {
        (Err(refusal), Some(record)) => Err(TryEnqueueError::new(refusal, record)),
        _ => Ok(()),
    }
}

impl<T> Clone for Producer<T> {
    fn clone(&self) -> Self {
        self.queue.state.book.lock().producers += 1;
        let queue = Arc::clone(&self.queue);
        Self { queue }
    }
}

impl<T> Drop for Producer<T> {
    fn drop(&mut self) {
        let state = &self.queue.state;
        if std::thread::panicking() {
            state.cut_short("a producer was dropped by a panic");
        }
        let mut book = state.book.lock();
        book.producers -= 1;
        if book.producers == 0 {
            drop(book);
            state.close();
        }
    }
}

impl<T> fmt::Debug for Producer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").finish_non_exhaustive()
    }
}
