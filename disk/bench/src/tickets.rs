//! 1,000 tasks that each send a record, and await its ticket before they send the next.

use std::thread;
use std::time::Duration;

use tokio::task::JoinSet;

use super::*;

/// Returns thousands of records a second, and the records for each sync.
fn run(interval: Duration) -> [f64; 2] {
    let (folder, runtime) = (new_folder(), tokio::runtime::Runtime::new().unwrap());
    let disk = DiskBuilder::new(&folder).sync_interval(interval);
    let (producer, consumer, disk) = disk.open(Builder::new().on_tokio(), Bytes).unwrap();
    let sink = thread::spawn(move || consumer.into_iter().for_each(|batch| batch.unwrap().ack()));
    let start = Instant::now();
    let tasks = vec![producer; 1000].into_iter().map(|producer| async move {
        while start.elapsed() < Duration::from_secs(1) {
            producer
                .enqueue_tracked_async(record(0))
                .await
                .unwrap()
                .await
                .unwrap();
        }
    });
    runtime.block_on(async { JoinSet::from_iter(tasks).join_all().await });
    let (seconds, metrics) = (start.elapsed().as_secs_f64(), disk.metrics());
    sink.join().unwrap();
    let records = metrics.synced_records as f64;
    [records / seconds / 1e3, records / metrics.syncs as f64]
}

pub fn measure() {
    let names = ["an interval of zero", "1 ms", "100 ms"];
    let samples = interleave(5, 3, |index| run(Duration::from_millis([0, 1, 100][index])));
    report("thousand records/s", &names, column(&samples, 0));
    report("records for each sync", &names, column(&samples, 1));
}
