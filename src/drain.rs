//! Taking all records at once, for `Consumer::drain` and for the last consumer's drop.

use crate::age::Sighting;
use crate::queue::Queue;
use crate::state::Exit;
use crate::sync::Instant;
use crate::turn::Turn;
use crate::wait::{self, Deadline, Step};

/// Takes what is queued. A closed queue is left empty for good, so there this waits for the
/// enqueues that were admitted before the close and have not pushed yet.
pub(crate) fn all<T>(queue: &Queue<T>, exit: Exit) -> Vec<T> {
    let mut records = Vec::new();
    wait::block(&queue.state.yielder, || {
        let before = records.len();
        let step = (queue.turns).take(|turn| attempt(queue, turn, exit, &mut records));
        if records.len() > before {
            queue.state.released();
        }
        step
    });
    records
}

fn attempt<'q, T>(
    queue: &'q Queue<T>,
    turn: &mut Turn<T>,
    exit: Exit,
    records: &mut Vec<T>,
) -> Step<'q, ()> {
    let state = &*queue.state;
    let time = Instant::now();
    let reading = state.ledger.read();
    turn.assembly.fill_with_all(queue, reading.queued.count);
    let mut popped = 0;
    if !turn.assembly.is_empty() {
        let mut assembled = turn.assembly.finish();
        popped = assembled.load.count;
        let start = state.book_out(assembled.load, exit);
        let end = start + reading.queued.count;
        turn.age.advance(start + popped, Sighting { end, time });
        records.append(&mut assembled.records);
    }
    if reading.closed && popped < reading.queued.count {
        // The producer notifies after its push.
        return Step::Wait(&state.arrival, Deadline::Never);
    }
    Step::Done(())
}
