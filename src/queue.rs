//! What the handles share, and the way of a record into the ring.

use std::hint::black_box;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::admission::Verdict;
use crate::entry::{Entry, Epoch, Label};
use crate::error::ConfigError;
use crate::ledger::Caller;
use crate::load::Load;
use crate::settings::Settings;
use crate::sizer::Sizer;
use crate::state::State;
use crate::stock::Stock;
use crate::sync::{AtomicU64, Ordering::Relaxed, Ring};
use crate::turn::Turns;

pub(crate) struct Queue<T> {
    pub(crate) state: Arc<State>,
    pub(crate) ring: Ring<Entry<T>>,
    pub(crate) turns: CachePadded<Turns<T>>,
    pub(crate) stock: Arc<Stock<T>>,
    pub(crate) sizer: Box<dyn Sizer<T>>,
    /// Relaxed throughout: an enqueue that is ordered against a cut is so by its caller's own
    /// synchronization, and one that is not may fall on either side.
    cuts: AtomicU64,
}

impl<T> Queue<T> {
    /// Never inlined: its frame holds records, which may be too large for the stack just when
    /// `check_ring` is about to refuse them.
    #[inline(never)]
    pub(crate) fn new(settings: Settings, sizer: Option<Box<dyn Sizer<T>>>) -> Arc<Self> {
        let capacity = settings.queue.count as usize;
        Arc::new(Self {
            state: Arc::new(State::new(settings, sizer.is_some())),
            ring: Ring::new(capacity),
            stock: Arc::new(Stock::new(capacity)),
            sizer: sizer.unwrap_or_else(|| Box::new(|_: &T| 0)),
            cuts: AtomicU64::new(0),
            turns: Turns::new().into(),
        })
    }

    /// The fast path: pushes a record that plainly fits, and otherwise gives it back for `offer`.
    /// It calls `lost` after a lost race.
    #[inline]
    pub(crate) fn slip_in(&self, record: T, size: usize, lost: impl FnOnce()) -> Result<(), T> {
        let Some(label) = Label::new(size, self.epoch()) else {
            return Err(record);
        };
        let Some(queued) = self.state.ledger.admit_plainly(label.size(), lost) else {
            return Err(record);
        };
        self.push(Entry::One(record, label), queued);
        Ok(())
    }

    /// Admits and pushes the record in `slot`, if there is one. If it is refused, it stays there.
    pub(crate) fn offer(&self, slot: &mut Option<T>, size: usize, caller: Caller) -> Verdict {
        let Some(record) = slot.take() else {
            return Ok(());
        };
        let one = Load::one(size);
        let choose = |present: Load, limit| present.fits(one, limit).then_some(one);
        let admitted = match self.state.ledger.admit(caller, choose) {
            Ok(admitted) => admitted,
            Err(refusal) => {
                *slot = Some(record);
                return Err(refusal);
            }
        };
        let epoch = self.epoch();
        let entry = match Label::new(size, epoch) {
            Some(label) => Entry::One(record, label),
            None => {
                let mut run = self.stock.take_run();
                run.load_one(record, size);
                Entry::Run(run, epoch)
            }
        };
        self.push(entry, admitted.queued);
        Ok(())
    }

    /// Pushes an entry whose admission left `queued` in the queue. None of the caller's code may
    /// run between admission and here, because consumers wait for a record that is counted.
    #[inline]
    pub(crate) fn push(&self, entry: Entry<T>, queued: Load) {
        let pushed = self.ring.push(entry).is_ok();
        assert!(pushed, "the ledger admits no more than the ring holds");
        self.state.pushed(queued);
    }

    #[inline]
    pub(crate) fn epoch(&self) -> Epoch {
        Epoch(self.cuts.load(Relaxed))
    }

    /// A position would not do as the boundary: a record admitted before the cut can reach the
    /// ring behind one enqueued after it. So entries carry their epoch, and a batch has only one.
    pub(crate) fn cut(&self) {
        self.cuts.fetch_add(Epoch::STEP, Relaxed);
        self.state.hurry();
    }
}

/// `ArrayQueue::new` aborts when memory is refused, so the same amount is asked for first.
pub(crate) fn check_ring<T>(slots: usize) -> Result<(), ConfigError> {
    /// An entry and its stamp.
    type Slot<T> = (u64, Entry<T>);
    let mut probe = Vec::<Slot<T>>::new();
    let outcome = probe.try_reserve_exact(slots);
    // Or the optimizer removes the allocation, and takes it to have succeeded.
    black_box(&mut probe);
    outcome.map_err(|_| {
        let each = size_of::<Slot<T>>();
        let cause = format!(
            "{slots} is out of range: it must be from 1 to as many slots of {each} bytes as can \
             be allocated; lower it, or box the records"
        );
        ConfigError::new("max_queue_size", cause)
    })
}
