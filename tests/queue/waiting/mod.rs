//! Who is woken, and when: producers at a full queue, flushes and idle consumers.

mod consumers;
mod crowds;
mod fairness;
mod flushes;
mod grants;
mod refusals;

use super::kinds::*;
use super::*;
#[cfg(target_os = "linux")]
use crate::common::sleeper::Sleeper;
use crate::common::task::{Executor, Task, at_once};
