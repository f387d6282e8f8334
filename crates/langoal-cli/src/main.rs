//! The `langoal` program.
#![forbid(unsafe_code)]

mod audit;
mod diagnose;
mod eval;
mod failure;
mod files;
mod numbers;
mod output;
mod play;
mod replay;
mod report;
mod signals;
mod sweep;
mod tensorboard;
mod train;
mod verify;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use failure::Failure;

/// Reinforcement learning guided by a language model, on Crafter.
#[derive(Parser)]
#[command(name = "langoal", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Train an agent on Crafter; the same command resumes it
    Train(Box<train::Args>),
    /// Play a run's agent on fresh worlds, with and without the test-time techniques
    Eval(eval::Args),
    /// Measure how well a run's world model predicts, and whether its goals are followed
    Diagnose(diagnose::Args),
    /// Write a GIF of an episode with its goals, beside what the model imagines
    Watch(watch::Args),
    /// Judge the goals on stdin, one a line: what each means, and whether it is feasible
    Verify(verify::Args),
    /// Show scores across seeds under both protocols, as tables, JSON, plots or a web page
    Report(report::Args),
    /// Train every run of a grid: skip what is finished and resume the rest
    Sweep(sweep::Args),
    /// Count how many of a guide's goals are valid and feasible, before and after correction
    Audit(audit::Args),
    /// Play recorded actions, and print the reward and checksums of each step
    Replay(replay::Args),
    /// Play the game in a terminal
    Play(play::Args),
}

fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::Train(args) => train::run(*args),
        Command::Eval(args) => eval::run(args),
        Command::Diagnose(args) => diagnose::run(args),
        Command::Watch(args) => watch::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Report(args) => report::run(args),
        Command::Sweep(args) => sweep::run(args),
        Command::Audit(args) => audit::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Play(args) => play::run(args),
    }
}

fn main() -> ExitCode {
    match Cli::try_parse() {
        Ok(cli) => failure::conclude(run(cli.command)),
        Err(error) => failure::usage(&error),
    }
}
