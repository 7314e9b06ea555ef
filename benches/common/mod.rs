//! What `cargo bench` and the comparison with other crates share.

pub mod debezium;
pub mod ours;
pub mod pipeline;
pub mod record;
pub mod rounds;
pub mod tuned;
