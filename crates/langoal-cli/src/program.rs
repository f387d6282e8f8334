//! The commands that work on runs, for any task.

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use langoal::{Config, Settings, Task};

use crate::failure::{self, Failure};
use crate::{diagnose, eval, record, report, sweep, train, watch};

/// The options of `train` that mean something only to Crafter.
const CRAFTER_OPTIONS: [&str; 3] = ["obs", "textures", "game"];

type MakeTask = dyn Fn(&Config) -> langoal::Result<Task>;

/// A command-line program with `train`, `eval`, `diagnose`, `watch`, `record`, `report` and `sweep` for a task of your own.
pub struct Program {
    pub(crate) name: &'static str,
    pub(crate) task: Box<MakeTask>,
    pub(crate) defaults: Settings,
    pub(crate) is_crafter: bool,
}

#[derive(Subcommand)]
pub enum RunCommand {
    /// Train an agent; the same command resumes it
    #[command(after_long_help = include_str!("../help/train.txt"))]
    Train(Box<train::Args>),
    /// Play a run's agent on fresh worlds, with and without the test-time techniques
    #[command(after_long_help = include_str!("../help/eval.txt"))]
    Eval(eval::Args),
    /// Measure how well a run's world model predicts, and whether its goals are followed
    #[command(after_long_help = include_str!("../help/diagnose.txt"))]
    Diagnose(diagnose::Args),
    /// Write a GIF of an episode with its goals, beside what the model imagines
    #[command(after_long_help = include_str!("../help/watch.txt"))]
    Watch(watch::Args),
    /// Write episodes as npz files, in the layout of Crafter's own recorder
    #[command(after_long_help = include_str!("../help/record.txt"))]
    Record(record::Args),
    /// Show scores across seeds under both protocols, as tables, JSON, plots or a web page
    #[command(after_long_help = include_str!("../help/report.txt"))]
    Report(report::Args),
    /// Train every run of a grid: skip what is finished and resume the rest
    #[command(after_long_help = include_str!("../help/sweep.txt"))]
    Sweep(sweep::Args),
}

/// Trains, plays and reports reinforcement-learning agents.
#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: RunCommand,
}

impl Program {
    /// A program called `name`. `task` is called with a run's config whenever a command needs the environment.
    /// A task without a [name](Task::with_name) gets the program's.
    pub fn new(name: &'static str, task: impl Fn(&Config) -> langoal::Result<Task> + 'static) -> Self {
        let named = move |config: &Config| {
            task(config).map(|task| if task.name().is_some() { task } else { task.with_name(name) })
        };
        Self { name, task: Box::new(named), defaults: Settings::new(), is_crafter: false }
    }

    /// Settings for new runs, over the preset and under all that the user gives. A run that has begun keeps its own.
    pub fn with_defaults(self, defaults: Settings) -> Self {
        Self { defaults, ..self }
    }

    /// Runs the command in the process's arguments, and gives the exit code: 2 for wrong input, 1 for another failure.
    ///
    /// Call it from `main`: it handles Ctrl-C and SIGTERM, and `sweep` starts the same executable for each run.
    pub fn main(self) -> ExitCode {
        let without_crafter_s = |train: clap::Command| {
            let refuse = |_: &str| Err::<String, _>("this option is for Crafter");
            CRAFTER_OPTIONS.iter().fold(train, |train, id| train.mut_arg(id, |arg| arg.hide(true).value_parser(refuse)))
        };
        let parser = Cli::command().name(self.name).mut_subcommand("train", without_crafter_s);
        match parser.try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches)) {
            Ok(cli) => failure::conclude(self.run(cli.command)),
            Err(error) => failure::usage(&error),
        }
    }

    pub(crate) fn crafter() -> Self {
        Self { is_crafter: true, ..Self::new("langoal", langoal::crafter::task) }
    }

    pub(crate) fn run(&self, command: RunCommand) -> Result<(), Failure> {
        match command {
            RunCommand::Train(args) => train::run(self, *args),
            RunCommand::Eval(args) => eval::run(self, args),
            RunCommand::Diagnose(args) => diagnose::run(self, args),
            RunCommand::Watch(args) => watch::run(self, args),
            RunCommand::Record(args) => record::run(self, args),
            RunCommand::Report(args) => report::run(args),
            RunCommand::Sweep(args) => sweep::run(self, args),
        }
    }
}
