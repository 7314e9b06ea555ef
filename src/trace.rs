//! Events for the `tracing` feature. None takes a record, or a producer's error, which may quote
//! one.
#![cfg_attr(not(feature = "tracing"), allow(unused_variables))]

use std::time::Duration;

macro_rules! event {
    ($level:ident, $($fields:tt)*) => {
        #[cfg(feature = "tracing")]
        unless_nested(|| tracing::$level!(target: "change_event_queue", $($fields)*));
    };
}

/// A subscriber may log into this very queue, and block there. Reporting that would never end.
#[cfg(feature = "tracing")]
fn unless_nested(report: impl FnOnce()) {
    thread_local!(static REPORTING: std::cell::RefCell<()> = const { std::cell::RefCell::new(()) });
    REPORTING.with(|reporting| {
        if let Ok(_outermost) = reporting.try_borrow_mut() {
            report();
        }
    });
}

pub(crate) fn blocked() {
    event!(debug, "producer blocked");
}

pub(crate) fn unblocked(waited: Duration) {
    event!(debug, ?waited, "producer no longer blocked");
}

pub(crate) fn closed() {
    event!(info, "queue closed");
}

pub(crate) fn failed() {
    event!(error, "queue failed");
}

pub(crate) fn cut_short(cause: &str) {
    event!(warn, cause, "stream cut short");
}
