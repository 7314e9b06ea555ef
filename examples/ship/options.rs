//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use lexopt::Arg::{Long, Short, Value};
use lexopt::Parser;

use crate::input::Input;
use crate::limits::{Flags, Limits};
use crate::{Error, settings};

pub const HELP: &str = "\
Ships the lines of files to standard output through a bounded queue.

Usage: ship [OPTIONS] [--] [FILE...]

Each FILE is read by a thread of its own; - is standard input. A summary goes to
standard error. With no FILE, it ships generated change events and prints only
the summary.

Options:
  --max-bytes N             bytes queued or being written; 0 is no limit [16777216]
  --max-queue-size N        lines in the queue [8192]
  --max-batch-size N        lines in a batch [2048, or the queue's size if less]
  --max-batch-bytes N       bytes in a batch [a quarter of --max-bytes]
  --max-line-bytes N        a longer line, with its line end, is an error [16777216]
  --poll-interval-ms N      the longest that a line waits for a full batch [500]
  --dispatch-interval-ms N  release lines only this often; 0 is off [0]
  --config FILE             Debezium's settings, as Java properties or Kafka Connect
                            JSON; flags override them
  --print-config            print the settings in effect, and exit
  -h, --help                print this, and exit

Exit status: 0 if all was shipped or the reader closed the pipe, 1 if reading or
writing failed, 2 for a bad flag or settings file.
";

pub enum Command {
    Help,
    PrintConfig(Limits),
    Ship(Vec<Input>, Limits),
}

pub fn parse() -> Result<Command, Error> {
    let parser = &mut Parser::from_env();
    let (mut flags, mut inputs) = (Flags::default(), Vec::new());
    let (mut config, mut print_config) = (None, false);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('h') | Long("help") => return Ok(Command::Help),
            Long("print-config") => print_config = true,
            Long("config") if config.is_some() => return Err("--config is given twice".into()),
            Long("config") => config = Some(PathBuf::from(parser.value()?)),
            Long(name) => set_limit(&mut flags, &format!("--{name}"), parser)?,
            Short(letter) => return Err(unknown(&format!("-{letter}"))),
            Value(path) if path != "-" => inputs.push(Input::File(path.into())),
            Value(_) if inputs.contains(&Input::Stdin) => {
                return Err("- is given twice, but standard input can be read only once".into());
            }
            Value(_) => inputs.push(Input::Stdin),
        }
    }
    let config = config.as_deref().map(settings::load).transpose()?;
    let limits = Limits::new(&flags, &config.unwrap_or_default());
    Ok(if print_config {
        Command::PrintConfig(limits)
    } else {
        Command::Ship(inputs, limits)
    })
}

fn set_limit(flags: &mut Flags, flag: &str, parser: &mut Parser) -> Result<(), Error> {
    let mut number = || -> Result<usize, Error> {
        let value = parser.value()?;
        let number = value.to_str().and_then(|text| text.parse().ok());
        let most = usize::MAX;
        Ok(number.ok_or(format!(
            "{flag}: {value:?} is not a whole number from 0 to {most}"
        ))?)
    };
    let millis = |number| Duration::from_millis(number as u64);
    match flag {
        "--max-bytes" => flags.queue_bytes = Some(number()?),
        "--max-queue-size" => flags.queue_size = Some(number()?),
        "--max-batch-size" => flags.batch_size = Some(number()?),
        "--max-batch-bytes" => flags.batch_bytes = Some(number()?),
        "--max-line-bytes" => match number()? {
            0 => return Err(format!("{flag}: 0 is out of range: it must be at least 1").into()),
            bytes => flags.line_bytes = Some(bytes),
        },
        "--poll-interval-ms" => flags.poll_interval = Some(millis(number()?)),
        "--dispatch-interval-ms" => flags.dispatch_interval = Some(millis(number()?)),
        _ => return Err(unknown(flag)),
    }
    Ok(())
}

fn unknown(flag: &str) -> Error {
    format!("invalid option '{flag}'; --help lists the options").into()
}
