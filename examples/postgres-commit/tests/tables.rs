//! Trouble with one table leaves the others alone. These tests are apart from `faults.rs`, which
//! crashes the server.

mod common;

use std::ops::Range;

use postgres_commit::connection::connect;
use postgres_commit::table::{Row, Table};
use postgres_commit::{Error, Pending, Store};
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use common::{create, database, in_time, until};

async fn new_table(client: &Client, name: &str) -> Table {
    let table = Table::new(name).unwrap();
    create(client, &table).await;
    table
}

async fn submit(store: &Store, table: &Table, ids: Range<i64>) -> Vec<Pending> {
    let mut pending = Vec::new();
    for id in ids {
        let key = format!("key {}", id % 7);
        let row = Row { id, key, amount: 1 };
        pending.push(store.submit(table, row).await.unwrap());
    }
    pending
}

async fn commit(pending: Vec<Pending>) {
    for row in pending {
        row.committed().await.unwrap();
    }
}

async fn assert_holds(client: &Client, table: &Table, ids: Range<i64>) {
    let query = format!("SELECT id FROM {table} ORDER BY position");
    let stored: Vec<i64> = client.query_scalar(&query, &[]).await.unwrap();
    assert_eq!(stored, Vec::from_iter(ids));
}

async fn run_past_a_lock(workers: usize) {
    let client = connect(&database()).await.unwrap();
    let locked = new_table(&client, &format!("locked_{workers}")).await;
    let users = new_table(&client, &format!("users_{workers}")).await;
    let orders = new_table(&client, &format!("orders_{workers}")).await;
    let store = Store::start(&database(), workers);
    let lock = format!("BEGIN; LOCK {locked}");
    client.batch_execute(&lock).await.unwrap();

    let mut held = submit(&store, &locked, 0..100).await;
    let waiters =
        format!("SELECT FROM pg_locks WHERE relation = '{locked}'::regclass AND NOT granted");
    // Each round meets another attempt at the locked table, whose rows grow to more than a batch.
    for round in 0..3 {
        until(async || client.query(&waiters, &[]).await.unwrap().len() == 1).await;
        held.extend(submit(&store, &locked, 100 + round * 400..500 + round * 400).await);
        for table in [&users, &orders] {
            commit(submit(&store, table, round * 3000..(round + 1) * 3000).await).await;
        }
    }
    assert_holds(&client, &users, 0..9000).await;
    assert_holds(&client, &orders, 0..9000).await;
    assert_holds(&client, &locked, 0..0).await;

    client.batch_execute("COMMIT").await.unwrap();
    commit(held).await;
    assert_holds(&client, &locked, 0..1300).await;
}

#[tokio::test]
async fn a_locked_table_does_not_hold_the_only_worker() {
    in_time(run_past_a_lock(1)).await;
}

#[tokio::test]
async fn a_locked_table_keeps_its_order_among_several_workers() {
    in_time(run_past_a_lock(4)).await;
}

#[tokio::test]
async fn a_full_store_turns_requests_away_before_they_are_parsed() {
    let client = connect(&database()).await.unwrap();
    let table = new_table(&client, "crowded").await;
    let store = Store::start(&database(), 1);
    // The worker shares this thread, so it takes nothing meanwhile.
    let mut pending = Vec::new();
    for id in 0..3000 {
        match store.admit(8) {
            Ok(room) => {
                let row = Row {
                    id,
                    key: id.to_string(),
                    amount: 1,
                };
                pending.push(room.submit(&table, row).unwrap());
            }
            Err(error) => assert!(matches!(error, Error::Busy) && id >= 2048),
        }
    }
    in_time(commit(pending)).await;
    assert_holds(&client, &table, 0..2048).await;
    assert!(store.admit(8).is_ok());
}

#[tokio::test]
async fn a_missing_table_fails_only_its_own_rows() {
    let client = connect(&database()).await.unwrap();
    let present = new_table(&client, "present").await;
    let store = Store::start(&database(), 1);
    for row in submit(&store, &Table::new("missing").unwrap(), 0..10).await {
        match row.committed().await {
            Err(Error::Refused(cause)) => assert_eq!(*cause.code(), SqlState::UNDEFINED_TABLE),
            answer => panic!("{answer:?}"),
        }
    }
    commit(submit(&store, &present, 0..10).await).await;
}

#[tokio::test]
async fn a_name_stays_text() {
    let client = connect(&database()).await.unwrap();
    let store = Store::start(&database(), 1);
    for name in [r#"a"; DROP TABLE b; --"#, r"O'Neil.$1 \", &"n".repeat(63)] {
        let table = new_table(&client, name).await;
        commit(submit(&store, &table, 0..10).await).await;
        assert_holds(&client, &table, 0..10).await;
        let query = "SELECT FROM pg_tables WHERE tablename::text = $1";
        client.query_one(query, &[&name]).await.unwrap();
    }
    for name in ["", "a\0b", &"é".repeat(32)] {
        assert!(Table::new(name).is_none(), "{name:?}");
    }
}
