//! An error, or a full disk, at each operation in turn.

use std::io::ErrorKind;
use std::time::Duration;

use change_event_queue::{Builder, Consumer, Producer};

use super::image::{Crash, Image};
use super::lives::{LIMIT, Outcome, first_life, later_life};
use super::power_cuts::{crashes, moments, recover};
use super::stand_in::{FOLDER, StandIn};
use crate::{Bytes, Disk, DiskBuilder};

type Life = fn(&StandIn) -> Outcome;

/// A life in a new folder, and one in a folder that has a backlog, an outdated record and a torn tail.
fn lives() -> [(Image, Life); 2] {
    let mut moments = moments(Image::default(), first_life).into_iter();
    let is_apt = |image: &Image| {
        let is_writing = image
            .inodes
            .iter()
            .any(|inode| inode.bytes.len() > inode.durable.len());
        image.promises.held.contains(&41) && is_writing
    };
    let used = moments.find(is_apt).unwrap().after(Crash::Zero);
    [
        (Image::default(), first_life),
        (used, |system| later_life(system, 1000)),
    ]
}

/// Fails each operation of one kind in turn.
fn with_each_fault(operation: &'static str, kind: ErrorKind, check: impl Fn(Outcome)) {
    let mut faults = 0;
    for (image, life) in lives() {
        for nth in 1.. {
            let system = StandIn::new(image.clone());
            system.lock().fault = Some((operation, nth, kind));
            let outcome = life(&system);
            let machine = system.lock();
            if machine.failures.is_empty() {
                break;
            }
            faults += 1;
            assert!(!machine.has_retried_a_sync && machine.largest_size <= LIMIT);
            check(outcome);
            for crash in crashes(nth) {
                recover(&machine.image, crash, (operation, nth));
            }
        }
    }
    assert!(faults > 0, "no life has a {operation}");
}

const TAKE_ROOM: [&str; 5] = ["create the folder", "sync", "create", "rename", "write"];

#[test]
fn an_error_at_any_operation_fails_the_queue_with_its_cause() {
    for operation in ["delete", "list", "lock", "open", "read", "shorten"]
        .into_iter()
        .chain(TAKE_ROOM)
    {
        with_each_fault(operation, ErrorKind::Other, |outcome| {
            let error = outcome.expect_err(operation).to_string();
            assert!(error.contains("on purpose"), "{operation}: {error}");
        });
    }
}

#[test]
fn a_disk_that_is_full_for_a_moment_fails_only_a_sync_or_a_new_folder() {
    for operation in TAKE_ROOM {
        with_each_fault(operation, ErrorKind::StorageFull, |outcome| {
            let is_fatal = matches!(operation, "sync" | "create the folder");
            assert_eq!(outcome.is_err(), is_fatal, "{operation}: {outcome:?}");
        });
    }
}

fn open(system: &StandIn) -> (Producer<Vec<u8>>, Consumer<Vec<u8>>, Disk) {
    let disk = DiskBuilder::new(FOLDER).max_size_in_bytes(1 << 20);
    let codec = std::sync::Arc::new(Bytes);
    disk.open_on(Box::new(system.clone()), Builder::new(), codec)
        .unwrap()
}

#[test]
fn what_a_full_disk_leaves_of_a_frame_counts_against_the_limit() {
    for lengths in [[1, 20_000], [20_000, 1]] {
        for is_too_full_to_shorten in [false, true] {
            let system = StandIn::default();
            let (producer, _consumer, disk) = open(&system);
            system.lock().fault = Some(("write", 50, ErrorKind::StorageFull));
            system.lock().is_too_full_to_shorten = is_too_full_to_shorten;
            for length in lengths {
                producer.enqueue(vec![0; length]).unwrap();
                producer.flush().unwrap();
            }
            let failures = &["write", "shorten"][..=usize::from(is_too_full_to_shorten)];
            assert_eq!(system.lock().failures, failures);
            // A file that has no frame yet is emptied when it is taken over.
            let stump = if is_too_full_to_shorten && lengths[0] == 1 {
                20_036
            } else {
                0
            };
            let size = disk.metrics().size_in_bytes;
            assert_eq!(size, 532 + 37 + 20_036 + stump);
            assert!(size >= system.lock().image.size());
        }
    }
}

#[test]
fn a_folder_above_that_may_not_be_synced_is_no_error_and_a_close_unlocks() {
    let system = StandIn::default();
    system.lock().fault = Some(("sync", 1, ErrorKind::PermissionDenied));
    open(&system).2.close().unwrap();
    let machine = system.lock();
    assert!(machine.failures == ["sync"] && !machine.is_locked);
}

#[test]
fn on_a_disk_that_stays_full_it_opens_and_delivers_and_producers_go_on_when_there_is_room() {
    let system = StandIn::new(moments(Image::default(), first_life).pop().unwrap());
    let backlog = system.lock().image.promises.held.len();
    system.lock().has_no_room = true;
    let builder = Builder::<Vec<u8>>::new().poll_interval(Duration::ZERO);
    let disk = DiskBuilder::new(FOLDER)
        .max_size_in_bytes(LIMIT)
        .sync_interval(Duration::ZERO);
    let (producer, consumer, disk) = disk
        .open_on(
            Box::new(system.clone()),
            builder,
            std::sync::Arc::new(Bytes),
        )
        .unwrap();
    let mut seen = 0;
    let mut take = |count| {
        while seen < count {
            let batch = consumer.next_batch().unwrap();
            seen += batch.len();
            batch.ack();
        }
    };
    take(backlog);
    let mut accepted = 0;
    while system.lock().failures.len() < 20 {
        accepted += usize::from(
            producer
                .enqueue_timeout(vec![1], Duration::from_millis(1))
                .is_ok(),
        );
    }
    assert!((1..=8).contains(&accepted) && !producer.is_closed());
    assert!(
        !system
            .lock()
            .image
            .files()
            .any(|(name, _)| name.ends_with(".log"))
    );
    system.lock().has_no_room = false;
    producer.flush().unwrap();
    take(backlog + accepted);
    disk.close().unwrap();
}
