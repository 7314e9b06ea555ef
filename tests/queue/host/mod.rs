//! The host's code never runs under a lock of ours, so it may call back into the queue. A test here
//! that hangs has found a lock that is held; its output ends with the case.

#[cfg(feature = "async")]
mod executors;
#[cfg(feature = "async")]
mod last_owner;
mod unwinding;
#[cfg(feature = "async")]
mod values;
#[cfg(feature = "async")]
mod visitor;
#[cfg(feature = "async")]
mod wakers;

use super::*;
