//! What keeps a queue open, and the ways in which it ends.

use crate::delivery::Reported;
use crate::error::Failure;
use crate::list::List;
use crate::queue::Queue;
use crate::queue::flush::FlushCursor;
use crate::state::locked::{Shared, State};
use crate::trace;
use crate::wait::Notifier;

pub(crate) struct Handles {
    producers: usize,
    consumers: usize,
    /// The batches that have come back or still could. While there is one, the stream goes on.
    returnable_batches: usize,
    /// The tasks that wait for the close.
    watchers: List<Option<Notifier>>,
}

impl Handles {
    pub(crate) fn new() -> Self {
        Self {
            producers: 1,
            consumers: 1,
            returnable_batches: 0,
            watchers: List::default(),
        }
    }

    pub(crate) fn has_consumers(&self) -> bool {
        self.consumers > 0
    }

    pub(crate) fn batch_may_return(&self) -> bool {
        self.returnable_batches > 0
    }

    pub(crate) fn add_returnable_batch(&mut self) {
        self.returnable_batches += 1;
    }

    pub(crate) fn remove_returnable_batch(&mut self) {
        self.returnable_batches -= 1;
    }
}

impl State {
    /// Returns whether the queue was open until now.
    fn close(&mut self) -> bool {
        let watchers = &mut self.handles.watchers;
        while let Some(key) = watchers.front() {
            self.wakeups.wake(watchers.unlink(key));
        }
        self.capacity.close(&mut self.wakeups)
    }
}

impl Shared {
    /// The cursor of the producer that the queue is built with.
    pub(crate) fn first_producer() -> FlushCursor {
        FlushCursor::new(Reported::default())
    }

    pub(crate) fn add_producer(&self) -> FlushCursor {
        let mut state = self.lock();
        state.handles.producers += 1;
        FlushCursor::new(state.progress.reported_at_birth())
    }

    pub(crate) fn remove_producer(&self) {
        let mut state = self.lock();
        state.handles.producers -= 1;
        if state.handles.producers == 0 {
            state.close();
        }
    }

    pub(crate) fn add_consumer(&self) {
        self.lock().handles.consumers += 1;
    }

    pub(crate) fn close(&self) {
        let was_open = self.lock().close();
        if was_open {
            trace::closed();
        }
    }

    /// The failure and the close come under one hold of the lock, so a failure never looks like a
    /// close, and no record is accepted once a poll has failed.
    pub(crate) fn fail(&self, failure: &Failure) {
        let at_once = failure.is_of_consumer() || !self.settings().backlog_before_failure;
        let mut locked = self.lock();
        let state = &mut *locked;
        let is_first = state.progress.fail(failure, at_once, &mut state.wakeups);
        let was_open = state.close();
        drop(locked);
        if was_open {
            trace::closed();
        }
        if is_first {
            trace::failed();
        }
    }

    pub(crate) fn failure(&self) -> Option<Failure> {
        self.lock().progress.failure().cloned()
    }

    /// Makes the stream end in `Failed`, but lets it run until then.
    pub(crate) fn defer_failure(&self, cause: &'static str) {
        self.lock().progress.defer_failure(cause);
    }

    #[cfg(feature = "async")]
    pub(crate) async fn closed_async(&self) {
        use crate::list::Key;
        use crate::wait::{self, Deadline, Step};

        struct Watcher<'s>(&'s Shared, Key);

        impl Drop for Watcher<'_> {
            fn drop(&mut self) {
                let state = &mut *self.0.lock();
                state.wakeups.discard(state.handles.watchers.remove(self.1));
            }
        }

        let runtime = self.settings().runtime;
        wait::cooperate(runtime).await;
        let watcher = Watcher(self, self.lock().handles.watchers.push_back(None));
        wait::suspend(runtime, |waiter| {
            let state = &mut *self.lock();
            if state.capacity.is_closed() {
                return Step::Done(());
            }
            (state.wakeups).register(&mut state.handles.watchers[watcher.1], waiter);
            Step::Wait(Deadline::Never)
        })
        .await;
    }
}

impl<T> Queue<T> {
    pub(crate) fn remove_consumer(&self) {
        let mut state = self.shared.lock();
        state.handles.consumers -= 1;
        if state.handles.consumers == 0 {
            state.close();
            self.discard_all(state);
        }
    }
}
