//! What a slot of the ring holds.

use std::num::NonZeroU64;

use crate::run::Run;

pub(crate) enum Entry<T> {
    One(T, Label),
    Run(Box<Run<T>>, Epoch),
}

impl<T> Entry<T> {
    pub(crate) fn epoch(&self) -> Epoch {
        match self {
            Self::One(_, label) => label.epoch(),
            Self::Run(_, epoch) => *epoch,
        }
    }
}

/// A count of cuts, in steps that leave room for the rest of a label. It wraps after 2^39.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Epoch(pub(crate) u64);

impl Epoch {
    pub(crate) const STEP: u64 = 1 << 25;
}

/// A record's epoch and size in one word. A second word per slot costs a tenth of the speed.
///
/// ```text
///  63                  25  24  23              0
/// ┌──────────────────────┬───┬──────────────────┐
/// │        epoch         │ 1 │       size       │
/// └──────────────────────┴───┴──────────────────┘
/// ```
///
/// The set bit leaves zero to tell the variants of `Entry` apart.
#[derive(Clone, Copy)]
pub(crate) struct Label(NonZeroU64);

impl Label {
    const SET: NonZeroU64 = NonZeroU64::new(1 << 24).unwrap();

    /// `None` from 16 MiB up. Such a record travels as a run of one.
    #[inline]
    pub(crate) fn new(size: usize, epoch: Epoch) -> Option<Self> {
        let size = size as u64;
        (size < Self::SET.get()).then(|| Self(Self::SET | epoch.0 | size))
    }

    #[inline]
    pub(crate) fn size(self) -> usize {
        (self.0.get() % Self::SET.get()) as usize
    }

    #[inline]
    pub(crate) fn epoch(self) -> Epoch {
        Epoch(self.0.get() / Epoch::STEP * Epoch::STEP)
    }
}
