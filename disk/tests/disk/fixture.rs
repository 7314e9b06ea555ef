//! A folder of format version 1, which every later release must open. Never write it anew.

use super::*;

#[test]
fn version_1_opens_whole() {
    let folder = copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/version-1"));
    let (producer, consumer, disk) = limited(&folder, 64 * KIB)
        .open(batches_of(1000), Bytes)
        .unwrap();
    producer.enqueue("new".into()).unwrap();
    drop(producer);
    let batches = Vec::from_iter(consumer.into_iter().map(|batch| batch.unwrap().to_vec()));
    let odd = ["", "é\n\0"].map(String::from).to_vec();
    assert_eq!(
        batches,
        [rows(95..200), odd, rows(200..210), vec!["new".into()]]
    );
    let metrics = disk.metrics();
    assert_eq!(
        (
            metrics.recovered_records,
            metrics.damaged_records,
            metrics.torn_bytes
        ),
        (117, 0, 40)
    );
    assert_eq!(metrics.kept_bytes, 8 * 272);
}
