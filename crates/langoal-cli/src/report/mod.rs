//! `langoal report`: scores, tables and plots across seeds.
//!
//! Each run becomes a [`Summary`], the seeds of a setting form a group, and every output is drawn from the groups.

mod axis;
mod curve;
mod discover;
mod episodes;
mod exchanges;
mod export;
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
use crate::output::{note, print, printable_json, warn};
use crate::tensorboard;
use discover::Source;
use export::Output;
use group::Group;
use summary::Summary;

/// The benchmark's own budget.
const DEFAULT_BUDGET: u64 = 1_000_000;

/// Extensions that promise a format. An output may have only its own.
const FORMATS: [&str; 16] = [
    "csv", "eps", "gif", "htm", "html", "jpeg", "jpg", "json", "jsonl", "md", "pdf", "png", "svg", "svgz", "tex",
    "xlsx",
];

/// What [`report`] reads and writes. `langoal report --help` has the details.
#[derive(clap::Args, Default)]
#[non_exhaustive]
pub struct ReportOptions {
    /// Runs, folders of runs, the reference's stats.jsonl and score files, or files from --save.
    #[arg(value_name = "DIR", required = true)]
    pub paths: Vec<PathBuf>,
    /// Pairs of a setting, by its name in the report or a folder of its runs, and the name to show instead.
    #[arg(long = "label", num_args = 2, value_names = ["SETTING", "NAME"])]
    pub labels: Vec<String>,
    /// Write one self-contained page with all tables and plots.
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write the learning curves and the success of each achievement as a picture.
    #[arg(long, value_name = "FILE")]
    pub svg: Option<PathBuf>,
    /// Write each table, and the points of the curves, as a CSV file in this folder.
    #[arg(long, value_name = "DIR")]
    pub csv: Option<PathBuf>,
    /// Write each figure with its legend as an SVG file in this folder.
    #[arg(long, value_name = "DIR")]
    pub figures: Option<PathBuf>,
    /// Write compact results, from which this command redraws the same report.
    #[arg(long, value_name = "FILE.jsonl")]
    pub save: Option<PathBuf>,
    /// The step budget of episodes that come with no config.toml [default: 1000000].
    #[arg(long, value_name = "STEPS", value_parser = budget)]
    pub budget: Option<u64>,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: ReportOptions,
    /// Print JSON in place of tables.
    #[arg(long)]
    json: bool,
    /// Bring each run's TensorBoard event file up to date.
    #[arg(long)]
    tensorboard: bool,
}

/// What [`report`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// The tables in Markdown.
    pub text: String,
    /// The same figures and the warnings as JSON.
    pub json: String,
    /// What was left out or is incomplete.
    pub warnings: Vec<String>,
    /// The files that were written.
    pub written: Vec<PathBuf>,
}

fn budget(text: &str) -> Result<u64, &'static str> {
    crate::numbers::whole_from_text(text)
        .filter(|&steps| steps > 0)
        .ok_or("expected a number of steps, such as 200000 or 1e6")
}

pub fn run(Args { options, json, tensorboard }: Args) -> Result<(), Failure> {
    let report = report(&options)?;
    warn(&report.warnings);
    let folders = [&options.csv, &options.figures].map(Option::as_deref);
    let mut places: Vec<_> = report
        .written
        .iter()
        .map(|file| file.parent().filter(|&own| folders.contains(&Some(own))).unwrap_or(file))
        .collect();
    places.dedup();
    places.iter().for_each(|place| note(format!("wrote {}", place.display())));
    if tensorboard {
        export_events(&discover::discover(&options.paths)?)?;
    }
    print(if json { &report.json } else { &report.text })
}

/// Averages the seeds of each setting, and writes the files that `options` name. If any is refused, none is written.
pub fn report(options: &ReportOptions) -> Result<Report, Failure> {
    let sources = discover::discover(&options.paths)?;
    let mut warnings = Vec::new();
    let groups =
        group::gather_labelled(read(&sources, options.budget, &mut warnings)?, &options.labels, &mut warnings)?;
    let runs = || groups.iter().flat_map(|group| &group.runs);
    for run in runs().filter(|run| !run.complete) {
        let hint = if run.is_bare() { " (--budget sets another)" } else { "" };
        warnings.push(format!("{} is incomplete: {} of {} steps{hint}", run.name, run.steps, run.budget));
    }

    let mut outputs = Vec::new();
    let mut add = |path: &Path, contents, what, mark: &str, extensions: &[&str]| {
        files::check_output(path, what, mark)?;
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if FORMATS.contains(&&*extension) && !extensions.contains(&&*extension) {
            let reason = format!("{what} is not written as .{extension}; name a file that ends in .{}", extensions[0]);
            return Err(FileError::invalid(path, reason));
        }
        outputs.push(Output { path: path.into(), contents, what, mark: mark.into() });
        Ok(())
    };
    if let Some(path) = &options.save {
        let saved = Summary::save(runs()).map_err(Failure::other)?;
        add(path, saved, "saved results", summary::FORMAT, &["jsonl", "json"])?;
        check_nothing_is_lost(path, &groups)?;
    }
    if let Some(path) = &options.html {
        let page = html::page(&groups, &rules::graphs(&sources), exchanges::section(&sources));
        add(path, page, "a report's page", html::POLICY, &["html", "htm"])?;
    }
    if let Some(path) = &options.svg {
        add(path, figures::picture(&groups), "a report's picture", figures::FONTS, &["svg"])?;
    }
    if let Some(folder) = &options.csv {
        outputs.extend(export::tables(check_folder(folder)?, &groups));
    }
    if let Some(folder) = &options.figures {
        outputs.extend(export::figures(check_folder(folder)?, &groups, rules::graphs(&sources)));
    }
    check_outputs(&outputs)?;
    outputs.iter().try_for_each(|output| files::replace(&output.path, output.contents.as_bytes()))?;
    Ok(Report {
        text: tables::text(&groups),
        json: printable_json(&format!("{:#}\n", json::report(&groups, &warnings))),
        warnings,
        written: outputs.into_iter().map(|output| output.path).collect(),
    })
}

fn read(
    sources: &[(Source, String)],
    budget: Option<u64>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Summary>, Failure> {
    if sources.is_empty() || budget == Some(0) {
        return Err(Failure::input("a report needs at least one path, and any budget must be above 0"));
    }
    if budget.is_some() && !sources.iter().any(|(source, _)| matches!(source, Source::Stats(_) | Source::Scores(_))) {
        return Err(Failure::input("--budget is for a bare stats.jsonl; these runs have their budget on record"));
    }
    let budget = budget.unwrap_or(DEFAULT_BUDGET);
    let mut runs = Vec::new();
    for (source, name) in sources {
        let found = match source {
            Source::Run(dir) => vec![Summary::of_run(dir, name.clone(), warnings)?],
            Source::Stats(file) => vec![Summary::of_stats(file, name.clone(), budget, warnings)?],
            Source::Saved(file) => Summary::load(file)?,
            Source::Scores(file) => {
                let published = score_file::read(file, budget)?;
                published.into_iter().map(|(name, episodes)| Summary::of_episodes(&episodes, name)).collect()
            }
        };
        for mut run in found {
            run.source = source.path().into();
            runs.push(run);
        }
    }
    Ok(runs)
}

/// Refuses a file, or a name such as `table.csv`, in place of a folder.
fn check_folder(folder: &Path) -> Result<&Path, FileError> {
    let has_format =
        folder.extension().is_some_and(|own| FORMATS.iter().any(|format| own.eq_ignore_ascii_case(format)));
    if !folder.is_dir() && (folder.exists() || has_format) {
        return Err(FileError::invalid(folder, "expected a folder, since several files are written"));
    }
    Ok(folder)
}

/// Catches a slip such as `report --html runs/a runs/b` before anything is written.
fn check_outputs(outputs: &[Output]) -> Result<(), FileError> {
    let mut places = BTreeSet::new();
    for Output { path, what, mark, .. } in outputs {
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
