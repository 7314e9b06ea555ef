//! Records a second, between tasks on tokio's multi-threaded scheduler.

use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::common::ours::Ours;
use crate::common::pipeline::{Checksum, Contender, Job, Shape};
use crate::common::record::{Record, Small};
use crate::table::{OURS, Table};
use crate::throughput::{UNIT, rate};

const TOKIO: &str = "tokio mpsc";

fn ours(job: Job) -> Vec<JoinHandle<Checksum>> {
    let (producers, consumers) = <Ours as Contender<Small>>::open(job.limits, job.shape);
    for (index, producer) in producers.into_iter().enumerate() {
        tokio::spawn(async move {
            for id in job.share(index) {
                producer.enqueue_async(Small::new(id)).await.unwrap();
            }
        });
    }
    let readers = consumers.into_iter().map(|consumer| {
        tokio::spawn(async move {
            let mut checksum = Checksum::default();
            while let Ok(batch) = consumer.next_batch_async().await {
                checksum.add(&batch);
            }
            checksum
        })
    });
    readers.collect()
}

/// Its receiver cannot be cloned, so several consumers take turns with it.
fn mpsc(job: Job) -> Vec<JoinHandle<Checksum>> {
    let (sender, receiver) = tokio::sync::mpsc::channel(job.limits.records);
    for (index, sender) in vec![sender; job.shape.producers].into_iter().enumerate() {
        tokio::spawn(async move {
            for id in job.share(index) {
                sender.send(Small::new(id)).await.unwrap();
            }
        });
    }
    let receiver = std::sync::Arc::new(tokio::sync::Mutex::new(receiver));
    let readers = vec![receiver; job.shape.consumers]
        .into_iter()
        .map(|receiver| {
            tokio::spawn(async move {
                let (mut checksum, mut batch) = (Checksum::default(), Vec::new());
                while receiver
                    .lock()
                    .await
                    .recv_many(&mut batch, job.limits.batch)
                    .await
                    > 0
                {
                    checksum.add(&batch);
                    batch.clear();
                }
                checksum
            })
        });
    readers.collect()
}

fn time(job: Job, start_tasks: fn(Job) -> Vec<JoinHandle<Checksum>>) -> Duration {
    Runtime::new().unwrap().block_on(async {
        let (start, mut checksums) = (Instant::now(), Vec::new());
        for reader in start_tasks(job) {
            checksums.push(reader.await.unwrap());
        }
        Checksum::verify(&checksums, job.records);
        start.elapsed()
    })
}

pub fn on_tokio() -> Table {
    let mut table = Table::new(UNIT, [OURS, TOKIO]);
    for shape in Shape::STANDARD {
        let job = Job::new(shape, 2_000_000);
        table.measure([shape], |row| {
            Some([rate(job, time(job, [ours, mpsc][row]))])
        });
    }
    table.against(TOKIO)
}
