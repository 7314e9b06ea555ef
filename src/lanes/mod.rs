//! Lanes.

pub(crate) mod lane;
pub(crate) mod lease;
pub(crate) mod stage;
