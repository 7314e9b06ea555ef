//! What the writer, the feeder and the keeper share.
//!
//! The lock order is: the keeper, the state, a queue. No I/O and none of the user's code runs under
//! the state's lock.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use change_event_queue::{Consumer, Failure, Producer};

use crate::codec::Codec;
use crate::error::DiskError;
use crate::files::Folder;
use crate::format::progress::{self, Progress};
use crate::log::Log;
use crate::metrics::DiskMetrics;
use crate::sizes::Sizes;

pub(crate) struct Pipeline<T> {
    /// The queue that producers fill.
    pub(crate) front: Consumer<T>,
    /// The queue that consumers poll. Only the feeder enqueues.
    pub(crate) back: Producer<T>,
    pub(crate) codec: Arc<dyn Codec<T>>,
    pub(crate) folder: Folder,
    pub(crate) sizes: Sizes,
    pub(crate) has_backlog_before_failure: bool,
    pub(crate) state: Mutex<State<T>>,
    /// For the feeder: records are synced, or the writer has ended.
    pub(crate) synced: Condvar,
    /// For those who pause: the queue is closing.
    pub(crate) closing: Condvar,
}

pub(crate) struct State<T> {
    pub(crate) log: Log,
    /// The latest synced records, which spare the feeder reading them back.
    pub(crate) recent: VecDeque<Run<T>>,
    /// How the writer has ended.
    pub(crate) ending: Option<Ending>,
    /// `Disk::close` has begun, so nobody may wait for room.
    pub(crate) is_closing: bool,
    /// The first error, for `Disk::close`.
    pub(crate) error: Option<DiskError>,
    /// The totals. The gauges are worked out when somebody asks.
    pub(crate) totals: DiskMetrics,
}

/// The records of one frame.
pub(crate) struct Run<T> {
    pub(crate) first: u64,
    pub(crate) records: Vec<T>,
    pub(crate) is_after_cut: bool,
    /// The bytes of all frames before it, since `open`.
    pub(crate) bytes_before: u64,
}

/// What consumers get after the backlog.
#[derive(Clone)]
pub(crate) enum Ending {
    Closed,
    Failed(Failure),
}

impl<T> Pipeline<T> {
    pub(crate) fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns false, and at once, if the queue is closing.
    pub(crate) fn pause(&self, time: Duration) -> bool {
        let waited = self
            .closing
            .wait_timeout_while(self.lock(), time, |state| !state.is_closing);
        !waited.unwrap_or_else(PoisonError::into_inner).0.is_closing
    }

    /// The back queue is asked under the lock, so that the log sees its prefix only grow.
    fn progress_in(&self, state: &mut State<T>) -> Progress {
        let settled = state.log.settled(self.back.metrics().settled_records);
        let synced = state.log.synced;
        Progress { settled, synced }
    }

    pub(crate) fn progress(&self) -> Progress {
        self.progress_in(&mut self.lock())
    }

    pub(crate) fn metrics(&self) -> DiskMetrics {
        let state = &mut *self.lock();
        let Progress { settled, synced } = self.progress_in(state);
        DiskMetrics {
            size_in_bytes: state.log.size + progress::FILE as u64,
            kept_bytes: state.log.kept_bytes(),
            backlog_records: synced - settled,
            ..state.totals
        }
    }

    /// Fails both ends. The writer still stores what was accepted.
    pub(crate) fn fail(&self, error: DiskError) {
        self.lock().error.get_or_insert_with(|| error.clone());
        self.front.fail_after_backlog(error.clone());
        self.back.fail(error);
    }

    /// Consumers get what the back queue has, and then this.
    pub(crate) fn end_stream(&self, ending: Ending) {
        match ending {
            Ending::Closed => self.back.close(),
            Ending::Failed(failure) => self.back.fail_after_backlog(failure),
        }
    }

    /// Stops admission if the sink has failed or left, and tells producers why.
    pub(crate) fn follow_sink(&self) {
        if self.back.is_closed() && !self.front.is_closed() {
            match self.back.failure() {
                Some(failure) => self.front.fail_after_backlog(failure),
                None => self.front.close(),
            }
        }
    }

    pub(crate) fn full(&self, reason: &'static str) -> DiskError {
        let folder = self.folder.path.clone();
        DiskError::Full { folder, reason }
    }
}

/// The pauses of one who waits for room. The sink may be about to make some, or be down for hours.
pub(crate) fn pauses() -> impl Iterator<Item = Duration> {
    (0..).map(|step: u64| Duration::from_millis(1 << step.min(6)))
}
