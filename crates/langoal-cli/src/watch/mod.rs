//! `langoal watch`.

mod animation;
mod canvas;
mod painter;
mod storyboard;

use std::path::PathBuf;

use clap::value_parser;
use langoal::Settings;

use crate::Program;
use crate::failure::Failure;
use crate::files::{check_output, replace};
use crate::output::note;
use crate::source::Source;
use animation::Animation;
use storyboard::Storyboard;

/// How long the last frame stays before the loop begins again, in hundredths of a second.
const LAST_DELAY: u16 = 150;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write
    #[arg(long, value_name = "FILE.gif")]
    out: PathBuf,
    /// An order in place of the guide's goal, such as "drink some water". Several are followed in turn, each until it
    /// has happened; then the guide takes over
    #[arg(long, value_name = "TEXT")]
    goal: Vec<String>,
    /// Chooses the world and the agent's draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The most steps to show, up to 10,000; the episode may end sooner
    #[arg(long, value_name = "N", default_value_t = 140, value_parser = value_parser!(u16).range(1..=10_000))]
    steps: u16,
    /// The side of each picture, in multiples of 64 pixels, up to 8
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(1..=8))]
    scale: u8,
    /// Steps a second, up to 50
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u16).range(1..=50))]
    fps: u16,
    #[command(flatten)]
    source: Source,
}

pub fn run(program: &Program, args: Args) -> Result<(), Failure> {
    if args.out.is_dir() || !args.out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gif")) {
        return Err(Failure::input(format!("--out must name a file that ends in .gif, not {:?}", args.out)));
    }
    check_output(&args.out, "a GIF", "GIF8")?;
    let mut checkpoint = args.source.open(program, Settings::new())?;
    let orders: Vec<&str> = args.goal.iter().map(String::as_str).collect();
    // The first moment is the reset, which is no step.
    let moments = checkpoint.watch_following(args.seed, usize::from(args.steps) + 1, &orders)?;
    let storyboard = Storyboard::new(&checkpoint, &moments, args.scale.into())?;
    let mut animation = Animation::new(storyboard.size()).map_err(Failure::other)?;
    for step in 0..moments.len() {
        let delay = if step + 1 == moments.len() { LAST_DELAY } else { (100 + args.fps / 2) / args.fps };
        animation.push(storyboard.frame(step)?.pixels, delay).map_err(Failure::other)?;
    }
    let bytes = animation.finish().map_err(Failure::other)?;
    replace(&args.out, &bytes)?;
    let steps = moments.len().saturating_sub(1);
    let reward = moments.last().map_or(0.0, |last| last.reward);
    note(format_args!("wrote {}: {steps} steps, reward {reward:.1}, {} kB", args.out.display(), bytes.len() / 1000));
    Ok(())
}
