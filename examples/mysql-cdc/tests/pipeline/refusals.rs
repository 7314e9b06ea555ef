//! What would give a wrong output stops the program, with a message that names the cause.

use std::fs;

use crate::fixture::{Fixture, socket};

/// A fixture with one table, and a checkpoint after its snapshot.
fn after_snapshot(database: &'static str) -> Fixture {
    let mut db = Fixture::new(database);
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)");
    db.catch_up(&mut db.start());
    db
}

#[test]
fn wrong_server_settings() {
    let mut db = Fixture::new("settings");
    for (name, wrong, right) in [
        ("binlog_format", "MIXED", "ROW"),
        ("binlog_row_image", "MINIMAL", "FULL"),
        ("binlog_row_metadata", "MINIMAL", "FULL"),
        ("binlog_transaction_compression", "ON", "OFF"),
    ] {
        db.sql(&format!("SET GLOBAL {name} = {wrong:?}"));
        (db.start()).fails_with(&format!("{name} is {wrong} and must be {right}"));
        db.sql(&format!("SET GLOBAL {name} = {right:?}"));
    }
}

#[test]
fn wrong_settings_in_a_writers_session() {
    for (database, setting, message) in [
        (
            "as_sql",
            "binlog_format = STATEMENT",
            "binlog_format must be ROW",
        ),
        (
            "minimal",
            "binlog_row_image = MINIMAL",
            "binlog_row_image must be FULL",
        ),
        (
            "packed",
            "binlog_transaction_compression = ON",
            "compression must be OFF",
        ),
    ] {
        let mut db = after_snapshot(database);
        db.sql(&format!("SET {setting}; UPDATE t SET n = 2"));
        db.start().fails_with(message);
    }
}

#[test]
fn an_xa_transaction() {
    let mut db = after_snapshot("xa");
    db.sql("XA START 'x'; DELETE FROM t; XA END 'x'; XA PREPARE 'x'; XA ROLLBACK 'x'");
    db.start().fails_with("XA transactions are not supported");
}

#[test]
fn a_database_that_has_no_consistent_snapshot() {
    let mut db = Fixture::new("unfit");
    db.sql("CREATE TABLE t (n INT) ENGINE MyISAM");
    db.start().fails_with("table t uses MyISAM");
    db.sql("DROP DATABASE unfit");
    db.start().fails_with("no database unfit");
}

#[test]
fn a_purged_binlog() {
    let mut db = after_snapshot("purged");
    let output = db.output();
    db.sql("DELETE FROM t; FLUSH BINARY LOGS");
    db.purge_old_binlogs();
    db.start().fails_with("If it was purged");
    assert_eq!(db.output(), output);
}

#[test]
fn a_checkpoint_that_cannot_be_trusted() {
    let mut db = after_snapshot("damaged");
    let (output, path) = (db.output(), db.path("out.checkpoint"));
    let good = fs::read_to_string(&path).unwrap();
    for (text, message) in [
        (&good[..40], "out.checkpoint: it is damaged"),
        (&good.replace(r#""pos": "#, r#""pos": 1"#), "it is damaged"),
        (r#"{"version": 2}"#, "it has version 2"),
        (
            include_str!("../fixtures/version-1.checkpoint"),
            "it holds database shop",
        ),
    ] {
        fs::write(&path, text).unwrap();
        db.start().fails_with(message);
    }
    fs::write(&path, good).unwrap();
    db.database = "another";
    db.start().fails_with("not database another");
    fs::remove_file(path).unwrap();
    db.start().fails_with("is not empty and has no checkpoint");
    assert_eq!(db.output(), output);
}

#[test]
fn an_output_that_is_not_ours() {
    let mut db = after_snapshot("foreign_output");
    let ours = db.output();
    for (bytes, message) in [
        (
            [&ours[..], b"a note\n"].concat(),
            "not written by this pipeline",
        ),
        (vec![b'x'; ours.len()], "not written by this pipeline"),
        (ours[..10].to_vec(), "it has 10 bytes"),
    ] {
        fs::write(db.path("out"), &bytes).unwrap();
        db.start().fails_with(message);
        assert_eq!(db.output(), bytes);
    }

    fs::write(db.path("out"), ours).unwrap();
    let mut first = db.start();
    db.sql("DELETE FROM t");
    db.catch_up(&mut first);
    db.start().fails_with("another process is writing it");
}

#[test]
fn a_bad_queue_setting() {
    let db = Fixture::new("misconfigured");
    db.configure("database.password=hunter2\nmax.queue.size=many");
    assert!(!db.start().fails_with("max.queue.size").contains("hunter2"));
}

#[test]
fn no_message_shows_the_password() {
    let db = Fixture::new("secrets");
    let url = |login| db.url(login, &socket());
    let wrong = url("root:hunter2");
    for (process, message) in [
        (db.start_with(&wrong, &[]), "Access denied"),
        (
            db.start_with(&url("root:1/hunter2"), &[]),
            "the URL must be",
        ),
        (
            db.start_with(&url("root:a@hunter2/"), &[]),
            "the URL must be",
        ),
        (db.start_with(&wrong, &[&wrong]), "unexpected argument"),
    ] {
        assert!(!process.fails_with(message).contains("hunter2"));
    }
}

#[test]
fn the_documented_privileges_are_enough() {
    let mut db = Fixture::new("granted");
    db.sql(
        "CREATE TABLE t (n INT); CREATE USER cdc IDENTIFIED BY 'p@ss';
         GRANT SELECT ON granted.* TO cdc",
    );
    let url = db.url("cdc:p%40ss", &socket());
    db.start_with(&url, &[]).fails_with("RELOAD");
    db.sql("GRANT RELOAD, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO cdc");
    let mut process = db.start_with(&url, &[]);
    db.catch_up(&mut process);
    db.sql("INSERT INTO t VALUES (1)");
    db.catch_up(&mut process);
}
