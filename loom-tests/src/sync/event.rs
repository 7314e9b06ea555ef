//! `event-listener`: a notification reaches the listeners that exist by then, and no others.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use loom::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[derive(Default)]
pub(crate) struct Event(Arc<Notifications>);

#[derive(Default)]
struct Notifications {
    /// Relaxed, and so with less ordering than the real one's lock and fences.
    count: AtomicU32,
    wakers: std::sync::Mutex<Vec<Waker>>,
}

impl Event {
    pub(crate) fn listen(&self) -> EventListener {
        EventListener {
            seen: self.0.count.fetch_add(0, Relaxed),
            event: Arc::clone(&self.0),
        }
    }

    pub(crate) fn notify(&self, listeners: usize) {
        assert_eq!(listeners, usize::MAX, "only notifying all is modelled");
        self.0.count.fetch_add(1, Relaxed);
        let wakers = std::mem::take(&mut *self.0.wakers.lock().unwrap());
        wakers.into_iter().for_each(Waker::wake);
    }
}

pub(crate) struct EventListener {
    event: Arc<Notifications>,
    seen: u32,
}

impl Future for EventListener {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.event.count.fetch_add(0, Relaxed) != self.seen {
            return Poll::Ready(());
        }
        self.event.wakers.lock().unwrap().push(cx.waker().clone());
        Poll::Pending
    }
}
