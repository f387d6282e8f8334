//! A trained agent at play in one episode.

use std::path::PathBuf;
use std::sync::Mutex;

use langoal::{Action, Device, Outcome, Player, TimeStep};
use pyo3::prelude::*;

use crate::task::{Values, observation};
use crate::{exception, to_json, value_error};

/// A loaded agent, with its memory of the episode and its order.
#[pyclass(module = "langoal._native")]
pub struct Agent {
    /// A player is `Send` but not `Sync`. Methods that hold `&mut self` need not lock.
    player: Mutex<Player>,
    order: Option<String>,
    has_begun: bool,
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
            player: Mutex::new(Player::new(&agent, 1, seed)),
            order: None,
            has_begun: false,
            spec: to_json(agent.spec())?,
            setting: agent.describe(),
        })
    }

    fn reset(&mut self) {
        self.order = None;
        self.has_begun = false;
    }

    fn follow(&mut self, goal: String) -> PyResult<()> {
        self.player.get_mut().map_err(value_error)?.follow(0, &goal).map_err(exception)?;
        self.order = Some(goal);
        Ok(())
    }

    fn act(&mut self, py: Python<'_>, values: Vec<Values>) -> PyResult<Taken> {
        let player = self.player.get_mut().map_err(value_error)?;
        let step = TimeStep::new(observation(player.agent().spec(), values), self.has_begun.then(Outcome::default));
        let actions = py.detach(|| {
            player.observe(&[Some(step)])?;
            self.has_begun = true;
            // An episode's first step lifts the order.
            self.order.iter().try_for_each(|goal| player.follow(0, goal))?;
            player.act()
        });
        match &actions.map_err(exception)?[..] {
            [Action::Discrete(index)] => Ok(Taken::Discrete(*index)),
            [Action::Continuous(values)] => Ok(Taken::Continuous(values.to_vec())),
            other => Err(value_error(format!("{other:?} is an action of an unknown kind"))),
        }
    }
}
