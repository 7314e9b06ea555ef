//! The snapshot is whole and consistent, and leaves other databases alone.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use mysql::prelude::Queryable;

use crate::support::fixture::{Fixture, connect, socket};
use crate::support::{replay, wait_until};

const REPLICATION: &str = "RELOAD, REPLICATION CLIENT, REPLICATION SLAVE ON *.*";

#[test]
fn the_documented_privileges_are_enough_with_or_without_lock_tables() {
    for (name, privileges) in [("granted", "SELECT, LOCK TABLES"), ("reader", "SELECT")] {
        let mut db = Fixture::new(name);
        db.sql(&format!(
            "CREATE TABLE t (n INT); CREATE USER {name} IDENTIFIED BY 'p@ss';
             GRANT {privileges} ON {name}.* TO {name}"
        ));
        let url = db.url(&format!("{name}:p%40ss"), &socket());
        db.start_with(&url, &[]).fails_with("privilege");
        db.sql(&format!("GRANT {REPLICATION} TO {name}"));
        let mut process = db.start_with(&url, &[]);
        db.catch_up(&mut process);
        db.sql("INSERT INTO t VALUES (1)");
        db.catch_up(&mut process);
        assert_eq!(process.log().contains("the whole server"), name == "reader");
    }
}

#[test]
fn grants_that_hide_tables_are_refused() {
    let mut db = Fixture::new("hidden");
    db.sql(&format!(
        "CREATE TABLE a (n INT); CREATE TABLE b (n INT, m INT); CREATE TABLE c (n INT);
         CREATE USER narrow; GRANT {REPLICATION} TO narrow;
         GRANT SELECT ON a TO narrow; GRANT SELECT (n) ON b TO narrow"
    ));
    let url = db.url("narrow", &socket());
    for list in ["", "hidden.*", "hidden.a,hidden.b", "hidden.a,hidden.c"] {
        db.configure(&format!("poll.interval.ms=10\ntable.include.list={list}"));
        db.start_with(&url, &[])
            .fails_with("GRANT SELECT ON `hidden`.*");
        assert!(db.output().is_empty());
    }

    db.configure("poll.interval.ms=10\ntable.include.list=hidden.a");
    db.catch_up(&mut db.start_with(&url, &[]));
    assert_eq!(db.events().len(), 1);
}

#[test]
fn a_hidden_table_cannot_join_the_list_either() {
    let mut db = Fixture::new("hidden_later");
    db.sql(&format!(
        "CREATE TABLE t (n INT); CREATE TABLE u (n INT); INSERT INTO u VALUES (1);
         CREATE USER later; GRANT {REPLICATION} TO later; GRANT SELECT ON t TO later"
    ));
    let url = db.url("later", &socket());
    db.configure("poll.interval.ms=10\ntable.include.list=hidden_later.t");
    db.catch_up(&mut db.start_with(&url, &[]));
    db.configure("poll.interval.ms=10\ntable.include.list=hidden_later.t,hidden_later.u");
    db.start_with(&url, &[])
        .fails_with("table u is missing or hidden");
    db.sql("GRANT SELECT ON u TO later");
    db.start_with(&url, &[]).fails_with("now capture u");
}

#[test]
fn a_grant_through_a_role_counts() {
    let mut db = Fixture::new("roles");
    db.sql(&format!(
        "CREATE TABLE t (n INT); CREATE ROLE copier; GRANT SELECT ON roles.* TO copier;
         GRANT {REPLICATION} TO copier; CREATE USER member DEFAULT ROLE copier"
    ));
    db.catch_up(&mut db.start_with(&db.url("member", &socket()), &[]));
    assert_eq!(db.events().len(), 1);
}

#[test]
fn a_long_query_in_another_database_is_not_waited_for() {
    let mut db = Fixture::new("polite");
    db.sql(
        "CREATE TABLE t (n INT); CREATE DATABASE polite_other;
         CREATE TABLE polite_other.r (n INT); INSERT INTO polite_other.r VALUES (1)",
    );
    let mut sleeper = connect();
    let id = sleeper.connection_id();
    let sleeping =
        thread::spawn(move || sleeper.query_drop("SELECT SLEEP(600) FROM polite_other.r"));
    let asleep = format!(
        "SELECT 1 FROM performance_schema.processlist WHERE id = {id} AND state = 'User sleep'"
    );
    wait_until("the query", || {
        db.conn.query_first::<u8, _>(&asleep).unwrap().is_some()
    });

    // A lock on the whole server would wait for the query, and hold up these two behind it.
    let mut process = db.start();
    db.catch_up(&mut process);
    db.sql(
        "SET lock_wait_timeout = 1; INSERT INTO polite_other.r VALUES (2); TABLE polite_other.r",
    );
    assert!(!sleeping.is_finished());
    assert!(!process.log().contains("waiting"));
    db.sql(&format!("KILL {id}"));
}

#[test]
fn an_open_transaction_on_a_captured_table_is_waited_for() {
    let mut db = Fixture::new("patient");
    db.sql("CREATE TABLE t (n INT); BEGIN; INSERT INTO t VALUES (1)");
    let mut process = db.start();
    process.wait_for("waiting for other sessions");
    db.sql("COMMIT");
    db.catch_up(&mut process);
    replay::assert_exact(&mut db);
}

#[test]
fn writers_that_never_pause_do_not_keep_the_snapshot_out() {
    let mut db = Fixture::new("crowded");
    db.sql("CREATE TABLE t (id SERIAL)");
    let stop = AtomicBool::new(false);
    let write = || {
        let mut conn = connect();
        while !stop.load(Relaxed) {
            for sql in [
                "BEGIN",
                "INSERT INTO crowded.t VALUES ()",
                "DO SLEEP(0.02 + RAND() / 20)",
                "COMMIT",
            ] {
                conn.query_drop(sql).unwrap();
            }
        }
    };

    let mut process = thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(write);
        }
        let _stop = StopOnDrop(&stop);
        wait_until("the writers", || {
            db.conn.query_first::<u64, _>("TABLE t").unwrap().is_some()
        });
        let mut process = db.start();
        process.wait_for("following the binlog");
        process
    });
    db.catch_up(&mut process);
    replay::assert_exact(&mut db);
}

pub struct StopOnDrop<'a>(pub &'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn parents_come_before_the_tables_that_refer_to_them() {
    let mut db = Fixture::new("family");
    db.sql(
        "CREATE TABLE c (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY REFERENCES c (id));
         CREATE TABLE a (b INT REFERENCES b (id), c INT REFERENCES c (id));
         INSERT INTO c VALUES (1); INSERT INTO b VALUES (1); INSERT INTO a VALUES (1, 1)",
    );
    let events = db.run();
    assert!(events[2]["ddl"].as_str().unwrap().contains("FOREIGN KEY"));
    replay::assert_replays(events, &mut db, "foreign_key_checks = 1");
}

#[test]
fn circles_and_cascades_replay_without_foreign_key_checks() {
    let mut db = Fixture::new("circle");
    db.sql(
        "CREATE TABLE a (id INT PRIMARY KEY, b INT);
         CREATE TABLE b (id INT PRIMARY KEY, a INT REFERENCES a (id) ON DELETE CASCADE);
         ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b (id);
         INSERT INTO a VALUES (1, NULL), (2, NULL); INSERT INTO b VALUES (1, 1), (2, 2);
         UPDATE a SET b = 1 WHERE id = 1",
    );
    db.run();
    db.sql("DELETE FROM a WHERE id = 2");
    db.run();
    replay::assert_exact(&mut db);
}

#[test]
fn odd_names_stay_names_and_a_servers_row_limit_does_not_apply() {
    let mut db = Fixture::new("odd");
    db.sql(
        "CREATE TABLE `a``b :c ?'` (`x:y ?` INT); INSERT INTO `a``b :c ?'` VALUES (1), (2);
         SET GLOBAL sql_select_limit = 1",
    );
    let events = db.run();
    db.sql("SET GLOBAL sql_select_limit = DEFAULT");
    assert_eq!(events[2]["source"]["table"], "a`b :c ?'");
    assert_eq!(events[2]["after"]["x:y ?"], 2);
}
