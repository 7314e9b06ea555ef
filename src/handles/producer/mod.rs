//! The producer's handle.

#[cfg(feature = "async")]
mod asynchronous;

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;
use std::{fmt, thread};

use super::limits::Limits;
use super::monitor::Monitor;
use super::presence::Presence;
use crate::error::{EnqueueError, Failure, FlushError, TryEnqueueError};
use crate::inlet::Refusal;
use crate::queue::enqueue::{self, Verdict};
use crate::queue::flush::{self, FlushCursor};
use crate::queue::{Leftover, Queue, Record, Run, drain, evict};
use crate::shared::Metrics;
use crate::wait::FOREVER;

/// Puts records into a queue. Clone it, or share it by reference.
///
/// Dropping the last producer closes the queue. If one is dropped by a panic, the others go on,
/// but the stream ends in [`PollError::Failed`](crate::PollError::Failed), unless the queue was
/// built to [ignore that](crate::Builder::ignore_producer_panics).
///
/// A handle crosses threads only if its records can:
///
/// ```compile_fail,E0277
/// use {change_event_queue::Builder, std::rc::Rc};
///
/// let (producer, _consumer) = Builder::<Rc<u8>>::new().build().unwrap();
/// std::thread::spawn(move || producer.close());
/// ```
pub struct Producer<T> {
    queue: Arc<Queue<T>>,
    presence: Presence,
    cursor: FlushCursor,
    /// How many records its runs may still send in this release.
    share: AtomicU64,
    /// A panic that was under way when the handle was made is not what drops it.
    made_in_panic: bool,
}

impl<T> Producer<T> {
    pub(crate) fn first(queue: Arc<Queue<T>>) -> Self {
        let presence = Presence::new(queue.shared.count_producers());
        Self::new(queue, presence)
    }

    fn new(queue: Arc<Queue<T>>, presence: Presence) -> Self {
        Self {
            cursor: FlushCursor::new(queue.shared.reported_at_birth()),
            queue,
            presence,
            share: AtomicU64::new(0),
            made_in_panic: thread::panicking(),
        }
    }

    #[inline]
    pub(crate) fn queue(&self) -> &Arc<Queue<T>> {
        &self.queue
    }

    /// Enqueues a record, and blocks while the queue is full. Producers that go to sleep are
    /// served in the order that they did. A thread that enqueues many records is faster with a
    /// [`lane`](Self::lane).
    ///
    /// # Errors
    ///
    /// If the queue is closed, or closes meanwhile.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue("insert").unwrap();
    /// assert_eq!(*consumer.try_poll().unwrap(), ["insert"]);
    /// ```
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn enqueue(&self, record: T) -> Result<(), EnqueueError<T>> {
        self.offer(record, FOREVER, closed)
    }

    /// Enqueues a record, and blocks for up to `timeout` while the queue is full.
    ///
    /// # Errors
    ///
    /// If the queue is still full then, or is closed.
    ///
    /// # Examples
    ///
    /// ```
    /// use {change_event_queue::{Builder, TryEnqueueError}, std::time::Duration};
    ///
    /// let (producer, _consumer) = Builder::new().max_queue_size(1).build().unwrap();
    /// let timeout = Duration::from_millis(1);
    /// assert_eq!(producer.enqueue_timeout(1, timeout), Ok(()));
    /// assert_eq!(producer.enqueue_timeout(2, timeout), Err(TryEnqueueError::Full(2)));
    /// ```
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn enqueue_timeout(&self, record: T, timeout: Duration) -> Result<(), TryEnqueueError<T>> {
        self.offer(record, timeout, refused)
    }

    /// Enqueues a record if there is room now. A refusal makes a batch due, as a blocked producer
    /// does, so retrying gets there without a timeout.
    ///
    /// # Errors
    ///
    /// If the queue is full or closed.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::{Builder, TryEnqueueError};
    ///
    /// let (producer, _consumer) = Builder::new().max_queue_size(1).build().unwrap();
    /// assert_eq!(producer.try_enqueue(1), Ok(()));
    /// assert_eq!(producer.try_enqueue(2), Err(TryEnqueueError::Full(2)));
    /// ```
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_enqueue(&self, record: T) -> Result<(), TryEnqueueError<T>> {
        self.offer(record, Duration::ZERO, refused)
    }

    /// Inlined, it keeps a record that was just built in registers, which is worth 30%.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn offer<E>(
        &self,
        record: T,
        timeout: Duration,
        error: impl FnOnce(Refusal, T) -> E,
    ) -> Result<(), E> {
        if const { Queue::<T>::BY_VALUE } {
            let tried = enqueue::try_fast(&self.queue, record, timeout);
            return tried.or_else(|leftover| self.offer_leftover(leftover, timeout, error));
        }
        let size = self.queue.size_of(&record);
        let mut slot = Some(record);
        let verdict = enqueue::blocking(&self.queue, &mut Record::new(&mut slot, size), timeout);
        give_back(verdict, &mut slot, error)
    }

    #[cold]
    #[inline(never)]
    fn offer_leftover<E>(
        &self,
        mut leftover: Leftover<T>,
        timeout: Duration,
        error: impl FnOnce(Refusal, T) -> E,
    ) -> Result<(), E> {
        let mut record = Record::new(&mut leftover.slot, leftover.size);
        let verdict = enqueue::blocking(&self.queue, &mut record, timeout);
        give_back(verdict, &mut leftover.slot, error)
    }

    /// Enqueues a record if there is room now, and otherwise drops and counts it. Returns whether
    /// it was accepted. The count shows in [`Metrics::dropped_records`] and in
    /// [`Batch::dropped`](crate::Batch::dropped).
    ///
    /// # Errors
    ///
    /// If the queue is closed.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let (producer, consumer) = Builder::new().max_queue_size(1).build().unwrap();
    /// assert_eq!(producer.enqueue_or_drop("kept"), Ok(true));
    /// assert_eq!(producer.enqueue_or_drop("dropped"), Ok(false));
    /// assert_eq!(consumer.poll().unwrap().dropped(), 1);
    /// ```
    pub fn enqueue_or_drop(&self, record: T) -> Result<bool, EnqueueError<T>> {
        self.drop_if_full(self.try_enqueue(record))
    }

    #[inline]
    pub(super) fn drop_if_full(
        &self,
        tried: Result<(), TryEnqueueError<T>>,
    ) -> Result<bool, EnqueueError<T>> {
        match tried {
            Ok(()) => Ok(true),
            Err(TryEnqueueError::Closed(record)) => Err(EnqueueError(record)),
            Err(TryEnqueueError::Full(_record)) => {
                self.queue.shared.counters.count_drops(1);
                Ok(false)
            }
        }
    }

    /// Enqueues a record, and makes room for it by dropping the oldest queued records. Returns how
    /// many it has dropped: those that were in the way, or up to a sixteenth of the queue, so that
    /// the next calls find room. It never waits for a sink, so tasks may call it. It does wait for
    /// a poll that is popping or [sorting by key](crate::Builder::batch_by), so hold no lock that a
    /// key's code takes.
    ///
    /// Records that wait for a [retry](crate::Batch::retry_after) are dropped like any others. If
    /// dropping cannot make room, as when sinks or permits hold all of it, it drops the new record
    /// instead. So it does with a record above the byte limit, unless the queue is empty.
    ///
    /// Drops count as those of [`enqueue_or_drop`](Self::enqueue_or_drop) do. The ticket of a
    /// dropped record ends in [`FlushError::Dropped`]. Watermarks and later flushes pass it.
    ///
    /// # Errors
    ///
    /// If the queue is closed.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().max_queue_size(2).build().unwrap();
    /// assert_eq!([1, 2, 3].map(|line| producer.force_enqueue(line).unwrap()), [0, 0, 1]);
    /// let batch = consumer.poll().unwrap();
    /// assert_eq!((&batch[..], batch.dropped()), (&[2, 3][..], 1));
    /// ```
    #[inline]
    pub fn force_enqueue(&self, record: T) -> Result<usize, EnqueueError<T>> {
        if const { Queue::<T>::BY_VALUE } {
            return match enqueue::try_fast(&self.queue, record, Duration::ZERO) {
                Ok(()) => Ok(0),
                Err(mut left) => self.force_from(&mut left.slot, left.size),
            };
        }
        let size = self.queue.size_of(&record);
        self.force_from(&mut Some(record), size)
    }

    fn force_from(&self, slot: &mut Option<T>, size: usize) -> Result<usize, EnqueueError<T>> {
        let (verdict, evicted) = evict::force(&self.queue, &mut Record::new(slot, size));
        if verdict == Err(Refusal::Full) {
            self.queue.shared.counters.count_drops(1);
            return Ok(evicted + 1);
        }
        give_back(verdict, slot, closed).map(|()| evicted)
    }

    /// Enqueues any number of records, in order, and blocks while the queue is full. This is
    /// several times faster than one by one. What fits goes in at once, so other producers'
    /// records can come between the pieces. The vector keeps its capacity.
    ///
    /// # Errors
    ///
    /// If the queue closes first. What was not accepted stays in the vector, in order.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// let mut rows = vec![1, 2, 3];
    /// producer.enqueue_batch(&mut rows).unwrap();
    /// assert!(rows.is_empty());
    /// assert_eq!(consumer.drain(), [1, 2, 3]);
    /// ```
    pub fn enqueue_batch(&self, records: &mut Vec<T>) -> Result<(), EnqueueError<()>> {
        let mut run = Run::new(&self.queue, &self.share, records);
        enqueue::blocking(&self.queue, &mut run, FOREVER).map_err(|_| EnqueueError(()))
    }

    /// Enqueues all of the records, next to each other, if there is room for all of them now. The
    /// vector keeps its capacity. A refusal makes a batch due.
    ///
    /// # Errors
    ///
    /// If the queue is closed or has too little room. All records stay in the vector. Several
    /// records that together exceed the queue's limits are always `Full`.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::{Builder, TryEnqueueError};
    ///
    /// let (producer, consumer) = Builder::new().max_queue_size(3).build().unwrap();
    /// assert_eq!(producer.try_enqueue_batch(&mut vec![1, 2]), Ok(()));
    /// assert_eq!(producer.try_enqueue_batch(&mut vec![3, 4]), Err(TryEnqueueError::Full(())));
    /// assert_eq!(consumer.drain(), [1, 2]);
    /// ```
    pub fn try_enqueue_batch(&self, records: &mut Vec<T>) -> Result<(), TryEnqueueError<()>> {
        let mut run = Run::new(&self.queue, &self.share, records).all_or_nothing();
        let verdict = enqueue::blocking(&self.queue, &mut run, Duration::ZERO);
        verdict.map_err(|refusal| refused(refusal, ()))
    }

    /// Makes what is queued due at once, and blocks until every record accepted before this call is
    /// delivered: acknowledged on an [acknowledged](crate::Builder::acknowledged) queue, and
    /// otherwise handed out. A batch that is retried has to be handed out again. A record in a hold-back is not yet in the queue.
    ///
    /// # Errors
    ///
    /// If one of those records was abandoned or can no longer be delivered. Once one was, every
    /// later flush fails too.
    ///
    /// Also if one was [rejected](crate::Batch::reject) and this handle has not reported that yet.
    /// Without acknowledgement, a batch that a failing sink has dropped is reported in the same way.
    /// Or if [`force_enqueue`](Self::force_enqueue) drops one during this call. Such a flush still
    /// waits for all its records, and the next one succeeds.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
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
    ///
    /// Also [`FlushError::Timeout`].
    ///
    /// # Examples
    ///
    /// ```
    /// use {change_event_queue::{Builder, FlushError}, std::time::Duration};
    ///
    /// let (producer, _consumer) = Builder::new().build().unwrap();
    /// producer.enqueue("nobody polls").unwrap();
    /// assert_eq!(producer.flush_timeout(Duration::ZERO), Err(FlushError::Timeout));
    /// ```
    pub fn flush_timeout(&self, timeout: Duration) -> Result<(), FlushError> {
        flush::blocking(&self.queue, &self.cursor, timeout)
    }

    /// Ends the batch here, as before a schema change. What is queued is due at once, and no batch
    /// holds both a record enqueued before this call and one enqueued after it. It needs no room
    /// and waits for no consumer.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue("old schema").unwrap();
    /// producer.cut();
    /// producer.enqueue("new schema").unwrap();
    /// assert_eq!(*consumer.poll().unwrap(), ["old schema"]);
    /// ```
    pub fn cut(&self) {
        flush::cut(&self.queue);
    }

    /// Closes the queue with an error, which every later poll returns, even over a backlog (but see
    /// [`backlog_before_failure`](crate::Builder::backlog_before_failure)). The first error wins.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// producer.fail("binlog purged");
    /// assert_eq!(consumer.poll().unwrap_err().to_string(), "a producer failed: binlog purged");
    /// assert_eq!(consumer.drain(), [1]);
    /// ```
    pub fn fail(&self, error: impl Into<Box<dyn Error + Send + Sync>>) {
        drain::fail(&self.queue, &Failure::of_producer(error.into()));
    }

    /// Like [`fail`](Self::fail), but polls deliver what is queued before they return the error.
    pub fn fail_after_backlog(&self, error: impl Into<Box<dyn Error + Send + Sync>>) {
        drain::fail(
            &self.queue,
            &Failure::of_producer(error.into()).after_backlog(),
        );
    }

    /// Closes the queue, and hands no more batches out. Polls return the end of the stream at once,
    /// even over a backlog. This is for a source that keeps its records, and will send them again.
    ///
    /// Flushes and tickets fail for the records that are left, and
    /// [`drain`](crate::Consumer::drain) still has those.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::{Builder, PollError};
    ///
    /// let (producer, consumer) = Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// producer.halt();
    /// assert_eq!(consumer.poll().unwrap_err(), PollError::Closed);
    /// assert!(producer.flush().is_err());
    /// ```
    pub fn halt(&self) {
        drain::halt(&self.queue);
    }

    /// For a layer that fills this queue from the [one in front](crate::Builder::upstream): names the
    /// queue that [`Consumer::close`](crate::Consumer::close) then closes. The layer has to
    /// close this one when it has passed everything on. Only the first call counts.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let (producer, front) = Builder::<u8>::new().build().unwrap();
    /// let (back, consumer) = Builder::<u8>::new().build().unwrap();
    /// back.set_upstream(&front);
    /// consumer.close();
    /// assert!(producer.is_closed() && !back.is_closed());
    /// ```
    pub fn set_upstream<U>(&self, upstream: &super::Consumer<U>) {
        self.queue.shared.set_upstream(&upstream.queue.shared);
    }

    /// The first error that a producer or a consumer has given to `fail`. This is how a producer
    /// learns why its sink has closed the queue.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// consumer.fail("disk full");
    /// assert!(producer.enqueue(1).is_err());
    /// assert_eq!(producer.failure().unwrap().to_string(), "disk full");
    /// ```
    pub fn failure(&self) -> Option<Failure> {
        self.queue.shared.failure()
    }

    /// Closes the queue for all producers, and wakes those that are blocked. Consumers get the
    /// backlog, then [`PollError::Closed`](crate::PollError::Closed).
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// producer.close();
    /// assert!(producer.enqueue(2).is_err());
    /// assert_eq!(*consumer.poll().unwrap(), [1]);
    /// ```
    pub fn close(&self) {
        self.queue.shared.close();
    }

    /// How many records wait for a consumer. Those in lanes count, and those of batches that have
    /// come back.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, _consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue("insert").unwrap();
    /// assert_eq!(producer.len(), 1);
    /// ```
    pub fn len(&self) -> usize {
        self.queue.shared.len()
    }

    /// Whether no record waits for a consumer.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the queue is closed, by either end. It may still hold records.
    pub fn is_closed(&self) -> bool {
        self.queue.shared.is_closed()
    }

    /// The gauges and totals as they are now.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, _consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// assert_eq!(producer.metrics().remaining_capacity, 8191);
    /// ```
    pub fn metrics(&self) -> Metrics {
        self.queue.shared.metrics()
    }

    /// A handle that reads the metrics without keeping the queue open.
    ///
    /// # Examples
    ///
    /// ```
    /// let (producer, _consumer) = change_event_queue::Builder::<u8>::new().build().unwrap();
    /// let monitor = producer.monitor();
    /// drop(producer);
    /// assert!(monitor.metrics().closed);
    /// ```
    pub fn monitor(&self) -> Monitor {
        Monitor::new(&self.queue.shared)
    }

    /// A handle that changes the limits while the queue runs.
    pub fn limits(&self) -> Limits {
        Limits::new(&self.queue.shared)
    }
}

/// Puts the record that a refusal has left in `slot` into the error.
#[inline]
pub(super) fn give_back<T, E>(
    verdict: Verdict,
    slot: &mut Option<T>,
    error: impl FnOnce(Refusal, T) -> E,
) -> Result<(), E> {
    let Err(refusal) = verdict else {
        return Ok(());
    };
    slot.take()
        .map_or(Ok(()), |record| Err(error(refusal, record)))
}

pub(super) fn refused<T>(refusal: Refusal, record: T) -> TryEnqueueError<T> {
    match refusal {
        Refusal::Full => TryEnqueueError::Full(record),
        Refusal::Closed => TryEnqueueError::Closed(record),
    }
}

/// The error of a call that waits for room, and so is refused only by a closed queue.
pub(super) fn closed<T>(_: Refusal, record: T) -> EnqueueError<T> {
    EnqueueError(record)
}

impl<T> Clone for Producer<T> {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.queue), self.presence.clone())
    }
}

impl<T> Drop for Producer<T> {
    fn drop(&mut self) {
        let shared = &self.queue.shared;
        shared.note_producer_drop(self.made_in_panic);
        if self.presence.end() {
            shared.lose_producers();
        }
    }
}

impl<T> fmt::Debug for Producer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").finish_non_exhaustive()
    }
}
