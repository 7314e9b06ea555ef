//! Ships the lines of files to standard output through the queue: a producer thread per file, and
//! one consumer that writes a batch at a time. `docs/ship.md` is the manual.

mod demo;
mod feed;
mod input;
mod limits;
mod options;
mod output;
mod report;
#[path = "../settings/mod.rs"]
mod settings;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Instant;

use change_event_queue::{Consumer, PollError, Pool, Producer};

use crate::feed::Feed;
use crate::input::Input;
use crate::limits::Limits;
use crate::options::{Command, HELP};
use crate::output::Output;
use crate::report::Progress;

/// A record: a line with its `\n`, which only the last line of a file may lack.
type Line = Vec<u8>;

type Error = Box<dyn std::error::Error + Send + Sync>;

/// Why the program ends early.
enum Stop {
    Usage(Error),
    Input(Error),
    Output(io::Error),
}

fn main() -> ExitCode {
    let (code, message) = match run() {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Stop::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            return ExitCode::SUCCESS;
        }
        Err(Stop::Output(error)) => (1, format!("standard output: {error}")),
        Err(Stop::Input(error)) => (1, error.to_string()),
        Err(Stop::Usage(error)) => (2, error.to_string()),
    };
    report::say(format_args!("ship: {message}\n"));
    ExitCode::from(code)
}

fn run() -> Result<(), Stop> {
    let print = |text: &str| (io::stdout().write_all(text.as_bytes())).map_err(Stop::Output);
    match options::parse().map_err(Stop::Usage)? {
        Command::Help => print(HELP),
        Command::PrintConfig(limits) => {
            limits.queue().map_err(Stop::Usage)?;
            print(&limits.to_string())
        }
        Command::Ship(inputs, limits) => ship(inputs, &limits),
    }
}

fn ship(inputs: Vec<Input>, limits: &Limits) -> Result<(), Stop> {
    let (producer, consumer) = limits.queue().map_err(Stop::Usage)?;
    let is_demo = inputs.is_empty();
    let producers = if is_demo {
        demo::TABLES.len()
    } else {
        inputs.len()
    };
    let pool = limits.pool(producers);
    let started = Instant::now();
    start_producers(producer, &pool, inputs, limits.line_bytes);

    let mut output = Output::new(if is_demo {
        Box::new(io::sink())
    } else {
        Box::new(io::stdout().lock())
    });
    // Progress would garble lines that go to the same screen.
    let has_screen = io::stderr().is_terminal() && (is_demo || !io::stdout().is_terminal());
    let progress = has_screen.then(|| Progress::show(consumer.monitor()));
    let outcome = consume(&consumer, &pool, &mut output);
    drop(progress);

    if !matches!(outcome, Err(Stop::Output(_))) {
        report::summary(&consumer.metrics(), output.bytes(), started.elapsed());
    }
    outcome
}

/// Gives up `producer`, so that the queue closes when the last thread ends.
fn start_producers(
    producer: Producer<Line>,
    pool: &Pool<Line>,
    inputs: Vec<Input>,
    line_limit: usize,
) {
    let feed = || Feed::new(producer.clone(), pool.spares());
    if inputs.is_empty() {
        for table in demo::TABLES {
            feed().spawn(table.to_owned(), move |feed| demo::generate(table, feed));
        }
    }
    for input in inputs {
        feed().spawn(input.to_string(), move |feed| input.read(feed, line_limit));
    }
}

/// Writes batches until the stream ends.
fn consume(consumer: &Consumer<Line>, pool: &Pool<Line>, output: &mut Output) -> Result<(), Stop> {
    loop {
        let (lines, receipt) = match consumer.next_batch() {
            Ok(batch) => batch.split(),
            Err(PollError::Closed) => return Ok(()),
            Err(PollError::Failed(failure)) => return Err(Stop::Input(failure.into())),
        };
        output.write(&lines).map_err(Stop::Output)?;
        // In this order, a producer that the acknowledgement wakes finds spares.
        pool.recycle(lines);
        receipt.ack();
    }
}
