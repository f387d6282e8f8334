#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod audit;
mod diagnose;
mod downloads;
mod eval;
mod failure;
mod files;
mod numbers;
mod output;
mod play;
mod program;
mod prompt;
mod reader;
mod record;
mod replay;
mod report;
mod signals;
mod source;
mod sweep;
mod tensorboard;
mod train;
mod verify;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use failure::Failure;
pub use program::Program;
use program::RunCommand;
pub use report::{Report, ReportOptions, report};
pub use source::trained_agent;
pub use watch::Gif;

/// Reinforcement learning guided by a language model, on Crafter.
#[derive(Parser)]
#[command(name = "langoal", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    OnRuns(RunCommand),
    /// Judge the goals on stdin, one a line: what each means, and whether it is feasible
    #[command(after_long_help = include_str!("../help/verify.txt"))]
    Verify(verify::Args),
    /// Count how many of a guide's goals are valid and feasible, before and after correction
    #[command(after_long_help = include_str!("../help/audit.txt"))]
    Audit(Box<audit::Args>),
    /// Print the templates of a language model's prompts, or an example of them
    #[command(after_long_help = include_str!("../help/prompt.txt"))]
    Prompt(prompt::Args),
    /// Play recorded actions, and print the reward and checksums of each step
    #[command(after_long_help = include_str!("../help/replay.txt"))]
    Replay(replay::Args),
    /// Play the game in a terminal
    #[command(after_long_help = include_str!("../help/play.txt"))]
    Play(play::Args),
}

fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::OnRuns(command) => Program::crafter().run(command),
        Command::Verify(args) => verify::run(args),
        Command::Audit(args) => audit::run(*args),
        Command::Prompt(args) => prompt::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Play(args) => play::run(args),
    }
}

/// Runs the `langoal` program on the process's arguments.
pub fn main() -> ExitCode {
    downloads::show();
    match Cli::try_parse() {
        Ok(cli) => failure::conclude(run(cli.command)),
        Err(error) => failure::usage(&error),
    }
}
