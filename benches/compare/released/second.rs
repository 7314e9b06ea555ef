//! The second release as two contenders, from the sources that make the working tree's.

use second_release as library;

use crate::common::{pipeline, record};
// `lanes` looks for the library and for `ours` under this name.
use crate::second as common;

#[path = "../src/lanes.rs"]
#[allow(clippy::duplicate_mod, reason = "it is compiled against each library")]
pub mod lanes;
#[path = "../../common/ours.rs"]
#[allow(clippy::duplicate_mod, reason = "it is compiled against each library")]
pub mod ours;
