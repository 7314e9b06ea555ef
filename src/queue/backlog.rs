//! The calls that concern all queued records at once.

use super::parts::Queue;
use crate::delivery::Loss;
use crate::error::Failure;
use crate::state::{Interest, Locked};
use crate::wait::{self, Deadline, Step};

/// Returns the state with the turn free, and all records counted as queued.
fn lock_backlog<T>(queue: &Queue<T>) -> Locked<'_> {
    let (mut place, mut recall) = (None, None);
    wait::block(Some(&queue.shared.yielder), |waiter| {
        let mut locked = queue.lock();
        let state = &mut *locked;
        if state.is_turn_taken() {
            let wakeups = &mut state.wakeups;
            state
                .consumers
                .wait(Interest::Turn, &mut place, waiter, wakeups);
            return Step::Wait(Deadline::Never);
        }
        state.consumers.leave(&mut place, &mut state.wakeups);
        if queue.recall(state, &mut recall) {
            Step::Done(locked)
        } else {
            Step::Retry
        }
    })
}

pub(crate) fn drain<T>(queue: &Queue<T>) -> Vec<T> {
    // This is read before the lock, so that records which are not counted yet came later.
    let now = queue.settings().runtime.now();
    let mut state = lock_backlog(queue);
    let returned = queue
        .origin
        .lose_returned(&queue.shared, &mut state, Loss::Abandoned);
    let count = state.capacity.queued().count;
    let observation = state.observe(now);

    let turn = state.take_turn();
    let len = returned.iter().map(Vec::len).sum::<usize>() + count as usize;
    let mut records = Vec::with_capacity(len);
    returned.into_iter().for_each(|batch| records.extend(batch));
    let (records, popped) = queue.store.pop_all(count, records);
    let state = &mut *turn.end();

    if count > 0 {
        // Drained records have no receipt, so nobody can vouch for them.
        let loss = queue.settings().acknowledged.then_some(Loss::Abandoned);
        state.release(popped.amount, false);
        state.progress.remove(count, loss);
        state
            .progress
            .answer_tickets(popped.tickets, loss, &mut state.wakeups);
    }
    state.linger.advance(state.progress.taken(), observation);
    records
}

/// Closes the queue with an error. If that strands the backlog, its tickets get the error too.
pub(crate) fn fail<T>(queue: &Queue<T>, failure: &Failure) {
    if queue.shared.fail(failure) && queue.store.has_tickets() {
        let mut state = lock_backlog(queue);
        queue.origin.strand_returned(&mut state);
        answer_tickets(queue, state, None);
    }
}

/// Answers the tickets of all records that a closed queue has.
fn answer_tickets<'q, T>(queue: &Queue<T>, state: Locked<'q>, loss: Option<Loss>) -> Locked<'q> {
    let count = state.capacity.queued().count;
    let turn = state.take_turn();
    let tickets = queue.store.take_tickets(count);
    let mut locked = turn.end();
    let state = &mut *locked;
    state
        .progress
        .answer_tickets(tickets, loss, &mut state.wakeups);
    locked
}

/// Drops the records of a closed queue that has no consumer left.
///
/// They are accounted for first, because a record's drop may call back into the queue.
pub(crate) fn discard<T>(queue: &Queue<T>) {
    let loss = Loss::NoConsumer;
    let mut state = lock_backlog(queue);
    if queue.store.has_tickets() {
        state = answer_tickets(queue, state, Some(loss));
    }
    let _returned = queue.origin.lose_returned(&queue.shared, &mut state, loss);
    let queued = state.capacity.queued();
    if queued.count > 0 {
        state.release(queued, false);
        state.progress.remove(queued.count, Some(loss));
    }
    // A failure that comes while the records are dropped must not find them.
    let turn = state.take_turn();
    let records = queue.store.detach(queued.count);
    drop(turn);
    drop(records);
}
