//! `langoal eval`.

use std::path::{Path, PathBuf};

use langoal::{Checkpoint, Run, Settings};

use crate::Program;
use crate::failure::Failure;
use crate::output::{note, print};
use crate::train::{Machine, with_flags};

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder, which is left unchanged
    dir: PathBuf,
    /// The episodes to play on fresh worlds; by default the run's eval.episodes
    #[arg(long, value_name = "N")]
    episodes: Option<String>,
    /// Print one JSON object, like the run's final.json
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: Machine,
}

/// The newest agent of the run in `dir`.
pub fn open(program: &Program, dir: &Path, settings: &Settings) -> Result<Checkpoint, Failure> {
    if !dir.join("config.toml").is_file() {
        return Err(Failure::input(format!("{} is not a run: it has no config.toml", dir.display())));
    }
    let config = Run::config(dir, settings)?;
    let checkpoint = Checkpoint::open(dir, &(program.task)(&config)?, &config)?;
    checkpoint.warnings().iter().for_each(|warning| note(format_args!("warning: {warning}")));
    Ok(checkpoint)
}

pub fn run(program: &Program, args: Args) -> Result<(), Failure> {
    let settings = args.machine.over(with_flags(Settings::new(), [("eval.episodes", &args.episodes)]))?;
    let evaluation = open(program, &args.dir, &settings)?.evaluate()?;
    print(&if args.json {
        serde_json::to_string(&evaluation).map_err(Failure::other)? + "\n"
    } else {
        evaluation.to_string()
    })
}
