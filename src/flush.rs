//! Waiting for delivery: the one attempt behind blocking, timed and async flushes.

use std::time::Duration;

use crate::delivery::Loss;
use crate::error::FlushError;
use crate::state::State;
use crate::wait::{Deadline, Step};

/// Makes what is queued due, and returns the attempt that is done when it has been delivered.
///
/// The target counts admissions. A record whose enqueue has returned lies before it in the ring,
/// even where records admitted earlier were pushed later.
pub(crate) fn start<'q>(
    state: &'q State,
    timeout: Duration,
) -> impl FnMut() -> Step<'q, Result<(), FlushError>> {
    let deadline = Deadline::after(timeout);
    let target = state.hurry();
    move || match outcome(state, target) {
        Some(outcome) => Step::Done(outcome),
        None if deadline.has_come() => Step::Done(Err(FlushError::Timeout)),
        // Woken when records leave or are settled, and by failure.
        None => Step::Wait(&state.progress, deadline),
    }
}

fn outcome(state: &State, target: u64) -> Option<Result<(), FlushError>> {
    let book = state.book.lock();
    if book.delivery.prefix() >= target {
        return Some(Ok(()));
    }
    let stranded = book.delivery.taken < target && !state.settings.backlog_before_failure;
    match (book.delivery.lost, &book.failure) {
        (Some((at, Loss::Abandoned)), _) if at < target => Some(Err(FlushError::Abandoned)),
        (Some((at, Loss::NoConsumer)), _) if at < target => Some(Err(FlushError::NoConsumer)),
        (_, Some(failure)) if stranded => Some(Err(FlushError::Failed(failure.clone()))),
        _ => None,
    }
}
