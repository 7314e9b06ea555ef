//! A bounded queue between fast producers and batching consumers, with back-pressure by count and
//! by bytes. It does the job of Debezium's `ChangeEventQueue`, and an enqueue takes no lock.
//!
//! ```
//! use change_event_queue::Builder;
//!
//! let (producer, consumer) = Builder::new()
//!     .max_queue_size_in_bytes(64 << 20)
//!     .sizer(String::len)
//!     .build()?;
//!
//! std::thread::spawn(move || {
//!     for id in 0..10_000 {
//!         // Blocks while the queue is full. Dropping the last producer closes the queue.
//!         producer.enqueue(format!("row {id}")).expect("the consumer is still there");
//!     }
//! });
//!
//! let mut rows = 0;
//! for batch in consumer {
//!     rows += batch?.len();
//! }
//! assert_eq!(rows, 10_000);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Start at [`Builder`], then see [`Producer`] and [`Consumer`]. For delivery from end to end there
//! are [`Builder::acknowledged`], [`Producer::flush`] and [`Watermark`]; for Debezium's settings,
//! [`Config`]; for records on the heap, [`Pool`].
//!
//! # Features
//!
//! All are off by default.
//!
//! | feature | adds |
//! | --- | --- |
//! | `async` | an async form of every waiting call, and a `Stream` of batches, for any runtime |
//! | `metrics` | `Monitor::publish`, which reports through the `metrics` crate |
//! | `serde` | `Serialize` and `Deserialize` for [`Config`] |
//! | `tracing` | events for blocking, close and failure, under the target `change_event_queue` |
//! | `portable-parker` | the `Mutex` and `Condvar` parker of other systems, on Linux too |

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

// What users hold.
#[cfg(feature = "async")]
mod asynchronous;
mod batch;
mod batches;
mod buffered;
mod builder;
mod config;
mod consumer;
mod error;
mod metrics;
mod pool;
mod producer;
#[cfg(feature = "metrics")]
mod publish;
mod receipt;
mod watermark;

// The calls that may have to wait, as attempts that never do.
mod admission;
mod drain;
mod flush;
mod take;
mod wait;

// The records' way through the queue.
mod assembly;
mod entry;
mod queue;
mod run;
mod shipment;
mod sizer;
mod stock;
mod turn;

// Counting and waking.
mod age;
mod book;
mod delivery;
mod ledger;
mod line;
mod load;
mod settings;
mod signal;
mod state;
#[cfg_attr(queue_model, path = "../loom-tests/src/sync/mod.rs")]
mod sync;
mod trace;

#[cfg(feature = "async")]
pub use crate::asynchronous::BatchStream;
pub use crate::batch::{Batch, IntoIter};
pub use crate::batches::Batches;
pub use crate::buffered::Buffered;
pub use crate::builder::Builder;
pub use crate::config::Config;
pub use crate::consumer::Consumer;
pub use crate::error::{
    ConfigError, EnqueueError, Failure, FlushError, PollError, TryEnqueueError,
};
pub use crate::metrics::{Metrics, Monitor};
pub use crate::pool::{Pool, Spares};
pub use crate::producer::Producer;
pub use crate::receipt::Receipt;
#[cfg(queue_model)]
pub use crate::sync::model;
pub use crate::watermark::{ForeignReceipt, Watermark};

/// The manual's code, compiled and run as doctests.
#[cfg(all(doctest, feature = "async"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/async.md")]
#[doc = include_str!("../docs/debezium.md")]
#[doc = include_str!("../docs/delivery.md")]
#[doc = include_str!("../docs/tuning.md")]
struct Manual;
