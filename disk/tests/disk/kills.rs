//! A process that is killed at random, again and again.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use super::*;

const FOLDER: &str = "KILLED_FOLDER";
const FIRST_ID: &str = "KILLED_FIRST_ID";

/// Prints each id when it is synced, and when it is written to the sink.
fn run_until_killed(folder: &Path, first: u64) {
    let disk = limited(folder, 256 * KIB).sync_interval(Duration::from_millis(10));
    let (producer, consumer, _disk) = disk.open(batches_of(100), Bytes).unwrap();
    std::thread::spawn(move || {
        for start in (first..).step_by(250) {
            producer
                .enqueue_batch(&mut (start..start + 250).map(|id| format!("{id:050}")).collect())
                .unwrap();
            producer.flush().unwrap();
            println!("\nsynced {start} {}", start + 250);
        }
    });
    while let Ok(batch) = consumer.next_batch() {
        println!("\nwritten {}", batch.join(" "));
        batch.ack();
    }
}

#[test]
fn no_synced_record_is_lost_or_out_of_order() {
    if let (Some(folder), Ok(first)) = (std::env::var_os(FOLDER), std::env::var(FIRST_ID)) {
        return run_until_killed(folder.as_ref(), first.parse().unwrap());
    }
    let (folder, mut rng) = (tempdir().unwrap(), fastrand::Rng::with_seed(9));
    let (mut synced, mut written) = (Vec::new(), Vec::<Vec<u64>>::new());
    for round in 0..20u64 {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args([
                "--exact",
                std::thread::current().name().unwrap(),
                "--nocapture",
            ])
            .env(FOLDER, folder.path())
            .env(FIRST_ID, (round << 32).to_string())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut output, mut text) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        for _ in 0..rng.usize(..200) {
            assert!(
                output.read_line(&mut text).unwrap() > 0,
                "it has ended by itself"
            );
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..20_000)));
        child.kill().unwrap();
        output.read_to_string(&mut text).unwrap();
        child.wait().unwrap();
        let mut own = Vec::new();
        for line in text
            .split_inclusive('\n')
            .filter_map(|line| line.strip_suffix('\n'))
        {
            let ids = || line.split(' ').skip(1).map(|id| id.parse::<u64>().unwrap());
            match line.split(' ').next() {
                Some("synced") => synced.extend(ids().min().unwrap()..ids().max().unwrap()),
                Some("written") => own.extend(ids()),
                _ => {}
            }
        }
        written.push(own);
    }
    let (rest, metrics) = backlog(open(&folder));
    written.push(rest.iter().map(|id| id.parse().unwrap()).collect());
    assert!(written.iter().all(|run| run.is_sorted_by(|a, b| a < b)));
    let written = std::collections::BTreeSet::from_iter(written.concat());
    assert!(synced.len() > 10_000 && synced.iter().all(|id| written.contains(id)));
    assert_eq!(
        (metrics.damaged_records, files(&folder, "kept").len()),
        (0, 0)
    );
}
