//! The workloads of the comparison, and their contenders.

#[path = "../../common/mod.rs"]
pub mod common;

pub mod chart;
pub mod heap;
pub mod latency;
pub mod machine;
pub mod peers;
pub mod table;
pub mod tasks;
pub mod throughput;
