//! The same workers on a queue on disk.

use std::path::Path;

use change_event_queue_disk::{Bytes, Disk, DiskBuilder};

use super::*;

/// Most of a backlog is only in the folder, and no record is synced before a flush or the close.
fn open(folder: &Path) -> (Producer<String>, Consumer<String>, Disk) {
    let builder = Builder::new().max_queue_size(64).max_batch_size(16);
    DiskBuilder::new(folder)
        .sync_interval(HOUR)
        .open(builder, Bytes)
        .unwrap()
}

fn lines() -> Vec<String> {
    Vec::from_iter((0..1001).map(|number| number.to_string()))
}

fn write_all(folder: &Path, new: Vec<String>) -> Vec<String> {
    let (producer, consumer, disk) = open(folder);
    new.into_iter()
        .for_each(|line| producer.enqueue(line).unwrap());
    let written = Log::new();
    let log = written.clone();
    let running = Workers::new()
        .spawn(consumer, move |rows| Ok(_ = log.push(rows.to_vec())))
        .unwrap();
    running.shutdown(HOUR).unwrap();
    assert!(producer.enqueue("late".into()).is_err());
    assert_eq!(disk.metrics().backlog_records, 0);
    disk.close().unwrap();
    written.get().concat()
}

#[test]
fn a_shutdown_writes_the_whole_backlog_and_what_was_not_yet_synced() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(write_all(folder.path(), lines()), lines());
    assert!(write_all(folder.path(), Vec::new()).is_empty());
}

#[test]
fn with_the_sink_down_a_shutdown_ends_and_the_next_run_has_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let (producer, consumer, disk) = open(folder.path());
    lines()
        .into_iter()
        .for_each(|line| producer.enqueue(line).unwrap());
    let write =
        |rows: &[String]| fail_if(rows[0] != "0", WriteError::from("down").retry_after(HOUR));
    let running = Workers::new().spawn(consumer, write).unwrap();
    until(|| running.report().pause.is_some());
    let error = stopped(
        running.shutdown(Duration::from_millis(1)),
        StopKind::Deadline,
        "down",
    );
    disk.close().unwrap();
    assert_eq!(
        write_all(folder.path(), Vec::new()),
        lines()[error.report().written_records as usize..]
    );
}

#[test]
fn a_close_by_the_consumer_leaves_nothing_in_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let (producer, consumer, disk) = open(folder.path());
    let running = Workers::new().spawn(consumer.clone(), |_| Ok(())).unwrap();
    lines()
        .into_iter()
        .for_each(|line| producer.enqueue(line).unwrap());
    consumer.close();
    assert_eq!(
        (
            running.join().unwrap().written_records,
            disk.metrics().backlog_records
        ),
        (1001, 0)
    );
}

#[test]
fn closing_the_disk_first_is_a_success_only_if_it_has_no_backlog() {
    for has_backlog in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        let (producer, consumer, disk) = open(folder.path());
        let running = Workers::new()
            .spawn(consumer, |_| Err("down".into()))
            .unwrap();
        has_backlog.then(|| producer.enqueue("line".into()).unwrap());
        disk.close().unwrap();
        assert_eq!(
            running
                .join()
                .is_err_and(|error| error.to_string().contains("`Disk::close`")),
            has_backlog
        );
    }
}

#[test]
fn producers_get_the_cause_of_a_failure_during_the_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let (producer, consumer, disk) = open(folder.path());
    producer.enqueue("line".into()).unwrap();
    let running = Workers::new()
        .spawn(consumer, |_| Err(WriteError::fatal("401")))
        .unwrap();
    stopped(running.shutdown(HOUR), StopKind::Fatal, "401");
    disk.close().unwrap();
    assert!(producer.failure().unwrap().to_string().contains("401"));
}

#[test]
fn keys_keep_their_order_and_checkpoints_their_place_across_a_failed_run() {
    let folder = tempfile::tempdir().unwrap();
    let number = |line: &String| line.parse::<usize>().unwrap();
    let (written, letters, saved) = (Log::new(), Log::new(), Log::new());
    for is_first_run in [true, false] {
        let (producer, consumer, disk) = DiskBuilder::new(folder.path())
            .sync_interval(Duration::ZERO)
            .open(
                Builder::new()
                    .max_queue_size(64)
                    .max_batch_size(8)
                    .batch_by(move |line| number(line) % 7),
                Bytes,
            )
            .unwrap();
        if is_first_run {
            let tickets = lines()
                .into_iter()
                .map(|line| producer.enqueue_tracked(line));
            // They say that the rows are synced, so they need no worker.
            for ticket in Vec::from_iter(tickets) {
                ticket.unwrap().wait().unwrap();
            }
        }
        let (log, refused, checkpoints) = (written.clone(), letters.clone(), saved.clone());
        let (done, dead, writes) = (written.clone(), letters.clone(), Log::new());
        let running = Workers::new()
            .concurrency(4)
            .backoff(Duration::from_micros(100), Duration::from_millis(1))
            .dead_letters(move |rows: &[String], _| Ok(_ = refused.push(number(&rows[0]))))
            .checkpoints(
                move |line| Some(number(line)),
                move |at| {
                    let settled = [done.get(), dead.get()].concat();
                    assert!((0..=at).all(|row| settled.contains(&row)), "{at}");
                    Ok(_ = checkpoints.push(at))
                },
            )
            .spawn(consumer, move |rows| {
                let rows = Vec::from_iter(rows.iter().map(number));
                fail_if(writes.push(()) % 5 == 4, WriteError::busy("locked"))?;
                fail_if(
                    is_first_run && rows.contains(&300),
                    WriteError::fatal("401"),
                )?;
                fail_if(
                    rows.iter().any(|row| row % 100 == 50),
                    WriteError::refused("bad"),
                )?;
                rows.into_iter().for_each(|row| _ = log.push(row));
                Ok(())
            })
            .unwrap();
        let outcome = running.shutdown(HOUR);
        match is_first_run {
            true => drop(stopped(outcome, StopKind::Fatal, "401")),
            false => drop(outcome.unwrap()),
        }
        disk.close().unwrap();
    }
    for key in 0..7 {
        let rows = (key..1001).step_by(7).filter(|row| row % 100 != 50);
        assert!(rows.eq(written.get().into_iter().filter(|row| row % 7 == key)));
    }
    let mut letters = letters.get();
    letters.sort();
    assert_eq!(letters, Vec::from_iter((50..1001).step_by(100)));
    assert!(saved.get().is_sorted());
    assert_eq!(saved.get().last(), Some(&1000));
}
