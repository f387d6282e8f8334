//! `langoal eval`.

use std::fmt::Display;

use langoal::Settings;
use serde::Serialize;

use crate::Program;
use crate::failure::Failure;
use crate::output::{print, warn};
use crate::source::Source;
use crate::train::with_flags;

#[derive(clap::Args)]
pub struct Args {
    /// The episodes to play on fresh worlds; by default the run's eval.episodes
    #[arg(long, value_name = "N")]
    episodes: Option<String>,
    /// Measure how often each feasible goal happens when it is ordered, and when another is
    #[arg(long)]
    obedience: bool,
    /// Give the agent nothing but its observations: no scenes, no deeds and no guide
    #[arg(long, conflicts_with = "obedience")]
    frames_only: bool,
    /// Take the likeliest action instead of drawing one
    #[arg(long)]
    greedy: bool,
    /// Print one JSON object; without --obedience it is like the run's final.json
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: Source,
}

fn show(result: impl Display + Serialize, json: bool) -> Result<(), Failure> {
    print(&if json { serde_json::to_string(&result).map_err(Failure::other)? + "\n" } else { result.to_string() })
}

pub fn run(program: &Program, args: Args) -> Result<(), Failure> {
    let flags = [("eval.episodes", &args.episodes), ("eval.greedy", &args.greedy.then(|| true.to_string()))];
    let mut checkpoint = args.source.open(program, with_flags(Settings::new(), flags))?;
    if args.obedience {
        return show(checkpoint.obedience()?, args.json);
    }
    let evaluation = if args.frames_only { checkpoint.evaluate_alone()? } else { checkpoint.evaluate()? };
    // The table ends with it.
    warn(evaluation.warning().filter(|_| args.json).as_slice());
    show(evaluation, args.json)
}
