//! One game, and what draws it.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use crafter_env::{Action, Cell, Config, Rules, Textures};
use ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::{claim, exception};

/// One game. Its steps always report their reward.
#[pyclass(module = "crafter_env._native", frozen)]
pub struct Game(Mutex<crafter_env::Game>);

impl From<crafter_env::Game> for Game {
    fn from(game: crafter_env::Game) -> Self {
        Self(game.into())
    }
}

impl Game {
    pub fn claim(&self) -> PyResult<MutexGuard<'_, crafter_env::Game>> {
        claim(&self.0)
    }
}

#[pymethods]
impl Game {
    /// Pairs are (width, height). A `length` of 0 is no time limit.
    #[new]
    fn new(py: Python<'_>, area: [usize; 2], view: [usize; 2], size: [usize; 2], length: u32) -> PyResult<Self> {
        let config = Config { area, view, size, length, ..Config::default() };
        py.detach(|| crafter_env::Game::new(config, 0)).map(Self::from).map_err(exception)
    }

    /// The game that a snapshot holds.
    #[staticmethod]
    fn from_bytes(snapshot: &[u8]) -> PyResult<Self> {
        crafter_env::Game::from_bytes(snapshot).map(Self::from).map_err(exception)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (Vec<u8>,))> {
        Ok((py.get_type::<Self>().getattr("from_bytes")?, (self.claim()?.to_bytes(),)))
    }

    /// Changes the rules from the next step on.
    fn set_rules(&self, table: &str) -> PyResult<()> {
        self.claim()?.set_rules(table.parse::<Rules>().map_err(exception)?);
        Ok(())
    }

    /// Starts this episode of `seed`, or without a seed the next episode.
    #[pyo3(signature = (seed, episode = 1))]
    fn reset(&self, py: Python<'_>, seed: Option<u64>, episode: u64) -> PyResult<()> {
        let game = &mut *self.claim()?;
        py.detach(|| match seed {
            Some(seed) => game.reset_to(seed, episode),
            None => game.reset(),
        });
        Ok(())
    }

    /// Plays an action, also after the episode's end. Returns the reward, terminated and truncated.
    fn step(&self, action: usize) -> PyResult<(f64, bool, bool)> {
        let step = self.claim()?.step_past_end(Action::from_index(action).map_err(exception)?);
        Ok((step.reward, step.terminated, step.truncated))
    }

    /// The number of the episode, and the steps played in it.
    fn progress(&self) -> PyResult<(u64, u32)> {
        self.claim().map(|game| (game.episode(), game.steps()))
    }

    /// The time limit, or 0 for none.
    fn length(&self) -> PyResult<u32> {
        Ok(self.claim()?.config().length)
    }

    /// From 0 at midnight to 1 at noon.
    fn daylight(&self) -> PyResult<f64> {
        Ok(self.claim()?.daylight())
    }

    /// The (x, y) of a move in the direction that the player faces.
    fn facing(&self) -> PyResult<(i32, i32)> {
        Ok(self.claim()?.facing().offset().into())
    }

    /// Whether the player sleeps.
    fn sleeping(&self) -> PyResult<bool> {
        Ok(self.claim()?.is_sleeping())
    }

    /// A byte for the count of each item, and then a little-endian `u32` for that of each achievement.
    fn counts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let game = self.claim()?;
        let achievements = game.achievements().map(u32::to_le_bytes);
        Ok(PyBytes::new(py, &[game.inventory(), achievements.as_flattened()].concat()))
    }

    /// The player's [x, y].
    fn position<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        Ok(PyArray1::from_slice(py, &self.claim()?.position().map(i64::from)))
    }

    /// The whole world, indexed [x, y].
    fn semantic<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<u8>>> {
        let game = self.claim()?;
        let map = PyArray2::zeros(py, game.config().area, false);
        write_semantic(&game, map.readwrite().as_slice_mut()?);
        Ok(map)
    }

    /// As `semantic`, with the ground in place of whoever stands on it.
    fn ground<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<u8>>> {
        let game = self.claim()?;
        let id = |(x, y)| game.material([x as i32, y as i32]).map_or(Cell::Outside, Cell::from) as u8;
        Ok(Array2::from_shape_fn(game.config().area, id).into_pyarray(py))
    }

    /// The symbolic observation.
    fn symbols<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<u8>>> {
        let game = self.claim()?;
        let symbols = PyArray1::zeros(py, game.config().symbolic_len(), false);
        game.write_symbolic(symbols.readwrite().as_slice_mut()?).map_err(exception)?;
        Ok(symbols)
    }

    /// The text observation.
    fn describe(&self) -> PyResult<String> {
        Ok(self.claim()?.describe())
    }
}

pub fn write_semantic(game: &crafter_env::Game, map: &mut [u8]) {
    for (out, cell) in map.iter_mut().zip(game.semantic()) {
        *out = cell;
    }
}

/// Draws games of one view, at one size, with one tile set.
#[pyclass(module = "crafter_env._native", frozen)]
pub struct Renderer(pub crafter_env::Renderer);

#[pymethods]
impl Renderer {
    /// Loads the textures in `folder`, or without one takes the built-in set.
    #[new]
    fn new(view: [usize; 2], size: [usize; 2], folder: Option<PathBuf>) -> PyResult<Self> {
        let textures = folder.map_or_else(|| Ok(Textures::built_in()), Textures::load).map_err(exception)?;
        let config = Config { view, ..Config::default() };
        crafter_env::Renderer::with_size(&config, &textures, size).map(Self).map_err(exception)
    }

    /// A new frame of shape (height, width, 3).
    fn draw<'py>(&self, py: Python<'py>, game: &Game) -> PyResult<Bound<'py, PyArray3<u8>>> {
        let [width, height] = self.0.size();
        let frame = PyArray3::zeros(py, [height, width, 3], false);
        self.0.draw(&*game.claim()?, frame.readwrite().as_slice_mut()?).map_err(exception)?;
        Ok(frame)
    }
}
