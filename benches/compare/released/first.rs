//! The first release as a contender, from the source that makes the working tree one.

use first_release as library;

use crate::common::{pipeline, record};

#[path = "../../common/ours.rs"]
#[allow(clippy::duplicate_mod, reason = "it is compiled against each library")]
pub mod ours;
