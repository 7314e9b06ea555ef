//! Taking all records at once, for `Consumer::drain` and for the last consumer's drop.

use crate::delivery::Loss;
use crate::queue::Queue;
use crate::state::consumers::Interest;
use crate::state::locked::Locked;
use crate::wait::{self, Deadline, Step};

impl<T> Queue<T> {
    pub(crate) fn drain(&self) -> Vec<T> {
        let mut place = None;
        wait::block(Some(&self.shared.yielder), |waiter| {
            let mut locked = self.shared.lock();
            let state = &mut *locked;
            if state.readiness.is_turn_taken() {
                (state.consumers).wait(Interest::Turn, &mut place, waiter, &mut state.wakeups);
                return Step::Wait(Deadline::Never);
            }
            state.consumers.leave(&mut place, &mut state.wakeups);
            Step::Done(self.take_all(locked))
        })
    }

    fn take_all<'q>(&'q self, mut state: Locked<'q>) -> Vec<T> {
        state.readiness.take_turn();
        let now = self.settings().runtime.now();
        state.capacity.catch_up();
        state = self.recall(state);
        let returned = (self.home).lose_returned(&self.shared, &mut state, Loss::Abandoned);
        let (count, observation) = (state.capacity.queued().count, state.observe(now));
        state.unlock_quietly();

        let len = returned.iter().map(Vec::len).sum::<usize>() + count as usize;
        let mut records = Vec::with_capacity(len);
        returned.into_iter().for_each(|batch| records.extend(batch));
        let popped = self.store.pop_all(count, &mut records);

        let state = &mut *self.shared.lock();
        if count > 0 {
            // Drained records have no receipt, so nobody can vouch for them.
            let loss = self.settings().acknowledged.then_some(Loss::Abandoned);
            state.capacity.release(popped.amount, false);
            (state.progress).pass(count, popped.tracked, loss, &mut state.wakeups);
            state.readiness.set_refused(false);
        }
        state
            .readiness
            .end_turn(state.progress.taken(), observation);
        records
    }

    /// Drops the records of a closed queue that has no consumer left.
    ///
    /// They are accounted for first, because a record's drop may call back into the queue.
    pub(crate) fn discard_all(&self, state: Locked<'_>) {
        let mut locked = self.recall(state);
        let state = &mut *locked;
        let returned = (self.home).lose_returned(&self.shared, state, Loss::NoConsumer);
        let queued = state.capacity.queued();
        if queued.count > 0 {
            let loss = Some(Loss::NoConsumer);
            state.capacity.release(queued, false);
            (state.progress).pass(queued.count, usize::MAX, loss, &mut state.wakeups);
        }
        drop(locked);
        self.store.discard(queued.count);
        drop(returned);
    }
}
