//! Many games, stepped on threads with the GIL released.

use std::sync::{Arc, Mutex};

use crafter_env::{Achievement, Action, Item, Observations, Outcomes, Rules};
use ndarray::{Array1, Array2};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyArray4, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use crate::game::{Game, Renderer, write_semantic};
use crate::{claim, exception};

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// Observations, rewards, terminated and truncated.
type Transition<'py> = (Bound<'py, PyAny>, Vector<'py, f64>, Vector<'py, bool>, Vector<'py, bool>);

/// The cores that this process may use, within its affinity mask and its container's quota.
#[pyfunction]
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Games of one configuration. A game that has ended spends its next step on a reset.
#[pyclass(module = "crafter_env._native", frozen)]
pub struct Batch(Mutex<State>);

struct State {
    batch: crafter_env::Batch,
    threads: usize,
    /// The process in which the threads run.
    process: u32,
}

#[pymethods]
impl Batch {
    /// Copies the games.
    #[new]
    fn new(games: Vec<PyRef<'_, Game>>, threads: usize) -> PyResult<Self> {
        let games = games.iter().map(|game| Ok(game.claim()?.clone())).collect::<PyResult<_>>()?;
        let batch = crafter_env::Batch::from_games(games, threads).map_err(exception)?;
        Ok(Self(State { batch, threads, process: std::process::id() }.into()))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<Game>, usize)> {
        let state = claim(&self.0)?;
        Ok((state.batch.games().iter().cloned().map(Game::from).collect(), state.threads))
    }

    /// A copy of one game.
    fn game(&self, index: usize) -> PyResult<Game> {
        let game = claim(&self.0)?.batch.games().get(index).cloned();
        game.map(Game::from).ok_or_else(|| PyIndexError::new_err(format!("no game {index}")))
    }

    /// Changes every game's rules from the next step on.
    fn set_rules(&self, table: &str) -> PyResult<()> {
        let rules = Arc::new(table.parse::<Rules>().map_err(exception)?);
        claim(&self.0)?.batch.set_rules(rules);
        Ok(())
    }

    /// Resets the masked games: to episode 1 of their seed, or without one to their next episode.
    fn reset(&self, py: Python<'_>, mask: Vec<bool>, seeds: Vec<Option<u64>>) -> PyResult<()> {
        let mut state = claim(&self.0)?;
        let batch = state.running()?;
        py.detach(|| batch.reset(&mask, &seeds)).map_err(exception)
    }

    /// Every game's frame, or without a renderer its symbols.
    fn observe<'py>(&self, py: Python<'py>, renderer: Option<&Renderer>) -> PyResult<Bound<'py, PyAny>> {
        claim(&self.0)?.fill(py, renderer, |batch, observations| batch.observe(observations))
    }

    /// Plays an action in each game. Returns what `observe` does, the rewards, terminated and truncated.
    fn step<'py>(
        &self,
        py: Python<'py>,
        actions: PyReadonlyArray1<'py, usize>,
        renderer: Option<&Renderer>,
    ) -> PyResult<Transition<'py>> {
        let actions: Result<Vec<_>, _> = actions.as_array().iter().map(|&index| Action::from_index(index)).collect();
        let actions = actions.map_err(exception)?;
        let mut state = claim(&self.0)?;
        let count = state.batch.games().len();
        let mut terminated = Array1::default(count);
        let mut truncated = Array1::default(count);
        let mut rewards = Vec::new();
        let observations = state.fill(py, renderer, |batch, observations| {
            // `Outcomes` rounds rewards to f32, and the reference's are f64.
            let mut rounded = Array1::zeros(count);
            let outcomes = Outcomes {
                reward: rounded.view_mut(),
                terminated: terminated.view_mut(),
                truncated: truncated.view_mut(),
            };
            rewards.extend(batch.step(&actions, observations, outcomes)?.iter().map(|step| step.reward));
            Ok(())
        })?;
        Ok((observations, rewards.into_pyarray(py), terminated.into_pyarray(py), truncated.into_pyarray(py)))
    }

    /// Item counts, of shape (items, games).
    fn inventory<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let state = claim(&self.0)?;
        let games = state.batch.games();
        let count = |(item, game): (usize, usize)| i64::from(games[game].inventory()[item]);
        Ok(Array2::from_shape_fn((Item::COUNT, games.len()), count).into_pyarray(py))
    }

    /// Achievement counts, of shape (achievements, games).
    fn achievements<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let state = claim(&self.0)?;
        let games = state.batch.games();
        let count = |(achievement, game): (usize, usize)| i64::from(games[game].achievements()[achievement]);
        Ok(Array2::from_shape_fn((Achievement::COUNT, games.len()), count).into_pyarray(py))
    }

    /// The players' [x, y], of shape (games, 2).
    fn position<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let state = claim(&self.0)?;
        let games = state.batch.games();
        let coordinate = |(game, axis): (usize, usize)| i64::from(games[game].position()[axis]);
        Ok(Array2::from_shape_fn((games.len(), 2), coordinate).into_pyarray(py))
    }

    /// The worlds, indexed [game, x, y].
    fn semantic<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray3<u8>>> {
        let state = claim(&self.0)?;
        let games = state.batch.games();
        let [width, height] = games[0].config().area;
        let maps = PyArray3::zeros(py, [games.len(), width, height], false);
        for (game, map) in games.iter().zip(maps.readwrite().as_slice_mut()?.chunks_mut(width * height)) {
            write_semantic(game, map);
        }
        Ok(maps)
    }

    /// The steps that each game has played in its episode.
    fn steps<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, u32>> {
        Ok(PyArray1::from_iter(py, claim(&self.0)?.batch.games().iter().map(crafter_env::Game::steps)))
    }

    /// Every game's text observation.
    fn describe(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        let state = claim(&self.0)?;
        let games = state.batch.games();
        Ok(py.detach(|| games.iter().map(crafter_env::Game::describe).collect()))
    }
}

impl State {
    /// The batch, with threads that run. A forked child inherits none, and would wait for them for ever.
    fn running(&mut self) -> PyResult<&mut crafter_env::Batch> {
        if self.process != std::process::id() {
            let batch = crafter_env::Batch::from_games(self.batch.games().to_vec(), self.threads).map_err(exception)?;
            // Dropping the old pool would take locks that the parent's threads may have held at the fork.
            std::mem::forget(std::mem::replace(&mut self.batch, batch));
            self.process = std::process::id();
        }
        Ok(&mut self.batch)
    }

    /// Makes an array of frames, or without a renderer of symbols, and has `write` fill it with the GIL released.
    fn fill<'py>(
        &mut self,
        py: Python<'py>,
        renderer: Option<&Renderer>,
        write: impl FnOnce(&mut crafter_env::Batch, Observations<'_>) -> Result<(), crafter_env::Error> + Send,
    ) -> PyResult<Bound<'py, PyAny>> {
        let batch = self.running()?;
        let count = batch.games().len();
        let symbols = batch.games()[0].config().symbolic_len();
        let run = |observations: Observations<'_>| py.detach(|| write(batch, observations)).map_err(exception);
        match renderer {
            Some(Renderer(renderer)) => {
                let [width, height] = renderer.size();
                let array = PyArray4::zeros(py, [count, height, width, 3], false);
                run(Observations::Pixels(renderer, array.readwrite().as_array_mut()))?;
                Ok(array.into_any())
            }
            None => {
                let array = PyArray2::zeros(py, [count, symbols], false);
                run(Observations::Symbolic(array.readwrite().as_array_mut()))?;
                Ok(array.into_any())
            }
        }
    }
}
