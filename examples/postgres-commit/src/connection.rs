//! Connections that give up on a server that has vanished, and on a table that is locked.

use std::time::Duration;

use tokio_postgres::{Client, Config, Error, NoTls};

const LOCK_TIMEOUT: &str = "SELECT set_config(name, '100ms', false)
    FROM pg_settings WHERE name = 'lock_timeout' AND source <> 'client'";

/// Adds the timeouts that `database` lacks. `tcp_user_timeout` runs only while something sent is
/// unacknowledged, so a client that waits for a reply needs keep-alives too.
pub fn with_timeouts(database: &Config) -> Config {
    let (mut config, seconds) = (database.clone(), Duration::from_secs);
    config
        .connect_timeout(*database.get_connect_timeout().unwrap_or(&seconds(5)))
        .tcp_user_timeout(*database.get_tcp_user_timeout().unwrap_or(&seconds(20)))
        .keepalives_interval(database.get_keepalives_interval().unwrap_or(seconds(5)));
    if database.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(seconds(5));
    }
    config
}

pub async fn connect(database: &Config) -> Result<Client, Error> {
    let (client, connection) = with_timeouts(database).connect(NoTls).await?;
    // If the connection fails, so does the client's next call.
    tokio::spawn(connection);
    Ok(client)
}

/// Also sets `lock_timeout`, unless the connection string's `options` do.
pub(crate) async fn connect_worker(database: &Config) -> Result<Client, Error> {
    let client = connect(database).await?;
    client.batch_execute(LOCK_TIMEOUT).await?;
    Ok(client)
}
