//! The async forms of the waiting calls. They make the same attempts as the blocking ones.

mod buffered;
mod consumer;
mod producer;
mod stream;
mod suspend;

pub use stream::BatchStream;
