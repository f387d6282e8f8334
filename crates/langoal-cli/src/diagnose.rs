//! `langoal diagnose`.

use std::path::PathBuf;

use langoal::Settings;

use crate::Program;
use crate::failure::Failure;
use crate::output::print;
use crate::train::Machine;

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder, which is left unchanged
    dir: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: Machine,
}

pub fn run(program: &Program, args: Args) -> Result<(), Failure> {
    let found = crate::eval::open(program, &args.dir, &args.machine.over(Settings::new())?)?.diagnose()?;
    print(&if args.json {
        serde_json::to_string(&found).map_err(Failure::other)? + "\n"
    } else {
        found.iter().map(|(name, value)| format!("{name:<28}{value:.3}\n")).collect()
    })
}
