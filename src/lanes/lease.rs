//! Leases: permits that one lane holds for the records that it stages.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::amount::Amount;
use crate::capacity::Word;
use crate::list::{Key, List};
use crate::sys::Ordering::Relaxed;
use crate::sys::{AtomicBool, AtomicU64};

/// The side of a lease that its lane uses.
///
/// All accesses are relaxed. `left` changes only under the lock of the lane's stage, and is atomic
/// so that the gauges can read it. A revocation has to be seen only by enqueues that begin after
/// it, and a record that races it is still covered by the lease.
#[derive(Default)]
pub(crate) struct Lease(CachePadded<Permits>);

#[derive(Default)]
struct Permits {
    left: AtomicU64,
    revoked: AtomicBool,
}

impl Lease {
    /// Takes the permits for one record. Call it with the stage locked.
    #[inline]
    pub(crate) fn try_use(&self, size: usize) -> bool {
        match Word(self.0.left.load(Relaxed)).less(Amount::new(1, size as u64)) {
            Some(left) if !self.0.revoked.load(Relaxed) => {
                self.0.left.store(left.0, Relaxed);
                true
            }
            _ => false,
        }
    }

    pub(crate) fn left(&self) -> Amount {
        Word(self.0.left.load(Relaxed)).amount()
    }
}

/// The leases that are out. Each has at least one record staged under it.
#[derive(Default)]
pub(crate) struct Leases {
    out: List<(Arc<Lease>, Amount)>,
    total: Amount,
}

impl Leases {
    pub(crate) fn is_empty(&self) -> bool {
        self.out.is_empty()
    }

    /// All the room that is leased, used or not.
    pub(crate) fn total(&self) -> Amount {
        self.total
    }

    /// The records that lanes have staged.
    pub(crate) fn staged(&self) -> Amount {
        let unused = self.out.iter().map(|(lease, _)| lease.left());
        unused.fold(self.total, |staged, unused| staged - unused)
    }

    /// Starts a lease of `size`, of which `first` is used already.
    pub(crate) fn start(&mut self, lease: &Arc<Lease>, size: Amount, first: Amount) -> Key {
        lease.0.left.store(Word::pack(size - first).0, Relaxed);
        lease.0.revoked.store(false, Relaxed);
        self.total += size;
        self.out.push_back((Arc::clone(lease), size))
    }

    /// Ends a lease, and returns how much of it was used.
    pub(crate) fn end(&mut self, key: Key) -> Amount {
        let (lease, size) = self.out.remove(key);
        self.total -= size;
        size - lease.left()
    }

    /// Sends each lane to the lock with its next record. The leases stay out until they are ended.
    pub(crate) fn revoke_all(&self) {
        for (lease, _) in self.out.iter() {
            lease.0.revoked.store(true, Relaxed);
        }
    }
}
