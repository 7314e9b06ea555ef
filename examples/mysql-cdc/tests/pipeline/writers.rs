//! Writers that use XA, or that log their changes as SQL.

use mysql::prelude::Queryable;

use crate::support::fixture::{Fixture, connect, socket};
use crate::support::replay;

#[test]
fn an_xa_transaction_that_commits_in_one_phase_is_copied() {
    let mut db = Fixture::new("one_phase");
    db.sql("CREATE TABLE t (n INT)");
    db.run();
    for compression in ["OFF", "ON"] {
        db.sql(&format!(
            "SET binlog_transaction_compression = {compression}; XA START 'a b'; INSERT INTO t VALUES (1), (2);
             UPDATE t SET n = n + 2; XA END 'a b'; XA COMMIT 'a b' ONE PHASE"
        ));
    }
    assert_eq!(db.run().len(), 10);
    replay::assert_exact(&mut db);
}

#[test]
fn one_that_was_prepared_before_the_snapshot_stops_the_program_if_it_has_captured_rows() {
    for (name, in_chunks) in [("prepared", false), ("prepared_chunks", true)] {
        let mut db = Fixture::new(name);
        db.sql(&format!(
            "CREATE TABLE t (n INT PRIMARY KEY); CREATE TABLE other (n INT); CREATE USER {name};
             GRANT SELECT ON {name}.* TO {name}; GRANT RELOAD, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO {name}"
        ));
        let ids = ["t", "other", "undone"].map(|id| format!("'{name}', '{id}'"));
        for (id, insert) in ids
            .iter()
            .zip(["t VALUES (1)", "other VALUES (1)", "t VALUES (2)"])
        {
            let sql =
                format!("XA START {id}; INSERT INTO {name}.{insert}; XA END {id}; XA PREPARE {id}");
            connect().query_drop(sql).unwrap();
        }
        db.sql("FLUSH BINARY LOGS");
        db.configure(&format!(
            "poll.interval.ms=10\ntable.include.list={name}.t\nscan.incremental.snapshot.enabled={in_chunks}"
        ));
        let mut process = db.start_with(&db.url(name, &socket()), &[]);
        db.catch_up(&mut process);
        db.sql(&format!("XA COMMIT {}; XA ROLLBACK {}", ids[1], ids[2]));
        db.catch_up(&mut process);
        db.sql(&format!("XA COMMIT {}", ids[0]));
        process.fails_with("prepared before the snapshot has committed rows");
    }
}

fn logging_sql(database: &'static str) -> Fixture {
    let mut db = Fixture::new(database);
    db.sql(&format!(
        "CREATE TABLE t (n INT); INSERT INTO t VALUES (1); CREATE TABLE excluded (n INT PRIMARY KEY);
         CREATE DATABASE {database}_other; CREATE TABLE {database}_other.sums (n INT)"
    ));
    db.configure(&format!(
        "poll.interval.ms=10\ntable.include.list={database}.t"
    ));
    db
}

#[test]
fn a_statement_that_writes_only_what_is_not_captured_is_passed() {
    let mut db = logging_sql("sums");
    db.run();
    db.sql(
        "SET binlog_format = STATEMENT;
         REPLACE INTO `sums_other`.`sums` (n) SELECT CRC32(n) FROM `sums`.`t` /*checksum table*/;
         INSERT INTO excluded SELECT n FROM t; UPDATE excluded e JOIN t USING (n) SET e.n = 2;
         DELETE e FROM excluded e, t WHERE e.n > t.n; USE sums_other; UPDATE sums SET n = (SELECT MAX(n) FROM sums.t)",
    );
    assert_eq!(db.run(), [""; 0]);
}

#[test]
fn one_that_may_reach_a_captured_table_is_not() {
    for (database, setup, write) in [
        (
            "by_join",
            "DO 0",
            "UPDATE excluded e RIGHT JOIN t USING (n) SET t.n = 2",
        ),
        (
            "by_view",
            "CREATE VIEW v AS SELECT n FROM t",
            "UPDATE v SET n = 2",
        ),
        (
            "by_trigger",
            "CREATE TRIGGER g AFTER INSERT ON excluded FOR EACH ROW DELETE FROM t",
            "INSERT INTO excluded VALUES (1)",
        ),
        (
            "by_key",
            "INSERT INTO excluded VALUES (1); ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES excluded (n) ON DELETE CASCADE",
            "DELETE FROM excluded",
        ),
        (
            "by_function",
            "CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1",
            "INSERT INTO excluded VALUES (F())",
        ),
    ] {
        let mut db = logging_sql(database);
        db.sql(setup);
        db.run();
        db.sql(&format!("SET binlog_format = STATEMENT; {write}"));
        db.start().fails_with("binlog_format must be ROW");
    }
}
