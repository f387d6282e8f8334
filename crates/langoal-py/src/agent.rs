//! A trained agent at play in episodes that Python drives.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use langoal::guide::{FreeFormReader, Guide, GuideBuilder, GuideConfig, GuideKind};
use langoal::{Action, Actor, Device, Error, Outcome, Player, Result, crafter};
use plan_verify::Verifier;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use rayon::ThreadPool;

use crate::caller::Caller;
use crate::guide::{LateEncoder, PythonGuide};
use crate::stored::load;
use crate::task::{Shown, arrays, time_step};
use crate::{exception, to_json, value_error};

/// A loaded agent, with its memory of the episodes and its orders.
#[pyclass(frozen, module = "langoal._native")]
pub struct Agent {
    actor: Mutex<Actor>,
    /// Whether one row is work for several threads too.
    asks_model: bool,
    pool: Mutex<Option<Pool>>,
    /// The environment's spec, as JSON.
    #[pyo3(get)]
    spec: String,
    /// The agent, observation, guide and seed, in words.
    #[pyo3(get)]
    setting: String,
    /// Whether it reads its own scenes.
    #[pyo3(get)]
    reads_own_scenes: bool,
}

/// Threads for a batch, and the process that has them. A forked child has none of its parent's.
struct Pool {
    process: u32,
    threads: ThreadPool,
}

#[derive(FromPyObject)]
enum Source {
    Snapshot(PyBackedBytes),
    Folder(PathBuf),
}

#[derive(FromPyObject)]
enum GuideChoice {
    Name(String),
    Function(Py<PyAny>),
}

#[derive(IntoPyObject)]
enum Taken {
    Discrete(usize),
    Continuous(Vec<f32>),
}

/// An imagined step's action, fields, reward and continuation.
type Imagined<'py> = (Taken, Vec<Bound<'py, PyAny>>, f32, f32);

fn taken(action: Action) -> PyResult<Taken> {
    match action {
        Action::Discrete(index) => Ok(Taken::Discrete(index)),
        Action::Continuous(values) => Ok(Taken::Continuous(values.into())),
        other => Err(value_error(format!("{other:?} is an action of an unknown kind"))),
    }
}

fn guided(player: Player, choice: Option<GuideChoice>, seed: u64) -> Result<Player> {
    let encoder = Arc::new(LateEncoder::new(player.agent().config()));
    let Some(choice) = choice else { return Ok(player.with_encoder(encoder)) };
    let agent = player.agent();
    let mut config = agent.config().clone();
    if !config.agent.is_guided() {
        return Err(Error::Config(format!("the {} agent follows no goals, so it takes no guide", config.agent)));
    }
    let verifier = agent.domain().cloned().map(Verifier::new);
    let guide: Box<dyn Guide> = match (choice, verifier) {
        (GuideChoice::Function(function), verifier) => Box::new(PythonGuide::new(function, verifier, None)),
        (GuideChoice::Name(name), Some(verifier)) => {
            config.guide.kind = name.parse()?;
            config.seed = seed;
            match agent.spec().is_crafter() {
                true => crafter::task(&config)?.guide(&config)?,
                false => GuideBuilder::new(verifier).build(&config.guide, seed, &Device::Cpu)?,
            }
        }
        (GuideChoice::Name(_), None) => {
            return Err(Error::Config("a named guide needs a domain, and this agent has none; pass a function".into()));
        }
    };
    Ok(player.with_guide(guide, Some(encoder)))
}

#[pymethods]
impl Agent {
    #[new]
    fn new(py: Python<'_>, source: Option<Source>, seed: u64, guide: Option<GuideChoice>) -> PyResult<Self> {
        let asks_model = matches!(guide, Some(GuideChoice::Name(_)));
        let open = || {
            let folder = match source {
                Some(Source::Snapshot(bytes)) => {
                    return Actor::from_bytes(&bytes, |player| guided(player, guide, seed));
                }
                Some(Source::Folder(folder)) => Some(folder),
                None => None,
            };
            Ok(guided(Player::new(&load(folder.as_deref())?, 1, seed), guide, seed)?.into_actor())
        };
        let actor = Caller::serve(py, 0, |_| open())?;
        let agent = actor.agent();
        Ok(Self {
            spec: to_json(agent.spec())?,
            setting: agent.describe(),
            reads_own_scenes: agent.reads_own_scenes(),
            actor: Mutex::new(actor),
            asks_model,
            pool: Mutex::default(),
        })
    }

    #[pyo3(name = "to_bytes")]
    fn snapshot(&self) -> PyResult<Vec<u8>> {
        self.actor()?.to_bytes().map_err(exception)
    }

    fn reset(&self) -> PyResult<()> {
        self.actor().map(|mut actor| actor.reset())
    }

    fn resize(&self, rows: usize) -> PyResult<()> {
        self.actor()?.resize(rows).map_err(exception)
    }

    fn follow(&self, py: Python<'_>, goal: &str, row: Option<usize>) -> PyResult<()> {
        let actor = &mut *self.actor()?;
        Caller::serve(py, 0, |_| match row {
            Some(row) => actor.follow_in(row, goal, None),
            None => actor.follow(goal, None),
        })
    }

    fn read_with(&self, py: Python<'_>, model: String, url: Option<String>, is_stored: bool) -> PyResult<()> {
        let actor = &mut *self.actor()?;
        let kind = if url.is_some() { GuideKind::OpenAi } else { GuideKind::Local };
        let config = GuideConfig { kind, model: Some(model), url, url_is_stored: is_stored, ..Default::default() };
        let reader = Caller::serve(py, 0, |_| Ok(FreeFormReader::new(&config, &Device::Cpu)?))?;
        let encoder = Arc::new(LateEncoder::new(actor.agent().config()));
        actor.set_reader(reader, Some(encoder));
        Ok(())
    }

    fn remaining(&self) -> PyResult<Option<u32>> {
        Ok(self.actor()?.order().map(|goal| goal.count))
    }

    fn act(&self, py: Python<'_>, shown: Vec<Shown>, first: Vec<bool>, greedy: bool) -> PyResult<Vec<Taken>> {
        let actor = &mut *self.actor()?;
        let pool = &*self.pool(self.asks_model || shown.len() > 1)?;
        let step = |(shown, is_first): (Shown, bool)| {
            let mut step = time_step(actor.agent().spec(), shown, Outcome::default())?;
            step.outcome.take_if(|_| is_first);
            Ok(step)
        };
        let steps = shown.into_iter().zip(first).map(step).collect::<PyResult<_>>()?;
        actor.set_greedy(greedy);
        let actions = py.detach(|| match pool {
            Some(pool) => pool.threads.install(|| actor.next_actions(steps)),
            None => actor.next_actions(steps),
        });
        actions.map_err(exception)?.into_iter().map(taken).collect()
    }

    fn goals(&self) -> PyResult<Vec<Vec<String>>> {
        let actor = self.actor()?;
        let player = actor.player();
        Ok((0..player.rows()).map(|row| player.goals(row).into_iter().map(String::from).collect()).collect())
    }

    fn goal_states<'py>(&self, py: Python<'py>) -> PyResult<Vec<Vec<Bound<'py, PyAny>>>> {
        self.actor()?.player().manager_goals().map_err(exception)?.iter().map(|goal| arrays(py, goal)).collect()
    }

    fn values(&self) -> PyResult<BTreeMap<String, Vec<f32>>> {
        self.actor()?.player().values().map_err(exception)
    }

    fn imagine<'py>(&self, py: Python<'py>, row: usize, steps: usize) -> PyResult<Vec<Imagined<'py>>> {
        let imagined = self.actor()?.player().imagine(row, steps).map_err(exception)?.into_iter();
        imagined
            .map(|step| Ok((taken(step.action)?, arrays(py, &step.observation)?, step.reward, step.continues)))
            .collect()
    }
}

impl Agent {
    fn actor(&self) -> PyResult<MutexGuard<'_, Actor>> {
        let busy =
            "this Agent is busy in another thread or in its own guide; give each thread a copy, or use act_batch";
        self.actor.try_lock().map_err(|_| PyRuntimeError::new_err(busy))
    }

    /// Threads of this process if they are `needed`, and none otherwise. Only the holder of the actor asks.
    fn pool(&self, needed: bool) -> PyResult<MutexGuard<'_, Option<Pool>>> {
        let mut pool = self.pool.lock().map_err(value_error)?;
        let process = std::process::id();
        // A parent's pool cannot be shut down from here.
        let _inherited = ManuallyDrop::new(pool.take_if(|pool| pool.process != process));
        if needed != pool.is_some() {
            let threads = needed.then(|| langoal::fused_nn::thread_pool(0)).transpose().map_err(value_error)?;
            *pool = threads.map(|threads| Pool { process, threads });
        }
        Ok(pool)
    }
}
