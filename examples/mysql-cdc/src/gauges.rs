//! The queue's gauges for Prometheus, under the names and labels of Debezium's dashboards.

use std::net::Ipv4Addr;
use std::thread;

use anyhow::{Context, Error, Result};
use change_event_queue::{Metrics, Monitor};
use tiny_http::{Response, Server};

pub fn serve(port: u16, database: &str, monitor: Monitor) -> Result<()> {
    let server = Server::http((Ipv4Addr::LOCALHOST, port))
        .map_err(Error::from_boxed)
        .with_context(|| format!("cannot serve the gauges on port {port}"))?;
    eprintln!("gauges at http://{}/metrics", server.server_addr());
    let name = (database.replace('\\', r"\\").replace('"', r#"\""#)).replace('\n', r"\n");
    thread::spawn(move || {
        for request in server.incoming_requests() {
            let response = match request.url() {
                "/metrics" => Response::from_string(render(&name, &monitor.metrics())),
                _ => Response::from_string("see /metrics\n").with_status_code(404),
            };
            // A scraper that hangs up is no reason to stop.
            _ = request.respond(response);
        }
    });
    Ok(())
}

fn render(name: &str, metrics: &Metrics) -> String {
    let gauges = [
        ("QueueTotalCapacity", metrics.total_capacity),
        ("QueueRemainingCapacity", metrics.remaining_capacity),
        ("MaxQueueSizeInBytes", metrics.max_queue_size_in_bytes),
        (
            "CurrentQueueSizeInBytes",
            metrics.current_queue_size_in_bytes,
        ),
        // Not one of Debezium's. It shows what happened between two scrapes.
        ("PeakQueueSizeInBytes", metrics.peak_queue_size_in_bytes),
    ];
    let mut text = String::new();
    for (gauge, value) in gauges {
        text += &format!("# TYPE debezium_metrics_{gauge} gauge\n");
        // Debezium reports its one queue in both contexts.
        for context in ["snapshot", "streaming"] {
            let labels = format!(r#"context="{context}",name="{name}",plugin="mysql""#);
            text += &format!("debezium_metrics_{gauge}{{{labels}}} {value}\n");
        }
    }
    text
}
