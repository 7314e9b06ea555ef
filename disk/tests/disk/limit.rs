//! The folder's limit.

use super::*;

/// Enqueues until nothing has been accepted for a while, and returns what was.
fn fill(producer: &Producer<String>, record: impl Fn(usize) -> String) -> Vec<String> {
    let is_accepted = |record: &String| {
        producer.cut();
        producer
            .enqueue_timeout(record.clone(), Duration::from_millis(300))
            .is_ok()
    };
    (0..).map(record).take_while(is_accepted).collect()
}

#[test]
fn all_that_was_accepted_fits_however_often_a_full_queue_is_closed() {
    for (limit, length) in [
        (4 * KIB, 0),
        (4 * KIB, 1024),
        (32 * KIB, 1),
        (32 * KIB, 700),
        (32 * KIB, 8192),
    ] {
        let folder = tempdir().unwrap();
        let open = || {
            limited(&folder, limit)
                .open(batches_of(100), Bytes)
                .unwrap()
        };
        let mut accepted = Vec::new();
        for _ in 0..3 {
            let (producer, _consumer, disk) = open();
            accepted.extend(fill(&producer, |id| (id % 10).to_string().repeat(length)));
            disk.close().unwrap();
            assert!(size(&folder) <= limit);
        }
        assert!(backlog(open()).0 == accepted && !accepted.is_empty());
    }
}

#[test]
fn producers_wait_at_a_full_folder_whose_backlog_has_not_been_read_yet() {
    static DECODING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let folder = tempdir().unwrap();
    let open = || {
        let codec = Picky(|_| DECODING.lock().is_err());
        limited(&folder, 32 * KIB)
            .open(batches_of(100), codec)
            .unwrap()
    };
    let (producer, _consumer, disk) = open();
    let mut accepted = fill(&producer, |id| format!("{id:0700}"));
    disk.close().unwrap();

    let slow_codec = DECODING.lock().unwrap();
    let opened = open();
    accepted.extend(fill(&opened.0, |id| format!("{id:0700}")));
    drop(slow_codec);
    assert!(opened.0.failure().is_none());
    assert!(backlog(opened).0 == accepted);
}

#[test]
fn all_that_a_full_folder_has_accepted_is_synced_with_no_flush_and_no_close() {
    let folder = tempdir().unwrap();
    let disk = limited(&folder, 256 * KIB).sync_interval(Duration::from_millis(10));
    let (producer, _consumer, disk) = disk.open(batches_of(100), Bytes).unwrap();
    let accepted = fill(&producer, |id| format!("{id:0200}"));
    until(|| disk.metrics().synced_records == accepted.len() as u64);
    assert!(size(&folder) <= 256 * KIB && accepted.len() > 500);
    assert!(backlog(open(copy(&folder).path())).0 == accepted);
}

#[test]
fn force_enqueue_on_a_full_folder_drops_the_oldest_segments() {
    for way in Way::BOTH {
        let (folder, limit) = (tempdir().unwrap(), 32 * KIB);
        let open = || limited(&folder, limit).open(batches_of(5), Bytes).unwrap();
        let mut opened = open();
        for five in rows(0..5000).chunks(5) {
            five.iter()
                .for_each(|row| assert_eq!(opened.0.force_enqueue(row.clone()), Ok(0)));
            opened.0.flush().unwrap();
            assert!(opened.2.metrics().size_in_bytes <= limit);
        }
        // The writer may still be answering the last call.
        std::thread::sleep(Duration::from_millis(500));
        let dropped = opened.2.metrics().dropped_records as usize;
        let in_memory = opened.1.len();
        if way == Way::Disk {
            opened.2.close().unwrap();
            opened = open();
        }
        let (records, metrics) = backlog(opened);
        let newest = records
            .iter()
            .rev()
            .zip(rows(0..5000).iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        assert!(newest > 400 && dropped > 4000 && metrics.skipped_records == 0);
        if way == Way::Disk {
            assert_eq!((records.len(), newest + dropped), (newest, 5000));
        } else {
            assert!(records.is_sorted() && records.starts_with(&rows(0..in_memory)));
            assert!(newest + metrics.dropped_records as usize >= 5000);
        }
    }
}

#[test]
fn segments_keep_their_size_under_a_flood_of_forced_records() {
    let (folder, limit) = (tempdir().unwrap(), 1024 * KIB);
    let (producer, _stalled, disk) = limited(&folder, limit).open(batches_of(10), Bytes).unwrap();
    while disk.metrics().dropped_records < 10_000 {
        producer.force_enqueue("x".repeat(200)).unwrap();
    }
    disk.close().unwrap();
    let lengths = files(&folder, "log")
        .into_iter()
        .map(|path| path.metadata().unwrap().len());
    assert!(lengths.max() < Some(limit / 16) && (limit / 2..=limit).contains(&size(&folder)));
}

#[test]
fn a_forced_record_gets_into_a_folder_that_is_far_above_a_lowered_limit() {
    let folder = tempdir().unwrap();
    store(&folder, 0..1000);
    let (producer, _stalled, disk) = limited(&folder, 8 * KIB)
        .open(batches_of(10), Bytes)
        .unwrap();
    assert_eq!(producer.force_enqueue("new".into()), Ok(0));
    producer.flush().unwrap();
    disk.close().unwrap();
    let records = backlog(open(&folder)).0;
    assert!(
        records.ends_with(&[rows(920..1000), vec!["new".into()]].concat()) && records.len() < 400
    );
}

#[test]
fn enqueue_or_drop_on_a_full_folder_drops_no_stored_record() {
    let folder = tempdir().unwrap();
    let opened = limited(&folder, 8 * KIB)
        .open(batches_of(5), Bytes)
        .unwrap();
    let accepted = fill(&opened.0, |id| id.to_string());
    assert_eq!(opened.0.enqueue_or_drop("new".into()), Ok(false));
    assert_eq!(backlog(opened).0, accepted);
}

#[test]
fn at_the_limit_a_short_batch_is_due_and_producers_go_on_as_the_sink_does() {
    let (folder, limit) = (tempdir().unwrap(), 16 * KIB);
    let (producer, consumer, disk) = limited(&folder, limit)
        .open(batches_of(10_000), Bytes)
        .unwrap();
    std::thread::spawn(move || producer.enqueue_batch(&mut rows(0..5000)).unwrap());
    let (mut written, mut peak) = (Vec::new(), 0);
    while let Ok(batch) = consumer.next_batch() {
        peak = peak.max(disk.metrics().size_in_bytes);
        written.extend_from_slice(&batch);
        batch.ack();
    }
    assert!(
        written == rows(0..5000) && (limit / 2..=limit).contains(&peak),
        "{peak}"
    );
}

#[test]
fn the_gauge_is_the_size_and_a_lower_limit_admits_nothing_until_it_is_met() {
    let folder = tempdir().unwrap();
    store(&folder, 0..1000);
    let (producer, consumer, disk) = limited(&folder, 8 * KIB)
        .open(batches_of(10), Bytes)
        .unwrap();
    assert_eq!(disk.metrics().size_in_bytes, size(&folder));
    assert!(producer.try_enqueue(String::new()).is_err());
    std::thread::spawn(move || producer.enqueue_batch(&mut rows(1000..1005)).unwrap());
    assert_eq!(to_the_end(&consumer).0, rows(0..1005));
}

#[test]
fn a_batch_that_is_abandoned_fails_a_full_queue_instead_of_hanging_it() {
    let folder = tempdir().unwrap();
    let (producer, consumer, disk) = limited(&folder, 8 * KIB)
        .open(batches_of(10), Bytes)
        .unwrap();
    std::thread::spawn(move || while consumer.next_batch().is_ok() {});
    let mut rest = rows(0..10_000);
    assert!(producer.enqueue_batch(&mut rest).is_err());
    assert!(
        producer
            .failure()
            .unwrap()
            .to_string()
            .contains("without acknowledgement")
    );
    assert!(matches!(disk.close(), Err(DiskError::Full { .. })));
    assert_eq!(backlog(open(&folder)).0, rows(0..10_000 - rest.len()));
}

#[test]
fn kept_segments_that_leave_no_room_fail_the_queue_until_they_are_moved() {
    let folder = tempdir().unwrap();
    store(&folder, 0..480);
    for path in files(&folder, "log") {
        fs::rename(&path, path.with_extension("kept")).unwrap();
    }
    assert_eq!(backlog(super::open(&folder)).0, rows(0..480));
    let open = || {
        limited(&folder, 8 * KIB)
            .open(batches_of(10), Bytes)
            .unwrap()
    };
    let (producer, _consumer, disk) = open();
    assert!(producer.enqueue(String::new()).is_err());
    assert!(disk.close().unwrap_err().to_string().contains(".kept"));

    let rescue = tempdir().unwrap();
    for path in files(&folder, "kept") {
        fs::rename(&path, rescue.path().join(path.file_name().unwrap())).unwrap();
    }
    assert_eq!(backlog(super::open(&rescue)).0, rows(0..480));
    let opened = open();
    opened.0.enqueue("new".into()).unwrap();
    assert_eq!(backlog(opened).0, ["new"]);
}

#[test]
fn the_stream_of_a_full_folder_ends_before_anything_is_acknowledged() {
    let folder = tempdir().unwrap();
    store(&folder, 0..1000);
    let (_, consumer, _disk) = limited(&folder, 8 * KIB)
        .open(batches_of(10), Bytes)
        .unwrap();
    let held = Result::<Vec<_>, _>::from_iter(consumer).unwrap();
    assert!(held.iter().flatten().eq(&rows(0..1000)));
}

#[test]
fn refused_records_that_pile_up_while_it_runs_fail_the_queue_too() {
    let folder = tempdir().unwrap();
    let builder = batches_of(10).sizer(|_| std::panic::resume_unwind(Box::new(())));
    let (producer, _consumer, disk) = limited(&folder, 8 * KIB).open(builder, Bytes).unwrap();
    assert!(producer.enqueue_batch(&mut rows(0..1000)).is_err());
    assert!(
        disk.close()
            .unwrap_err()
            .to_string()
            .contains("cannot be decoded")
    );
}

#[test]
fn a_sink_that_leaves_a_full_folder_and_then_drops_its_batch_is_no_error() {
    let folder = tempdir().unwrap();
    let (producer, consumer, disk) = limited(&folder, 4 * KIB)
        .open(batches_of(10), Bytes)
        .unwrap();
    fill(&producer, |_| "x".repeat(500));
    let batch = consumer.next_batch().unwrap();
    drop((consumer, batch));
    until(|| producer.is_closed());
    disk.close().unwrap();
}

#[test]
fn a_kept_segment_must_leave_room_for_the_reserve() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join(format!("{:020}.kept", 0)), [1; 7000]).unwrap();
    let (producer, _consumer, disk) = limited(&folder, 8 * KIB)
        .open(batches_of(10), Bytes)
        .unwrap();
    until(|| producer.is_closed());
    assert!(disk.close().unwrap_err().to_string().contains(".kept"));
}
