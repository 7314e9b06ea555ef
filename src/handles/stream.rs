//! The stream of a queue's batches.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_core::stream::{FusedStream, Stream};

use super::batch::Batch;
use super::batches;
use super::consumer::Consumer;
use crate::error::Failure;
use crate::queue::poll::{self, Mode, Polled};

/// A stream over [`Consumer::next_batch_async`]. It ends when the queue is closed and empty, and
/// yields a failure once before it ends.
#[must_use = "a stream does nothing unless it is polled"]
pub struct BatchStream<T> {
    /// `None` once the stream has ended.
    next: Option<Next<T>>,
    has_ended: bool,
    consumer: Consumer<T>,
}

type Next<T> = Pin<Box<dyn Future<Output = Polled<T>> + Send>>;

fn next<T: Send + 'static>(consumer: &Consumer<T>) -> Next<T> {
    let queue = Arc::clone(&consumer.queue);
    Box::pin(async move { poll::suspending(&queue, Mode::Linger).await })
}

impl<T> Consumer<T> {
    /// A stream over [`next_batch_async`](Self::next_batch_async). It counts as a consumer.
    ///
    /// # Cancel safety
    ///
    /// It is cancel safe, for one item or for the whole stream.
    ///
    /// # Examples
    ///
    /// ```
    /// use futures::StreamExt;
    ///
    /// let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// futures::executor::block_on(async {
    ///     producer.enqueue(1).unwrap();
    ///     drop(producer);
    ///     let mut batches = consumer.stream();
    ///     assert_eq!(*batches.next().await.unwrap().unwrap(), [1]);
    ///     assert!(batches.next().await.is_none());
    /// });
    /// ```
    pub fn stream(&self) -> BatchStream<T>
    where
        T: Send + 'static,
    {
        self.clone().into_stream()
    }

    /// Turns this consumer into a [`stream`](Self::stream), so that dropping the stream drops the
    /// consumer.
    pub fn into_stream(self) -> BatchStream<T>
    where
        T: Send + 'static,
    {
        BatchStream {
            next: None,
            has_ended: false,
            consumer: self,
        }
    }
}

impl<T: Send + 'static> Stream for BatchStream<T> {
    type Item = Result<Batch<T>, Failure>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        // It is taken out, so that one in which a key's code has panicked is never polled again.
        let mut future = self.next.take().unwrap_or_else(|| next(&self.consumer));
        let Poll::Ready(polled) = future.as_mut().poll(cx) else {
            self.next = Some(future);
            return Poll::Pending;
        };
        self.has_ended = polled.is_err();
        Poll::Ready(batches::item(polled.map(Batch::new)))
    }
}

impl<T: Send + 'static> FusedStream for BatchStream<T> {
    fn is_terminated(&self) -> bool {
        self.has_ended
    }
}

// The boxed future is one of the queue's own, which a panic never leaves half updated.
impl<T> UnwindSafe for BatchStream<T> {}
impl<T> RefUnwindSafe for BatchStream<T> {}

impl<T> fmt::Debug for BatchStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchStream").finish_non_exhaustive()
    }
}
