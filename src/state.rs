//! The part of a queue that holds no records, and each event with the waiters that it wakes.

use crossbeam_utils::CachePadded;

use crate::book::Book;
use crate::delivery::Loss;
use crate::error::Failure;
use crate::ledger::Ledger;
use crate::line::Line;
use crate::load::Load;
use crate::settings::Settings;
use crate::signal::{Fenced, Signal};
use crate::sync::{AtomicU64, Mutex, Yielder};
use crate::trace;

/// What becomes of records that leave the queue.
#[derive(Clone, Copy)]
pub(crate) enum Exit {
    Batch,
    Drain,
    /// They are dropped with the last consumer.
    Discard,
}

/// Whatever is written often has a cache line of its own, away from what every enqueue reads.
pub(crate) struct State {
    pub(crate) settings: Settings,
    pub(crate) ledger: CachePadded<Ledger>,
    pub(crate) book: CachePadded<Mutex<Book>>,
    pub(crate) line: CachePadded<Mutex<Line>>,
    /// Records that `enqueue_or_drop` has dropped.
    pub(crate) dropped: CachePadded<AtomicU64>,
    pub(crate) yielder: CachePadded<Yielder>,
    /// Producers wait here. While it is armed, one has been refused, and so a batch is due.
    pub(crate) room: CachePadded<Signal>,
    /// Consumers wait here for a batch to become due.
    pub(crate) due: Signal,
    /// Consumers wait here for the very next push.
    pub(crate) arrival: Signal,
    /// Flushes wait here.
    pub(crate) progress: Signal,
}

impl State {
    /// The state of a queue with one producer and one consumer.
    pub(crate) fn new(settings: Settings, sized: bool) -> Self {
        let tallied = sized && (!settings.queue.has_bytes() || settings.acknowledged);
        let book = Book {
            producers: 1,
            consumers: 1,
            ..Book::default()
        };
        Self {
            settings,
            ledger: Ledger::new(settings.queue, tallied).into(),
            book: Mutex::new(book).into(),
            line: CachePadded::default(),
            dropped: CachePadded::default(),
            yielder: Yielder::new().into(),
            room: CachePadded::default(),
            due: Signal::default(),
            arrival: Signal::default(),
            progress: Signal::default(),
        }
    }

    /// A producer has pushed, and its admission left `queued` in the queue.
    #[inline]
    pub(crate) fn pushed(&self, queued: Load) {
        let fenced = Fenced::after_push();
        // For a consumer that is idle, or found this record counted but not yet in the ring.
        self.arrival.notify(fenced);
        // Only an admission fills a batch, so the producer that filled it comes by here.
        if queued.reaches(self.settings.due) || queued.count == self.settings.head_start {
            self.due.notify(fenced);
        }
    }

    /// A producer that may block has lost a race for the ledger.
    #[cold]
    pub(crate) fn give_way(&self) {
        self.yielder.give_way(|| self.ledger.read().queued.count);
    }

    /// A producer found no room, which makes a batch due. Returns the round of `room`.
    pub(crate) fn refused(&self) -> u32 {
        let round = self.room.arm();
        // A consumer on `arrival` has nothing to take, and the push that changes that wakes it.
        self.due.notify(Fenced::new());
        round
    }

    /// Makes everything admitted so far due, and returns the position after it.
    pub(crate) fn hurry(&self) -> u64 {
        let mut book = self.book.lock();
        let end = book.end(self.ledger.read());
        book.due_until = end;
        drop(book);
        // Consumers on `arrival` are left asleep, as in `refused`.
        self.due.notify(Fenced::new());
        end
    }

    /// Books out records that the holder of the turn has popped, and returns the position of the
    /// first. Call `released` once the turn is given up.
    pub(crate) fn book_out(&self, load: Load, exit: Exit) -> u64 {
        let acknowledged = self.settings.acknowledged;
        let mut book = self.book.lock();
        let start = book.delivery.take(load.count);
        let mut held = 0;
        match exit {
            Exit::Batch if acknowledged => {
                book.delivery.hold(start);
                held = load.bytes;
            }
            // Drained records have no receipt, so nobody can vouch for them.
            Exit::Drain if acknowledged => book.delivery.lose(start, Loss::Abandoned),
            Exit::Discard => {
                book.delivery.lose(start, Loss::NoConsumer);
                book.discarded += load.count;
            }
            Exit::Batch | Exit::Drain => {}
        }
        book.batches += u64::from(matches!(exit, Exit::Batch));
        book.note_peak(self.ledger.release(load, load.bytes - held));
        book.held = book.held.saturating_add(held);
        start
    }

    /// Acknowledges or abandons the batch at `start`, and frees its bytes.
    pub(crate) fn settle(&self, start: u64, bytes: u64, loss: Option<Loss>) {
        let mut book = self.book.lock();
        if let Some(loss) = loss {
            book.delivery.lose(start, loss);
        }
        book.delivery.settle(start);
        book.note_peak(self.ledger.release(Load::EMPTY, bytes));
        book.held = book.held.saturating_sub(bytes);
        drop(book);
        self.released();
    }

    /// Follows each release of the ledger, outside every lock.
    pub(crate) fn released(&self) {
        self.yielder.count_batch();
        let fenced = Fenced::new();
        // There is room for producers, and a flush may have its answer.
        self.room.notify(fenced);
        self.progress.notify(fenced);
    }

    pub(crate) fn close(&self) {
        self.closed(self.ledger.close());
    }

    pub(crate) fn fail(&self, failure: Failure) {
        let mut book = self.book.lock();
        let first = book.failure.is_none();
        if first {
            book.failure = Some(failure.clone());
        }
        // Under the lock, so that a poll sees both or neither: a failure never looks like a close,
        // and no record is accepted once a poll has failed.
        let was_open = self.ledger.close();
        drop(book);
        self.closed(was_open);
        if first {
            trace::failed();
        }
    }

    fn closed(&self, was_open: bool) {
        // Everyone's answer may have changed. A second close wakes too: it may bring a failure.
        let fenced = Fenced::new();
        self.room.notify(fenced);
        self.due.notify(fenced);
        self.arrival.notify(fenced);
        self.progress.notify(fenced);
        if was_open {
            trace::closed();
        }
    }

    /// Makes the stream end in `Failed`, but lets it run until then.
    pub(crate) fn cut_short(&self, cause: &'static str) {
        let failure = Failure::new(cause.into());
        self.book.lock().cut_short.get_or_insert(failure);
        trace::cut_short(cause);
    }
}
