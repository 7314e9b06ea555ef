//! What goes to standard error: live progress and the summary.

use std::fmt;
use std::io::{self, Write};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use change_event_queue::{Metrics, Monitor};

const REFRESH: Duration = Duration::from_millis(200);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Like `eprint!`, but a standard error that is closed or full is no reason to panic.
pub fn say(text: fmt::Arguments<'_>) {
    _ = io::stderr().write_all(text.to_string().as_bytes());
}

pub fn summary(metrics: &Metrics, bytes: u64, elapsed: Duration) {
    let (records, batches) = (metrics.delivered_records, metrics.batches);
    let peak = metrics.peak_queue_size_in_bytes;
    let seconds = elapsed.as_secs_f64();
    let (record_rate, megabyte_rate) = (records as f64 / seconds, bytes as f64 / 1e6 / seconds);
    say(format_args!(
        "records: {records}\n\
         batches: {batches}\n\
         bytes: {bytes}\n\
         peak queued bytes: {peak}\n\
         rate: {record_rate:.0} records/s, {megabyte_rate:.1} MB/s over {seconds:.3} s\n"
    ));
}

/// A line of gauges, which a thread redraws until this is dropped.
pub struct Progress {
    stop: Sender<()>,
    painter: Option<JoinHandle<()>>,
}

impl Progress {
    pub fn show(monitor: Monitor) -> Self {
        let (stop, stopped) = mpsc::channel();
        let paint = move || {
            while stopped.recv_timeout(REFRESH) == Err(mpsc::RecvTimeoutError::Timeout) {
                let now = monitor.metrics();
                say(format_args!(
                    "{CLEAR_LINE}{} records, {} batches, {} bytes queued",
                    now.delivered_records, now.batches, now.current_queue_size_in_bytes,
                ));
            }
            say(format_args!("{CLEAR_LINE}"));
        };
        let painter = thread::Builder::new().spawn(paint).ok();
        Self { stop, painter }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        _ = self.stop.send(());
        if let Some(painter) = self.painter.take() {
            _ = painter.join();
        }
    }
}
