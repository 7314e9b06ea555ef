//! The command line.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::Parser;

use crate::Error;
use crate::input::Input;

const EXIT_STATUS: &str = "\
Exit status: 0 if all was shipped or the reader closed the pipe, 1 if reading or writing failed,
2 for a bad flag, settings file or spool. Ctrl-C and SIGTERM end it once the queued lines are written.";

/// Ships the lines of files to standard output through a bounded queue, and a summary to standard error
#[derive(Parser)]
#[command(name = "ship", args_override_self = true, after_help = EXIT_STATUS)]
pub struct Options {
    /// Bytes queued or being written; 0 is no limit [16777216]
    #[arg(long, value_name = "N")]
    pub max_bytes: Option<usize>,

    /// Lines in the queue [8192]
    #[arg(long, value_name = "N")]
    pub max_queue_size: Option<usize>,

    /// Lines in a batch [2048, or the queue's size if less]
    #[arg(long, value_name = "N")]
    pub max_batch_size: Option<usize>,

    /// Bytes in a batch [a quarter of --max-bytes]
    #[arg(long, value_name = "N")]
    pub max_batch_bytes: Option<usize>,

    /// A longer line, with its line end, is an error [16777216]
    #[arg(long, value_name = "N")]
    pub max_line_bytes: Option<NonZero<usize>>,

    /// The longest that a line waits for a full batch [500]
    #[arg(long, value_name = "N")]
    pub poll_interval_ms: Option<u64>,

    /// Release lines only this often; 0 is off [0]
    #[arg(long, value_name = "N")]
    pub dispatch_interval_ms: Option<u64>,

    /// Keep lines in this folder until they are written; the next run writes what is left first
    #[arg(long, value_name = "FOLDER")]
    pub spool: Option<PathBuf>,

    /// Bytes in that folder [1073741824]
    #[arg(long, value_name = "N")]
    pub max_spool_bytes: Option<u64>,

    /// Debezium's settings, as Java properties or Kafka Connect JSON; flags override them
    #[arg(long, value_name = "FILE", allow_hyphen_values = true)]
    config: Vec<PathBuf>,

    /// Print the settings in effect, and exit
    #[arg(long)]
    pub print_config: bool,

    /// The files to ship; - is standard input. With none, it empties the spool, or runs a demonstration
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Options {
    pub fn settings_file(&self) -> Result<Option<&Path>, Error> {
        match self.config.len() {
            0 | 1 => Ok(self.config.first().map(PathBuf::as_path)),
            _ => Err("--config is given twice".into()),
        }
    }

    pub fn inputs(&self) -> Result<Vec<Input>, Error> {
        let is_stdin = |path: &PathBuf| path.as_os_str() == "-";
        if self.files.iter().filter(|path| is_stdin(path)).count() > 1 {
            return Err("- is given twice, but standard input can be read only once".into());
        }
        let input = |path| match is_stdin(path) {
            true => Input::Stdin,
            false => Input::File(path.clone()),
        };
        Ok(self.files.iter().map(input).collect())
    }
}
