//! `langoal report`: scores, tables and plots across seeds.
//!
//! Each run becomes a [`Summary`], the seeds of a setting form a group, and every output is drawn from the groups.

mod axis;
mod curve;
mod discover;
mod episodes;
mod exchanges;
mod figures;
mod group;
mod html;
mod json;
mod label;
pub mod logs;
mod markdown;
mod method;
mod published;
mod rules;
mod score_file;
pub mod settings;
mod summary;
mod svg;
mod tables;
mod training;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::failure::Failure;
use crate::files::{self, FileError};
use crate::output::{note, print, printable_json};
use crate::tensorboard;
use discover::Source;
use group::Group;
use summary::Summary;

/// The benchmark's own budget.
const DEFAULT_BUDGET: u64 = 1_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// Runs, folders of runs, the reference's stats.jsonl and score files, or files from --save.
    #[arg(value_name = "DIR", required = true)]
    paths: Vec<PathBuf>,
    /// Print JSON in place of tables.
    #[arg(long)]
    json: bool,
    /// Write one self-contained page with all tables and plots.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the learning curves and the success of each achievement as a picture.
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Write compact results, from which this command redraws the same report.
    #[arg(long, value_name = "FILE.jsonl")]
    save: Option<PathBuf>,
    /// Bring each run's TensorBoard event file up to date.
    #[arg(long)]
    tensorboard: bool,
    /// The step budget of episodes that come with no config.toml [default: 1000000].
    #[arg(long, value_name = "STEPS", value_parser = budget)]
    budget: Option<u64>,
}

fn budget(text: &str) -> Result<u64, &'static str> {
    crate::numbers::whole_from_text(text)
        .filter(|&steps| steps > 0)
        .ok_or("expected a number of steps, such as 200000 or 1e6")
}

pub fn run(args: Args) -> Result<(), Failure> {
    check_outputs(&args)?;
    let sources = discover::discover(&args.paths)?;
    if args.budget.is_some()
        && !sources.iter().any(|(source, _)| matches!(source, Source::Stats(_) | Source::Scores(_)))
    {
        return Err(Failure::input("--budget is for a bare stats.jsonl; these runs have their budget on record"));
    }
    let mut runs = Vec::new();
    let mut warnings = Vec::new();
    for (source, name) in &sources {
        let budget = args.budget.unwrap_or(DEFAULT_BUDGET);
        match source {
            Source::Run(dir) => runs.push(Summary::of_run(dir, name.clone(), &mut warnings)?),
            Source::Stats(file) => runs.push(Summary::of_stats(file, name.clone(), budget, &mut warnings)?),
            Source::Saved(file) => runs.extend(Summary::load(file)?),
            Source::Scores(file) => {
                let published = score_file::read(file, budget)?;
                runs.extend(published.into_iter().map(|(name, episodes)| Summary::of_episodes(&episodes, name)));
            }
        }
    }
    let groups = group::gather(runs, &mut warnings);
    let runs = || groups.iter().flat_map(|group| &group.runs);
    for run in runs().filter(|run| !run.complete) {
        let hint = if run.is_bare() { " (--budget sets another)" } else { "" };
        warnings.push(format!("{} is incomplete: {} of {} steps{hint}", run.name, run.steps, run.budget));
    }
    warnings.iter().for_each(|warning| note(format!("warning: {warning}")));

    if args.tensorboard {
        export_events(&sources)?;
    }
    if let Some(path) = &args.save {
        check_nothing_is_lost(path, &groups)?;
        write(path, &Summary::save(runs()).map_err(Failure::other)?)?;
    }
    if let Some(path) = &args.html {
        write(path, &html::page(&groups, rules::section(&sources), exchanges::section(&sources)))?;
    }
    if let Some(path) = &args.svg {
        write(path, &figures::picture(&groups))?;
    }
    print(&match args.json {
        true => printable_json(&format!("{:#}\n", json::report(&groups, &warnings))),
        false => tables::text(&groups),
    })
}

/// Catches a slip such as `report --html runs/a runs/b` before anything is written.
fn check_outputs(args: &Args) -> Result<(), FileError> {
    let outputs = [
        (&args.html, "a report's page", html::POLICY),
        (&args.svg, "a report's picture", figures::FONTS),
        (&args.save, "saved results", summary::FORMAT),
    ];
    let mut places = BTreeSet::new();
    for (path, what, mark) in outputs {
        let Some(path) = path else { continue };
        files::check_output(path, what, mark)?;
        let place = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(FileError::write(path))?;
        if !places.insert(place) {
            return Err(FileError::invalid(path, "two outputs name this file"));
        }
    }
    Ok(())
}

/// Saved results may be all that is left of a run, so a file of them is only replaced by one that has each run too.
fn check_nothing_is_lost(path: &Path, groups: &[Group]) -> Result<(), Failure> {
    if !fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0) {
        return Ok(());
    }
    let runs = || groups.iter().flat_map(|group| &group.runs);
    let names: BTreeSet<_> = runs().map(|run| &run.name).collect();
    let seeds: BTreeSet<_> = runs().map(|run| (run.setting_key(), run.seed_key())).collect();
    let kept = |old: &Summary| names.contains(&old.name) || seeds.contains(&(old.setting_key(), old.seed_key()));
    let reason = match Summary::load(path).map(|saved| saved.into_iter().find(|old| !kept(old))) {
        Ok(None) => return Ok(()),
        Ok(Some(old)) => format!("saving would lose {}; give this file as a DIR too, or delete it first", old.name),
        Err(_) => "saving would replace a file that does not hold saved results; delete it first".into(),
    };
    Err(FileError::invalid(path, reason).into())
}

fn write(path: &Path, contents: &str) -> Result<(), Failure> {
    files::replace(path, contents.as_bytes())?;
    note(format!("wrote {}", path.display()));
    Ok(())
}

fn export_events(sources: &[(Source, String)]) -> Result<(), Failure> {
    let mut exported = false;
    for (source, _) in sources {
        if let Source::Run(dir) = source
            && dir.join("metrics.jsonl").exists()
        {
            note(format!("wrote {}", tensorboard::export(dir)?.display()));
            exported = true;
        }
    }
    if exported { Ok(()) } else { Err(Failure::input("--tensorboard needs a run's folder with its metrics.jsonl")) }
}
