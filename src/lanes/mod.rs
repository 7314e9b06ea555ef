//! Lanes: one producer's records, collected apart and pushed as one chunk.
//!
//! A lane has a *lease*, which is room that the semaphore has set aside for it, and a *stage*,
//! where it keeps the records that the lease covers. When the stage is full, the lane *renews* the
//! lease: it admits the staged records from the budget, as a run, and pushes them. That takes no
//! lock. If the budget is short, it *hands in* under the lock instead, which ends the lease.
//!
//! Whoever needs the staged records or the leased room *recalls* the leases, which hands in for
//! their lanes. The rest of the queue knows only that, and the sum of all leases.
//!
//! # Invariants
//!
//! - A lane has a lease exactly while it has records staged.
//! - A stage has a lock that nobody sleeps on. Its lane holds it while it adds a record or renews,
//!   and any other thread only while it also holds the queue's lock.
//! - No lease starts while a [`Recall`] exists, so a recall waits for each lane at most once.

mod lane;
mod lease;
mod stage;

pub(crate) use self::lane::{LaneState, Renewal};
pub(crate) use self::lease::{Leases, Recall};
pub(crate) use self::stage::{Lanes, Stages};
