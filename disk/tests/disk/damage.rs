//! Folders that are damaged. Each opens, and goes on, by itself.

use super::*;

/// With the mark of its sync.
const FRAME: usize = MARK + 32 + 10 * 24;
const MARK: usize = 32;

fn edit(path: impl AsRef<Path>, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// Checks that all but `lost` comes out, that new records follow, and that nothing comes again.
fn assert_loses(folder: &TempDir, lost: Range<usize>, bytes: usize) {
    let opened = open(folder);
    opened.0.enqueue_batch(&mut rows(200..203)).unwrap();
    let (records, metrics) = backlog(opened);
    assert_eq!(records, [rows(0..lost.start), rows(lost.end..203)].concat());
    assert_eq!(
        (metrics.damaged_records, metrics.damaged_bytes),
        (lost.len() as u64, bytes as u64)
    );
    assert_eq!(files(folder, "kept").len(), usize::from(bytes > 0));
    assert_eq!(metrics.kept_bytes > 0, bytes > 0);
    let (records, metrics) = backlog(open(folder));
    assert_eq!((records.len(), metrics.damaged_records), (0, 0));
    assert_eq!(metrics.size_in_bytes, size(folder));
}

/// A copy of a folder as a kill would leave it, right after a flush. Its progress knows of no record.
fn killed_after_a_flush() -> TempDir {
    let folder = tempdir().unwrap();
    let (producer, _consumer, _disk) = open(&folder);
    let killed = copy(&folder);
    for frame in rows(0..30).chunks(10) {
        producer.enqueue_batch(&mut frame.to_vec()).unwrap();
        producer.flush().unwrap();
    }
    let segment = &files(&folder, "log")[0];
    fs::copy(segment, killed.path().join(segment.file_name().unwrap())).unwrap();
    killed
}

#[test]
fn a_bit_that_flips_in_the_last_flushed_frames_after_a_kill_is_a_loss() {
    let whole = killed_after_a_flush();
    for frame in 0..3 {
        for offset in [0, 8, 40, FRAME - MARK - 1] {
            let folder = copy(&whole);
            edit(&files(&folder, "log")[0], |bytes| {
                bytes[frame * FRAME + offset] ^= 1
            });
            // An `open` that is cut short does not hide it.
            if offset == 40 {
                let progress = contents(&folder)
                    .into_iter()
                    .filter(|(path, _)| path.extension().is_none());
                let progress = Vec::from_iter(progress);
                drop(open(&folder));
                progress
                    .into_iter()
                    .for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
            }
            let (records, metrics) = backlog(open(&folder));
            assert_eq!(
                records,
                [rows(0..frame * 10), rows(frame * 10 + 10..30)].concat()
            );
            assert_eq!((metrics.skipped_records, metrics.torn_bytes), (10, 0));
        }
    }
}

#[test]
fn so_it_is_with_no_mark_if_the_next_segment_has_begun() {
    let folder = killed_after_a_flush();
    edit(&files(&folder, "log")[0], |bytes| {
        bytes.truncate(3 * FRAME - MARK);
        bytes[2 * FRAME + 40] ^= 1;
    });
    fs::write(folder.path().join(format!("{:020}.log", 30)), "").unwrap();
    let (records, metrics) = backlog(open(&folder));
    assert_eq!((records, metrics.skipped_records), (rows(0..20), 10));
}

#[test]
fn a_frame_that_was_never_synced_is_no_loss() {
    let folder = killed_after_a_flush();
    edit(&files(&folder, "log")[0], |bytes| {
        bytes.truncate(3 * FRAME - MARK);
        bytes[2 * FRAME + 40] ^= 1;
    });
    let (records, metrics) = backlog(open(&folder));
    assert_eq!((records, metrics.skipped_records), (rows(0..20), 0));
    assert_eq!(metrics.torn_bytes as usize, FRAME - MARK);
}

#[test]
fn nor_is_one_that_a_later_frame_has_overtaken_on_its_way_to_the_disk() {
    let folder = killed_after_a_flush();
    edit(&files(&folder, "log")[0], |bytes| {
        bytes.truncate(3 * FRAME - MARK);
        bytes[FRAME..2 * FRAME].fill(0);
    });
    let (records, metrics) = backlog(open(&folder));
    assert_eq!((records, metrics.skipped_records), (rows(0..10), 0));
    assert_eq!(metrics.torn_bytes as usize, 2 * FRAME - MARK);
}

#[test]
fn format_1_has_no_marks_so_frames_behind_a_hole_in_its_last_segment_are_kept() {
    let folder = fixture::fixture("version-1");
    fs::remove_file(folder.path().join("progress")).unwrap();
    edit(files(&folder, "log").last().unwrap(), |bytes| {
        bytes[40] ^= 1
    });
    let (records, metrics) = backlog(open(&folder));
    assert!(records.ends_with(&rows(200..210)) && metrics.damaged_records > 0);
}

#[test]
fn a_flipped_bit_costs_its_frame_which_is_kept_aside() {
    let whole = three_segments();
    let header_and_more = (0..32).step_by(4).chain([32, 35, 40, FRAME - MARK - 1]);
    for offset in header_and_more {
        for frame in [0, 7, 11, 19] {
            let folder = copy(&whole);
            let segment = &files(&folder, "log")[frame / 8];
            edit(segment, |bytes| bytes[frame % 8 * FRAME + offset] ^= 0x80);
            let damaged = fs::read(segment).unwrap();
            assert_loses(&folder, frame * 10..frame * 10 + 10, FRAME - MARK);
            assert_eq!(fs::read(segment.with_extension("kept")).unwrap(), damaged);
        }
    }
}

#[test]
fn a_segment_that_is_missing_empty_or_short_costs_what_it_lacks() {
    let whole = three_segments();
    for (index, ids) in [0..80, 80..160, 160..200].into_iter().enumerate() {
        for length in [None, Some(0), Some(FRAME), Some(FRAME + 50)] {
            let folder = copy(&whole);
            let segment = &files(&folder, "log")[index];
            match length {
                Some(length) => edit(segment, |bytes| bytes.truncate(length)),
                None => fs::remove_file(segment).unwrap(),
            }
            let length = length.unwrap_or(0);
            assert_loses(
                &folder,
                ids.start + length / FRAME * 10..ids.end,
                length % FRAME,
            );
        }
    }
}

#[test]
fn a_torn_tail_is_cut_and_is_no_damage() {
    for tail in [vec![0; 5000], vec![0xC5; 31], b"\xC5EQ1".repeat(100)] {
        let folder = three_segments();
        edit(&files(&folder, "log")[2], |bytes| bytes.extend(&tail));
        assert_eq!(open(&folder).2.metrics().torn_bytes, tail.len() as u64);
        assert_loses(&folder, 0..0, 0);
    }
}

#[test]
fn progress_that_is_empty_damaged_or_missing_means_delivering_again() {
    let changes: [fn(&Path); 4] = [
        |path| edit(path, Vec::clear),
        |path| edit(path, |bytes| bytes.fill(0)),
        |path| edit(path, |bytes| *bytes = vec![0xFF; 100_000]),
        |path| fs::remove_file(path).unwrap(),
    ];
    for change in changes {
        let folder = three_segments();
        let (_producer, consumer, disk) = open(&folder);
        (0..10).for_each(|_| consumer.next_batch().unwrap().ack());
        disk.close().unwrap();
        let (whole, copies) = (copy(&folder), ["progress", "progress-copy"]);
        for name in copies {
            let folder = copy(&whole);
            change(&folder.path().join(name));
            let (records, metrics) = backlog(open(&folder));
            assert!(rows(80..200).ends_with(&records) && records.len() >= 100);
            assert_eq!(metrics.skipped_records, 0);
        }
        copies
            .iter()
            .for_each(|name| change(&folder.path().join(name)));
        let (records, metrics) = backlog(open(&folder));
        assert_eq!((records, metrics.damaged_records), (rows(80..200), 0));
        assert!(size(&folder) <= 2 * 128);
    }
}

#[test]
fn with_no_progress_a_deleted_segment_is_no_loss_and_a_damaged_end_is_one() {
    for is_damaged in [false, true] {
        let folder = three_segments();
        let segments = files(&folder, "log");
        for name in ["progress", "progress-copy"] {
            fs::remove_file(folder.path().join(name)).unwrap();
        }
        fs::remove_file(&segments[1]).unwrap();
        let kept = if is_damaged { 70 } else { 80 };
        if is_damaged {
            edit(&segments[0], |bytes| bytes[7 * FRAME..].fill(0xFF));
        }
        let (records, metrics) = backlog(open(&folder));
        assert_eq!(records, [rows(0..kept), rows(160..200)].concat());
        assert_eq!(metrics.damaged_records > 0, is_damaged);
    }
}

#[test]
fn progress_that_is_ahead_of_the_log_skips_no_new_record() {
    let (folder, older) = (three_segments(), tempdir().unwrap());
    backlog(open(&folder));
    store(&older, 0..30);
    fs::copy(
        folder.path().join("progress"),
        older.path().join("progress"),
    )
    .unwrap();
    store(&older, 30..50);
    assert_eq!(backlog(open(&older)).0, rows(30..50));
}

#[test]
fn a_stale_segment_is_never_delivered_whatever_its_name() {
    for is_running in [false, true] {
        let folder = three_segments();
        let old = contents(&folder);
        backlog(open(&folder));
        let running = is_running.then(|| open(&folder));
        let (first, bytes) = old.first_key_value().unwrap();
        fs::write(first, bytes).unwrap();
        fs::write(folder.path().join("00000000000000000200.log"), bytes).unwrap();
        let (producer, _consumer, disk) = running.unwrap_or_else(|| open(&folder));
        producer.enqueue_batch(&mut rows(200..203)).unwrap();
        disk.close().unwrap();
        let (records, metrics) = backlog(open(&folder));
        assert_eq!(
            (records, metrics.damaged_records, metrics.torn_bytes),
            (rows(200..203), 0, 0)
        );
    }
}

#[test]
fn a_backlog_that_a_new_version_cannot_decode_is_there_after_the_rollback() {
    let folder = three_segments();
    let (_, consumer, disk) = limited(&folder, 64 * KIB)
        .open(batches_of(10), Picky(|_| true))
        .unwrap();
    let message =
        "200 records were skipped: what cannot be decoded stays in the folder: it is outdated";
    assert!(to_the_end(&consumer).1.to_string().ends_with(message));
    assert_eq!(disk.close().unwrap_err().to_string(), message);
    assert_eq!(backlog(open(&folder)).0, rows(0..200));
}

#[test]
fn a_record_that_the_codec_refuses_or_panics_at_waits_for_the_next_open() {
    let codecs = [
        Picky(|row| row.ends_with("095")),
        Picky(|row| row.ends_with("095") && std::panic::resume_unwind(Box::new(()))),
    ];
    for codec in codecs {
        let folder = three_segments();
        let (records, metrics) = backlog(
            limited(&folder, 64 * KIB)
                .open(batches_of(10), codec)
                .unwrap(),
        );
        assert_eq!(records, [rows(0..95), rows(96..200)].concat());
        assert_eq!((metrics.damaged_records, metrics.damaged_bytes), (1, 24));
        assert_eq!(
            (files(&folder, "log").len(), metrics.backlog_records),
            (1, 1)
        );
        assert_eq!(backlog(open(&folder)).0, rows(95..96));
    }
}

#[test]
fn a_frame_inside_a_record_is_never_taken_for_one() {
    let inner = tempdir().unwrap();
    store(&inner, 0..10);
    let frame = fs::read(&files(&inner, "log")[0]).unwrap();
    let folder = tempdir().unwrap();
    let open = || {
        limited(&folder, 64 * KIB)
            .open(Builder::new().max_batch_size(1), Bytes)
            .unwrap()
    };
    let (producer, _consumer, disk) = open();
    producer.enqueue_batch(&mut vec![frame, vec![7]]).unwrap();
    disk.close().unwrap();
    edit(&files(&folder, "log")[0], |bytes| bytes[0] ^= 1);
    let (_, consumer, _disk) = open();
    assert_eq!(to_the_end(&consumer).0, [[7]]);
}

#[test]
fn a_folder_that_has_lost_its_versions_file_opens() {
    let folder = three_segments();
    fs::remove_file(folder.path().join("format-2")).unwrap();
    assert_loses(&folder, 0..0, 0);
}

#[test]
fn so_does_one_that_has_only_segments_or_only_empty_files() {
    for (extension, length, expected) in [("log", 9999, 0..10), ("kept", 5, 0..0), ("log", 0, 0..0)]
    {
        let (whole, folder) = (tempdir().unwrap(), tempdir().unwrap());
        store(&whole, 0..10);
        let segment = folder.path().join(format!("{:020}.{extension}", 0));
        fs::copy(&files(&whole, "log")[0], &segment).unwrap();
        edit(&segment, |bytes| bytes.truncate(length));
        assert_eq!(backlog(open(&folder)).0, rows(expected));
    }
}

#[test]
fn a_record_that_the_sizer_panics_at_waits_for_the_next_open() {
    let size =
        |row: &String| usize::from(row.ends_with("95") && std::panic::resume_unwind(Box::new(())));
    let folder = three_segments();
    let opened = limited(&folder, 64 * KIB)
        .open(batches_of(10).sizer(size), Bytes)
        .unwrap();
    opened.0.enqueue_batch(&mut rows(290..300)).unwrap();
    let (records, metrics) = backlog(opened);
    assert_eq!(
        records,
        [0..95, 96..195, 196..200, 290..295, 296..300]
            .map(rows)
            .concat()
    );
    assert_eq!(metrics.damaged_records, 3);
    assert_eq!(
        backlog(open(&folder)).0,
        [95..96, 195..196, 295..296].map(rows).concat()
    );
}

#[test]
fn a_new_segment_never_has_the_number_of_a_kept_one_which_it_could_replace() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join(format!("{:020}.kept", 0)), "junk").unwrap();
    let opened = open(&folder);
    opened.0.enqueue("new".into()).unwrap();
    opened.0.flush().unwrap();
    assert_ne!(
        files(&folder, "log")[0].file_stem(),
        files(&folder, "kept")[0].file_stem()
    );
}

#[test]
fn new_progress_is_written_to_both_copies() {
    let folder = tempdir().unwrap();
    open(&folder).2.close().unwrap();
    let read = |name| fs::read(folder.path().join(name)).unwrap();
    assert!(read("progress") == read("progress-copy") && !read("progress").is_empty());
}
