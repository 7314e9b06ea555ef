//! Each public function here measures one table.

pub mod crowds;
pub mod heap;
pub mod keys;
pub mod latency;
pub mod memory;
pub mod overload;
pub mod tasks;
pub mod throughput;
pub mod tickets;
