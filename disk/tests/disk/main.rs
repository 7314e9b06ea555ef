//! The queue on real files.

mod damage;
mod ending;
mod fixture;
mod handles;
mod kills;
mod lag;
mod limit;
mod refusals;

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use change_event_queue::{Builder, Consumer, FlushError, PollError, Producer};
use change_event_queue_disk::{Bytes, Codec, CodecError, Disk, DiskBuilder, DiskError};
use tempfile::{TempDir, tempdir};

const HOUR: Duration = Duration::from_secs(3600);
const KIB: u64 = 1024;

type Opened = (Producer<String>, Consumer<String>, Disk);

/// No timer ends in a test, so it also shows that progress needs none.
fn batches_of(batch: usize) -> Builder<String> {
    Builder::new()
        .max_queue_size(4 * batch)
        .max_batch_size(batch)
        .poll_interval(HOUR)
}

fn limited(folder: impl AsRef<Path>, limit: u64) -> DiskBuilder {
    DiskBuilder::new(folder)
        .max_size_in_bytes(limit)
        .sync_interval(HOUR)
}

fn open(folder: impl AsRef<Path>) -> Opened {
    limited(folder, 64 * KIB)
        .open(batches_of(10), Bytes)
        .unwrap()
}

/// They have 20 bytes each.
fn rows(ids: Range<usize>) -> Vec<String> {
    ids.map(|id| format!("row {id:016}")).collect()
}

/// Stores rows in frames of ten.
fn store(folder: impl AsRef<Path>, ids: Range<usize>) {
    let (producer, _consumer, disk) = open(folder);
    for frame in rows(ids).chunks(10) {
        producer.enqueue_batch(&mut frame.to_vec()).unwrap();
        producer.flush().unwrap();
    }
    disk.close().unwrap();
}

/// Three segments, of eight, eight and four frames.
fn three_segments() -> TempDir {
    let folder = tempdir().unwrap();
    store(&folder, 0..200);
    assert_eq!(files(&folder, "log").len(), 3);
    folder
}

fn to_the_end<T: Clone>(consumer: &Consumer<T>) -> (Vec<T>, PollError) {
    let mut records = Vec::new();
    loop {
        match consumer.next_batch() {
            Ok(batch) => {
                records.extend_from_slice(&batch);
                batch.ack();
            }
            Err(end) => return (records, end),
        }
    }
}

/// Acknowledges all that the folder holds.
fn backlog(
    (producer, consumer, disk): Opened,
) -> (Vec<String>, change_event_queue_disk::DiskMetrics) {
    drop(producer);
    let (records, end) = to_the_end(&consumer);
    assert_eq!(end, PollError::Closed);
    let metrics = disk.metrics();
    disk.close().unwrap();
    (records, metrics)
}

fn contents(folder: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .filter_map(|path| Some((path.clone(), fs::read(path).ok()?)))
        .collect()
}

fn size(folder: impl AsRef<Path>) -> u64 {
    contents(folder)
        .values()
        .map(|bytes| bytes.len() as u64)
        .sum()
}

fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let paths = contents(folder).into_keys();
    paths
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .collect()
}

fn copy(folder: impl AsRef<Path>) -> TempDir {
    let copy = tempdir().unwrap();
    for (path, bytes) in contents(folder) {
        fs::write(copy.path().join(path.file_name().unwrap()), bytes).unwrap();
    }
    copy
}

#[track_caller]
fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "it never happens"
        );
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// It stores text, but cannot decode what its function objects to.
struct Picky(fn(&str) -> bool);

impl Codec<String> for Picky {
    fn encode(&self, record: &String, bytes: &mut Vec<u8>) -> Result<(), CodecError> {
        match record.as_str() {
            "unwritable" => Err("it cannot be encoded".into()),
            _ => Bytes.encode(record, bytes),
        }
    }

    fn decode(&self, bytes: &[u8]) -> Result<String, CodecError> {
        let record: String = Bytes.decode(bytes)?;
        if self.0(&record) {
            Err("it is outdated".into())
        } else {
            Ok(record)
        }
    }
}
