//! Workers on threads.

use std::sync::{Arc, RwLock};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use change_event_queue::Consumer;

use crate::board::Step;
use crate::builder::Workers;
use crate::connection::Connection;
use crate::crew::{Crew, catch};
use crate::error::{StartError, StopError};
use crate::job::{Job, Need};
use crate::owner::Owner;
use crate::report::Report;
use crate::status::{Gauges, Presence};
use crate::write_error::WriteError;

impl<T: Send + 'static> Workers<T> {
    /// Starts a thread for each worker, which calls `write` with the rows of a batch. The slice is
    /// never empty. `Ok` says that all of it is written.
    ///
    /// Keep a clone of `consumer` if you want to `drain` what is left after a failure. A call of `write`
    /// cannot be cancelled, so give it a timeout of its own.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, the queue is not acknowledged, or a thread cannot be started.
    pub fn spawn(
        self,
        consumer: Consumer<T>,
        write: impl Fn(&[T]) -> Result<(), WriteError> + Send + Sync + 'static,
    ) -> Result<Running, StartError<T>> {
        self.spawn_with(consumer, || Ok(()), move |(), rows| write(rows))
    }

    /// Like [`spawn`](Self::spawn), with a connection for each worker. A worker calls `connect` before its
    /// first write, and again after any worker has found the sink [unavailable](WriteError::unavailable).
    ///
    /// If `connect` answers `unavailable` or `busy`, the workers pause. Any other error of it is fatal.
    ///
    /// # Errors
    ///
    /// As for `spawn`.
    pub fn spawn_with<C>(
        self,
        consumer: Consumer<T>,
        connect: impl Fn() -> Result<C, WriteError> + Send + Sync + 'static,
        write: impl Fn(&mut C, &[T]) -> Result<(), WriteError> + Send + Sync + 'static,
    ) -> Result<Running, StartError<T>> {
        let (crew, sink) = (
            self.crew(&consumer, Instant::now)?,
            Arc::new((connect, write)),
        );
        // No thread begins until all have started, so that a failure here leaves the queue as it was.
        let gate = Arc::new(RwLock::new(false));
        let mut are_all_started = gate.write();
        // The last of these saves the checkpoints.
        for worker in 0..crew.workers + usize::from(crew.checkpoints.is_some()) {
            let (crew, sink, gate) = (Arc::clone(&crew), Arc::clone(&sink), Arc::clone(&gate));
            let presence = Presence::new(&crew.status);
            let run = move || {
                // These are dropped from the last to the first.
                let (_presence, crew, sink) = (presence, crew, sink);
                match gate.read().is_ok_and(|are_all_started| *are_all_started) {
                    false => {}
                    true if worker == crew.workers => save_checkpoints(&crew),
                    true => work(Job::new(&crew, worker), &sink.0, &sink.1),
                }
            };
            if let Err(error) = thread::Builder::new()
                .name("queue-worker".into())
                .spawn(run)
            {
                let cause = format!(
                    "concurrency: thread {} cannot be started: {error}",
                    worker + 1
                );
                return Err(StartError::new(cause, &consumer));
            }
        }
        are_all_started.iter_mut().for_each(|all| **all = true);
        Ok(Running(Owner::new(&crew.status, consumer)))
    }
}

fn work<T, C>(
    job: Job<T>,
    connect: impl Fn() -> Result<C, WriteError>,
    write: impl Fn(&mut C, &[T]) -> Result<(), WriteError>,
) {
    // The job ends first, because closing a connection may hang.
    let (mut connection, mut job, waker) = (Connection::none(), job, waker());
    job.crew.status.board.begin(job.worker);
    while let Some(need) = job.need() {
        match need {
            Need::Batch => job.take(catch(|| job.crew.consumer.next_batch())),
            Need::DeadLetter => job.dead_letter(),
            Need::Write => {
                let Some(round) = block(|| job.try_write(true, &waker)) else {
                    continue;
                };
                let answer = catch(|| {
                    let open = connection.take(round).map_or_else(&connect, Ok);
                    write(
                        connection.keep(round, open.map_err(WriteError::of_connecting)?),
                        job.rows(),
                    )
                });
                job.answer(round, answer);
            }
        }
    }
}

fn save_checkpoints<T>(crew: &Crew<T>) {
    let waker = waker();
    while block(|| crew.status.board.try_save(&waker)) && crew.save() {}
}

/// Unparks the current thread.
fn waker() -> Waker {
    struct Unpark(thread::Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    Arc::new(Unpark(thread::current())).into()
}

fn block<R>(mut attempt: impl FnMut() -> Step<R>) -> R {
    loop {
        match attempt() {
            Step::Done(result) => return result,
            Step::Wait(None) => thread::park(),
            Step::Wait(Some(until)) => {
                thread::park_timeout(until.saturating_duration_since(Instant::now()))
            }
        }
    }
}

/// Workers that run on threads. If this is dropped, they go on until the stream ends.
#[must_use = "only `join` or `shutdown` says whether all was written"]
pub struct Running(Owner);

impl Running {
    /// Waits until the stream has ended, as it does when the last producer is dropped. `Ok` says that
    /// every record is written or is a dead letter, and that the last checkpoint is saved.
    ///
    /// # Errors
    ///
    /// If the workers have stopped before that. What is not written is still in the queue.
    pub fn join(mut self) -> Result<Report, StopError> {
        let waker = waker();
        block(|| self.0.try_join(&waker))
    }

    /// Closes the queue for producers, and then waits as [`join`](Self::join) does, but only for `time`.
    /// After that it gives the workers up to a second to hand their batches back, which as a rule takes microseconds.
    /// Even idle workers need a moment to end, so with no time at all it may fail although all is written.
    ///
    /// # Errors
    ///
    /// As for `join`. When the time is up, the stream fails and the workers give their batches back. Only a call
    /// that has not returned by then [keeps its records](StopError::held_records).
    pub fn shutdown(mut self, time: Duration) -> Result<Report, StopError> {
        self.0.close(time);
        self.join()
    }

    /// What the workers have done so far.
    pub fn report(&self) -> Report {
        self.0.status.report()
    }

    /// A handle that reads the report from elsewhere.
    pub fn gauges(&self) -> Gauges {
        Gauges(Arc::clone(&self.0.status))
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Running").field(&self.report()).finish()
    }
}
