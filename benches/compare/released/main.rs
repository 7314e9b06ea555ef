//! The floor: fails if the working tree is slower than the faster of the two releases.

mod case;
#[path = "../../common/mod.rs"]
#[allow(dead_code, reason = "the mutexes do not take part")]
mod common;
#[path = "../src/durations.rs"]
mod durations;
mod first;
#[path = "../src/lanes.rs"]
mod lanes;
mod options;
mod score;
mod second;
#[path = "../src/sizes.rs"]
mod sizes;
#[path = "../src/table.rs"]
#[allow(dead_code, reason = "the whole comparison uses the rest")]
mod table;
#[path = "../src/wake.rs"]
mod wake;

use std::env;
use std::process::ExitCode;

use case::Case;
use options::Options;
use score::{FLOOR, Score};
use table::{Table, filter_in_effect};

/// How often a near miss is measured again. Its score is from all its samples together.
const REPEATS: usize = 2;

/// A case, and the samples that it has so far.
struct Measurement {
    case: Case,
    table: Table,
}

impl Measurement {
    fn start(case: Case) -> Self {
        let table = case.empty_table();
        let mut measurement = Self { case, table };
        measurement.extend();
        measurement
    }

    fn extend(&mut self) {
        self.case.measure(&mut self.table);
        eprintln!("{}: {}", self.case, self.cell());
    }

    fn score(&self) -> Option<Score> {
        Score::of(&self.table, self.case.quantity)
    }

    fn cell(&self) -> String {
        self.score()
            .map_or("no ratio".to_owned(), |score| score.to_string())
    }
}

fn main() -> ExitCode {
    let outcome = check_floor().inspect_err(|error| eprintln!("error: {error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn check_floor() -> Result<(), String> {
    let options = Options::parse(&Vec::from_iter(env::args().skip(1)))?;
    if let (true, Some(filter)) = (options.wants_verdict, filter_in_effect()) {
        let cure = "unset it, or add --no-verdict";
        return Err(format!(
            "{filter} would leave figures out of the verdict: {cure}"
        ));
    }
    let mut measurements = Vec::from_iter(options.cases.into_iter().map(Measurement::start));
    if options.wants_verdict {
        repeat_near_misses(&mut measurements);
    }
    if options.prints_shapes {
        for Measurement { case, table } in &measurements {
            println!("{case}\n{table}");
        }
    }
    print_scores(&measurements);
    if options.wants_verdict {
        verdict(&measurements)?;
    }
    Ok(())
}

fn repeat_near_misses(measurements: &mut [Measurement]) {
    for _ in 0..REPEATS {
        for measurement in &mut *measurements {
            if measurement.score().is_some_and(Score::is_near_miss) {
                eprint!("with more rounds, ");
                measurement.extend();
            }
        }
    }
}

fn print_scores(measurements: &[Measurement]) {
    let rows = Vec::from_iter(measurements.chunk_by(|a, b| a.case.label() == b.case.label()));
    let columns = Vec::from_iter(rows[0].iter().map(|m| format!("{} slots", m.case.slots)));
    println!("| speed (ours, faster release) | {} |", columns.join(" | "));
    println!("| --- |{}", " ---: |".repeat(columns.len()));
    for row in rows {
        let cells = Vec::from_iter(row.iter().map(Measurement::cell));
        println!("| {} | {} |", row[0].case.label(), cells.join(" | "));
    }
}

fn verdict(measurements: &[Measurement]) -> Result<(), String> {
    let misses = measurements
        .iter()
        .filter(|m| m.score().is_none_or(Score::is_below_floor));
    let misses = String::from_iter(misses.map(|m| format!("\n  {}: {}", m.case, m.cell())));
    if !misses.is_empty() {
        return Err(format!("below {FLOOR} of the faster release:{misses}"));
    }
    eprintln!("every case is at least {FLOOR} of the faster release");
    Ok(())
}
