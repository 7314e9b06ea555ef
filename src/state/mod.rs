//! The part of a queue that holds no records.

pub(crate) mod close;
pub(crate) mod consumers;
pub(crate) mod due;
pub(crate) mod linger;
pub(crate) mod locked;
pub(crate) mod marks;
pub(crate) mod metrics;
pub(crate) mod settings;
