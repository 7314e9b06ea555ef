//! The settings of a built queue, and the ranges that they were checked against.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::error::ConfigError;
use crate::load::{Load, MAX_BYTES, MAX_RECORDS};

pub(crate) const RECORDS: RangeInclusive<u64> = 1..=MAX_RECORDS;

pub(crate) const BYTES: RangeInclusive<u64> = 0..=if usize::BITS > MAX_BYTES.ilog2() {
    MAX_BYTES
} else {
    usize::MAX as u64
};

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) queue: Load,
    pub(crate) batch: Load,
    /// The queued load at which a batch is due without further cause.
    pub(crate) due: Load,
    /// The count at which a consumer starts to pop, so that little is left when the batch is due.
    /// Nothing depends on it but latency.
    pub(crate) head_start: u64,
    pub(crate) poll_interval: Duration,
    pub(crate) dispatch_interval: Option<Duration>,
    pub(crate) acknowledged: bool,
    pub(crate) backlog_before_failure: bool,
}

/// Checks a setting against its range. `why` explains a bound that depends on another setting.
pub(crate) fn check(
    setting: &str,
    value: u64,
    range: RangeInclusive<u64>,
    why: &str,
) -> Result<u64, ConfigError> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (least, most) = range.into_inner();
    let cause = format!("{value} is out of range: it must be from {least} to {most}{why}");
    Err(ConfigError::new(setting, cause))
}
