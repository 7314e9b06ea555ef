//! Each change is stored in JetStream once and in order, whatever stops.

use std::ops::Range;
use std::thread;
use std::time::Duration;

use async_nats::jetstream::stream::{Config, DiscardPolicy};
use serde_json::Value;

use crate::delivery::{ITEMS, fill};
use crate::support::broker::{Broker, STREAM};
use crate::support::fixture::{Fixture, socket};
use crate::support::relay::Relay;
use crate::support::{replay, wait_until};

fn setup(database: &'static str) -> (Fixture, Broker) {
    let mut db = Fixture::new(database);
    db.sql(ITEMS);
    let broker = Broker::behind(&mut db);
    (db, broker)
}

/// One transaction that inserts small rows.
fn insert(ids: Range<u64>) -> String {
    let rows = Vec::from_iter(ids.map(|id| format!("({id}, 'a')")));
    format!("INSERT INTO items VALUES {}", rows.join(","))
}

fn ids(broker: &Broker) -> Vec<u64> {
    let events = broker.events();
    events
        .iter()
        .filter_map(|event| event["after"]["id"].as_u64())
        .collect()
}

#[test]
fn each_line_is_a_message_on_its_tables_subject() {
    let (mut db, broker) = setup("subjects");
    db.sql("CREATE TABLE `a.b *>é` (n INT); INSERT INTO `a.b *>é` VALUES (1)");
    let target = std::mem::replace(&mut db.target, "out".to_owned());
    db.run();
    db.target = target;
    broker.run(&mut db);
    db.sql("INSERT INTO items VALUES (1, 'a'); TRUNCATE items; DROP TABLE items, `a.b *>é`");
    broker.run(&mut db);
    db.target = "out".to_owned();
    db.run();

    let (subjects, events): (Vec<_>, Vec<_>) = broker.messages().into_iter().unzip();
    let (odd, items) = ("CDC.subjects.a%2Eb%20%2A%3E%C3%A9", "CDC.subjects.items");
    assert_eq!(subjects, [odd, items, odd, items, items, "CDC.subjects"]);
    let timeless = |mut event: Value| {
        event["stream"].take();
        event["ts_ms"].take();
        event["source"]["ts_ms"].take();
        event
    };
    assert!(
        events
            .into_iter()
            .map(timeless)
            .eq(db.events().into_iter().map(timeless))
    );
}

#[test]
fn sigkills_and_pauses_longer_than_the_brokers_memory_for_duplicates() {
    let (mut db, broker) = setup("killed");
    let duplicate_window = Duration::from_millis(100);
    broker.create(Config {
        duplicate_window,
        ..Config::default()
    });
    db.configure("poll.interval.ms=10\nmax.batch.size=50");
    broker.run(&mut db);
    db.sql(&insert(0..1500));
    db.sql("SET binlog_transaction_compression = ON");
    db.sql(&insert(1500..2500));
    for id in 2500..3000 {
        db.sql(&insert(id..id + 1));
    }

    while broker.last_sequence() < 2800 {
        let known = broker.last_sequence();
        let process = db.start();
        wait_until("more messages", || broker.last_sequence() > known + 150);
        process.kill();
        thread::sleep(2 * duplicate_window);
    }
    broker.run(&mut db);
    assert_eq!(ids(&broker), Vec::from_iter(0..3000));
}

#[test]
fn a_checkpoint_that_is_behind_the_stream_even_if_the_messages_are_gone() {
    let (mut db, broker) = setup("behind");
    broker.run(&mut db);
    let early = broker.checkpoint();
    db.sql(&insert(0..5));
    broker.run(&mut db);

    broker.set_checkpoint(&early);
    db.configure("table.exclude.list=behind.items");
    db.start().fails_with("the table lists cannot change yet");
    db.configure("poll.interval.ms=10\nmax.batch.size=2");
    db.sql(&insert(5..7));
    broker.run(&mut db);
    assert_eq!(ids(&broker), Vec::from_iter(0..7));

    broker.set_checkpoint(&early);
    broker.with_stream(async |stream| stream.purge().await.unwrap());
    db.sql(&insert(7..9));
    broker.run(&mut db);
    assert_eq!(ids(&broker), [7, 8]);
}

#[test]
fn half_a_snapshot_is_purged_and_half_a_transaction_is_completed() {
    let (mut db, broker) = setup("halved");
    db.sql(&fill(0, 2));
    let (process, relay) = Relay::start(&db, 1 << 20, &[]);
    wait_until("half the snapshot", || broker.last_sequence() > 30);
    process.kill();
    drop(relay);
    let void = broker.events()[0]["stream"].clone();
    db.sql("DELETE FROM items WHERE id < 10");
    broker.run(&mut db);

    let known = broker.last_sequence();
    db.sql(&fill(1000, 2));
    let (process, relay) = Relay::start(&db, 1 << 20, &[]);
    wait_until("half the transaction", || {
        broker.last_sequence() > known + 30
    });
    drop(relay);
    process.fails_with("lost the connection to the server");
    assert!(broker.last_sequence() < known + 128);
    broker.run(&mut db);

    let events = broker.events();
    assert!(events.iter().all(|event| event["stream"] != void));
    replay::assert_replays(events, &mut db, "foreign_key_checks = 0");
}

#[test]
fn restarts_of_the_broker_are_ridden_out_while_the_queue_pushes_back() {
    let (mut db, mut broker) = setup("restarted");
    db.configure("poll.interval.ms=10\nmax.queue.size=200\nmax.batch.size=100");
    let mut process = db.start();
    broker.catch_up(&mut db, &mut process);

    // The broker goes away while it is idle, and then while messages are under way.
    broker.stop("TERM");
    db.sql(&insert(0..4000));
    wait_until("a full queue", || {
        process.gauge("QueueRemainingCapacity") == 0
    });
    process.wait_for("trying again");
    broker.start(&[]);
    wait_until("some messages", || broker.last_sequence() > 500);
    broker.stop("KILL");
    db.sql(&insert(4000..5000));
    wait_until("a full queue", || {
        process.gauge("QueueRemainingCapacity") == 0
    });
    broker.start(&[]);

    broker.catch_up(&mut db, &mut process);
    process.interrupt();
    assert_eq!(ids(&broker), Vec::from_iter(0..5000));
}

#[test]
fn messages_that_a_frozen_broker_stores_late_are_not_sent_again() {
    let (mut db, broker) = setup("frozen");
    let mut process = db.start();
    broker.catch_up(&mut db, &mut process);
    db.sql(&insert(0..1));
    broker.catch_up(&mut db, &mut process);
    broker.signal("STOP");
    db.sql(&insert(1..100));
    process.wait_for("trying again");
    broker.signal("CONT");
    broker.catch_up(&mut db, &mut process);
    assert_eq!(ids(&broker), Vec::from_iter(0..100));
}

#[test]
fn a_full_stream_is_waited_for() {
    let (mut db, broker) = setup("brimful");
    broker.create(Config {
        max_messages: 6,
        discard: DiscardPolicy::New,
        ..Config::default()
    });
    db.sql(&insert(0..9));
    let mut process = db.start();
    process.wait_for("maximum messages exceeded");
    assert_eq!(ids(&broker), [0, 1, 2, 3, 4]);
    broker.with_stream(async |stream| stream.purge().await.unwrap());
    broker.catch_up(&mut db, &mut process);
    assert_eq!(ids(&broker), [5, 6, 7, 8]);
}

#[test]
fn ctrl_c_does_not_wait_for_a_broker_that_is_down() {
    let (mut db, mut broker) = setup("impatient");
    let mut process = db.start();
    broker.catch_up(&mut db, &mut process);
    broker.stop("TERM");
    db.sql(&insert(0..3));
    process.wait_for("trying again");
    process.signal("INT");
    process.fails_with("the next run sends the rest");
    db.start().fails_with("cannot connect to the broker");
    broker.start(&[]);
    broker.run(&mut db);
    assert_eq!(ids(&broker), [0, 1, 2]);
}

#[test]
fn a_row_that_is_too_large_is_named_and_its_table_can_be_left_out() {
    for (database, max_message_size, bytes, limit) in [
        ("too_large", -1, 2 << 20, "the broker's max_payload"),
        ("too_long", 5000, 5000, "the stream's max_msg_size"),
    ] {
        let (mut db, broker) = setup(database);
        broker.create(Config {
            max_message_size,
            ..Config::default()
        });
        db.sql("CREATE TABLE large LIKE items");
        broker.run(&mut db);
        db.sql(&format!(
            "BEGIN; {}; INSERT INTO large VALUES (1, 'a'), (2, REPEAT('a', {bytes})); {}; COMMIT",
            insert(0..1),
            insert(3..5)
        ));
        for _ in 0..2 {
            assert!(
                db.start()
                    .fails_with(limit)
                    .contains("a change to large at binlog.")
            );
            assert_eq!(ids(&broker), [0, 1]);
        }
        db.configure("poll.interval.ms=10\ntable.exclude.list=.*large");
        broker.run(&mut db);
        assert_eq!(ids(&broker), [0, 1, 3, 4]);
    }
}

#[test]
fn a_stream_that_others_write_to_is_refused_and_left_as_it_is() {
    let (mut db, broker) = setup("shared");
    let intrude = || {
        broker.with(async |jetstream| {
            let ack = jetstream
                .publish(format!("{STREAM}.note"), "{}".into())
                .await;
            ack.unwrap().await.unwrap()
        })
    };
    broker.create(Config::default());
    intrude();
    db.start()
        .fails_with("it is not empty and has no checkpoint");
    assert_eq!(broker.messages().len(), 1);

    broker.with_stream(async |stream| stream.purge().await.unwrap());
    let mut process = db.start();
    broker.catch_up(&mut db, &mut process);
    intrude();
    db.sql(&insert(0..3));
    process.fails_with("not written by this pipeline");
    db.start().fails_with("not written by this pipeline");
    assert_eq!(ids(&broker), [0; 0]);
}

#[test]
fn a_stream_of_other_subjects_or_another_database_is_refused() {
    let (mut db, broker) = setup("mismatched");
    let config = Config {
        name: STREAM.to_owned(),
        subjects: vec!["orders".to_owned()],
        ..Config::default()
    };
    broker.with(async |jetstream| jetstream.create_stream(config).await.unwrap());
    db.start().fails_with("its subjects must include CDC.>");
    broker.with(async |jetstream| jetstream.delete_stream(STREAM).await.unwrap());
    broker.run(&mut db);
    db.database = "another";
    db.start().fails_with("not database another");
}

#[test]
fn a_second_run_takes_over() {
    let (mut db, broker) = setup("rivals");
    let mut first = db.start();
    broker.catch_up(&mut db, &mut first);
    let mut second = db.start();
    second.wait_for("following the binlog");
    db.sql(&insert(0..500));
    first.fails_with("another process has taken over");
    broker.catch_up(&mut db, &mut second);
    assert_eq!(ids(&broker), Vec::from_iter(0..500));
}

#[test]
fn a_deleted_stream_stops_the_run_and_the_next_takes_a_snapshot() {
    let (mut db, broker) = setup("deleted");
    db.sql(&insert(0..2));
    let mut process = db.start();
    broker.catch_up(&mut db, &mut process);
    broker.with(async |jetstream| jetstream.delete_stream(STREAM).await.unwrap());
    db.sql(&insert(2..3));
    process.fails_with("the stream was deleted");
    broker.run(&mut db);
    assert_eq!(ids(&broker), [0, 1, 2]);
}

#[test]
fn a_stream_that_ends_before_its_checkpoint_is_refused() {
    let (mut db, broker) = setup("forgetful");
    db.sql(&insert(0..2));
    broker.run(&mut db);
    let checkpoint = broker.checkpoint();
    broker.with(async |jetstream| jetstream.delete_stream(STREAM).await.unwrap());
    broker.create(Config::default());
    db.sql(&insert(2..3));
    db.start()
        .fails_with("the stream ends at message 0, but 3 were stored");
    assert_eq!(broker.last_sequence(), 0);
    assert_eq!(broker.checkpoint(), checkpoint);
}

#[test]
fn a_password_is_used_and_never_shown() {
    let (mut db, mut broker) = setup("guarded");
    broker.stop("TERM");
    broker.start(&["--user=cdc", "--pass=p@ss"]);
    let address = broker.address();
    for (login, stream, message) in [
        ("cdc:hunter2", STREAM, "authorization violation"),
        ("cdc:hunter2", "a.b", "the output must be"),
        ("cdc:hunter2", "", "the output must be"),
    ] {
        db.target = format!("nats://{login}@{address}/{stream}");
        assert!(!db.start().fails_with(message).contains("hunter2"));
    }
    db.target = format!("nats://cdc:p%40ss@{address}/{STREAM}");
    let mut process = db.start();
    process.wait_for("following the binlog");
    process.interrupt();
}

#[test]
fn tls_to_the_broker() {
    let (mut db, mut broker) = setup("sealed");
    db.sql(&insert(0..2));
    db.target = db.target.replace("nats://", "tls://");
    db.start().fails_with("cannot connect to the broker");
    broker.stop("TERM");
    let [cert, key] = ["server.pem", "server.key"].map(|name| socket().with_file_name(name));
    broker.start(&[
        "--tlscert",
        cert.to_str().unwrap(),
        "--tlskey",
        key.to_str().unwrap(),
    ]);
    broker.run(&mut db);
    assert_eq!(ids(&broker), [0, 1]);
}

#[test]
fn limits_that_drop_the_oldest_messages_are_warned_of_and_deny_purge_is_no_obstacle() {
    let (mut db, broker) = setup("limited");
    broker.create(Config {
        max_messages: 100_000,
        deny_purge: true,
        ..Config::default()
    });
    db.sql(&insert(0..1000));
    db.configure("max.queue.size=10");
    let mut process = db.start_with(&db.url("root", &socket()), &["--sink-delay-ms=100"]);
    process.wait_for("max_msgs with discard: old");
    wait_until("some of the snapshot", || broker.last_sequence() > 0);
    process.kill();
    db.start().fails_with("the stream has deny_purge");
}

fn restart_with(broker: &mut Broker, db: &Fixture, configuration: &str) {
    std::fs::write(db.path("nats.conf"), configuration).unwrap();
    broker.stop("TERM");
    broker.start(&["--config", db.path("nats.conf").to_str().unwrap()]);
}

#[test]
fn a_message_that_is_too_large_for_the_file_store_is_named() {
    let (mut db, mut broker) = setup("enormous");
    restart_with(&mut broker, &db, "max_payload: 64MB");
    db.sql("CREATE TABLE big (text LONGTEXT)");
    broker.run(&mut db);
    db.sql("INSERT INTO big VALUES (REPEAT('x', 33 << 20))");
    db.start().fails_with("a change to big");
}

#[test]
fn a_denied_request_is_not_taken_for_wrong_subjects() {
    let (db, mut broker) = setup("denied");
    let users = r#"authorization { users = [{user: u, password: p, permissions: {publish: {deny: "$JS.API.STREAM.NAMES"}}}] }"#;
    restart_with(&mut broker, &db, &format!("{users}\nno_auth_user: u"));
    db.start()
        .fails_with("needs permission for $JS.API.STREAM.NAMES");
}
