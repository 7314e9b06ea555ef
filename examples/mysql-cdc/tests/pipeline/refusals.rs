//! What would give a wrong output stops the program, with a message that names the cause.

use std::fs;

use mysql::prelude::Queryable;

use crate::support::fixture::{Fixture, connect, socket};
use crate::support::replay;

/// A fixture with one table, and a checkpoint after its snapshot.
fn after_snapshot(database: &'static str) -> Fixture {
    let mut db = Fixture::new(database);
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)");
    db.catch_up(&mut db.start());
    db
}

/// Follows the advice of a stop, which has to give a right copy.
pub fn take_a_new_snapshot(db: &mut Fixture) {
    db.start_anew();
    db.run();
    replay::assert_exact(db);
}

#[test]
fn wrong_server_settings() {
    let mut db = Fixture::new("settings");
    for (name, wrong, right) in [
        ("binlog_format", "MIXED", "ROW"),
        ("binlog_row_image", "MINIMAL", "FULL"),
        ("binlog_row_metadata", "MINIMAL", "FULL"),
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
    ] {
        let mut db = after_snapshot(database);
        db.sql(&format!("SET {setting}; UPDATE t SET n = 2"));
        assert!(
            db.start()
                .fails_with(message)
                .contains("take a new snapshot")
        );
        take_a_new_snapshot(&mut db);
    }
}

#[test]
fn a_rollback_beside_a_table_with_no_transactions_is_no_cause_if_rows_are_logged() {
    let mut db = after_snapshot("undone");
    db.sql(
        "CREATE DATABASE undone_other; CREATE TABLE undone_other.m (n INT) ENGINE MyISAM;
         SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL enforce_gtid_consistency = OFF; SET GLOBAL gtid_mode = OFF_PERMISSIVE;
         BEGIN; INSERT INTO t VALUES (2, 2); SAVEPOINT s; INSERT INTO t VALUES (3, 3);
         INSERT INTO undone_other.m VALUES (1); ROLLBACK TO s; COMMIT",
    );
    db.run();
    // With these on, the server would not have sent that transaction.
    db.sql("SET GLOBAL enforce_gtid_consistency = ON; SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = ON");
    replay::assert_exact(&mut db);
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
    take_a_new_snapshot(&mut db);
}

#[test]
fn a_binlog_that_was_reset_under_the_checkpoint() {
    // The old file and the new then have the same name, and nearly the same age.
    connect().query_drop("RESET BINARY LOGS AND GTIDS").unwrap();
    let mut db = after_snapshot("was_reset");
    let (output, checkpoint) = (db.output(), db.checkpoint());
    db.sql("RESET BINARY LOGS AND GTIDS");
    db.start().fails_with("the server's binlog was reset");

    // The same statements end at the same offset, so the server has no objection of its own.
    db.sql(
        "SET sql_log_bin = 0; DROP DATABASE was_reset; SET sql_log_bin = 1;
         CREATE DATABASE was_reset; USE was_reset;
         CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (2, 2)",
    );
    assert_eq!(db.position(), checkpoint["position"]);
    db.sql("INSERT INTO t VALUES (3, 3)");
    db.start().fails_with("the server's binlog was reset");
    assert_eq!((db.output(), db.checkpoint()), (output, checkpoint));
    take_a_new_snapshot(&mut db);
}

#[test]
fn a_binlog_that_is_reset_under_the_running_program() {
    for (database, next) in [("is_reset", "DO 0"), ("is_rotated", "FLUSH BINARY LOGS")] {
        connect().query_drop("RESET BINARY LOGS AND GTIDS").unwrap();
        let mut db = after_snapshot(database);
        db.sql("INSERT INTO t VALUES (2, 2)");
        let mut process = db.start();
        db.catch_up(&mut process);
        db.sql(&format!(
            "RESET BINARY LOGS AND GTIDS; INSERT INTO t VALUES (3, 3); {next}"
        ));
        process.fails_with("reset");
    }
}

#[test]
fn a_table_that_a_statement_fills_without_logging_its_rows() {
    let mut db = after_snapshot("filled");
    db.sql(
        "SET binlog_format = STATEMENT; CREATE DATABASE filled_other; USE filled_other;
         CREATE TABLE c SELECT * FROM filled.t; INSERT INTO c VALUES (2, 2)",
    );
    assert_eq!(db.run(), [""; 0]);
    db.sql("CREATE TABLE filled.c SELECT * FROM c");
    db.start().fails_with("binlog_format must be ROW");
}

#[test]
fn a_checkpoint_that_cannot_be_trusted() {
    let mut db = after_snapshot("damaged");
    let (output, path) = (db.output(), db.path("out.checkpoint"));
    let good = fs::read_to_string(&path).unwrap();
    for (text, message) in [
        (&good[..40], "out.checkpoint: it is damaged"),
        (&good.replace(r#""pos": "#, r#""pos": 1"#), "it is damaged"),
        (r#"{"version": 3}"#, "it has version 3"),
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
fn a_setting_that_would_change_what_is_copied() {
    let mut db = Fixture::new("fixed");
    db.sql("CREATE TABLE t (secret INT); INSERT INTO t VALUES (1)");
    for (key, value) in [
        ("column.exclude.list", "fixed.t.secret"),
        ("debezium.column.mask.with.12.chars", "fixed.t.secret"),
        ("DEBEZIUM_SOURCE_SNAPSHOT_MODE", "no_data"),
        ("scan.startup.mode", "latest-offset"),
        ("table-name", "t"),
        ("table.blacklist", "fixed.t"),
        ("database.include.list", "fixed,other"),
        ("transforms", "mask"),
    ] {
        for settings in [
            format!("{key}={value}"),
            format!(r#"{{"config": {{"{key}": "{value}"}}}}"#),
        ] {
            db.configure(&settings);
            db.start()
                .fails_with(&format!("{key}: this changes what is copied"));
        }
    }
    assert!(db.output().is_empty());
    db.configure("poll.interval.ms=10\nsnapshot.mode=Initial\ndatabase.include.list=fixed\ncolumn.exclude.list=");
    db.run();
    replay::assert_exact(&mut db);
}

/// `.ci/deep mysql` runs this on MySQL 8.4 too.
#[test]
fn cascades_unless_the_server_logs_them() {
    let mut db = Fixture::narrow("cascades");
    let cascade = "ALTER TABLE child ADD CONSTRAINT k FOREIGN KEY (n) REFERENCES parent (n) ON DELETE CASCADE";
    db.sql(&format!(
        "CREATE TABLE parent (n INT PRIMARY KEY); CREATE TABLE child (n INT PRIMARY KEY);
         INSERT INTO parent VALUES (1), (2), (3); INSERT INTO child TABLE parent; {cascade}"
    ));
    if db.conn.server_version() < (9, 6, 0) {
        db.start()
            .fails_with("the foreign key k changes rows of table child");
        assert!(db.output().is_empty());
        db.configure("poll.interval.ms=10\ntable.exclude.list=cascades.child");
        db.run();
        db.configure("poll.interval.ms=10\nscan.newly-added-table.enabled=true");
        db.sql("ALTER TABLE child DROP FOREIGN KEY k");
        let mut process = db.start();
        db.catch_up(&mut process);
        db.sql(&format!("{cascade}; DELETE FROM parent WHERE n = 1"));
        process.fails_with("drop the key, and add it again without the cascade");
        db.sql("ALTER TABLE child DROP FOREIGN KEY k; ALTER TABLE child ADD FOREIGN KEY (n) REFERENCES parent (n)");
    } else {
        db.run();
        db.sql("DELETE FROM parent WHERE n = 1");
    }
    db.run();
    replay::assert_exact(&mut db);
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
