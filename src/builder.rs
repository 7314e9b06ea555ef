//! Choosing a queue's settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::config::Config;
use crate::consumer::Consumer;
use crate::error::ConfigError;
use crate::load::Load;
use crate::producer::Producer;
use crate::queue::{Queue, check_ring};
use crate::settings::{BYTES, RECORDS, Settings, check};
use crate::sizer::Sizer;
use crate::sync::LARGE_BATCH;

/// Builds a queue of records of type `T`.
///
/// ```
/// # use change_event_queue::Builder;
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
    sizer: Option<Box<dyn Sizer<T>>>,
    poll_interval: Duration,
    dispatch_interval: Duration,
    acknowledged: bool,
    backlog_before_failure: bool,
    /// Whether settings came as properties, so that an error should give the key too.
    configured: bool,
}

impl<T> Builder<T> {
    /// Starts from Debezium's defaults: 8192 records, batches of 2048, 500 ms, no byte limit.
    ///
    /// ```
    /// # use change_event_queue::Builder;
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
            poll_interval: Duration::from_millis(500),
            dispatch_interval: Duration::ZERO,
            acknowledged: false,
            backlog_before_failure: false,
            configured: false,
        }
    }

    /// The most records in the queue, from 1 to 2<sup>24</sup>. Their slots are allocated at once.
    ///
    /// ```
    /// # use change_event_queue::Builder;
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
    /// ```
    /// # use change_event_queue::Builder;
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
    /// ```
    /// # use change_event_queue::Builder;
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
    /// ```
    /// # use change_event_queue::Builder;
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
    /// record is offered. If it panics, the queue is as it was.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, _consumer) = Builder::new().sizer(Vec::len).build().unwrap();
    /// producer.enqueue(vec![0u8; 100]).unwrap();
    /// assert_eq!(producer.metrics().current_queue_size_in_bytes, 100);
    /// ```
    pub fn sizer(mut self, sizer: impl Fn(&T) -> usize + Send + Sync + 'static) -> Self {
        self.sizer = Some(Box::new(sizer));
        self
    }

    /// How long a consumer waits for a full batch before it takes what there is. Any value works,
    /// from zero to [`Duration::MAX`].
    ///
    /// ```
    /// # use {change_event_queue::Builder, std::time::Duration};
    /// let builder = Builder::new().poll_interval(Duration::from_millis(1));
    /// let (producer, consumer) = builder.build().unwrap();
    /// producer.enqueue("alone").unwrap();
    /// assert_eq!(*consumer.poll().unwrap(), ["alone"]);
    /// ```
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.poll_interval = interval;
        self
    }

    /// Lets records accumulate, and releases the whole backlog once per `interval`. Between these
    /// ticks polls return nothing, unless the queue is full, a producer is blocked, or there is a
    /// close, flush or cut. Zero, the default, turns this off.
    ///
    /// ```
    /// # use {change_event_queue::Builder, std::time::Duration};
    /// let builder = Builder::new().dispatch_interval(Duration::from_secs(3600));
    /// let (producer, consumer) = builder.build().unwrap();
    /// producer.enqueue("early").unwrap();
    /// assert!(consumer.try_poll().unwrap().is_empty());
    /// ```
    pub fn dispatch_interval(mut self, interval: Duration) -> Self {
        self.dispatch_interval = interval;
        self
    }

    /// Keeps a batch's bytes charged until [`Batch::ack`](crate::Batch::ack), so that the byte
    /// limit bounds the queue plus everything in the sinks. An oversized record then waits until
    /// nothing is charged.
    ///
    /// A sink that holds batches until it sees a commit record deadlocks on a transaction larger
    /// than the limit. Filling overlaps with writing only if the limit is at least two batches.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let builder = Builder::new().max_queue_size_in_bytes(1).sizer(|_| 1);
    /// let (producer, consumer) = builder.acknowledged().build().unwrap();
    /// producer.enqueue('a').unwrap();
    /// let batch = consumer.poll().unwrap();
    /// assert!(producer.try_enqueue('b').is_err());
    /// batch.ack();
    /// assert!(producer.try_enqueue('b').is_ok());
    /// ```
    pub fn acknowledged(mut self) -> Self {
        self.acknowledged = true;
        self
    }

    /// After [`Producer::fail`], lets polls deliver what is queued before they return the error.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let (producer, consumer) = Builder::new().backlog_before_failure().build().unwrap();
    /// producer.enqueue(1).unwrap();
    /// producer.fail("connection lost");
    /// assert_eq!(*consumer.poll().unwrap(), [1]);
    /// assert!(consumer.poll().is_err());
    /// ```
    pub fn backlog_before_failure(mut self) -> Self {
        self.backlog_before_failure = true;
        self
    }

    /// Applies the settings that `config` has, and leaves the others as they are.
    ///
    /// ```
    /// # use change_event_queue::{Builder, Config};
    /// let config = Config::from_properties([("max.queue.size", "100")]).unwrap();
    /// let (producer, _consumer) = Builder::<u64>::new().config(config).build().unwrap();
    /// assert_eq!(producer.metrics().total_capacity, 100);
    /// ```
    pub fn config(self, config: Config) -> Self {
        Self {
            max_queue_size: config.max_queue_size().unwrap_or(self.max_queue_size),
            max_batch_size: config.max_batch_size().or(self.max_batch_size),
            max_queue_size_in_bytes: (config.max_queue_size_in_bytes())
                .unwrap_or(self.max_queue_size_in_bytes),
            poll_interval: config.poll_interval().unwrap_or(self.poll_interval),
            dispatch_interval: config.dispatch_interval().unwrap_or(self.dispatch_interval),
            configured: true,
            ..self
        }
    }

    /// Makes the queue.
    ///
    /// # Errors
    /// If a setting is out of range, a byte limit has no sizer, or the ring cannot be allocated.
    ///
    /// ```
    /// # use change_event_queue::Builder;
    /// let error = Builder::<u8>::new().max_queue_size(10).max_batch_size(20).build().unwrap_err();
    /// assert_eq!(
    ///     error.to_string(),
    ///     "max_batch_size: 20 is out of range: it must be from 1 to 10, the queue's size",
    /// );
    /// ```
    pub fn build(self) -> Result<(Producer<T>, Consumer<T>), ConfigError> {
        let settings = self.settings()?;
        check_ring::<T>(self.max_queue_size)?;
        let queue = Queue::new(settings, self.sizer);
        Ok((Producer::first(Arc::clone(&queue)), Consumer::first(queue)))
    }

    fn settings(&self) -> Result<Settings, ConfigError> {
        let count = check("max_queue_size", self.max_queue_size as u64, RECORDS, "")?;
        let batch_count = self.max_batch_size.map_or(count.min(2048), |n| n as u64);
        let name = self.name("max_batch_size");
        check(&name, batch_count, 1..=count, ", the queue's size")?;

        let name = self.name("max_queue_size_in_bytes");
        let bytes = self.byte_limit(&name, self.max_queue_size_in_bytes, None)?;
        let name = "max_batch_size_in_bytes";
        let batch_bytes = self.byte_limit(name, self.max_batch_size_in_bytes, bytes)?;

        let queue = Load {
            count,
            bytes: bytes.unwrap_or(Load::UNLIMITED.bytes),
        };
        let batch = Load {
            count: batch_count,
            bytes: batch_bytes.unwrap_or(queue.bytes),
        };
        let dispatch_interval = Some(self.dispatch_interval).filter(|period| !period.is_zero());
        Ok(Settings {
            queue,
            batch,
            due: dispatch_interval.map_or(batch, |_| queue),
            head_start: match batch_count >= LARGE_BATCH && dispatch_interval.is_none() {
                true => batch_count - batch_count.div_ceil(8),
                false => u64::MAX,
            },
            poll_interval: self.poll_interval,
            dispatch_interval,
            acknowledged: self.acknowledged,
            backlog_before_failure: self.backlog_before_failure,
        })
    }

    fn byte_limit(
        &self,
        name: &str,
        bytes: usize,
        queue_limit: Option<u64>,
    ) -> Result<Option<u64>, ConfigError> {
        let bytes = match queue_limit {
            Some(most) => check(name, bytes as u64, 0..=most, ", the queue's byte limit")?,
            None => check(name, bytes as u64, BYTES, "")?,
        };
        if bytes > 0 && self.sizer.is_none() {
            let cause = format!("{bytes} needs a sizer: without one it must be 0");
            return Err(ConfigError::new(name, cause));
        }
        Ok((bytes > 0).then_some(bytes))
    }

    fn name(&self, setting: &str) -> String {
        match self.configured {
            true => format!("{setting} ({})", setting.replace('_', ".")),
            false => setting.to_owned(),
        }
    }
}

impl<T> Default for Builder<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Builder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}
