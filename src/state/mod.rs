//! The part of a queue that holds no records: the [`State`], and the mutex around it.
//!
//! A call changes the state and never decides whom to wake. Instead, releasing the lock *updates*
//! the state: it grants room to producers in line, answers flushes, wakes consumers if a batch is
//! due, and refills the budget.
//!
//! While a consumer sleeps, the budget stops just short of making a batch due. The record that
//! does make it due therefore takes the lock, and no other enqueue has to look for sleepers. A
//! thread that is only yielding is unknown to the state, and watches the *outlook* instead.
//!
//! | file | has |
//! | --- | --- |
//! | `parts` | the state, when a batch is due, and the update |
//! | `locked` | the mutex, which updates and runs the wakers |
//! | `consumers`, `linger`, `readiness`, `outlook` | what those go by |
//! | `handles`, `claim`, `marks`, `metrics`, `counters` | closing, acknowledging, watermarks and gauges |
//!
//! # Lock order
//!
//! 1. A watermark's marks.
//! 2. The state.
//! 3. The list of stages and one stage, in either order; or the returned batches, or the sorter,
//!    and then one ticket's cell; or a handle's flush cursor.
//! 4. The buffer cache.
//!
//! A consumer pops with the state unlocked, holding the *turn* and the store's front, and then
//! takes only the cache. Nobody sleeps with a lock, and none of the host program's code runs under
//! a lock or the turn, but for a key's code under the turn.

mod claim;
mod consumers;
mod counters;
mod handles;
mod linger;
mod locked;
mod marks;
mod metrics;
mod outlook;
mod parts;
mod readiness;
mod settings;

pub(crate) use self::claim::Claim;
pub(crate) use self::consumers::{Interest, Place};
pub(crate) use self::locked::{Locked, Shared};
pub(crate) use self::marks::Marks;
pub use self::metrics::Metrics;
pub(crate) use self::parts::State;
pub(crate) use self::settings::Settings;
