//! The progress file's two slots.

use super::{NUMBERS, field};

const SLOT: usize = 20;
/// They lie in different sectors, so that a torn write leaves one whole.
pub(crate) const OFFSETS: [usize; 2] = [0, 512];
pub(crate) const FILE: usize = OFFSETS[1] + SLOT;

/// Both numbers only grow, so the greater slot is the later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Progress {
    /// No record before this number is handed out again.
    pub(crate) settled: u64,
    /// The records before this number were synced. That tells damage from a torn tail.
    pub(crate) synced: u64,
}

impl Progress {
    pub(crate) fn parse(file: &[u8], offset: usize) -> Option<Self> {
        let slot = file.get(offset..offset + SLOT)?;
        let [settled, synced] = [0, 8].map(|offset| u64::from_le_bytes(field(slot, offset)));
        let progress = Self { settled, synced };
        (progress.to_bytes() == slot && settled <= synced && synced < NUMBERS).then_some(progress)
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let mut slot = [self.settled, self.synced].map(u64::to_le_bytes).concat();
        slot.extend(crc32fast::hash(&slot).to_le_bytes());
        slot
    }
}
