//! Getting into the queue, and waiting for room.
//!
//! An enqueue tries the budget, then asks the semaphore under the lock, and then waits in line for
//! a grant. [`EnqueueOp::attempt`] is the one attempt behind blocking, timed and async enqueues.

use std::time::Duration;

use super::offer::{Leftover, Offer};
use super::parts::Queue;
use crate::amount::Amount;
use crate::capacity::{Miss, Refusal, Request, Room};
use crate::lanes::Recall;
use crate::list::Key;
use crate::state::State;
use crate::wait::{self, Deadline, Patience, Runtime, Step, Waiter, Yields};

pub(crate) type Verdict = Result<(), Refusal>;

/// The fast path: one try at the budget, for a call that may block for `timeout`.
#[inline(always)]
pub(crate) fn try_fast<T>(
    queue: &Queue<T>,
    record: T,
    timeout: Duration,
) -> Result<(), Leftover<T>> {
    let (record, size) = queue.measure(record);
    try_measured(queue, record, size, timeout)
}

#[inline(always)]
pub(super) fn try_measured<T>(
    queue: &Queue<T>,
    record: T,
    size: usize,
    timeout: Duration,
) -> Result<(), Leftover<T>> {
    let Some(header) = queue.store.header(size) else {
        return Err(Leftover::new(record, size));
    };
    match queue.budget.try_acquire(Amount::new(1, size as u64)) {
        Ok(()) => queue.store.push_with(record, header),
        Err(miss) => {
            if miss == Miss::Raced && !timeout.is_zero() {
                stand_back(queue);
            }
            return Err(Leftover::new(record, size));
        }
    }
    Ok(())
}

#[cold]
fn stand_back<T>(queue: &Queue<T>) {
    let count = || queue.budget.left().count;
    // With less room than this, the winner stops within the pause, which then costs 15%.
    // While room is being shared out, the winner would take this producer's share too.
    if count() > 512 && !queue.budget.is_rationed() {
        queue.shared.yielder.stand_back(count);
    }
}

/// Admits and pushes the whole offer without the lock, if the budget covers it.
#[inline(always)]
pub(crate) fn try_budget<T, O: Offer<T>>(queue: &Queue<T>, offer: &mut O) -> Result<(), Miss> {
    let Some(request) = offer.request() else {
        return Ok(());
    };
    if request.in_bulk && queue.budget.is_rationed() {
        return Err(Miss::Rationed);
    }
    O::acquire_unlocked(queue, request.most)?;
    offer.push(&queue.store, request.most);
    Ok(())
}

/// Offers until all is accepted, the queue closes or the time is up.
#[inline]
pub(crate) fn blocking<T>(
    queue: &Queue<T>,
    offer: &mut impl Offer<T>,
    timeout: Duration,
) -> Verdict {
    match try_budget(queue, offer) {
        Ok(()) => Ok(()),
        Err(Miss::Full) if timeout.is_zero() => Err(Refusal::Full),
        Err(_) => block(queue, offer, timeout),
    }
}

#[cold]
fn block<T>(queue: &Queue<T>, offer: &mut impl Offer<T>, timeout: Duration) -> Verdict {
    let mut op = EnqueueOp::new(queue, Runtime::Standard, timeout, Yields::ALL);
    wait::block(None, |waiter| op.attempt(offer, waiter))
}

/// Offers once, for a destructor. If the record is refused, the stream will end in `cause`.
/// Returns whether it was accepted.
pub(crate) fn or_cut_short<T>(
    queue: &Queue<T>,
    offer: &mut impl Offer<T>,
    cause: &'static str,
) -> bool {
    if blocking(queue, offer, Duration::ZERO).is_ok() {
        return true;
    }
    // A busy lane may have had the room. While this recall lasts, no lane gets it again.
    let (state, _recall) = queue.lock_recalled();
    drop(state);
    let verdict = blocking(queue, offer, Duration::ZERO);
    verdict
        .inspect_err(|_| queue.shared.defer_failure(cause))
        .is_ok()
}

/// The async form of `blocking`, with no timeout.
#[cfg(feature = "async")]
pub(crate) async fn asynchronous<T>(queue: &Queue<T>, offer: &mut impl Offer<T>) -> Verdict {
    match try_budget(queue, offer) {
        Ok(()) => Ok(()),
        Err(_) => suspending(queue, offer, wait::FOREVER).await,
    }
}

/// Offers what the budget did not cover.
///
/// This is no `async fn`, whose future would keep its arguments too. With thousands of tasks in
/// line, each cache line of a future is a miss.
#[cfg(feature = "async")]
pub(crate) fn suspending<T>(
    queue: &Queue<T>,
    offer: &mut impl Offer<T>,
    timeout: Duration,
) -> impl Future<Output = Verdict> {
    let runtime = queue.settings().runtime;
    let mut op = EnqueueOp::new(queue, runtime, timeout, Yields::NONE);
    let attempts = wait::suspend(runtime, move |waiter| op.attempt(offer, waiter));
    wait::yield_if(attempts, |verdict| *verdict == Err(Refusal::Full))
}

/// Why a producer that may wait did not get in.
enum Obstacle {
    Refused(Refusal),
    /// The room is another producer's lease or share, and that producer is running.
    Busy,
}

/// One producer's wait for room. Dropping it gives up, and passes its grant on.
struct EnqueueOp<'q, T> {
    queue: &'q Queue<T>,
    runtime: Runtime,
    deadline: Deadline,
    place: Option<Key>,
    recall: Option<Recall>,
    yields: Yields,
    patience: Patience,
    /// The version of the shares, if it has had its own and lets the others go first.
    deferred_to: Option<u8>,
}

impl<'q, T> EnqueueOp<'q, T> {
    #[inline]
    fn new(queue: &'q Queue<T>, runtime: Runtime, timeout: Duration, yields: Yields) -> Self {
        Self {
            queue,
            runtime,
            deadline: runtime.deadline(timeout),
            place: None,
            recall: None,
            yields,
            patience: Patience::default(),
            deferred_to: None,
        }
    }

    fn attempt(&mut self, offer: &mut impl Offer<T>, waiter: &mut Waiter) -> Step<Verdict> {
        let shared = &*self.queue.shared;
        while let Some(request) = offer.request() {
            let may_wait = !self.runtime.has_passed(self.deadline);
            if self.place.is_none() && self.yields.any_left() && self.deferred_to.is_none() {
                let Err(miss) = try_budget(self.queue, offer) else {
                    break;
                };
                // A thread that yielded while room is being shared out would find its share gone.
                let is_shared = miss == Miss::Rationed || self.queue.budget.is_rationed();
                let may_watch = may_wait && !is_shared && shared.outlook.expects_room();
                if may_watch && self.yields.spend(&shared.yielder) {
                    continue;
                }
            }
            let mut locked = shared.lock();
            let state = &mut *locked;
            match self.admit(state, offer, request, may_wait) {
                Ok(()) => self.yields.refill(),
                Err(Obstacle::Busy) => return Step::Retry,
                Err(Obstacle::Refused(Refusal::Full)) if may_wait => {
                    let has_records = state.capacity.has_records() || state.keys.oldest().is_some();
                    let may_yield = self.yields.any_left() && has_records;
                    if may_yield || !waiter.is_thread() {
                        state.readiness.note_refusal();
                    }
                    if self.place.is_some() || !may_yield {
                        let wakeups = &mut state.wakeups;
                        state
                            .capacity
                            .wait(request, &mut self.place, waiter, wakeups);
                        return Step::Wait(self.deadline);
                    }
                    // A batch is due now, so room is likely to come before a sleep would end.
                    drop(locked);
                    self.yields.spend(&shared.yielder);
                }
                Err(Obstacle::Refused(refusal)) => {
                    self.give_up(state);
                    return Step::Done(Err(refusal));
                }
            }
        }
        Step::Done(Ok(()))
    }

    /// Admits and pushes as much of the offer as there is room for.
    #[inline]
    fn admit<O: Offer<T>>(
        &mut self,
        state: &mut State,
        offer: &mut O,
        request: Request,
        may_wait: bool,
    ) -> Result<(), Obstacle> {
        if self.place.is_none() && !self.reclaim(state, request) && may_wait {
            // A recall that is kept stops all lanes, even while this thread is off its core. Keeping
            // it only as a last resort makes them 70% faster beside busy threads.
            self.recall.take_if(|_| self.patience.lasts(0));
            return Err(Obstacle::Busy);
        }
        self.recall = None;
        let room = state
            .capacity
            .acquire(request, &mut self.place, &mut state.wakeups);
        // A waiter's share becomes free when it runs, but not for those who were waiting for that.
        let version = state.capacity.shares_version();
        let has_had_share = self.deferred_to.take() == Some(version);
        let room = match room.map_err(Obstacle::Refused)? {
            Room { free, .. } if !may_wait => free,
            Room {
                fair: Some(fair), ..
            } if !has_had_share => fair,
            _ if self.defers(state) => {
                self.deferred_to = Some(version);
                return Err(Obstacle::Busy);
            }
            Room { free, .. } => {
                state.capacity.end_round();
                free
            }
        };
        let pushed = offer.push(&self.queue.store, room);
        O::charge(&mut state.capacity, pushed, request.in_bulk);
        Ok(())
    }

    /// Takes back the leases that are in the way, and returns whether none is left.
    #[inline]
    fn reclaim(&mut self, state: &mut State, request: Request) -> bool {
        if !state.capacity.has_leases() || state.capacity.is_closed() {
            return true;
        }
        // Room that is only leased refuses nobody, and splits no run.
        let is_in_the_way = |state: &mut State| {
            let spare = state.capacity.withdraw_budget();
            let fits_with_leases = request.most.within(spare + state.capacity.leased());
            !request.least.within(spare) || (fits_with_leases && !request.most.within(spare))
        };
        // Staged records are older than these, so they belong in the batch that these may fill.
        if is_in_the_way(state) || !request.most.within(state.room_below_batch()) {
            return self.queue.recall(state, &mut self.recall) || !is_in_the_way(state);
        }
        true
    }

    /// Whether to let others have their shares, which it does for as long as they take them, or
    /// are on their way to.
    fn defers(&mut self, state: &mut State) -> bool {
        let admitted = state.end() + state.capacity.leased().count;
        self.patience.lasts(admitted)
            || state.capacity.grants().threads > 0
            || state.capacity.shares_may_yet_be_taken(admitted)
    }

    fn give_up(&mut self, state: &mut State) {
        // Otherwise a queue that is full by bytes, but short of a batch, would stay so until a
        // timer ran out, for a producer that only ever tries.
        if self.place.is_none_or(|key| state.capacity.is_waiting(key)) {
            state.readiness.note_refusal();
        }
        state.capacity.leave(&mut self.place, &mut state.wakeups);
    }
}

impl<T> Drop for EnqueueOp<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.place.is_some() {
            self.give_up(&mut self.queue.lock());
        }
    }
}
