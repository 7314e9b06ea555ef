//! Through the disk, with a sink that keeps up. Each contender builds the same records and batches.

use std::fs::File;
use std::io::Write;
use std::thread;

use queue_file::QueueFile;

use super::*;

const RECORDS: u64 = 256 * BATCH;

fn ours(folder: &Path) {
    let (producer, consumer, disk) = open(folder);
    thread::spawn(move || send(&producer, RECORDS));
    assert_eq!(Sink::drain(&consumer), RECORDS);
    disk.close().unwrap();
}

/// It has no checksum and no reader, and deletes nothing.
fn plain(folder: &Path) {
    let (mut file, mut bytes) = (File::create(folder.join("log")).unwrap(), Vec::new());
    for ids in batches(RECORDS) {
        bytes.clear();
        for record in ids.map(record) {
            bytes.extend((record.len() as u32).to_le_bytes());
            bytes.extend_from_slice(&record);
        }
        file.write_all(&bytes).unwrap();
        file.sync_data().unwrap();
    }
}

/// Its syncs are on by default.
fn queue_file(folder: &Path) {
    let (mut queue, mut sink) = (
        QueueFile::open(folder.join("queue")).unwrap(),
        Sink::default(),
    );
    for ids in batches(RECORDS) {
        queue.add_n(Vec::from_iter(ids.map(record))).unwrap();
        queue.iter().for_each(|record| sink.take(&record));
        queue.remove_n(BATCH as usize).unwrap();
    }
    assert_eq!(sink.0, RECORDS);
}

fn yaque(folder: &Path) {
    let (mut sender, mut receiver) = yaque::channel(folder).unwrap();
    let sending = thread::spawn(move || {
        for ids in batches(RECORDS) {
            assert!(
                sender
                    .try_send_batch(Vec::from_iter(ids.map(record)))
                    .is_ok()
            );
        }
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let mut sink = Sink::default();
    while sink.0 < RECORDS {
        let batch = runtime
            .block_on(receiver.recv_batch(BATCH as usize))
            .unwrap();
        batch.iter().for_each(|record| sink.take(record));
        batch.commit().unwrap();
    }
    sending.join().unwrap();
}

pub fn compare() {
    let names = [
        "ours",
        "plain appends and syncs",
        "queue-file",
        "yaque, which never syncs",
    ];
    let contenders = [ours, plain, queue_file, yaque];
    let samples = interleave(9, names.len(), |index| {
        let folder = new_folder();
        // What the last contender has left unsynced is not this one's to write.
        rustix::fs::syncfs(File::open(".").unwrap()).unwrap();
        rate(RECORDS, || contenders[index](folder.path()))
    });
    report("million records/s", &names, samples);
}
