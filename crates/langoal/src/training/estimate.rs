//! What a run will cost, known before it starts.

use std::fmt;
use std::time::{Duration, Instant};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate};

use super::Trainer;
use super::progress::Clock;
use crate::guide::{Guide, GuideError};
use crate::{Agent, Config, Error, Result, Scene, Task};

const GIB: f64 = (1u64 << 30) as f64;
/// The program, its text encoder and its environments.
const BASE_BYTES: f64 = 0.25 * GIB;
/// A stored image's share of its raw size. Crafter's frames take a sixth in random play, and more with more nights.
const IMAGE_SHARE: f64 = 0.35;
/// The stock operations keep this many times the fused kernels' activations.
const COMPOSED_FACTOR: f64 = 2.15;
/// A model with more parameters is timed on one shard of its batch.
const LARGE: usize = 20_000_000;

/// The cost of a run. It displays as a few lines.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Estimate {
    /// The number of parameters.
    pub parameters: usize,
    /// Roughly the most bytes in use at once, without a local language model.
    pub memory: u64,
    /// The whole run at the pace of a rollout and some updates that were timed here, without a language model's time.
    pub time: Duration,
    /// About how often the guide is asked.
    pub questions: u64,
    /// The most requests that reach a language model in training.
    pub calls: u64,
    /// Settings that cannot do what they seem to.
    pub warnings: Vec<String>,
    /// What the config comes to in this environment.
    summary: Vec<(&'static str, String)>,
}

/// Stands in for a language model, which a dry run must not load or pay for.
struct Silent;

impl Guide for Silent {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        Ok(vec![Vec::new(); scenes.len()])
    }
}

fn memory(agent: &Agent) -> f64 {
    let Config { train, model, policy, replay, steps, .. } = &agent.config;
    let space = agent.space();
    let number = |size: usize| size as f64;
    let [deter, hidden, stoch] = [model.deter, model.hidden, model.stoch()].map(number);
    let pixels = space.image().map_or(0.0, |image| number(image.height * image.width));
    let image = space.image().map_or(0.0, |image| number(image.values()));
    let plain = number(space.codes() + 4 * space.dense());
    let logits: f64 =
        space.fields().iter().map(|(_, field)| number(field.values() * field.classes().unwrap_or(1))).sum();
    // A parameter has a value, two packed copies, two moments and a gradient, and is copied to be saved.
    // The weights that an overlapped rollout is played with have a value and a packed copy, and are saved too.
    let mut floats = if train.overlap { 12.0 } else { 9.0 } * number(agent.parameters());
    let convolutions = 8.0 * pixels * number(model.conv_depth);
    let decision = plain + image + 6.0 * deter + 3.0 * stoch + 4.0 * number(policy.worker.bins + agent.spec.actions);
    let learning =
        8.0 * number(policy.worker.hidden * policy.worker.layers) + if model.copy { convolutions } else { 0.0 };
    let rollout = number(train.envs) * number(train.rollout);
    if agent.networks.policy.is_some() {
        floats +=
            rollout * (decision + if train.worker_real { learning / number(train.real.minibatches) } else { 0.0 });
    }
    let mut stored = 0.0;
    if agent.networks.model.is_some() {
        let layers = number(model.decoder_layers + 2 * model.head_layers + 5);
        let row = 16.0 * deter + 4.0 * layers * hidden + 12.0 * stoch + 3.0 * logits + convolutions;
        let imagined = number(train.starts) * number(train.horizon) * (decision + learning);
        let sequence = number(train.length) * row;
        floats += if agent.config.fused && is_on_cpu(&agent.config) {
            (number(train.batch) * sequence).max(imagined)
        } else {
            // The stock operations take one shard at a time, and keep only its gradients.
            let gradients = number(train.batch.div_ceil(train.shard)) * number(agent.parameters());
            (COMPOSED_FACTOR * number(train.batch.min(train.shard)) * sequence + gradients)
                .max(COMPOSED_FACTOR * imagined)
        };
        let latents = 3.0 * (deter + 2.0 * number(model.latents)) / number(train.length);
        let step = number(size_of::<rssm::Transition>()) + plain + IMAGE_SHARE * image + latents;
        stored = ((*steps).min(replay.capacity) as f64).max(rollout) * step;
    }
    BASE_BYTES + stored + 4.0 * floats
}

fn is_on_cpu(config: &Config) -> bool {
    config.device.trim().eq_ignore_ascii_case("cpu")
}

/// The machine's memory, or less if this process's control group has a limit, as under Slurm's `--mem`.
fn memory_limit() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let limits = system.process(pid).and_then(|process| process.cgroup_limits());
    Some(limits.map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory()))
}

/// `agent` only counts its parameters.
pub(crate) fn refuse_if_too_large(agent: &Agent) -> Result<()> {
    let total = memory_limit().unwrap_or(0) as f64;
    let needed = memory(agent);
    // A GPU holds most of this in its own memory, and says so itself if it cannot.
    let allowed = if is_on_cpu(&agent.config) { total } else { 8.0 * total };
    Error::require(total == 0.0 || needed <= allowed, || {
        format!(
            "this config needs about {:.1} GiB of memory for {} parameters, their batches and the replay, and the \
             machine has {:.1} GiB; lower the sizes in [model] and [policy], train.batch or replay.capacity",
            needed / GIB,
            agent.parameters(),
            total / GIB
        )
    })
}

impl Estimate {
    /// Builds the agent and times a little of its training. It writes nothing and asks no language model.
    pub fn measure(task: &Task, config: &Config) -> Result<Self> {
        config.validate()?;
        config.open_device()?;
        let asks_a_model = config.agent.is_guided() && config.guide.kind.is_model();
        let task = if asks_a_model { task.clone().with_guide(|_| Ok(Box::new(Silent))) } else { task.clone() };
        let adviser = task.adviser(config)?;
        let counted = Agent::counted(&task, config, adviser.as_ref().and_then(|adviser| adviser.encoder.as_deref()))?;
        refuse_if_too_large(&counted)?;

        let train = &config.train;
        let mut trial = config.clone();
        trial.train.imagine_after = 0;
        trial.recordings = None;
        let parts = if counted.parameters() > LARGE { train.batch.div_ceil(train.shard) } else { 1 };
        if parts > 1 {
            trial.train.envs = train.envs.div_ceil(parts);
            trial.train.batch = train.batch.div_ceil(parts);
            trial.train.starts = train.starts.div_ceil(parts);
            trial.train.real.minibatches = 1;
            trial.train.imagined.minibatches = 1;
        }
        let mut trainer = Trainer::start(&task, &trial, adviser)?;
        let time = trainer.pool.clone().install(|| -> Result<f64> {
            let playing = seconds(|| trainer.collect().and_then(|rollout| trainer.learn_from_real_steps(&rollout)))?;
            let updating = if config.agent.has_world_model() { seconds(|| trainer.update())? } else { 0.0 };
            let rollouts = config.steps as f64 / (trial.train.envs * train.rollout) as f64;
            Ok(playing * rollouts + updating * trial.train.updates_by(config.steps))
        })?;
        let questions = if config.agent.is_guided() { config.steps.div_ceil(train.interval as u64) } else { 0 };
        let requests = questions * (2 + config.guide.rounds as u64);
        Ok(Self {
            parameters: counted.parameters(),
            memory: memory(&counted) as u64,
            time: Duration::try_from_secs_f64(time).unwrap_or(Duration::MAX),
            questions,
            calls: if asks_a_model && !config.guide.replay_only { requests.min(config.guide.budget) } else { 0 },
            warnings: config.warnings(),
            summary: counted.summary(),
        })
    }
}

/// The least time that `work` takes, over about half a second.
fn seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    let mut least = f64::INFINITY;
    while least.is_infinite() || began.elapsed() < Duration::from_millis(500) {
        let start = Instant::now();
        work()?;
        least = least.min(start.elapsed().as_secs_f64());
    }
    Ok(least)
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary.iter().try_for_each(|(label, text)| writeln!(f, "{label:12}{text}"))?;
        writeln!(f, "parameters  {}", self.parameters)?;
        writeln!(f, "memory      about {:.1} GiB", self.memory as f64 / GIB)?;
        let apart = if self.calls > 0 { ", and the language model's time" } else { "" };
        writeln!(f, "ETA         {}, measured here{apart}", Clock(self.time))?;
        writeln!(f, "LLM calls   at most {}, for about {} questions to the guide", self.calls, self.questions)
    }
}
