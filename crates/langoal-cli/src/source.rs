//! Where a command's agent comes from: a run, an exported agent, or the trained one that is built in.

use std::path::PathBuf;

use langoal::guide::GuideKind;
use langoal::{Agent, Checkpoint, Config, Device, Run, Settings, Spec, TextEncoder};

use crate::Program;
use crate::failure::Failure;
use crate::output::warn;
use crate::train::Machine;

/// The trained Crafter agent that is built in: `langoal` from pixels with the built-in tiles.
pub fn trained_agent() -> langoal::Result<Agent> {
    let description = include_bytes!("../agent/agent.json");
    Agent::from_bytes(description, include_bytes!("../agent/weights.safetensors"), &Device::Cpu)
}

/// The built-in agent knows every goal of its domain, so it plays without downloading a sentence encoder.
struct NoEncoder;

impl TextEncoder for NoEncoder {
    fn dim(&self) -> usize {
        0
    }

    fn encode(&self, _: &[&str]) -> lang_guide::Result<Vec<Vec<f32>>> {
        Err(lang_guide::Error::Config("the built-in agent knows only Crafter's own goals".into()))
    }
}

/// Says how to play a run whose environment or guide is not in this program.
fn refuse_foreign(program: &Program, name: Option<&str>, spec: &Spec, config: &Config) -> Result<(), Failure> {
    let task = name.map_or("another task".into(), |name| format!("the task {:?}", format!("{name:.80}")));
    let (lacking, argument) = match program.is_crafter {
        _ if spec.interface.is_some() => (task, "env"),
        true if !spec.is_crafter() => (task, "env"),
        true if config.agent.is_guided() && config.guide.kind == GuideKind::Own => {
            ("a guide of its own".into(), "guide")
        }
        _ => return Ok(()),
    };
    let otherwise = if spec.interface.is_some() { "" } else { "; in Rust, use the program that trained it" };
    Err(Failure::input(format!(
        "this run was trained with {lacking}, which this program lacks. In Python, call langoal.evaluate(DIR, \
         {argument}=...), langoal.diagnose(DIR, {argument}=...) or langoal.watch(DIR, \"episode.gif\", \
         {argument}=...){otherwise}"
    )))
}

#[derive(clap::Args)]
pub struct Source {
    /// A run's folder or an exported agent's, which is left unchanged [default: the trained Crafter agent built in]
    #[arg(value_parser = crate::files::absolute())]
    dir: Option<PathBuf>,
    /// Play Crafter under the rules in this file, instead of those that the agent was trained with
    #[arg(long, value_name = "FILE")]
    game: Option<PathBuf>,
    #[command(flatten)]
    machine: Machine,
}

impl Source {
    /// The agent under `settings`, with the machine's options over them.
    pub fn open(&self, program: &Program, settings: Settings) -> Result<Checkpoint, Failure> {
        if self.game.is_none() {
            return self.open_as_trained(program, settings);
        }
        if !program.is_crafter {
            return Err(Failure::input("--game is for Crafter"));
        }
        let rules = crate::replay::rules(self.game.as_deref())?;
        let trained = self.open_as_trained(program, settings)?;
        let agent = trained.agent().clone().with_game(&rules);
        let mut config = agent.config().clone();
        config.steps = trained.step();
        self.of_agent(program, agent, &config)
    }

    fn open_as_trained(&self, program: &Program, settings: Settings) -> Result<Checkpoint, Failure> {
        let settings = self.machine.over(settings)?;
        let agent = match &self.dir {
            Some(dir) if dir.join("config.toml").is_file() => {
                let config = Run::config(dir, &settings)?;
                // Opening the checkpoint names any damage.
                if let Ok(Some((name, spec))) = Checkpoint::task_of(dir) {
                    refuse_foreign(program, name.as_deref(), &spec, &config)?;
                }
                let checkpoint = Checkpoint::open(dir, &(program.task)(&config)?, &config)?;
                warn(checkpoint.warnings());
                return Ok(checkpoint);
            }
            Some(dir) if dir.join("agent.json").is_file() => Agent::load(dir, &Device::Cpu)?,
            Some(dir) => return Err(Failure::input(format!("{} is not a run: it has no config.toml", dir.display()))),
            None if program.is_crafter => trained_agent()?,
            None => return Err(Failure::input("name a run's folder")),
        };
        let config = settings.resume(agent.config())?;
        refuse_foreign(program, agent.task_name(), agent.spec(), &config)?;
        if config.device != agent.config().device && config.device != "cpu" {
            return Err(Failure::input("--device needs a run's folder: an exported agent plays on the CPU"));
        }
        self.of_agent(program, agent, &config)
    }

    fn of_agent(&self, program: &Program, agent: Agent, config: &langoal::Config) -> Result<Checkpoint, Failure> {
        let task = (program.task)(config)?;
        let task = if self.dir.is_none() { task.with_encoder(NoEncoder) } else { task };
        Ok(Checkpoint::of_agent(agent, &task, config)?)
    }
}
