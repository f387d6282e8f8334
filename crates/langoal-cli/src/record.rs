//! `langoal record`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::value_parser;
use langoal::Settings;

use crate::Program;
use crate::failure::Failure;
use crate::files::{self, FileError};
use crate::output::note;
use crate::signals;
use crate::source::Source;

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the episodes, which must be new or empty
    #[arg(long, value_name = "DIR", value_parser = files::absolute())]
    out: PathBuf,
    /// The episodes to play on fresh worlds, up to a million
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u64).range(1..=1_000_000))]
    episodes: u64,
    #[command(flatten)]
    source: Source,
}

pub fn run(program: &Program, args: Args) -> Result<(), Failure> {
    let out = &args.out;
    // A process that was killed may have left the hidden file that it was writing.
    let is_shown = |entry: std::fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    if out.exists() && out.read_dir().map_err(FileError::read(out))?.any(|entry| entry.map_or(true, is_shown)) {
        return Err(Failure::input(format!("--out must be a new or empty folder, and {} is not", out.display())));
    }
    let mut checkpoint = args.source.open(program, Settings::new())?;
    std::fs::create_dir_all(out).map_err(FileError::write(out))?;
    let stop = Arc::<AtomicBool>::default();
    signals::catch(&stop, signals::grace()?, "the episodes that were written are whole")?;
    let mut written = 0;
    let mut steps = 0;
    let outcome = checkpoint.record(args.episodes, |recording| {
        let length = recording.actions().len();
        recording.save(out.join(format!("{written:06}-len{length}.npz")))?;
        written += 1;
        steps += length;
        if stop.load(Ordering::SeqCst) && written < args.episodes { Err(langoal::Error::Stopped) } else { Ok(()) }
    });
    note(format_args!("wrote {written} episodes of {steps} steps in all to {}", out.display()));
    Ok(outcome?)
}
