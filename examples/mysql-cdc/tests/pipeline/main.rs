//! The built program against real servers, which `test.sh` provides.

mod charsets;
mod chunks;
mod connections;
mod delivery;
mod nats;
mod refusals;
mod snapshot;
mod statements;
mod table_lists;
mod values;
mod writers;

mod support;
