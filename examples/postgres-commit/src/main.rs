//! Measures group commit beside one `INSERT` per request.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use postgres_commit::table::{COLUMNS, Row, Table};
use postgres_commit::{Store, connection::connect};
use tokio::task::JoinSet;
use tokio_postgres::{Client, Config};

const IN_FLIGHT: usize = 5000;
const KEYS: i64 = 1000;
const WORKERS: usize = 4;
/// A table has one worker at a time.
const TABLES: [&str; WORKERS] = ["deposits_0", "deposits_1", "deposits_2", "deposits_3"];
const DURATION: Duration = Duration::from_secs(3);

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::var("DATABASE_URL").context("DATABASE_URL must name a database")?;
    let database: Config = url.parse().context("DATABASE_URL")?;
    let client = connect(&database).await?;
    // This fails if there is such a table, so those that are emptied and dropped below are our own.
    let create = TABLES.map(|table| format!("CREATE TABLE {table} {COLUMNS};"));
    client.batch_execute(&create.concat()).await?;
    let outcome = compare(&database, &client).await;
    let drop = format!("DROP TABLE {}", TABLES.join(", "));
    client.batch_execute(&drop).await?;
    outcome
}

async fn compare(database: &Config, client: &Client) -> Result<()> {
    let tables = TABLES.map(|name| Table::new(name).expect("the name is valid"));
    let shared = Arc::new((Store::start(database, WORKERS), tables));
    let rate = rows_a_second(client, move |row| {
        let shared = shared.clone();
        async move {
            let (store, tables) = &*shared;
            let table = &tables[row.id as usize % WORKERS];
            Ok(store.submit(table, row).await?.committed().await?)
        }
    });
    let rate = rate.await?;
    println!("group commit, {WORKERS} connections: {rate:.0} rows/s");

    for connections in [WORKERS, 64] {
        let mut pool = Vec::new();
        for table in TABLES.iter().cycle().take(connections) {
            let client = connect(database).await?;
            let insert = format!("INSERT INTO {table} VALUES ($1, $2, $3)");
            pool.push(Arc::new((client.prepare(&insert).await?, client)));
        }
        // Requests that share a connection are pipelined on it.
        let rate = rows_a_second(client, move |Row { id, key, amount }| {
            let connection = pool[id as usize % connections].clone();
            async move {
                let (insert, client) = &*connection;
                client.execute(insert, &[&id, &key, &amount]).await?;
                Ok(())
            }
        });
        let rate = rate.await?;
        println!("one INSERT per request, {connections} connections: {rate:.0} rows/s");
    }
    Ok(())
}

/// Keeps `IN_FLIGHT` requests going for `DURATION`, on empty tables.
async fn rows_a_second<F: Future<Output = Result<()>> + Send>(
    client: &Client,
    request: impl Fn(Row) -> F + Send + Sync + 'static,
) -> Result<f64> {
    let truncate = format!("TRUNCATE {}", TABLES.join(", "));
    client.batch_execute(&truncate).await?;
    let (request, next_id) = (Arc::new(request), Arc::new(AtomicI64::new(0)));
    let (start, mut callers) = (Instant::now(), JoinSet::new());
    for _ in 0..IN_FLIGHT {
        let (request, next_id) = (request.clone(), next_id.clone());
        callers.spawn(async move {
            while start.elapsed() < DURATION {
                let id = next_id.fetch_add(1, Relaxed);
                let key = format!("account {}", id % KEYS);
                request(Row { id, key, amount: 1 }).await?;
            }
            anyhow::Ok(())
        });
    }
    while let Some(outcome) = callers.join_next().await {
        outcome??;
    }
    let seconds = start.elapsed().as_secs_f64();
    let counts = TABLES.map(|table| format!("(SELECT count(*) FROM {table})"));
    let sum = format!("SELECT {}", counts.join(" + "));
    let rows: i64 = client.query_one_scalar(&sum, &[]).await?;
    ensure!(rows == next_id.load(Relaxed), "rows are missing");
    Ok(rows as f64 / seconds)
}
