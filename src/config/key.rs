//! The property keys that we read, and the ways that they are spelled.

use std::ops::RangeInclusive;

use crate::settings::{BYTES, RECORDS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    QueueSize,
    BatchSize,
    QueueBytes,
    PollInterval,
    DispatchInterval,
    Provider,
}

impl Key {
    const NAMES: [(Self, &str); 6] = [
        (Self::QueueSize, "max.queue.size"),
        (Self::BatchSize, "max.batch.size"),
        (Self::QueueBytes, "max.queue.size.in.bytes"),
        (Self::PollInterval, "poll.interval.ms"),
        (Self::DispatchInterval, "poll.dispatch.interval.ms"),
        (Self::Provider, "queue.provider.type"),
    ];

    pub(super) fn recognize(spelling: &str) -> Option<Self> {
        let dotted = trim(spelling).to_ascii_lowercase().replace('_', ".");
        let bare = ["debezium.source.", "debezium."]
            .iter()
            .find_map(|prefix| dotted.strip_prefix(prefix))
            .unwrap_or(&dotted);
        let (key, _) = Self::NAMES.iter().find(|(_, name)| *name == bare)?;
        Some(*key)
    }

    pub(super) fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    /// The numbers allowed, or `None` if the value is not a number.
    pub(super) fn range(self) -> Option<RangeInclusive<u64>> {
        match self {
            Self::QueueSize | Self::BatchSize => Some(RECORDS),
            Self::QueueBytes => Some(BYTES),
            // Java's `long`.
            Self::PollInterval | Self::DispatchInterval => Some(0..=i64::MAX as u64),
            Self::Provider => None,
        }
    }
}

/// Strips spaces, and the byte order mark that a file's first key may carry.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}
