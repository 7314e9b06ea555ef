//! Getting into the queue, and waiting for room.
//!
//! An enqueue tries the budget, then asks the semaphore under the lock, and then waits in line for
//! a grant. [`EnqueueOp::attempt`] is the one attempt behind blocking, timed and async enqueues.

use std::time::Duration;

use crate::capacity::{Miss, Refusal, Request};
use crate::list::Key;
use crate::queue::Queue;
use crate::queue::offer::{Leftover, Offer};
use crate::state::locked::Locked;
use crate::sys::YIELDS;
use crate::wait::{self, Deadline, Runtime, Step, Waiter};

pub(crate) type Verdict = Result<(), Refusal>;

/// Which leases a producer takes back when it finds no room.
#[derive(Clone, Copy)]
enum Recall {
    /// All, which it has to do before it is refused or joins the line.
    All,
    /// Only those of lanes that are not just adding a record. A lane that is may have lost its
    /// core, and while anybody waits for it, no other lane gets a lease. A run takes back all
    /// even so, or it could be split although it fits.
    Idle,
}

impl<T> Queue<T> {
    /// The fast path: one try at the budget, for a call that may block for `timeout`.
    #[inline]
    pub(crate) fn try_enqueue_fast(&self, record: T, timeout: Duration) -> Result<(), Leftover<T>> {
        let (record, size) = self.measure(record);
        let admit = |amount| {
            let acquired = self.budget.try_acquire(amount);
            if acquired == Err(Miss::Raced) && wait::may_yield(timeout) {
                self.stand_back();
            }
            acquired.is_ok()
        };
        match self.store.header_if(size, admit) {
            Some(header) => self.store.push_with(record, header),
            None => return Err(Leftover::new(record, size)),
        }
        Ok(())
    }

    #[cold]
    fn stand_back(&self) {
        self.shared.yielder.stand_back(|| self.budget.count());
    }

    /// Offers once, and does not wait.
    #[cold]
    pub(crate) fn try_enqueue(&self, offer: &mut impl Offer<T>) -> Verdict {
        self.offer_once(offer, Recall::All)
    }

    fn offer_once(&self, offer: &mut impl Offer<T>, recall: Recall) -> Verdict {
        let Some(request) = offer.request() else {
            return Ok(());
        };
        match self.try_budget(offer) {
            Ok(()) => Ok(()),
            Err(Miss::Full) => Err(Refusal::Full),
            Err(_) => self.admit(offer, request, &mut None, recall).1,
        }
    }

    /// Offers for as long as `timeout`, or only once if there is none.
    pub(crate) fn enqueue_or_try(
        &self,
        offer: &mut impl Offer<T>,
        timeout: Option<Duration>,
    ) -> Verdict {
        match timeout {
            Some(timeout) => self.enqueue(offer, timeout),
            None => self.try_enqueue(offer),
        }
    }

    /// Offers once, for a destructor. If the record is refused, the stream will end in `cause`.
    pub(crate) fn enqueue_or_cut_short(&self, offer: &mut impl Offer<T>, cause: &'static str) {
        if self.try_enqueue(offer).is_err() {
            self.shared.defer_failure(cause);
        }
    }

    /// Offers until all is accepted, the queue closes or the time is up.
    #[cold]
    pub(crate) fn enqueue(&self, offer: &mut impl Offer<T>, timeout: Duration) -> Verdict {
        let mut op = EnqueueOp::new(self, Runtime::Standard, timeout);
        // A grant is idle until its thread runs. So with batches of a few records, threads that
        // joined the line at once would pass one record for each context switch.
        for tries in 0..if wait::may_yield(timeout) { YIELDS } else { 0 } {
            // Behind a line there is less hope. But a line that everybody joins at once never ends.
            let has_hope = || 8 * tries < YIELDS || !self.budget.has_line();
            match self.offer_once(offer, Recall::Idle) {
                Ok(()) if offer.request().is_some() => {}
                Err(Refusal::Full) if has_hope() && self.shared.yielder.try_yield() => {}
                Err(Refusal::Full) => break,
                verdict => return verdict,
            }
        }
        wait::block(None, |waiter| op.attempt(offer, waiter))
    }

    /// This is no `async fn`, whose future would keep its arguments too. With thousands of tasks in
    /// line, each cache line of a future is a miss.
    #[cfg(feature = "async")]
    pub(crate) fn enqueue_async(
        &self,
        offer: &mut impl Offer<T>,
        timeout: Duration,
    ) -> impl Future<Output = Verdict> {
        let runtime = self.settings().runtime;
        let mut op = EnqueueOp::new(self, runtime, timeout);
        let attempts = wait::suspend(runtime, move |waiter| op.attempt(offer, waiter));
        wait::yield_if(attempts, |verdict| *verdict == Err(Refusal::Full))
    }

    /// Admits and pushes the whole offer without the lock, if the budget covers it.
    #[inline]
    pub(crate) fn try_budget(&self, offer: &mut impl Offer<T>) -> Result<(), Miss> {
        (offer.request()).map_or(Ok(()), |request| offer.push_from_budget(self, request.most))
    }

    /// Admits and pushes as much of the offer as there is room for. If there is none, the state
    /// that it returns has none of the leases out that `recall` names.
    #[inline]
    fn admit(
        &self,
        offer: &mut impl Offer<T>,
        request: Request,
        place: &mut Option<Key>,
        recall: Recall,
    ) -> (Locked<'_>, Verdict) {
        let mut locked = self.shared.lock();
        offer.prepare(self, &mut locked);
        let mut may_recall = place.is_none() && locked.capacity.has_leases();
        loop {
            let state = &mut *locked;
            match (state.capacity).acquire(request.least, place, &mut state.wakeups) {
                // Room that is only leased refuses nobody, and splits no run.
                Err(Refusal::Full) if may_recall => {}
                Ok(room) if may_recall && !request.most.within(room) => {}
                Ok(room) => {
                    offer.accept(self, state, room);
                    return (locked, Ok(()));
                }
                Err(Refusal::Full) => {
                    // Otherwise a queue that is full by bytes, but short of a batch, would stay
                    // so until a timer ran out. With a lease still out, it may not be full.
                    if !state.capacity.has_leases() {
                        state.readiness.set_refused(true);
                    }
                    return (locked, Err(Refusal::Full));
                }
                Err(Refusal::Closed) => return (locked, Err(Refusal::Closed)),
            }
            match recall {
                Recall::Idle if request.most.count == 1 => self.try_recall(state),
                _ => locked = self.recall(locked),
            }
            may_recall = false;
        }
    }

    /// Ends the batch here.
    pub(crate) fn cut(&self) {
        let mut state = self.recall(self.shared.lock());
        self.store.cut();
        state.force_due();
    }
}

/// One producer's wait for room. Dropping it gives up, and passes its grant on.
struct EnqueueOp<'q, T> {
    queue: &'q Queue<T>,
    runtime: Runtime,
    deadline: Deadline,
    place: Option<Key>,
}

impl<'q, T> EnqueueOp<'q, T> {
    fn new(queue: &'q Queue<T>, runtime: Runtime, timeout: Duration) -> Self {
        Self {
            queue,
            runtime,
            deadline: runtime.deadline(timeout),
            place: None,
        }
    }

    fn attempt(&mut self, offer: &mut impl Offer<T>, waiter: &mut Waiter) -> Step<Verdict> {
        while let Some(request) = offer.request() {
            if self.place.is_none() && self.queue.try_budget(offer).is_ok() {
                break;
            }
            let out_of_time = self.runtime.has_passed(self.deadline);
            let (mut locked, verdict) =
                (self.queue).admit(offer, request, &mut self.place, Recall::All);
            let state = &mut *locked;
            match verdict {
                Ok(()) => {}
                Err(Refusal::Full) if !out_of_time => {
                    (state.capacity).wait(request, &mut self.place, waiter, &mut state.wakeups);
                    return Step::Wait(self.deadline);
                }
                Err(refusal) => {
                    state.capacity.leave(&mut self.place, &mut state.wakeups);
                    return Step::Done(Err(refusal));
                }
            }
        }
        Step::Done(Ok(()))
    }
}

impl<T> Drop for EnqueueOp<'_, T> {
    fn drop(&mut self) {
        if self.place.is_some() {
            let state = &mut *self.queue.shared.lock();
            state.capacity.leave(&mut self.place, &mut state.wakeups);
        }
    }
}
