//! Writers that use XA, or that log their changes as SQL.

use mysql::prelude::Queryable;

use crate::refusals::take_a_new_snapshot;
use crate::support::fixture::{Fixture, connect};
use crate::support::replay;

fn prepare(id: &str, write: &str) {
    let sql = format!("XA START '{id}'; {write}; XA END '{id}'; XA PREPARE '{id}'");
    connect().query_drop(sql).unwrap();
}

#[test]
fn the_rows_of_an_xa_transaction_come_at_its_commit_or_never() {
    let mut db = Fixture::narrow("two_phases");
    db.sql("CREATE TABLE t (n INT, text LONGTEXT)");
    let mut process = db.start();
    db.catch_up(&mut process);
    // A large one is not kept in memory.
    for (compression, length) in [("OFF", 1), ("ON", 1), ("OFF", 2_000_000), ("ON", 2_000_000)] {
        for (end, rows) in [
            ("COMMIT 'a b'", 2),
            ("ROLLBACK 'a b'", 0),
            ("COMMIT 'a b' ONE PHASE", 2),
        ] {
            let known = db.events().len();
            db.sql(&format!(
                "SET binlog_transaction_compression = {compression}; XA START 'a b';
                 INSERT INTO t VALUES (0, REPEAT('x', {length})); UPDATE t SET n = 1, text = '' WHERE n = 0; XA END 'a b'"
            ));
            if !end.ends_with("PHASE") {
                db.sql("XA PREPARE 'a b'");
                db.catch_up(&mut process);
                assert_eq!(db.events().len(), known);
            }
            db.sql(&format!("XA {end}"));
            db.catch_up(&mut process);
            assert_eq!(db.events().len(), known + rows);
        }
    }
    replay::assert_exact(&mut db);
}

#[test]
fn so_do_those_of_one_that_was_prepared_before_the_snapshot_or_the_run() {
    for (name, in_chunks) in [("prepared", false), ("prepared_chunks", true)] {
        let mut db = Fixture::narrow(name);
        db.sql(&format!(
            "CREATE TABLE t (n INT PRIMARY KEY); REVOKE LOCK TABLES ON {name}.* FROM {name}"
        ));
        let insert = |n: u8| {
            prepare(
                &format!("x{n}"),
                &format!("INSERT INTO {name}.t VALUES ({n})"),
            )
        };
        (1..=3).for_each(insert);
        db.sql("FLUSH BINARY LOGS");
        db.configure(&format!(
            "poll.interval.ms=10\nscan.incremental.snapshot.enabled={in_chunks}"
        ));
        db.run();
        db.sql("XA COMMIT 'x1'; XA ROLLBACK 'x2'");
        prepare("x1", &format!("INSERT INTO {name}.t VALUES (4)"));
        assert_eq!(db.run().len(), 1);
        db.sql("XA COMMIT 'x3'; XA COMMIT 'x1'");
        assert_eq!(db.run().len(), 2);
        replay::assert_exact(&mut db);
    }
}

#[test]
fn one_whose_start_is_purged_has_to_be_named() {
    let mut db = Fixture::narrow("xa_purged");
    db.sql("CREATE TABLE t (n INT); CREATE DATABASE xa_other; CREATE TABLE xa_other.t (n INT)");
    prepare("ab", "INSERT INTO xa_other.t VALUES (1)");
    db.sql("FLUSH BINARY LOGS");
    db.run();
    db.purge_old_binlogs();
    db.sql("XA COMMIT 'ab'; INSERT INTO t VALUES (1)");
    db.start().fails_with("add xa.X6162X1 to harmless.list");
    db.configure("poll.interval.ms=10\nharmless.list=xa.X6162X1");
    db.run();
    prepare("ab", "INSERT INTO xa_purged.t VALUES (2)");
    db.run();
    db.sql("XA COMMIT 'ab'");
    db.run();
    replay::assert_exact(&mut db);
}

/// The user cannot see what the other database has.
fn logging_sql(database: &'static str, setup: &str) -> Fixture {
    let mut db = Fixture::narrow(database);
    db.sql(&format!(
        "CREATE TABLE t (n INT); INSERT INTO t VALUES (1); CREATE DATABASE {database}_other; USE {database}_other;
         CREATE TABLE sums (n INT PRIMARY KEY); {setup}"
    ));
    db.run();
    db.sql("SET binlog_format = STATEMENT");
    db
}

#[test]
fn a_statement_passes_if_it_has_not_used_the_database_or_its_table_is_named() {
    let mut db = logging_sql(
        "sums",
        "CREATE TABLE plain (n INT); CREATE TABLE child (n INT, FOREIGN KEY (n) REFERENCES sums (n))",
    );
    db.sql("INSERT INTO plain VALUES (1)");
    assert_eq!(db.run(), [""; 0]);
    let mut names = String::new();
    for (name, sql) in [
        (
            "sums_other.sums",
            "REPLACE INTO `sums` (n) SELECT n FROM `sums`.`t` /*checksum table*/",
        ),
        (
            "sums_other.child",
            "SET binlog_format = MIXED; INSERT INTO child VALUES (1)",
        ),
    ] {
        db.sql(sql);
        db.start()
            .fails_with(&format!("add {name} to harmless.list"));
        names += &format!("{name},");
        db.configure(&format!("poll.interval.ms=10\nharmless.list={names}"));
        assert_eq!(db.run(), [""; 0]);
    }
}

#[test]
fn one_that_may_reach_a_captured_table_does_not() {
    for (database, setup, write) in [
        (
            "by_join",
            "DO 0",
            "UPDATE sums RIGHT JOIN by_join.t USING (n) SET t.n = 2",
        ),
        (
            "by_view",
            "CREATE VIEW v AS TABLE by_view.t",
            "USE by_view; UPDATE by_view_other.v SET n = 2",
        ),
        (
            "by_function",
            "DO 0",
            "USE by_function; INSERT INTO by_function_other.sums VALUES (by_function_other.f())",
        ),
        (
            "by_trigger",
            "CREATE TRIGGER g AFTER INSERT ON sums FOR EACH ROW DELETE FROM by_trigger.t",
            "USE by_trigger; INSERT INTO by_trigger_other.sums VALUES (1)",
        ),
    ] {
        let mut db = logging_sql(database, setup);
        let function = format!(
            "CREATE FUNCTION f() RETURNS INT DETERMINISTIC BEGIN DELETE FROM {database}.t; RETURN 1; END"
        );
        db.conn.query_drop(function).unwrap();
        db.sql(write);
        db.start().fails_with("Set that, and take a new snapshot");
        db.sql(&format!("SET binlog_format = ROW; USE {database}"));
        take_a_new_snapshot(&mut db);
    }
}
