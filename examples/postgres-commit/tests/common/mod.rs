//! What the tests share. `test.sh` starts the server.

use std::time::Duration;

use postgres_commit::table::{COLUMNS, Table};
use tokio_postgres::{Client, Config};

pub fn setting(name: &str) -> String {
    std::env::var(name).expect("test.sh sets this")
}

pub fn database() -> Config {
    setting("DATABASE_URL").parse().unwrap()
}

pub async fn create(client: &Client, table: &Table) {
    let create = format!("CREATE TABLE {table} {COLUMNS}");
    client.batch_execute(&create).await.unwrap();
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    while !condition().await {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

pub async fn in_time(test: impl Future<Output = ()>) {
    let watchdog = tokio::time::timeout(Duration::from_secs(120), test);
    watchdog.await.expect("every request gets an answer");
}
