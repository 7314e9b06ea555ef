//! The stream of a queue's batches.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_core::stream::{FusedStream, Stream};

use super::suspend::suspend;
use crate::batch::Batch;
use crate::batches;
use crate::consumer::Consumer;
use crate::error::Failure;
use crate::take::{Polled, Take};

/// A stream over [`Consumer::next_batch_async`]. It ends when the queue is closed and empty, and
/// yields a failure once before it ends.
#[must_use = "a stream does nothing unless it is polled"]
pub struct BatchStream<T> {
    /// `None` once the stream has ended.
    next: Option<Next<T>>,
    consumer: Consumer<T>,
}

type Next<T> = Pin<Box<dyn Future<Output = Polled<T>> + Send>>;

fn next<T: Send + 'static>(consumer: &Consumer<T>) -> Next<T> {
    let queue = Arc::clone(&consumer.queue);
    Box::pin(async move {
        let mut take = Take::next_batch(&queue);
        suspend(|| take.attempt()).await
    })
}

impl<T: Send + 'static> BatchStream<T> {
    pub(super) fn new(consumer: Consumer<T>) -> Self {
        let next = Some(next(&consumer));
        Self { next, consumer }
    }
}

impl<T: Send + 'static> Stream for BatchStream<T> {
    type Item = Result<Batch<T>, Failure>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Some(future) = &mut self.next else {
            return Poll::Ready(None);
        };
        let polled = ready!(future.as_mut().poll(cx));
        self.next = polled.is_ok().then(|| next(&self.consumer));
        Poll::Ready(batches::item(polled))
    }
}

impl<T: Send + 'static> FusedStream for BatchStream<T> {
    fn is_terminated(&self) -> bool {
        self.next.is_none()
    }
}

impl<T> fmt::Debug for BatchStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchStream").finish_non_exhaustive()
    }
}
