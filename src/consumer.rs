//! The consumer's handle.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::batch::Batch;
use crate::batches::Batches;
use crate::error::PollError;
use crate::metrics::{Metrics, Monitor};
use crate::queue::Queue;
use crate::state::Exit;
use crate::take::Take;
use crate::watermark::Watermark;
use crate::{drain, wait};

/// Takes batches out of a queue. Clone it, or share it by reference: each batch goes to one caller.
///
/// A batch is *due* when it is full by count or bytes, when a producer has found no room, and after
/// a close, flush or cut.
///
/// Dropping the last consumer closes the queue and drops the records in it.
pub struct Consumer<T> {
    pub(crate) queue: Arc<Queue<T>>,
}

impl<T> Consumer<T> {
    pub(crate) fn first(queue: Arc<Queue<T>>) -> Self {
        Self { queue }
    }

    /// Blocks until a batch is due. After the poll interval it returns what there is, possibly
    /// nothing.
    ///
    /// # Errors
    /// If the stream has ended.
    ///
    /// ```
    /// # use change_event_queue::{Builder, PollError};
    /// # let (producer, consumer) = Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// drop(producer);
    /// assert_eq!(*consumer.poll().unwrap(), [1]);
    /// assert_eq!(consumer.poll().unwrap_err(), PollError::Closed);
    /// ```
    pub fn poll(&self) -> Result<Batch<T>, PollError> {
        self.poll_timeout(self.queue.state.settings.poll_interval)
    }

    /// Like [`poll`](Self::poll), with `timeout` in place of the poll interval.
    ///
    /// # Errors
    /// If the stream has ended.
    ///
    /// ```
    /// # use {change_event_queue::Builder, std::time::Duration};
    /// # let (_producer, consumer) = Builder::<u8>::new().build().unwrap();
    /// assert!(consumer.poll_timeout(Duration::from_millis(1)).unwrap().is_empty());
    /// ```
    pub fn poll_timeout(&self, timeout: Duration) -> Result<Batch<T>, PollError> {
        let mut take = Take::poll(&self.queue, timeout);
        wait::block(&self.queue.state.yielder, || take.attempt())
    }

    /// Returns a batch of what there is, possibly nothing, without waiting for records. If another
    /// consumer is just taking a batch, it lets that one finish.
    ///
    /// # Errors
    /// If the stream has ended.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// assert_eq!(*consumer.try_poll().unwrap(), [1]);
    /// assert!(consumer.try_poll().unwrap().is_empty());
    /// ```
    pub fn try_poll(&self) -> Result<Batch<T>, PollError> {
        self.poll_timeout(Duration::ZERO)
    }

    /// Blocks until a batch is due or the oldest record has waited the poll interval. The batch is
    /// never empty, and no timer runs while the queue is.
    ///
    /// Enqueues read no clock, so a record that came while no consumer was waiting is timed from
    /// the last look that did not find it. It may come out sooner than it had to, but not later.
    ///
    /// # Errors
    /// If the stream has ended.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().max_batch_size(2).build().unwrap();
    /// producer.enqueue_batch(&mut vec![1, 2]).unwrap();
    /// assert_eq!(*consumer.next_batch().unwrap(), [1, 2]);
    /// ```
    pub fn next_batch(&self) -> Result<Batch<T>, PollError> {
        let mut take = Take::next_batch(&self.queue);
        wait::block(&self.queue.state.yielder, || take.attempt())
    }

    /// An iterator over [`next_batch`](Self::next_batch). It counts as a consumer.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().max_batch_size(2).build().unwrap();
    /// producer.enqueue_batch(&mut vec![1, 2, 3]).unwrap();
    /// drop(producer);
    /// let lengths: Vec<_> = consumer.iter().map(|batch| batch.unwrap().len()).collect();
    /// assert_eq!(lengths, [2, 1]);
    /// ```
    pub fn iter(&self) -> Batches<T> {
        self.clone().into_iter()
    }

    /// Takes all that is queued, across batch limits and cuts, also after a failure. On an
    /// [acknowledged](crate::Builder::acknowledged) queue these records count as abandoned.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// producer.fail("disk full");
    /// assert_eq!(consumer.drain(), [1]);
    /// ```
    pub fn drain(&self) -> Vec<T> {
        drain::all(&self.queue, Exit::Drain)
    }

    /// A new tracker of the source position that is safe to checkpoint.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (_producer, consumer) = Builder::<u8>::new().acknowledged().build().unwrap();
    /// assert_eq!(consumer.watermark::<u64>().get(), None);
    /// ```
    pub fn watermark<P>(&self) -> Watermark<P> {
        Watermark::new(&self.queue.state)
    }

    /// Closes the queue, as [`Producer::close`](crate::Producer::close) does.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// consumer.close();
    /// assert!(producer.enqueue(1).is_err());
    /// ```
    pub fn close(&self) {
        self.queue.state.close();
    }

    /// The gauges and totals as they are now.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// assert_eq!(consumer.metrics().enqueued_records, 1);
    /// ```
    pub fn metrics(&self) -> Metrics {
        Metrics::of(&self.queue.state)
    }

    /// A handle that reads the metrics without keeping the queue open.
    ///
    /// ```
    /// # let (_producer, consumer) = change_event_queue::Builder::<u8>::new().build().unwrap();
    /// let monitor = consumer.monitor();
    /// drop(consumer);
    /// assert!(monitor.metrics().closed);
    /// ```
    pub fn monitor(&self) -> Monitor {
        Monitor::new(&self.queue.state)
    }
}

impl<T> Clone for Consumer<T> {
    fn clone(&self) -> Self {
        self.queue.state.book.lock().consumers += 1;
        let queue = Arc::clone(&self.queue);
        Self { queue }
    }
}

impl<T> Drop for Consumer<T> {
    fn drop(&mut self) {
        let mut book = self.queue.state.book.lock();
        book.consumers -= 1;
        if book.consumers == 0 {
            drop(book);
            self.close();
            // The records are dropped last, outside every lock: they may panic, or own a handle.
            drop(drain::all(&self.queue, Exit::Discard));
        }
    }
}

impl<T> fmt::Debug for Consumer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").finish_non_exhaustive()
    }
}
