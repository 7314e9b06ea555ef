//! Other programs and users that reach into the folder.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

fn is_deleted(error: Option<&DiskError>) -> bool {
    matches!(error, Some(DiskError::Deleted(_)))
}

#[test]
fn a_segment_that_is_deleted_or_replaced_fails_the_next_flush() {
    for is_replaced in [false, true] {
        let folder = tempdir().unwrap();
        let (producer, consumer, disk) = Way::Memory.holding(|| open(&folder), rows(0..10));
        let segment = &files(&folder, "log")[0];
        fs::remove_file(segment).unwrap();
        if is_replaced {
            fs::write(segment, "").unwrap();
        }
        producer.enqueue("later".into()).unwrap();
        let Err(FlushError::Failed(failure)) = producer.flush() else {
            panic!()
        };
        assert!(is_deleted(failure.downcast_ref()) && consumer.poll().is_err());
        assert!(is_deleted(disk.close().err().as_ref()));
        assert_eq!(backlog(open(&folder)).1.skipped_records, 10);
    }
}

#[test]
fn the_lock_the_progress_and_the_reserve_outlast_the_deletion_of_their_files() {
    for way in Way::BOTH {
        let folder = tempdir().unwrap();
        let (producer, consumer, disk) = way.holding(|| open(&folder), rows(0..20));
        consumer.next_batch().unwrap().ack();
        for name in ["format-2", "progress", "progress-copy", "reserve"] {
            fs::remove_file(folder.path().join(name)).unwrap();
        }
        let second = DiskBuilder::new(&folder).open(batches_of(1), Bytes);
        assert!(matches!(second, Err(DiskError::InUse(_))));
        producer.enqueue_batch(&mut rows(20..200)).unwrap();
        producer.flush().unwrap();
        assert!(folder.path().join("reserve").exists());
        disk.close().unwrap();
        assert_eq!(backlog(open(&folder)).0, rows(10..200));
    }
}

#[test]
fn a_queue_whose_folder_is_replaced_leaves_the_new_one_alone() {
    let parent = tempdir().unwrap();
    let folder = parent.path().join("spool");
    let (producer, consumer, disk) = Way::Disk.holding(|| open(&folder), rows(0..10));
    fs::rename(&folder, parent.path().join("old")).unwrap();
    store(&folder, 100..130);
    drop(producer);
    to_the_end(&consumer);
    assert!(is_deleted(disk.close().err().as_ref()));
    assert_eq!(backlog(open(&folder)).0, rows(100..130));
}

#[test]
fn segments_that_are_symbolic_links_are_read() {
    let (folder, elsewhere) = (three_segments(), tempdir().unwrap());
    for segment in files(&folder, "log") {
        let moved = elsewhere.path().join(segment.file_name().unwrap());
        fs::rename(&segment, &moved).unwrap();
        symlink(moved, segment).unwrap();
    }
    assert_eq!(backlog(open(&folder)).0, rows(0..200));
}

#[test]
fn only_the_owner_can_read_records_old_or_new() {
    let is_private = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o077 == 0;
    let (old, parent) = (fixture::fixture("version-1"), tempdir().unwrap());
    let unmarked = copy(&old);
    fs::remove_file(unmarked.path().join("format-1")).unwrap();
    for path in contents(&old).keys().chain(contents(&unmarked).keys()) {
        fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap();
    }
    let new = parent.path().join("spool");
    for folder in [old.path(), unmarked.path(), &new] {
        store(folder, 0..10);
        let segments = [files(folder, "log"), files(folder, "kept")].concat();
        assert!(!segments.is_empty() && segments.iter().all(|path| is_private(path)));
    }
    assert!(is_private(&new));
}
