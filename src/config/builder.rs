//! Choosing a queue's settings.

use std::fmt;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::properties::Config;
use crate::error::ConfigError;
use crate::handles::{Consumer, Producer};
use crate::limits::{LimitValues, check};
use crate::outlet::{Keying, key_map};
use crate::queue::{Handout, Queue, Redeliver};
use crate::ring::{Sizer, check_ring};
use crate::shared::Settings;
use crate::wait::Runtime;

/// Debezium's default.
const BATCH_SIZE: usize = 2048;

/// Builds a queue of records of type `T`.
///
/// # Examples
///
/// ```
/// use change_event_queue::Builder;
///
/// let (producer, consumer) = Builder::new()
///     .max_queue_size_in_bytes(64 << 20)
///     .sizer(String::len)
///     .build()?;
/// # Ok::<(), change_event_queue::ConfigError>(())
/// ```
#[must_use]
pub struct Builder<T> {
    max_queue_size: usize,
    max_batch_size: Option<usize>,
    max_queue_size_in_bytes: usize,
    max_batch_size_in_bytes: usize,
    sizer: Option<Arc<dyn Sizer<T>>>,
    /// A key need not be `Sync`, and the mutex keeps the builder so.
    keys: Option<Mutex<Keying<T>>>,
    redeliver: Option<Redeliver<T>>,
    settings: Settings,
    /// Whether settings came as properties, so that an error should give the key too.
    configured: bool,
}

impl<T> Builder<T> {
    /// Starts from Debezium's defaults: 8192 records, batches of 2048, 500 ms, no byte limit.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let (producer, _consumer) = Builder::<u64>::new().build().unwrap();
    /// assert_eq!(producer.metrics().total_capacity, 8192);
    /// ```
    pub fn new() -> Self {
        Self {
            max_queue_size: 8192,
            max_batch_size: None,
            max_queue_size_in_bytes: 0,
            max_batch_size_in_bytes: 0,
            sizer: None,
            keys: None,
            redeliver: None,
            settings: Settings {
                poll_interval: Duration::from_millis(500),
                dispatch_interval: None,
                acknowledged: false,
                redeliver: false,
                has_keys: false,
                backlog_before_failure: false,
                ignore_producer_panics: false,
                runtime: Runtime::Standard,
            },
            configured: false,
        }
    }

    /// The most records in the queue, from 1 to 2<sup>24</sup>. Their slots are allocated at once.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let (producer, _consumer) = Builder::new().max_queue_size(1).build().unwrap();
    /// assert!(producer.try_enqueue(1).is_ok());
    /// assert!(producer.try_enqueue(2).is_err());
    /// ```
    pub fn max_queue_size(mut self, records: usize) -> Self {
        self.max_queue_size = records;
        self
    }

    /// The most records in a batch, from 1 to the queue's size. The default is 2048, or the
    /// queue's size if that is less.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let (producer, consumer) = Builder::new().max_batch_size(2).build().unwrap();
    /// producer.enqueue_batch(&mut vec![1, 2, 3]).unwrap();
    /// assert_eq!(*consumer.poll().unwrap(), [1, 2]);
    /// ```
    pub fn max_batch_size(mut self, records: usize) -> Self {
        self.max_batch_size = Some(records);
        self
    }

    /// The most bytes in the queue, up to 64 GiB. Zero, the default, is no limit. It needs a
    /// [`sizer`](Self::sizer). A larger record is admitted when the queue is empty, and is alone
    /// there.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let builder = Builder::new().max_queue_size_in_bytes(4).sizer(|s: &&str| s.len());
    /// let (producer, _consumer) = builder.build().unwrap();
    /// assert!(producer.try_enqueue("abc").is_ok());
    /// assert!(producer.try_enqueue("de").is_err());
    /// ```
    pub fn max_queue_size_in_bytes(mut self, bytes: usize) -> Self {
        self.max_queue_size_in_bytes = bytes;
        self
    }

    /// The most bytes in a batch, up to the queue's limit. Zero, the default, is the queue's limit.
    /// It needs a [`sizer`](Self::sizer). A larger record is a batch of its own.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let builder = Builder::new().max_batch_size_in_bytes(4).sizer(|s: &&str| s.len());
    /// let (producer, consumer) = builder.build().unwrap();
    /// producer.enqueue_batch(&mut vec!["abc", "de"]).unwrap();
    /// assert_eq!(*consumer.poll().unwrap(), ["abc"]);
    /// ```
    pub fn max_batch_size_in_bytes(mut self, bytes: usize) -> Self {
        self.max_batch_size_in_bytes = bytes;
        self
    }

    /// How many bytes a record counts for. It runs on the producer's thread, each time that a
    /// record is offered, and again when a batch is split or comes back. If it panics, the queue is as it was.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let (producer, _consumer) = Builder::new().sizer(Vec::len).build().unwrap();
    /// producer.enqueue(vec![0u8; 100]).unwrap();
    /// assert_eq!(producer.metrics().current_queue_size_in_bytes, 100);
    /// ```
    pub fn sizer(mut self, sizer: impl Fn(&T) -> usize + Send + Sync + 'static) -> Self {
        self.sizer = Some(Arc::new(sizer));
        self
    }

    /// How long a record waits for a full batch before a consumer takes what there is. Any value works,
    /// from zero to [`Duration::MAX`].
    ///
    /// # Examples
    ///
    /// ```
    /// use {change_event_queue::Builder, std::time::Duration};
    ///
    /// let builder = Builder::new().poll_interval(Duration::from_millis(1));
    /// let (producer, consumer) = builder.build().unwrap();
    /// producer.enqueue("alone").unwrap();
    /// assert_eq!(*consumer.poll().unwrap(), ["alone"]);
    /// ```
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.settings.poll_interval = interval;
        self
    }

    /// Lets records accumulate, and releases the whole backlog once per `interval`. A full batch
    /// is then not [due](Consumer) by itself, but a full queue is, and all other causes still hold.
    /// Zero, the default, turns this off.
    ///
    /// An enqueue reads no clock. So if a tick has passed with no consumer waiting, the next poll
    /// returns what there is at once, even if that came after the tick.
    ///
    /// # Examples
    ///
    /// ```
    /// use {change_event_queue::Builder, std::time::Duration};
    ///
    /// let builder = Builder::new().dispatch_interval(Duration::from_secs(3600));
    /// let (producer, consumer) = builder.build().unwrap();
    /// producer.enqueue("early").unwrap();
    /// assert!(consumer.try_poll().unwrap().is_empty());
    /// ```
    pub fn dispatch_interval(mut self, interval: Duration) -> Self {
        self.settings.dispatch_interval = Some(interval).filter(|period| !period.is_zero());
        self
    }

    /// Keeps a batch's bytes charged until [`Batch::ack`](crate::Batch::ack), so that the byte
    /// limit bounds the queue plus everything in the sinks. An oversized record then waits until
    /// nothing is charged.
    ///
    /// Acknowledge each batch when it is written, and move only the checkpoint at commits. A sink
    /// that holds batches until it sees a commit record deadlocks on a transaction larger than the
    /// limit, because that record waits for room which only an acknowledgement frees.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let builder = Builder::new().max_queue_size_in_bytes(1).sizer(|_| 1);
    /// let (producer, consumer) = builder.acknowledged().build().unwrap();
    /// producer.enqueue('a').unwrap();
    /// let batch = consumer.poll().unwrap();
    /// assert!(producer.try_enqueue('b').is_err());
    /// batch.ack();
    /// assert!(producer.try_enqueue('b').is_ok());
    /// ```
    pub fn acknowledged(mut self) -> Self {
        self.settings.acknowledged = true;
        self
    }

    /// Hands a batch out again if it is dropped with its records and its receipt, as when a worker
    /// panics or its task is aborted. This implies [`acknowledged`](Self::acknowledged). A batch
    /// that was split, or turned into a vector or an iterator, does not come back.
    ///
    /// The batch keeps its records, offset, tickets and charged bytes. It is due at once, before
    /// anything that is queued, and the lowest offset goes first. With keys it takes its turn. If the batch limits have been
    /// lowered, it comes back in parts. While a batch could still come
    /// back, polls do not return `Closed`. To end a batch that always fails, look at its
    /// [`attempt`](crate::Batch::attempt) and [`reject`](crate::Batch::reject) it.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let (producer, consumer) = Builder::new().redeliver().build().unwrap();
    /// producer.enqueue("row").unwrap();
    /// drop(consumer.try_poll());
    /// let again = consumer.try_poll().unwrap();
    /// assert_eq!((again[0], again.attempt()), ("row", 2));
    /// ```
    pub fn redeliver(mut self) -> Self {
        self.settings.redeliver = true;
        self.redeliver = Some(Handout::retry_after);
        self.acknowledged()
    }

    /// Has each batch hold the records of one key, such as a table or a partition. This implies
    /// [`acknowledged`](Self::acknowledged).
    ///
    /// - One batch of a key is out at a time. The next leaves when all its
    ///   [parts](crate::Batch::split_off) are settled, and a part that comes back waits for the
    ///   parts before it. So a key keeps its order across consumers, retries and delays.
    ///   [Interleaved](crate::Batch::split_off_if) parts that come back are merged again.
    /// - A key is [due](Consumer) as a queue is, and under every kind of poll when its oldest record
    ///   has waited the interval. Back-pressure releases the key that is nearest to a full batch.
    ///   Only a fate frees bytes, so while a producer waits for those, each poll takes the next key.
    /// - Keys that are due take turns, and so does one whose retry is due.
    /// - While records keep coming that fill no key, sleeping consumers look once a millisecond
    ///   instead of being woken for each. A full batch can then wait that long.
    /// - All keys share the limits. For full batches, make the queue large enough to hold a batch of
    ///   each busy key. A stalled key holds only the room of its own records.
    ///
    /// `key` runs in a poll, once for each record, while other polls wait. So keep it cheap, and do
    /// not wait for the queue in it. If it panics, so does that poll, and the record stays queued.
    /// After a second panic, the record gets a batch to itself.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let builder = Builder::new().max_batch_size(2).batch_by(|row: &(&str, u32)| row.0);
    /// let (producer, consumer) = builder.build().unwrap();
    /// producer.enqueue_batch(&mut vec![("users", 1), ("orders", 2), ("orders", 3)]).unwrap();
    /// assert_eq!(*consumer.poll().unwrap(), [("orders", 2), ("orders", 3)]);
    /// ```
    pub fn batch_by<K: Hash + Eq + Send + 'static>(
        mut self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
    ) -> Self {
        self.keys = Some(Mutex::new(Keying::new(key_map(key))));
        self.settings.has_keys = true;
        self.acknowledged()
    }

    /// After [`Producer::fail`], lets polls deliver what is queued before they return the error.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let (producer, consumer) = Builder::new().backlog_before_failure().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// producer.fail("connection lost");
    /// assert_eq!(*consumer.poll().unwrap(), [1]);
    /// assert!(consumer.poll().is_err());
    /// ```
    pub fn backlog_before_failure(mut self) -> Self {
        self.settings.backlog_before_failure = true;
        self
    }

    /// Whether [`backlog_before_failure`](Self::backlog_before_failure) is set.
    pub fn has_backlog_before_failure(&self) -> bool {
        self.settings.backlog_before_failure
    }

    /// Lets the stream end in `Closed` even if a producer was dropped by a panic. This is for
    /// servers, where the panic of one request's handler is not the end of the stream.
    pub fn ignore_producer_panics(mut self) -> Self {
        self.settings.ignore_producer_panics = true;
        self
    }

    /// Has async calls use tokio's clock, timers and cooperative budget. Tests with paused time
    /// then work, an end that is always ready lets other tasks run, and no timer thread is started.
    ///
    /// Blocking calls still need no runtime, and a future that is polled outside one uses the
    /// standard timers. A runtime must have its time driver enabled, as `#[tokio::main]` does, or
    /// tokio panics at the first timer.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// async fn main() {
    ///     let hour = std::time::Duration::from_secs(3600);
    ///     let (producer, consumer) = Builder::new().poll_interval(hour).on_tokio().build().unwrap();
    ///     producer.enqueue_async("row").await.unwrap();
    ///     assert_eq!(*consumer.next_batch_async().await.unwrap(), ["row"]);
    /// }
    /// ```
    #[cfg(feature = "tokio")]
    pub fn on_tokio(mut self) -> Self {
        self.settings.runtime = Runtime::Tokio;
        self
    }

    /// Applies the settings that `config` has, and leaves the others as they are.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::{Builder, Config};
    ///
    /// let config = Config::from_properties([("max.queue.size", "100")]).unwrap();
    /// let (producer, _consumer) = Builder::<u64>::new().config(config).build().unwrap();
    /// assert_eq!(producer.metrics().total_capacity, 100);
    /// ```
    pub fn config(self, config: Config) -> Self {
        let poll_interval = config
            .poll_interval()
            .unwrap_or(self.settings.poll_interval);
        let dispatch_interval = config
            .dispatch_interval()
            .or(self.settings.dispatch_interval);
        let builder = Self {
            max_queue_size: config.max_queue_size().unwrap_or(self.max_queue_size),
            max_batch_size: config.max_batch_size().or(self.max_batch_size),
            max_queue_size_in_bytes: config
                .max_queue_size_in_bytes()
                .unwrap_or(self.max_queue_size_in_bytes),
            configured: true,
            ..self
        };
        builder
            .poll_interval(poll_interval)
            .dispatch_interval(dispatch_interval.unwrap_or_default())
    }

    /// A builder for a queue that stands in front of this one, for a layer that puts something
    /// between the two. It has the settings that concern producers: the limits, the sizer, the
    /// runtime and the rule on panics. The others are at their defaults.
    ///
    /// # Examples
    ///
    /// ```
    /// let builder = change_event_queue::Builder::new().max_queue_size(7).batch_by(|&row: &u8| row);
    /// let (producer, consumer) = builder.upstream().build().unwrap();
    /// producer.enqueue_batch(&mut vec![1, 2]).unwrap();
    /// assert_eq!((consumer.try_poll().unwrap().len(), producer.metrics().total_capacity), (2, 7));
    /// ```
    pub fn upstream(&self) -> Self {
        Self {
            sizer: self.sizer.clone(),
            keys: None,
            settings: Settings {
                ignore_producer_panics: self.settings.ignore_producer_panics,
                runtime: self.settings.runtime,
                ..Self::new().settings
            },
            ..*self
        }
    }

    /// Gives a builder that has no byte limit one of `bytes`, for a layer that has to bound its
    /// memory. `sizer` is used only if the builder has none.
    ///
    /// A batch may then have half of the limit. If a larger batch was asked for, the limit is that.
    ///
    /// # Examples
    ///
    /// ```
    /// let builder = change_event_queue::Builder::new().default_byte_limit(1000, String::len);
    /// assert_eq!(builder.build().unwrap().0.metrics().max_queue_size_in_bytes, 1000);
    /// ```
    pub fn default_byte_limit(
        mut self,
        bytes: usize,
        sizer: impl Fn(&T) -> usize + Send + Sync + 'static,
    ) -> Self {
        self.sizer.get_or_insert_with(|| Arc::new(sizer));
        if self.max_queue_size_in_bytes == 0 {
            self.max_queue_size_in_bytes = bytes.max(self.max_batch_size_in_bytes);
            if self.max_batch_size_in_bytes == 0 {
                self.max_batch_size_in_bytes = bytes / 2;
            }
        }
        self
    }

    /// Makes the queue.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, a byte limit has no sizer, or the ring cannot be allocated.
    ///
    /// # Examples
    ///
    /// ```
    /// use change_event_queue::Builder;
    ///
    /// let error = Builder::<u8>::new().max_queue_size(10).max_batch_size(20).build().unwrap_err();
    /// assert_eq!(
    ///     error.to_string(),
    ///     "max_batch_size: 20 is out of range: it must be from 1 to 10, the queue's size",
    /// );
    /// ```
    pub fn build(self) -> Result<(Producer<T>, Consumer<T>), ConfigError> {
        let limits = self.limits()?;
        check_ring::<T>(self.max_queue_size)?;
        let sizer = self.sizer.unwrap_or_else(|| Arc::new(|_: &T| 0));
        let keys = self.keys.and_then(|keys| keys.into_inner().ok());
        let queue = Queue::new(self.settings, limits, sizer, keys, self.redeliver);
        Ok((Producer::first(Arc::clone(&queue)), Consumer::first(queue)))
    }

    /// Unlike a change at run time, this takes a batch that is larger than the queue for a mistake.
    fn limits(&self) -> Result<LimitValues, ConfigError> {
        let (slots, bytes) = (self.max_queue_size, self.max_queue_size_in_bytes);
        let name = self.name("max_queue_size_in_bytes");
        let mut limits = LimitValues::new(slots, &name, bytes, self.sizer.is_some())?;

        let batch = self.max_batch_size.unwrap_or(BATCH_SIZE.min(slots));
        let name = self.name("max_batch_size");
        check(&name, batch as u64, 1..=slots as u64, ", the queue's size")?;
        limits.set_batch_count(batch)?;

        let batch_bytes = self.max_batch_size_in_bytes;
        if let Some(most) = limits.queue_bytes() {
            let why = ", the queue's byte limit";
            check("max_batch_size_in_bytes", batch_bytes as u64, 0..=most, why)?;
        }
        limits.set_batch_bytes(batch_bytes)?;
        Ok(limits)
    }

    fn name(&self, setting: &str) -> String {
        if self.configured {
            format!("{setting} ({})", setting.replace('_', "."))
        } else {
            setting.to_owned()
        }
    }
}

impl<T> Default for Builder<T> {
    fn default() -> Self {
        Self::new()
    }
}

// The closures are only stored here.
impl<T> UnwindSafe for Builder<T> {}
impl<T> RefUnwindSafe for Builder<T> {}

impl<T> fmt::Debug for Builder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}
