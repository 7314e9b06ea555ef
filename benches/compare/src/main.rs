//! Runs the comparison, and writes its tables and charts into `docs/`. Given the names of
//! workloads it runs only those, and only prints them.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use compare::table::Table;
use compare::{chart, heap, latency, tasks, throughput};

/// A workload's name, its measurement, and the title of its chart if it has one.
type Workload = (&'static str, fn() -> Table, Option<&'static str>);

const WORKLOADS: [Workload; 16] = [
    (
        "single",
        throughput::single,
        Some("One 32-byte record at a time"),
    ),
    (
        "runs",
        throughput::runs,
        Some("Runs of 256 records of 32 bytes"),
    ),
    (
        "heap",
        heap::allocating,
        Some("256-byte records on the heap, glibc"),
    ),
    ("recycling", heap::recycling, None),
    ("async", tasks::on_tokio, None),
    ("light-load", latency::light_load, None),
    ("wake", latency::wake, None),
    ("one-core", throughput::one_core, None),
    ("busy", throughput::busy_neighbours, None),
    ("extremes", throughput::extremes, None),
    ("working", throughput::working, None),
    ("mixed", heap::mixed, None),
    ("acknowledged", throughput::acknowledged, None),
    ("tail", latency::tail, None),
    ("fairness", throughput::fairness, None),
    ("memory", throughput::memory, None),
];

/// The allocator is chosen at link time, so this workload is a program of its own.
const MIMALLOC: &str = "mimalloc";

fn main() -> Result<(), Box<dyn Error>> {
    let chosen = Vec::from_iter(env::args().skip(1));
    let names = Vec::from_iter(WORKLOADS.iter().map(|(name, ..)| *name).chain([MIMALLOC]));
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(format!("no workload {unknown}; there are: {}", names.join(" ")).into());
    }
    let wanted = |name: &str| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name);
    let docs = chosen
        .is_empty()
        .then(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs"));
    let report = |name: &str, table: &str| {
        println!("{name}\n{table}");
        docs.as_ref().map_or(Ok(()), |docs| {
            insert(&docs.join("performance.md"), name, table)
        })
    };

    crossfire::detect_backoff_cfg();
    for (name, measure, title) in WORKLOADS.into_iter().filter(|(name, ..)| wanted(name)) {
        let table = measure();
        report(name, &table.to_string())?;
        if let (Some(docs), Some(title)) = (&docs, title) {
            fs::create_dir_all(docs.join("charts"))?;
            chart::draw(&table, title, &docs.join(format!("charts/{name}.svg")))?;
        }
    }
    if wanted(MIMALLOC) {
        let output = Command::new(env!("CARGO"))
            .args(["run", "--quiet", "--release", "--bin", "with-mimalloc"])
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .stderr(Stdio::inherit())
            .output()?;
        if !output.status.success() {
            return Err("the run with mimalloc failed".into());
        }
        report(MIMALLOC, &String::from_utf8(output.stdout)?)?;
    }
    Ok(())
}

/// Replaces what stands between the page's markers for the table `name`.
fn insert(page: &Path, name: &str, table: &str) -> Result<(), Box<dyn Error>> {
    let (start, end) = (format!("<!-- table {name} -->\n"), "<!-- end -->");
    let text = fs::read_to_string(page)?;
    let missing = || format!("{} has no place for the table {name}", page.display());
    let (before, rest) = text.split_once(&start).ok_or_else(missing)?;
    let (_, after) = rest.split_once(end).ok_or_else(missing)?;
    Ok(fs::write(
        page,
        format!("{before}{start}\n{table}\n{end}{after}"),
    )?)
}
