//! Copies a MySQL database, and then its changes, to a JSON Lines file.
//!
//! ```text
//! snapshot, then binlog ──▶ queue ──▶ sink ──▶ output, then checkpoint
//!    (reader thread)          │    (main thread)
//!                           gauges
//! ```

mod args;
mod binlog;
mod checkpoint;
mod column;
mod event;
mod gauges;
mod output;
mod server;
#[path = "../../settings/mod.rs"]
mod settings;
mod sink;
mod snapshot;
mod statement;
mod table_map;

use std::path::Path;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Error, Result};
use change_event_queue::{Builder, Config, Consumer, EnqueueError, Producer};

use crate::args::Args;
use crate::event::{Event, Position};
use crate::output::Output;
use crate::server::Server;

const DEFAULT_BUDGET: usize = 64 << 20;

fn main() -> ExitCode {
    match run(Args::read()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: Args) -> Result<()> {
    let (producer, consumer) = queue(args.config.as_deref())?;
    let server = Server::connect(&args.url)?;
    if let Some(port) = args.metrics_port {
        gauges::serve(port, &server.origin.database, consumer.monitor())?;
    }
    let output = Output::open(&args.output, &server.origin)?;

    let closer = consumer.clone();
    ctrlc::set_handler(move || closer.close())?;

    // Nobody joins the reader: when the sink is done, it may be waiting on an idle server.
    let resume = output.position().cloned();
    thread::spawn(move || match read(server, resume, &producer) {
        Err(error) if !error.is::<EnqueueError<Event>>() => producer.fail(format!("{error:#}")),
        _ => {}
    });
    sink::run(&consumer, output, Duration::from_millis(args.sink_delay_ms))
}

fn queue(settings: Option<&Path>) -> Result<(Producer<Event>, Consumer<Event>)> {
    let config = match settings {
        Some(path) => settings::load(path).map_err(Error::from_boxed)?,
        None => Config::default(),
    };
    let budget = config.max_queue_size_in_bytes().unwrap_or(DEFAULT_BUDGET);
    let builder = Builder::new()
        .config(config)
        .max_queue_size_in_bytes(budget)
        // The reader fills one half of the budget while the sink writes the other.
        .max_batch_size_in_bytes(budget / 2)
        .sizer(Event::size)
        .acknowledged()
        // What was read before a connection broke is still worth writing.
        .backlog_before_failure();
    Ok(builder.build()?)
}

fn read(mut server: Server, resume: Option<Position>, producer: &Producer<Event>) -> Result<()> {
    let start = match resume {
        Some(position) => position,
        None => snapshot::take(&mut server, producer).map_err(server::explain)?,
    };
    binlog::follow(server, start, producer).map_err(server::explain)
}
