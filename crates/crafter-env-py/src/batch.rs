//! Many games, stepped on threads with the GIL released.

use crafter_env::{Achievement, Action, Item, Observations, Outcomes};
use ndarray::{Array1, Array2};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyArray4, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use crate::exception;
use crate::game::{Game, Renderer, write_semantic};

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// Observations, rewards, terminated and truncated.
type Transition<'py> = (Bound<'py, PyAny>, Vector<'py, f64>, Vector<'py, bool>, Vector<'py, bool>);

/// The cores that this process may use, within its affinity mask and its container's quota.
#[pyfunction]
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Games of one configuration. A game that has ended spends its next step on a reset.
#[pyclass(module = "crafter_env._native")]
pub struct Batch {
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
        let games = games.iter().map(|game| game.0.clone()).collect();
        let batch = crafter_env::Batch::from_games(games, threads).map_err(exception)?;
        Ok(Self { batch, threads, process: std::process::id() })
    }

    fn __getnewargs__(&self) -> (Vec<Game>, usize) {
        (self.batch.games().iter().cloned().map(Game).collect(), self.threads)
    }

    /// A copy of one game.
    fn game(&self, index: usize) -> PyResult<Game> {
        let game = self.batch.games().get(index).ok_or_else(|| PyIndexError::new_err(format!("no game {index}")))?;
        Ok(Game(game.clone()))
    }

    /// Resets the masked games: to episode 1 of their seed, or without one to their next episode.
    fn reset(&mut self, py: Python<'_>, mask: Vec<bool>, seeds: Vec<Option<u64>>) -> PyResult<()> {
        let batch = self.running()?;
        py.detach(|| batch.reset(&mask, &seeds)).map_err(exception)
    }

    /// Every game's frame, or without a renderer its symbols.
    fn observe<'py>(&mut self, py: Python<'py>, renderer: Option<&Renderer>) -> PyResult<Bound<'py, PyAny>> {
        self.fill(py, renderer, |batch, observations| batch.observe(observations))
    }

    /// Plays an action in each game. Returns what `observe` does, the rewards, terminated and truncated.
    fn step<'py>(
        &mut self,
        py: Python<'py>,
        actions: PyReadonlyArray1<'py, usize>,
        renderer: Option<&Renderer>,
    ) -> PyResult<Transition<'py>> {
        let actions: Result<Vec<_>, _> = actions.as_array().iter().map(|&index| Action::from_index(index)).collect();
        let actions = actions.map_err(exception)?;
        let count = self.batch.games().len();
        let mut terminated = Array1::default(count);
        let mut truncated = Array1::default(count);
        let mut rewards = Vec::new();
        let observations = self.fill(py, renderer, |batch, observations| {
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
    fn inventory<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<i64>> {
        let games = self.batch.games();
        let count = |(item, game): (usize, usize)| i64::from(games[game].inventory()[item]);
        Array2::from_shape_fn((Item::COUNT, games.len()), count).into_pyarray(py)
    }

    /// Achievement counts, of shape (achievements, games).
    fn achievements<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<i64>> {
        let games = self.batch.games();
        let count = |(achievement, game): (usize, usize)| i64::from(games[game].achievements()[achievement]);
        Array2::from_shape_fn((Achievement::COUNT, games.len()), count).into_pyarray(py)
    }

    /// The players' [x, y], of shape (games, 2).
    fn position<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<i64>> {
        let games = self.batch.games();
        let coordinate = |(game, axis): (usize, usize)| i64::from(games[game].position()[axis]);
        Array2::from_shape_fn((games.len(), 2), coordinate).into_pyarray(py)
    }

    /// The worlds, indexed [game, x, y].
    fn semantic<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray3<u8>>> {
        let games = self.batch.games();
        let [width, height] = games[0].config().area;
        let maps = PyArray3::zeros(py, [games.len(), width, height], false);
        for (game, map) in games.iter().zip(maps.readwrite().as_slice_mut()?.chunks_mut(width * height)) {
            write_semantic(game, map);
        }
        Ok(maps)
    }

    /// Every game's text observation.
    fn describe(&self, py: Python<'_>) -> Vec<String> {
        py.detach(|| self.batch.games().iter().map(crafter_env::Game::describe).collect())
    }
}

impl Batch {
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
