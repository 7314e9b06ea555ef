//! Reporting through the `metrics` crate.

use ::metrics::{counter, gauge};

use crate::metrics::Monitor;

impl Monitor {
    /// Hands a snapshot to the installed [`metrics`] recorder, under the label `queue`. Call it
    /// before each scrape, or on a timer.
    ///
    /// The names are those of the fields of [`Metrics`](crate::Metrics) behind
    /// `change_event_queue_`. Counters end in `_total`, and the blocked time is
    /// `blocked_milliseconds_total`.
    ///
    /// ```
    /// # let (producer, _consumer) = change_event_queue::Builder::<u8>::new().build().unwrap();
    /// producer.monitor().publish("orders");
    /// ```
    pub fn publish(&self, queue: &str) {
        let now = self.metrics();
        let labels = [("queue", queue.to_owned())];
        for (name, value) in [
            ("total_capacity", now.total_capacity),
            ("remaining_capacity", now.remaining_capacity),
            ("max_queue_size_in_bytes", now.max_queue_size_in_bytes),
            (
                "current_queue_size_in_bytes",
                now.current_queue_size_in_bytes,
            ),
            ("held_bytes", now.held_bytes),
            ("peak_queue_size", now.peak_queue_size),
            ("peak_queue_size_in_bytes", now.peak_queue_size_in_bytes),
            ("blocked_producers", now.blocked_producers),
            ("closed", now.closed.into()),
        ] {
            gauge!(format!("change_event_queue_{name}"), &labels).set(value as f64);
        }
        let blocked = u64::try_from(now.blocked_time.as_millis()).unwrap_or(u64::MAX);
        for (name, value) in [
            ("enqueued_records", now.enqueued_records),
            ("dequeued_records", now.dequeued_records),
            ("delivered_records", now.delivered_records),
            ("dropped_records", now.dropped_records),
            ("batches", now.batches),
            ("blocked_milliseconds", blocked),
        ] {
            counter!(format!("change_event_queue_{name}_total"), &labels).absolute(value);
        }
    }
}
