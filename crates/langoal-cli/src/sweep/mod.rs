//! `langoal sweep`: a grid of agents, settings and seeds from one file.

mod child;
mod file;
mod grid;
mod status;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Stdio;

use toml::Value;

use crate::Program;
use crate::failure::Failure;
use crate::files::FileError;
use crate::output::{note, print, printable};
use child::Supervisor;
use file::Sweep;
use grid::Run;
use status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// The sweep file (TOML).
    file: PathBuf,
    /// Only the K-th run, counting from 0, as one task of a job array.
    #[arg(long, value_name = "K")]
    index: Option<usize>,
    /// The folder for the runs, in place of the file's `out`.
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A setting for every run, which wins over the file, such as threads=8.
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, Value)>,
    /// Print each run's index, state and folder, and train nothing.
    #[arg(long, group = "mode")]
    list: bool,
    /// Print the number of runs, and train nothing.
    #[arg(long, group = "mode", conflicts_with = "index")]
    count: bool,
    /// Check each unfinished setting with `train --dry-run`, and train nothing.
    #[arg(long, group = "mode")]
    dry_run: bool,
}

/// Reads `KEY=VALUE`, where the value is TOML or else a bare string.
fn assignment(text: &str) -> Result<(String, Value), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().into(), value.trim().parse().unwrap_or_else(|_| value.trim().into())))
}

pub fn run(program: &Program, args: Args) -> Result<(), Failure> {
    let mut sweep = Sweep::read(&args.file, &args.set.into_iter().collect())?;
    sweep.out = args.out.unwrap_or(sweep.out);
    let runs = grid::expand(&sweep).map_err(|reason| FileError::invalid(&args.file, reason))?;
    if args.count {
        return print(&format!("{}\n", runs.len()));
    }
    if let Some(index) = args.index.filter(|&index| index >= runs.len()) {
        return Err(Failure::input(format!("there is no run {index}: the indices are 0 to {}", runs.len() - 1)));
    }
    let chosen = runs.into_iter().enumerate().filter(|&(k, _)| args.index.is_none_or(|index| index == k));
    let mut pending: Vec<_> = chosen.map(|(index, mut run)| (index, run.inspect(program), run)).collect();
    if args.list {
        let line = |(index, status, run): &(usize, Status, Run)| {
            let [status, dir] = [status.to_string(), run.dir.display().to_string()].map(|s| printable(&s));
            format!("{index}\t{status}\t{dir}\n")
        };
        return print(&pending.iter().map(line).collect::<String>());
    }
    let all = pending.len();
    pending.retain(|(_, status, _)| *status != Status::Finished);
    note(format!("{} of {all} runs are finished", all - pending.len()));
    let supervisor = Supervisor::new()?;
    if args.dry_run || pending.len() > 1 {
        check(&supervisor, &pending, args.dry_run)?;
    }
    if args.dry_run {
        return Ok(());
    }
    train(&supervisor, &pending)?;
    note(format!("done; see the results with: {} report {}", program.name, sweep.out.display()));
    Ok(())
}

/// Tries each setting once, so that a slip in the last one shows now and not after hours.
fn check(supervisor: &Supervisor, runs: &[(usize, Status, Run)], show: bool) -> Result<(), Failure> {
    let mut seen = BTreeSet::new();
    for (.., run) in runs.iter().filter(|(.., run)| seen.insert(run.dir.parent())) {
        let dir = printable(&run.dir.display().to_string());
        let mut command = supervisor.command();
        command.args(run.arguments()).arg("--dry-run");
        if show {
            print(&format!("# {dir}\n"))?;
        } else {
            note(format!("checking {dir}"));
            command.stdout(Stdio::null());
        }
        let status = supervisor.run(&mut command)?;
        if !status.success() {
            return Err(failure(status.code() == Some(2), format!("{dir} cannot start, so nothing was trained")));
        }
    }
    Ok(())
}

/// Trains the runs in turn. One that fails does not hold up the others.
fn train(supervisor: &Supervisor, runs: &[(usize, Status, Run)]) -> Result<(), Failure> {
    let mut failed = Vec::new();
    let mut all_refused = true;
    for (place, (index, status, run)) in runs.iter().enumerate() {
        note(format!("[{}/{}] run {index}: {} ({status})", place + 1, runs.len(), run.dir.display()));
        run.record_keys()?;
        let status = supervisor.run(supervisor.command().args(run.arguments()))?;
        if !status.success() {
            failed.push(format!("\n  run {index}: {} ({status})", printable(&run.dir.display().to_string())));
            all_refused &= status.code() == Some(2);
        }
    }
    if failed.is_empty() {
        return Ok(());
    }
    Err(failure(all_refused, format!("{} of {} runs failed:{}", failed.len(), runs.len(), failed.concat())))
}

fn failure(bad_input: bool, message: String) -> Failure {
    if bad_input { Failure::Input(message) } else { Failure::Other(message) }
}
