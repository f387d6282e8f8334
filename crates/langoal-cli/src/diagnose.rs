//! `langoal diagnose`.

use langoal::{Settings, figure};

use crate::Program;
use crate::failure::Failure;
use crate::output::print;
use crate::source::Source;

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: Source,
}

pub fn run(program: &Program, args: Args) -> Result<(), Failure> {
    let found = args.source.open(program, Settings::new())?.diagnose()?;
    print(&if args.json {
        serde_json::to_string(&found).map_err(Failure::other)? + "\n"
    } else {
        found.iter().map(|(name, value)| format!("{name:<28}{}\n", figure(*value, 3))).collect()
    })
}
