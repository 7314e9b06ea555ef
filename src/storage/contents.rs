//! What a batch holds.

/// The records of a batch, with all that it keeps if it comes back.
pub(crate) struct Contents<T> {
    pub(crate) records: Vec<T>,
    pub(crate) size: usize,
    pub(crate) offset: u64,
    pub(crate) dropped: u64,
    pub(crate) attempt: u32,
}

impl<T> Contents<T> {
    pub(crate) fn empty(offset: u64, dropped: u64) -> Self {
        Self {
            records: Vec::new(),
            size: 0,
            offset,
            dropped,
            attempt: 1,
        }
    }
}
