//! The timeouts that a connection gets.

use postgres_commit::connection::with_timeouts;
use tokio_postgres::Config;

fn parse(text: &str) -> Config {
    text.parse().unwrap()
}

#[test]
fn the_user_timeout_comes_with_keep_alives() {
    let full = "connect_timeout=5 tcp_user_timeout=20000 keepalives_idle=5 keepalives_interval=5";
    assert_eq!(with_timeouts(&Config::new()), parse(full));
    assert_eq!(with_timeouts(&parse("tcp_user_timeout=20000")), parse(full));
}

#[test]
fn the_connection_string_wins() {
    let own = parse("connect_timeout=1 tcp_user_timeout=2 keepalives_idle=3 keepalives_interval=4");
    assert_eq!(with_timeouts(&own), own);
}
