//! Builds the tests with all mutants in, leaving out those that the compiler objects to.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::source::{Source, Status};

/// A test program, and the folder of its package.
pub struct Program {
    pub path: PathBuf,
    pub folder: PathBuf,
}

pub fn build(sources: &mut BTreeMap<String, Source>, flags: &[String]) -> Result<Vec<Program>> {
    for folder in ["src", "disk/src"] {
        fs::write(format!("{folder}/switch.rs"), include_str!("switch.rs"))?;
    }
    for package in ["change-event-queue", "change-event-queue-disk"] {
        let check = [
            "check",
            "--package",
            "change-event-queue",
            "--package",
            package,
        ];
        until_it_compiles(sources, cargo(&check).args(flags), Status::Unviable)?;
    }
    // What fails only here, as against loom's stand-ins, may be viable.
    let test = ["test", "--no-run", "--workspace"];
    let messages = until_it_compiles(sources, cargo(&test).args(flags), Status::Apart)?;
    let tests = messages
        .iter()
        .filter(|message| message["profile"]["test"] == true);
    let program = |message: &Value| {
        Some(Program {
            path: message["executable"].as_str()?.into(),
            folder: Path::new(message["manifest_path"].as_str()?)
                .parent()?
                .into(),
        })
    };
    Ok(tests.filter_map(program).collect())
}

fn cargo(arguments: &[&str]) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.args(arguments).arg("--message-format=json");
    cargo
}

fn until_it_compiles(
    sources: &mut BTreeMap<String, Source>,
    cargo: &mut Command,
    status: Status,
) -> Result<Vec<Value>> {
    loop {
        for (path, source) in sources.iter_mut() {
            let woven = source.weave();
            if fs::read_to_string(path)? != woven {
                fs::write(path, woven)?;
            }
        }
        let output = cargo.output()?;
        let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        let messages: Vec<Value> = messages.collect::<Result<_, _>>()?;
        if output.status.success() {
            return Ok(messages);
        }
        let diagnostics = messages.iter().map(|message| &message["message"]);
        let errors = Vec::from_iter(diagnostics.filter(|message| message["level"] == "error"));
        let blamed = errors
            .iter()
            .filter_map(|error| blame(sources, error, status));
        let first = errors
            .first()
            .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
        ensure!(
            blamed.count() > 0,
            "{}",
            first["rendered"].as_str().unwrap_or_default()
        );
    }
}

fn blame(sources: &mut BTreeMap<String, Source>, error: &Value, status: Status) -> Option<()> {
    let mut span = error["spans"]
        .as_array()?
        .iter()
        .find(|span| span["is_primary"] == true)?;
    while span["expansion"].is_object() {
        span = &span["expansion"]["span"];
    }
    let path = span["file_name"]
        .as_str()?
        .trim_start_matches("loom-tests/../");
    let byte = span["byte_start"].as_u64()? as usize;
    sources.get_mut(path)?.blame(byte, status).then_some(())
}
