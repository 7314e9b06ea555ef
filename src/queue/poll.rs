//! Getting a batch out, and waiting for one.
//!
//! [`PollOp::attempt`] is the one attempt behind blocking, timed and async polls.

use std::sync::Arc;
use std::time::Duration;

use crate::amount::Amount;
use crate::error::PollError;
use crate::queue::Queue;
use crate::redelivery::returned::{Claim, Home, Parcel};
use crate::state::consumers::{Interest, Place};
use crate::state::locked::Locked;
use crate::storage::OnGap;
use crate::sys::Instant;
use crate::wait::{self, Deadline, Runtime, Step, Waiter};

/// All that a batch is made of.
pub(crate) struct Handout<T> {
    pub(crate) parcel: Parcel<T>,
    /// An empty batch has neither of these.
    pub(crate) ties: Option<(Claim, Arc<Home<T>>)>,
}

pub(crate) type Polled<T> = Result<Handout<T>, PollError>;

impl<T> Queue<T> {
    /// Waits for a due batch. With a `timeout` it then returns what there is, and without one it
    /// goes by the age of the oldest record.
    pub(crate) fn poll(&self, timeout: Option<Duration>) -> Polled<T> {
        // A thread sleeps by the system's clock. But tasks call `try_poll` too, which sets no timer.
        let runtime = match timeout {
            Some(Duration::ZERO) => self.settings().runtime,
            _ => Runtime::Standard,
        };
        let mut op = PollOp::new(self, runtime, timeout);
        wait::block(Some(&self.shared.yielder), |waiter| op.attempt(waiter))
    }

    #[cfg(feature = "async")]
    pub(crate) async fn poll_async(&self, timeout: Option<Duration>) -> Polled<T> {
        let runtime = self.settings().runtime;
        self.cooperate().await;
        let mut op = PollOp::new(self, runtime, timeout);
        let attempts = wait::suspend(runtime, |waiter| op.attempt(waiter));
        // It never yields with something in hand, which cancelling would lose.
        let is_empty = |out: &Handout<T>| out.ties.is_none() && out.parcel.dropped == 0;
        wait::yield_if(attempts, |polled| polled.as_ref().is_ok_and(is_empty)).await
    }

    /// Pops a batch. The turn has to be free, and the queue must have records.
    fn take_batch<'q>(&'q self, mut state: Locked<'q>, now: Instant, is_ripe: bool) -> Handout<T> {
        state.readiness.take_turn();
        if is_ripe && self.settings().dispatch_interval.is_some() {
            // A tick releases the whole backlog.
            state = self.recall(state);
            state.force_due();
            state.readiness.restart_linger(now);
        } else if !(state.capacity.queued()).reaches(state.capacity.limits().batch()) {
            state = self.recall(state);
        } else if is_ripe || state.readiness.needs_observation() {
            // This keeps a record from staying in an idle lane while others fill every batch.
            self.try_recall(&mut state);
        }
        let observation = state.observe(now);
        let queued = Amount::new(state.capacity.queued().count, u64::MAX);
        let limit = state.capacity.limits().batch().min(queued);
        let on_gap = match is_ripe || state.is_urgent() {
            true => OnGap::EndBatch,
            false => OnGap::Wait,
        };
        state.unlock_quietly();

        let (records, popped) = self.store.pop_batch(limit, on_gap);

        let mut state = self.shared.lock();
        let claim = Claim::for_popped(&self.shared, &mut state, popped);
        let taken = state.progress.taken();
        state.readiness.end_turn(taken, observation);
        state.readiness.set_refused(false);
        self.shared.yielder.count_batch();
        let parcel = Parcel {
            records,
            size: popped.size,
            offset: claim.start(),
            dropped: self.shared.counters.take_unreported_drops(),
            attempt: 1,
        };
        self.hand_out(parcel, claim)
    }

    fn hand_out(&self, parcel: Parcel<T>, claim: Claim) -> Handout<T> {
        let ties = Some((claim, Arc::clone(&self.home)));
        Handout { parcel, ties }
    }
}

/// One consumer's wait for a batch. It holds no records, so dropping it loses none.
struct PollOp<'q, T> {
    queue: &'q Queue<T>,
    runtime: Runtime,
    deadline: Option<Deadline>,
    place: Option<Place>,
}

impl<'q, T> PollOp<'q, T> {
    fn new(queue: &'q Queue<T>, runtime: Runtime, timeout: Option<Duration>) -> Self {
        Self {
            queue,
            runtime,
            deadline: timeout.map(|timeout| runtime.deadline(timeout)),
            place: None,
        }
    }

    fn attempt(&mut self, waiter: &mut Waiter) -> Step<Polled<T>> {
        // This is read before the lock, so that records which are not counted yet arrived later.
        let now = self.runtime.now();
        let mut locked = self.queue.shared.lock();
        let state = &mut *locked;

        let (has_records, may_pop) = (
            state.capacity.has_records(),
            !state.readiness.is_turn_taken(),
        );
        if !has_records {
            state.readiness.restart_linger(now);
        }
        let timer = (has_records && may_pop).then(|| state.readiness.timer(self.deadline, now));
        let is_ripe = timer.is_some_and(|timer| timer.is_due_at(now));
        let can_take = is_ripe || (may_pop && state.is_due());
        let deadline = self.deadline.unwrap_or(Deadline::Never);

        if can_take || state.has_ended() || state.progress.has_returned() {
            return Step::Done(self.finish(locked, now, is_ripe));
        }
        if deadline.is_due_at(now) && may_pop {
            state.consumers.leave(&mut self.place, &mut state.wakeups);
            return Step::Done(Ok(Handout::empty(state.progress.taken(), 0)));
        }
        let lingers = self.deadline.is_none() || self.queue.settings().dispatch_interval.is_some();
        let (interest, deadline) = match (deadline.is_due_at(now), lingers) {
            // Only with the turn can a poll that is out of time take what there is. The consumer
            // that has it is busy, so this wait needs no deadline.
            (true, _) => (Interest::Turn, Deadline::Never),
            (false, true) => (
                Interest::Linger {
                    has_timer: timer.is_some(),
                },
                deadline,
            ),
            (false, false) => (Interest::Batch, deadline),
        };
        let runs_timer =
            (state.consumers).wait(interest, &mut self.place, waiter, &mut state.wakeups);
        Step::Wait(
            timer
                .filter(|_| runs_timer)
                .map_or(deadline, |timer| timer.min(deadline)),
        )
    }

    /// Returns the end of the stream, a batch that has come back, or a new batch.
    fn finish(&mut self, mut locked: Locked<'q>, now: Instant, is_ripe: bool) -> Polled<T> {
        let (queue, state) = (self.queue, &mut *locked);
        state.consumers.leave(&mut self.place, &mut state.wakeups);
        if state.has_ended() {
            let end = state.progress.end();
            // A poll may return an empty batch, so it can report drops after the last record.
            let dropped = match self.deadline.is_some() && end == PollError::Closed {
                true => queue.shared.counters.take_unreported_drops(),
                false => 0,
            };
            return match dropped {
                0 => Err(end),
                _ => Ok(Handout::empty(state.progress.taken(), dropped)),
            };
        }
        Ok(match queue.home.take_returned(&queue.shared, state) {
            Some((parcel, claim)) => queue.hand_out(parcel, claim),
            None => queue.take_batch(locked, now, is_ripe),
        })
    }
}

impl<T> Drop for PollOp<'_, T> {
    fn drop(&mut self) {
        if self.place.is_some() {
            let state = &mut *self.queue.shared.lock();
            state.consumers.leave(&mut self.place, &mut state.wakeups);
        }
    }
}

impl<T> Handout<T> {
    fn empty(offset: u64, dropped: u64) -> Self {
        let parcel = Parcel {
            records: Vec::new(),
            size: 0,
            offset,
            dropped,
            attempt: 1,
        };
        Self { parcel, ties: None }
    }
}
