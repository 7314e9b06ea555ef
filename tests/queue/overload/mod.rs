//! The ways into a full queue that do not wait with a record in hand.

mod evictions;
mod permits;

use change_event_queue::FlushError;

use super::kinds::*;
use super::*;
use crate::common::task::{Task, at_once};
