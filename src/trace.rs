//! Events for the `tracing` feature. None takes a record, or a producer's error, which may quote
//! one.
#![cfg_attr(not(feature = "tracing"), allow(unused_variables))]

use std::time::Duration;

macro_rules! event {
    ($level:ident, $($fields:tt)*) => {
        #[cfg(feature = "tracing")]
        tracing::$level!(target: "change_event_queue", $($fields)*);
    };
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
