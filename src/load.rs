//! An amount of records, by count and by bytes, and the one rule for what fits a limit.

use std::ops::AddAssign;

/// The most records that a limit may allow.
pub(crate) const MAX_RECORDS: u64 = 1 << 24;

/// The most bytes that a limit may allow.
pub(crate) const MAX_BYTES: u64 = 1 << 36;

/// The most that one record weighs. It is above every limit, so weighing a larger record at this
/// changes no decision, and a full queue of them overflows nothing.
pub(crate) const MAX_WEIGHT: u64 = 2 * MAX_BYTES - 1;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub(crate) count: u64,
    pub(crate) bytes: u64,
}

impl Load {
    pub(crate) const EMPTY: Self = Self { count: 0, bytes: 0 };

    pub(crate) const UNLIMITED: Self = Self {
        count: u64::MAX,
        bytes: u64::MAX,
    };

    /// One record of `size` bytes.
    #[inline]
    pub(crate) fn one(size: usize) -> Self {
        let bytes = (size as u64).min(MAX_WEIGHT);
        Self { count: 1, bytes }
    }

    /// Whether this limit bounds the bytes.
    pub(crate) fn has_bytes(self) -> bool {
        self.bytes != Self::UNLIMITED.bytes
    }

    /// Whether `more` may join this load. A lone record always fits where there is nothing yet.
    #[inline]
    pub(crate) fn fits(self, more: Self, limit: Self) -> bool {
        (self.count + more.count <= limit.count && self.bytes + more.bytes <= limit.bytes)
            || (self == Self::EMPTY && more.count == 1)
    }

    /// Whether this load is full by count or by bytes.
    #[inline]
    pub(crate) fn reaches(self, limit: Self) -> bool {
        self.count >= limit.count || self.bytes >= limit.bytes
    }
}

impl AddAssign for Load {
    #[inline]
    fn add_assign(&mut self, more: Self) {
        self.count += more.count;
        self.bytes += more.bytes;
    }
}

/// Narrows a figure for the public API.
pub(crate) fn saturating_usize(figure: u64) -> usize {
    usize::try_from(figure).unwrap_or(usize::MAX)
}
