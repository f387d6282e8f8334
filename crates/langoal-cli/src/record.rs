//! `langoal record`.

use std::path::PathBuf;

use clap::value_parser;
use langoal::Settings;

use crate::Program;
use crate::failure::Failure;
use crate::files::FileError;
use crate::output::note;
use crate::source::Source;

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the episodes, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The episodes to play on fresh worlds, up to a million
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u64).range(1..=1_000_000))]
    episodes: u64,
    #[command(flatten)]
    source: Source,
}

pub fn run(program: &Program, args: Args) -> Result<(), Failure> {
    let out = &args.out;
    if out.exists() && out.read_dir().map_err(FileError::read(out))?.next().is_some() {
        return Err(Failure::input(format!("--out must be a new or empty folder, and {} is not", out.display())));
    }
    let mut checkpoint = args.source.open(program, Settings::new())?;
    std::fs::create_dir_all(out).map_err(FileError::write(out))?;
    let mut written = 0;
    let mut steps = 0;
    checkpoint.record(args.episodes, |recording| {
        let length = recording.actions().len();
        recording.save(out.join(format!("{written:06}-len{length}.npz")))?;
        written += 1;
        steps += length;
        Ok(())
    })?;
    note(format_args!("wrote {written} episodes of {steps} steps in all to {}", out.display()));
    Ok(())
}
