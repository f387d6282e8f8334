//! `langoal watch`.

mod animation;
mod canvas;
mod painter;
mod storyboard;

use std::path::PathBuf;

use clap::value_parser;
use langoal::{Checkpoint, Error, Moment, Settings, figure};

use crate::Program;
use crate::failure::Failure;
use crate::files::{check_output, replace};
use crate::output::note;
use crate::reader::ReaderArgs;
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
    /// has happened, after whatever must come before it; then the guide takes over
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
    reader: ReaderArgs,
    #[command(flatten)]
    source: Source,
}

/// A GIF of an episode, as `watch` writes it.
pub struct Gif {
    path: PathBuf,
    scale: usize,
    fps: u16,
}

impl Gif {
    /// One at `path`, with pictures of `scale` (1 to 8) times 64 pixels, and `fps` (1 to 50) steps a second.
    /// It is refused if it would replace a file that is no GIF.
    pub fn new(path: impl Into<PathBuf>, scale: usize, fps: u16) -> langoal::Result<Self> {
        let path = std::path::absolute(path.into()).map_err(|error| Error::Config(format!("the output: {error}")))?;
        langoal::fused_nn::Error::within("scale", scale, 1, 8)?;
        langoal::fused_nn::Error::within("fps", fps, 1, 50)?;
        if path.is_dir() || !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gif")) {
            return Err(Error::Config(format!("the output must be a file that ends in .gif, not {path:?}")));
        }
        check_output(&path, "a GIF", "GIF8").map_err(|error| Error::Config(Failure::from(error).to_string()))?;
        Ok(Self { path, scale, fps })
    }

    /// Writes the `moments` that `checkpoint` has [watched](Checkpoint::watch), and returns the number of bytes.
    pub fn write(&self, checkpoint: &Checkpoint, moments: &[Moment]) -> std::io::Result<usize> {
        self.draw(checkpoint, moments).map_err(std::io::Error::other)
    }

    fn draw(&self, checkpoint: &Checkpoint, moments: &[Moment]) -> Result<usize, Failure> {
        let storyboard = Storyboard::new(checkpoint, moments, self.scale)?;
        let mut animation = Animation::new(storyboard.size()).map_err(Failure::other)?;
        for step in 0..moments.len() {
            let delay = if step + 1 == moments.len() { LAST_DELAY } else { (100 + self.fps / 2) / self.fps };
            animation.push(storyboard.frame(step)?.pixels, delay).map_err(Failure::other)?;
        }
        let bytes = animation.finish().map_err(Failure::other)?;
        replace(&self.path, &bytes)?;
        Ok(bytes.len())
    }
}

pub fn run(program: &Program, args: Args) -> Result<(), Failure> {
    let gif = Gif::new(&args.out, args.scale.into(), args.fps)?;
    let mut checkpoint = args.source.open(program, Settings::new())?;
    if let Some((reader, encoder)) = args.reader.open()? {
        checkpoint = checkpoint.with_reader(reader, encoder);
    }
    let orders: Vec<&str> = args.goal.iter().map(String::as_str).collect();
    // The first moment is the reset, which is no step.
    let moments = checkpoint.watch(args.seed, usize::from(args.steps) + 1, &orders)?;
    let bytes = gif.draw(&checkpoint, &moments)?;
    let steps = moments.len().saturating_sub(1);
    let reward = figure(moments.last().map_or(0.0, |last| last.reward), 1);
    if !orders.is_empty() {
        let mut deeds: Vec<&str> = moments.iter().flat_map(|moment| &moment.deeds).map(String::as_str).collect();
        deeds.dedup();
        note(format_args!("did: {}", if deeds.is_empty() { "nothing".into() } else { deeds.join(", ") }));
    }
    note(format_args!("wrote {}: {steps} steps, reward {reward}, {} kB", args.out.display(), bytes / 1000));
    Ok(())
}
