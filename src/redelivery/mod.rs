//! Batches that come back, on a queue that was built with `redeliver`.
//!
//! [`Returned`] holds them until a poll hands them out again. The state does not know the records'
//! type, so it goes by the summary in [`Returns`].
//!
//! # Invariants
//!
//! - The stream does not end while a batch has come back, or still could.
//! - A batch that has come back stays open, and its records count against the count limit.

mod returned;

pub(crate) use self::returned::{Returned, Returns};
