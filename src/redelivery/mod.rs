//! Batches that come back.

pub(crate) mod returned;
