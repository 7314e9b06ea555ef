//! What `cargo bench` and the comparison with other crates share.

pub mod debezium;
pub mod ours;
pub mod pipeline;
pub mod record;
pub mod rounds;
pub mod tuned;

// Our contenders know the library by this name, so that they can be compiled against a release too.
pub use change_event_queue as library;
