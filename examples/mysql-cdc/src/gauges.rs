//! The queue's gauges for Prometheus, under the names and labels of Debezium's dashboards.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::{Context, Error, Result};
use change_event_queue::Metrics;
use prometheus::{IntGaugeVec, Opts, Registry, TextEncoder};
use tiny_http::{Response, Server};

use crate::current::Current;

/// How far this run's chunked snapshot has come, if it has one.
#[derive(Default)]
pub struct Scan(Mutex<Option<Counts>>);

#[derive(Default)]
struct Counts {
    tables: usize,
    remaining: usize,
    rows: BTreeMap<String, usize>,
}

impl Scan {
    fn lock(&self) -> MutexGuard<'_, Option<Counts>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn start(&self, tables: usize, remaining: usize) {
        let mut counts = self.lock();
        let counts = counts.get_or_insert_default();
        (counts.tables, counts.remaining) = (tables.max(remaining), remaining);
    }

    pub fn note_chunk(&self, table: &str, rows: usize, remaining: usize) {
        if let Some(counts) = &mut *self.lock() {
            *counts.rows.entry(table.to_owned()).or_default() += rows;
            counts.remaining = remaining;
        }
    }

    fn register(&self, database: &str, registry: &Registry) -> prometheus::Result<()> {
        let Some(counts) = &*self.lock() else {
            return Ok(());
        };
        let gauge = |name: &str, help: &str, labels: &[&str]| {
            let opts = Opts::new(name, help).namespace("debezium_metrics");
            let opts = opts
                .const_label("context", "snapshot")
                .const_label("name", database)
                .const_label("plugin", "mysql");
            let gauge = IntGaugeVec::new(opts, labels)?;
            registry.register(Box::new(gauge.clone())).map(|()| gauge)
        };
        let is_running = counts.remaining > 0;
        for (name, help, value) in [
            ("TotalTableCount", "The captured tables.", counts.tables),
            (
                "RemainingTableCount",
                "Those that are not copied yet.",
                counts.remaining,
            ),
            (
                "SnapshotRunning",
                "1 while chunks are read.",
                is_running.into(),
            ),
            (
                "SnapshotCompleted",
                "1 once all are read.",
                (!is_running).into(),
            ),
        ] {
            gauge(name, help, &[])?
                .with_label_values::<&str>(&[])
                .set(value as i64);
        }
        let rows = gauge(
            "RowsScanned",
            "The rows that this run has copied.",
            &["table"],
        )?;
        for (table, &count) in &counts.rows {
            rows.with_label_values(&[format!("{database}.{table}")])
                .set(count as i64);
        }
        Ok(())
    }
}

pub fn serve(port: u16, database: &str, queue: Arc<Current>, scan: Arc<Scan>) -> Result<()> {
    let server = Server::http((Ipv4Addr::LOCALHOST, port))
        .map_err(Error::from_boxed)
        .with_context(|| format!("cannot serve the gauges on port {port}"))?;
    eprintln!("gauges at http://{}/metrics", server.server_addr());
    let database = database.to_owned();
    thread::spawn(move || {
        for request in server.incoming_requests() {
            let (status, page) = match request.url() {
                "/metrics" => match render(&database, &queue.metrics(), &scan) {
                    Ok(page) => (200, page),
                    Err(error) => (500, format!("{error}\n")),
                },
                _ => (404, "see /metrics\n".to_owned()),
            };
            // A scraper that hangs up is no reason to stop.
            _ = request.respond(Response::from_string(page).with_status_code(status));
        }
    });
    Ok(())
}

fn render(database: &str, metrics: &Metrics, scan: &Scan) -> prometheus::Result<String> {
    let registry = Registry::new();
    scan.register(database, &registry)?;
    let gauge = |name: &str, help: &str, value: usize| {
        let opts = Opts::new(name, help).namespace("debezium_metrics");
        let gauge = IntGaugeVec::new(opts, &["context", "name", "plugin"])?;
        // Debezium reports its one queue in both contexts.
        for context in ["snapshot", "streaming"] {
            (gauge.with_label_values(&[context, database, "mysql"])).set(value as i64);
        }
        registry.register(Box::new(gauge))
    };
    gauge(
        "QueueTotalCapacity",
        "The most events that the queue holds.",
        metrics.total_capacity,
    )?;
    gauge(
        "QueueRemainingCapacity",
        "How many more events fit.",
        metrics.remaining_capacity,
    )?;
    gauge(
        "MaxQueueSizeInBytes",
        "The byte limit.",
        metrics.max_queue_size_in_bytes,
    )?;
    gauge(
        "CurrentQueueSizeInBytes",
        "The bytes that are queued or in the sink.",
        metrics.current_queue_size_in_bytes,
    )?;
    // This is not one of Debezium's. It shows what happened between two scrapes.
    gauge(
        "PeakQueueSizeInBytes",
        "The most bytes that were ever queued or in the sink.",
        metrics.peak_queue_size_in_bytes,
    )?;
    TextEncoder::new().encode_to_string(&registry.gather())
}

#[cfg(test)]
mod tests {
    use change_event_queue::Builder;

    #[test]
    fn a_database_name_stays_inside_its_label() {
        let (producer, _consumer) = Builder::<u8>::new().max_queue_size(7).build().unwrap();
        let page = super::render("a\"b\\\nc", &producer.metrics(), &Default::default()).unwrap();
        let line = r#"debezium_metrics_QueueTotalCapacity{context="snapshot",name="a\"b\\\nc",plugin="mysql"} 7"#;
        assert!(page.lines().any(|other| other == line), "{page}");
    }
}
