//! Getting a batch out: the one attempt behind blocking, timed and async polls.

use std::sync::Arc;
use std::time::Duration;

use crate::age::Sighting;
use crate::batch::Batch;
use crate::error::PollError;
use crate::load::Load;
use crate::queue::Queue;
use crate::receipt::Receipt;
use crate::state::{Exit, State};
use crate::sync::{Instant, Ordering::Relaxed};
use crate::turn::Turn;
use crate::wait::{Deadline, Step};

pub(crate) type Polled<T> = Result<Batch<T>, PollError>;

/// The queue as the holder of the turn finds it.
struct View {
    /// From just before the look, so records that it does not count arrived later.
    time: Instant,
    taken: u64,
    queued: Load,
    /// Whatever is queued is due: the queue is closed, a producer is blocked, or it was asked for.
    urgent: bool,
}

impl View {
    fn of(state: &State) -> Result<Self, PollError> {
        let time = Instant::now();
        let book = state.book.lock();
        let reading = state.ledger.read();
        // Only at count zero, because a record may be admitted and not yet in the ring.
        let ended = reading.closed && reading.queued.count == 0;
        let failure = match &book.failure {
            Some(failure) if ended || !state.settings.backlog_before_failure => Some(failure),
            _ => book.cut_short.as_ref().filter(|_| ended),
        };
        match failure {
            Some(failure) => Err(PollError::Failed(failure.clone())),
            None if ended => Err(PollError::Closed),
            None => Ok(Self {
                time,
                taken: book.delivery.taken,
                queued: reading.queued,
                urgent: reading.closed
                    || state.room.is_armed()
                    || book.delivery.taken < book.due_until,
            }),
        }
    }

    fn sighting(&self) -> Sighting {
        Sighting {
            end: self.taken + self.queued.count,
            time: self.time,
        }
    }

    fn is_past(&self, deadline: Deadline) -> bool {
        deadline <= Deadline::At(self.time)
    }
}

/// One consumer's wait for a batch. It holds no records, so dropping it loses none.
pub(crate) struct Take<'q, T> {
    queue: &'q Queue<T>,
    /// When a poll returns what there is. `next_batch` has none, and goes by the oldest record.
    deadline: Option<Deadline>,
    /// The look that found the queue empty, while it waits for the next record's arrival.
    idle: Option<Sighting>,
}

impl<'q, T> Take<'q, T> {
    pub(crate) fn poll(queue: &'q Queue<T>, timeout: Duration) -> Self {
        Self {
            deadline: Some(Deadline::after(timeout)),
            ..Self::next_batch(queue)
        }
    }

    pub(crate) fn next_batch(queue: &'q Queue<T>) -> Self {
        Self {
            queue,
            deadline: None,
            idle: None,
        }
    }

    pub(crate) fn attempt(&mut self) -> Step<'q, Polled<T>> {
        let Queue { state, turns, .. } = self.queue;
        let step = turns.take(|turn| self.attempt_with(turn));
        if matches!(&step, Step::Done(Ok(batch)) if !batch.is_empty()) {
            state.released();
        }
        step
    }

    fn attempt_with(&mut self, turn: &mut Turn<T>) -> Step<'q, Polled<T>> {
        let view = match View::of(&self.queue.state) {
            Ok(view) => view,
            Err(end) => return Step::Done(self.last_drops(turn, end)),
        };
        let idle = self.idle.take().filter(|idle| idle.end == view.taken);
        if view.queued.count == 0 {
            turn.age.restart(view.time);
        } else if let Some(idle) = idle {
            // The oldest record has woken us: just now, unless this is a task that was polled late.
            let woken = self.queue.state.arrival.tasks_woken_at();
            let woken = woken.filter(|&at| at >= idle.time);
            turn.age.restart(woken.unwrap_or(view.time));
        }
        let step = match view.queued.count {
            0 => self.wait_for_records(&view),
            _ => self.assemble(turn, &view),
        };
        match (step, self.deadline) {
            (Step::Wait(..), Some(deadline)) if view.is_past(deadline) => {
                Step::Done(Ok(Batch::empty(view.taken, 0)))
            }
            (Step::Wait(signal, timer), Some(deadline)) => Step::Wait(signal, timer.min(deadline)),
            (step, _) => step,
        }
    }

    fn wait_for_records(&mut self, view: &View) -> Step<'q, Polled<T>> {
        let state = &self.queue.state;
        // The first record is due at once if things are urgent, and may have to start a timer.
        if view.urgent || self.deadline.is_none() || state.settings.dispatch_interval.is_some() {
            self.idle = Some(view.sighting());
            return Step::Wait(&state.arrival, Deadline::Never);
        }
        Step::Wait(&state.due, Deadline::Never)
    }

    fn assemble(&self, turn: &mut Turn<T>, view: &View) -> Step<'q, Polled<T>> {
        let (queue, state) = (self.queue, &self.queue.state);
        let settings = &state.settings;
        let timer = self.timer(turn);
        let ripe = view.is_past(timer);
        if ripe && settings.dispatch_interval.is_some() {
            // A tick releases the whole backlog.
            state.hurry();
            turn.age.restart(view.time);
        }
        let urgent = view.urgent || ripe;
        if !urgent && !view.queued.reaches(settings.due) {
            // Once only: a consumer that follows on the producers' heels slows them down.
            if view.queued.count >= settings.head_start && turn.assembly.is_empty() {
                turn.assembly
                    .fill(queue, settings.batch, settings.batch.count);
            }
            return Step::Wait(&state.due, timer);
        }
        let complete = turn.assembly.fill(queue, settings.batch, view.queued.count);
        if complete || (urgent && !turn.assembly.is_empty()) {
            return Step::Done(Ok(self.hand_out(turn, view)));
        }
        // A record is admitted but not yet pushed, and its producer will notify.
        Step::Wait(&state.arrival, if ripe { Deadline::Never } else { timer })
    }

    /// When the records that are queued become due by time alone.
    fn timer(&self, turn: &Turn<T>) -> Deadline {
        let settings = &self.queue.state.settings;
        match (settings.dispatch_interval, self.deadline) {
            (Some(period), _) => turn.age.next_tick(period),
            (None, Some(deadline)) => deadline,
            (None, None) => turn.age.reaches(settings.poll_interval),
        }
    }

    fn hand_out(&self, turn: &mut Turn<T>, view: &View) -> Batch<T> {
        let Queue { state, stock, .. } = self.queue;
        let assembled = turn.assembly.finish();
        let load = assembled.load;
        let start = state.book_out(load, Exit::Batch);
        turn.age.advance(start + load.count, view.sighting());
        let receipt = Receipt::new(state, start, load.bytes);
        let dropped = self.new_drops(turn);
        Batch::new(assembled, start, dropped, receipt, Arc::clone(stock))
    }

    /// A poll may return an empty batch, so drops that followed the last record are not hidden.
    fn last_drops(&self, turn: &mut Turn<T>, end: PollError) -> Polled<T> {
        if self.deadline.is_some() && end == PollError::Closed {
            let dropped = self.new_drops(turn);
            if dropped > 0 {
                let taken = self.queue.state.book.lock().delivery.taken;
                return Ok(Batch::empty(taken, dropped));
            }
        }
        Err(end)
    }

    fn new_drops(&self, turn: &mut Turn<T>) -> u64 {
        // Relaxed: what this load misses, a later batch reports.
        let dropped = self.queue.state.dropped.load(Relaxed);
        dropped - std::mem::replace(&mut turn.drops_reported, dropped)
    }
}
