//! The queue's clock, which stands still between the steps that move it.

use std::time::Duration;

use change_event_queue::Builder;

use crate::model::{NEVER, Record};

pub(super) fn duration(seconds: u64) -> Duration {
    match seconds {
        NEVER => Duration::MAX,
        _ => Duration::from_secs(seconds),
    }
}

/// Runs a `case`, which gets a builder on this clock and a way to let seconds pass.
#[cfg(feature = "tokio")]
pub(super) fn with_clock(case: impl FnOnce(Builder<Record>, &dyn Fn(u64))) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    let _current = runtime.enter();
    let sleep = |seconds| runtime.block_on(tokio::time::sleep(duration(seconds)));
    case(Builder::new().on_tokio(), &sleep);
}

#[cfg(not(feature = "tokio"))]
pub(super) fn with_clock(case: impl FnOnce(Builder<Record>, &dyn Fn(u64))) {
    case(Builder::new(), &|_| unreachable!("no step sleeps"));
}
