//! A disk that is full.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use change_event_queue::{Builder, Consumer, Producer};

use super::image::{Crash, Image};
use super::power_cuts::after_first_life;
use super::stand_in::{FOLDER, StandIn};
use crate::{Bytes, Disk, DiskBuilder};

type Opened = (Producer<Vec<u8>>, Consumer<Vec<u8>>, Disk);

const LIMIT: u64 = 1 << 20;

fn open(system: &StandIn) -> Opened {
    let disk = DiskBuilder::new(FOLDER).max_size_in_bytes(LIMIT);
    let builder = Builder::new().poll_interval(Duration::ZERO);
    disk.open_on(Box::new(system.clone()), builder, Arc::new(Bytes))
        .unwrap()
}

fn record(id: usize) -> Vec<u8> {
    format!("{id:01000}").into_bytes()
}

/// Enqueues until producers are held up, and returns how many records that took.
fn fill(producer: &Producer<Vec<u8>>, first: usize) -> usize {
    let is_accepted = |&id: &usize| {
        producer
            .enqueue_timeout(record(id), Duration::from_millis(500))
            .is_ok()
    };
    (first..).take_while(is_accepted).count()
}

fn take(consumer: &Consumer<Vec<u8>>, count: usize) -> Vec<Vec<u8>> {
    let mut records = Vec::new();
    while records.len() < count {
        let batch = consumer.next_batch().unwrap();
        records.extend_from_slice(&batch);
        batch.ack();
    }
    records
}

fn assert_has(image: &Image, count: usize) {
    let (_, consumer, disk) = open(&StandIn::new(image.after(Crash::Lose)));
    assert_eq!(disk.metrics().recovered_records, count as u64);
    assert!(
        take(&consumer, count)
            .into_iter()
            .eq((0..count).map(record))
    );
}

#[test]
fn all_that_was_accepted_is_synced_on_a_disk_that_is_smaller_than_the_limit_or_the_reserve() {
    for capacity in [100_000, 300_000, 700_000] {
        let system = StandIn::default();
        system.lock().capacity = Some(capacity);
        let (producer, consumer, disk) = open(&system);
        let count = fill(&producer, 0);
        producer.flush().unwrap();
        assert!(count as u64 * 1100 + (64 << 10) > capacity, "{count}");
        assert_has(&system.lock().image, count);

        take(&consumer, count);
        producer.enqueue(record(0)).unwrap();
        disk.close().unwrap();
    }
}

#[test]
fn so_it_is_when_another_program_takes_all_room_and_keeps_what_is_freed() {
    let system = StandIn::default();
    let (producer, _consumer, _disk) = open(&system);
    let permit = producer.try_reserve(1000).unwrap();
    let mut machine = system.lock();
    machine.capacity = Some(machine.image.size());
    producer
        .enqueue_batch(&mut (0..200).map(record).collect())
        .unwrap();
    permit.enqueue(record(200)).unwrap();
    machine.capacity = Some(0);
    drop(machine);
    producer.flush().unwrap();
    assert!(
        producer
            .enqueue_timeout(record(0), Duration::from_millis(100))
            .is_err()
    );
    assert_has(&system.lock().image, 201);
}

#[test]
fn a_reserve_that_began_small_grows_when_the_disk_has_room() {
    let system = StandIn::default();
    system.lock().capacity = Some(150_000);
    let (producer, _consumer, _disk) = open(&system);
    let limit = || producer.metrics().max_queue_size_in_bytes;
    assert!(limit() < 100_000);
    system.lock().capacity = None;
    for id in 0..100 {
        producer.enqueue(record(id)).unwrap();
        producer.flush().unwrap();
    }
    assert_eq!(limit() as u64, LIMIT / 4);
}

#[test]
fn the_size_covers_what_a_full_disk_leaves_of_a_frame() {
    for is_too_full_to_shorten in [false, true] {
        let system = StandIn::default();
        let (producer, consumer, disk) = open(&system);
        system.lock().fault = Some(("write", 50, ErrorKind::StorageFull));
        system.lock().is_too_full_to_shorten = is_too_full_to_shorten;
        for length in [1, 20_000] {
            producer.enqueue(vec![0; length]).unwrap();
            producer.flush().unwrap();
        }
        let failures = &["write", "shorten"][..=usize::from(is_too_full_to_shorten)];
        assert_eq!(system.lock().failures, failures);
        drop(producer);
        assert_eq!(consumer.into_iter().flatten().flatten().count(), 2);
        let (gauge, size) = (disk.metrics().size_in_bytes, system.lock().image.size());
        assert!(gauge >= size && (is_too_full_to_shorten || gauge == size));
    }
}

#[test]
fn a_folder_that_may_not_or_cannot_be_synced_is_no_error() {
    let ancestors = std::path::absolute(FOLDER).unwrap().ancestors().count() - 1;
    for (nth, kind) in [
        (1, ErrorKind::PermissionDenied),
        (ancestors + 1, ErrorKind::InvalidInput),
    ] {
        let system = StandIn::default();
        system.lock().fault = Some(("sync the folder", nth, kind));
        open(&system).2.close().unwrap();
        assert_eq!(system.lock().failures, ["sync the folder"]);
    }
}

#[test]
fn a_file_system_that_cannot_sync_files_is_refused() {
    let system = StandIn::default();
    system.lock().fault = Some(("sync", 1, ErrorKind::Unsupported));
    let opened = DiskBuilder::new(FOLDER).open_on(
        Box::new(system),
        Builder::<String>::new(),
        Arc::new(Bytes),
    );
    assert!(opened.unwrap_err().to_string().starts_with("cannot sync"));
}

#[test]
fn on_a_disk_that_stays_full_it_opens_and_delivers_and_producers_go_on_when_there_is_room() {
    let system = StandIn::new(after_first_life());
    let backlog = system.lock().image.promises.held.len();
    system.lock().has_no_room = true;
    let (producer, consumer, disk) = open(&system);
    take(&consumer, backlog);
    while system
        .lock()
        .image
        .files()
        .any(|(name, _)| name.ends_with(".log"))
    {
        assert!(
            producer
                .enqueue_timeout(vec![1], Duration::from_millis(1))
                .is_err()
        );
    }
    system.lock().has_no_room = false;
    producer.enqueue(vec![1]).unwrap();
    assert_eq!(take(&consumer, 1), [[1]]);
    disk.close().unwrap();
}

#[test]
fn a_close_gives_up_on_records_that_even_the_reserve_cannot_take() {
    let system = StandIn::default();
    let (producer, _consumer, disk) = open(&system);
    system.lock().has_no_room = true;
    let ticket = producer.enqueue_tracked(vec![1]).unwrap();
    assert!(disk.close().unwrap_err().is_disk_full() && ticket.wait().is_err());
}

#[test]
fn a_record_that_a_small_reserve_cannot_hold_waits_outside_until_there_is_room() {
    let system = StandIn::default();
    system.lock().capacity = Some(700_000);
    let (producer, consumer, disk) = open(&system);
    let large = |id| record(id).repeat(100);
    let is_accepted = |&id: &usize| {
        producer
            .enqueue_timeout(large(id), Duration::from_millis(500))
            .is_ok()
    };
    let count = (0..).take_while(is_accepted).count();
    producer.flush().unwrap();
    assert!(count >= 4);
    std::thread::spawn(move || (count..20).for_each(|id| producer.enqueue(large(id)).unwrap()));
    assert!(take(&consumer, 20).into_iter().eq((0..20).map(large)));
    disk.close().unwrap();
}

#[test]
fn one_forced_record_drops_one_segment_although_that_frees_nothing() {
    let system = StandIn::default();
    system.lock().capacity = Some(700_000);
    let (producer, _consumer, disk) = open(&system);
    let count = fill(&producer, 0) as u64;
    system.lock().capacity = Some(0);
    let segments = || {
        system
            .lock()
            .image
            .files()
            .filter(|(name, _)| name.ends_with(".log"))
            .count()
    };
    let before = segments();
    assert_eq!(producer.force_enqueue(vec![1]), Ok(0));
    while disk.metrics().dropped_records == 0 {
        std::thread::yield_now();
    }
    std::thread::sleep(Duration::from_millis(300));
    assert!(segments() + 1 >= before && disk.metrics().dropped_records < count / 2);
    system.lock().capacity = None;
}

#[test]
fn progress_that_grows_is_saved_on_a_full_disk() {
    let system = StandIn::default();
    let (producer, consumer, disk) = open(&system);
    producer.enqueue_batch(&mut vec![vec![]; 6400]).unwrap();
    producer.flush().unwrap();
    // The keeper has its turn after this.
    std::thread::sleep(Duration::from_millis(250));
    system.lock().capacity = Some(0);
    while disk.metrics().backlog_records > 100 {
        let mut batch = consumer.next_batch().unwrap();
        let offset = batch.offset() as usize;
        batch
            .split_off_if(|index, _| (offset + index) % 64 != 0)
            .ack();
    }
    let recovered = || {
        let image = system.lock().image.after(Crash::Lose);
        open(&StandIn::new(image)).2.metrics().recovered_records
    };
    let start = Instant::now();
    while recovered() != 100 {
        assert!(start.elapsed().as_secs() < 120, "it is never saved");
    }
}

#[test]
fn frames_whose_sync_has_failed_for_good_are_not_left_for_the_next_open() {
    let system = StandIn::default();
    let (producer, _consumer, disk) = open(&system);
    producer.enqueue(record(0)).unwrap();
    producer.flush().unwrap();
    system.lock().fails_segment_syncs = true;
    producer.enqueue(record(1)).unwrap();
    assert!(producer.flush().is_err() && disk.close().is_err());
    let killed = StandIn::new(system.lock().image.after(Crash::Kill));
    assert_eq!(open(&killed).2.metrics().recovered_records, 1);
}

#[test]
fn a_large_record_that_does_not_wait_gets_in_when_the_disk_has_room_again() {
    let system = StandIn::default();
    system.lock().capacity = Some(150_000);
    let (producer, _consumer, _disk) = open(&system);
    assert!(producer.try_enqueue(vec![0; 200_000]).is_err());
    system.lock().capacity = None;
    let start = Instant::now();
    while producer.try_enqueue(vec![0; 200_000]).is_err() {
        assert!(start.elapsed().as_secs() < 120, "it is refused for ever");
    }
}

#[test]
fn the_room_for_the_progress_never_takes_the_folder_over_its_limit() {
    for limit in (4096..12_000).step_by(397) {
        let system = StandIn::default();
        let disk = DiskBuilder::new(FOLDER)
            .max_size_in_bytes(limit)
            .sync_interval(Duration::ZERO);
        let opened = disk.open_on(
            Box::new(system.clone()),
            Builder::<Vec<u8>>::new(),
            Arc::new(Bytes),
        );
        let (producer, _consumer, disk) = opened.unwrap();
        while producer
            .enqueue_timeout(vec![], Duration::from_millis(50))
            .is_ok()
        {}
        disk.close().unwrap();
        assert!(system.lock().largest_size <= limit);
    }
}

#[test]
fn a_spent_reserve_is_shortened_although_an_error_comes_and_goes() {
    let system = StandIn::default();
    let (producer, consumer, disk) = open(&system);
    let size = || {
        system
            .lock()
            .image
            .files()
            .filter(|(name, _)| name.ends_with(".log"))
            .map(|(_, bytes)| bytes.len())
            .sum::<usize>()
    };
    // The first sends the record into the reserve, and the second comes when that segment is closed.
    system.lock().shortages = 2;
    producer.enqueue(record(0)).unwrap();
    drop(producer);
    let batch = consumer.next_batch().unwrap();
    disk.close().unwrap();
    assert_eq!((system.lock().shortages, batch.len()), (0, 1));
    assert!(size() < 2000, "{}", size());
}

#[test]
fn nothing_is_dropped_unasked_when_a_folder_at_its_limit_meets_a_full_disk() {
    let system = StandIn::default();
    let (producer, consumer, disk) = open(&system);
    let permit = producer.try_reserve(1000).unwrap();
    let count = fill(&producer, 0);
    producer.flush().unwrap();
    system.lock().has_no_room = true;
    permit.enqueue(record(count)).unwrap();
    assert!(producer.flush_timeout(Duration::from_millis(300)).is_err());
    system.lock().has_no_room = false;
    producer.flush().unwrap();
    assert_eq!(disk.metrics().dropped_records, 0);
    assert!(
        take(&consumer, count + 1)
            .into_iter()
            .eq((0..=count).map(record))
    );
}

#[test]
fn an_idle_queue_asks_for_no_room() {
    let system = StandIn::default();
    let (_producer, _consumer, _disk) = open(&system);
    system.lock().has_no_room = true;
    std::thread::sleep(Duration::from_millis(300));
    let failures = system.lock().failures.clone();
    assert!(failures.is_empty(), "{failures:?}");
}
