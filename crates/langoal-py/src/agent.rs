//! A trained agent at play in one episode.

use std::path::PathBuf;
use std::sync::Mutex;

use langoal::{Action, Actor, Device, Player};
use pyo3::prelude::*;

use crate::task::{Values, observation};
use crate::{exception, to_json, value_error};

/// A loaded agent, with its memory of the episode and its order.
#[pyclass(module = "langoal._native")]
pub struct Agent {
    /// An actor is `Send` but not `Sync`. Methods that hold `&mut self` need not lock.
    actor: Mutex<Actor<'static>>,
    /// The environment's spec, as JSON.
    #[pyo3(get)]
    spec: String,
    /// The agent, observation, guide and seed, in words.
    #[pyo3(get)]
    setting: String,
}

#[derive(IntoPyObject)]
enum Taken {
    Discrete(usize),
    Continuous(Vec<f32>),
}

#[pymethods]
impl Agent {
    #[new]
    fn new(py: Python<'_>, folder: Option<PathBuf>, seed: u64) -> PyResult<Self> {
        let load =
            || folder.map_or_else(langoal_cli::trained_agent, |folder| langoal::Agent::load(folder, &Device::Cpu));
        let agent = py.detach(load).map_err(exception)?;
        Ok(Self {
            actor: Mutex::new(Player::new(&agent, 1, seed).into_actor()),
            spec: to_json(agent.spec())?,
            setting: agent.describe(),
        })
    }

    fn reset(&mut self) -> PyResult<()> {
        self.actor().map(Actor::reset)
    }

    fn follow(&mut self, goal: &str) -> PyResult<()> {
        self.actor()?.follow(goal, None).map_err(exception)
    }

    fn remaining(&mut self) -> PyResult<Option<u32>> {
        Ok(self.actor()?.order().map(|goal| goal.count))
    }

    fn act(&mut self, py: Python<'_>, values: Vec<Values>) -> PyResult<Taken> {
        let actor = self.actor()?;
        let observation = observation(actor.agent().spec(), values);
        match py.detach(|| actor.next_action(&observation)).map_err(exception)? {
            Action::Discrete(index) => Ok(Taken::Discrete(index)),
            Action::Continuous(values) => Ok(Taken::Continuous(values.into())),
            other => Err(value_error(format!("{other:?} is an action of an unknown kind"))),
        }
    }
}

impl Agent {
    fn actor(&mut self) -> PyResult<&mut Actor<'static>> {
        self.actor.get_mut().map_err(value_error)
    }
}
