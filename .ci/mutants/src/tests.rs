//! The tests, each of which runs as a process of its own.

use std::collections::HashSet;
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::build::Program;

pub struct Test<'p> {
    program: &'p Program,
    pub name: String,
    /// How long it takes without a mutant, and which sites it reaches.
    pub time: Duration,
    pub sites: HashSet<u16>,
}

impl<'p> Test<'p> {
    pub fn list(program: &'p Program) -> Result<Vec<Self>> {
        let listed = String::from_utf8(Command::new(&program.path).arg("--list").output()?.stdout)?;
        let names = listed
            .lines()
            .filter_map(|line| line.strip_suffix(": test"));
        let test = |name: &str| Self {
            program,
            name: name.into(),
            time: Duration::from_secs(60),
            sites: HashSet::new(),
        };
        Ok(names.map(test).collect())
    }

    /// Runs it without a mutant. One that failed then would seem to notice them all.
    pub fn survey(mut self) -> Result<Self> {
        let log = std::path::absolute(format!("{:?}.sites", std::thread::current().id()))?;
        fs::write(&log, [])?;
        let start = Instant::now();
        let status = self.command().env("SITES_REACHED", &log).status()?;
        if !status.success() {
            eprintln!("{} fails without a mutant, and is left out", self.name);
            return Ok(self);
        }
        self.time = start.elapsed();
        let site = |bytes: &[u8]| u16::from_le_bytes([bytes[0], bytes[1]]);
        self.sites = fs::read(&log)?.chunks_exact(2).map(site).collect();
        Ok(self)
    }

    /// How it objects to a mutant, if it does.
    pub fn objection(&self, site: u16, arm: usize) -> Result<Option<&'static str>> {
        let start = Instant::now();
        let status = self
            .command()
            .env("MUTANT", format!("{site}.{arm}"))
            .status()?;
        let how = if start.elapsed() < self.timeout() {
            "fails"
        } else {
            "hangs"
        };
        Ok((!status.success()).then_some(how))
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(2) + 5 * self.time
    }

    /// A mutant may also fill the memory or the disk.
    fn command(&self) -> Command {
        let mut command = Command::new("timeout");
        command
            .args(["--signal=KILL", &self.timeout().as_secs_f64().to_string()])
            .args([
                "prlimit",
                "--core=0",
                "--data=5000000000",
                "--fsize=2000000000",
            ])
            .arg(&self.program.path)
            .args(["--exact", &self.name])
            .current_dir(&self.program.folder)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }
}
