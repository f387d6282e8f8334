//! One game, and what draws it.

use std::path::PathBuf;

use crafter_env::{Achievement, Action, Config, Item, Textures};
use numpy::{PyArray1, PyArray2, PyArray3, PyArrayMethods};
use pyo3::prelude::*;

use crate::exception;

/// One game. Its steps always report their reward.
#[pyclass(module = "crafter_env._native")]
pub struct Game(pub crafter_env::Game);

#[pymethods]
impl Game {
    /// Pairs are (width, height). A `length` of 0 is no time limit.
    #[new]
    fn new(py: Python<'_>, area: [usize; 2], view: [usize; 2], size: [usize; 2], length: u32) -> PyResult<Self> {
        let mut config = Config::default();
        config.area = area;
        config.view = view;
        config.size = size;
        config.length = length;
        py.detach(|| crafter_env::Game::new(config, 0)).map(Self).map_err(exception)
    }

    /// The game that a snapshot holds.
    #[staticmethod]
    fn from_bytes(snapshot: &[u8]) -> PyResult<Self> {
        crafter_env::Game::from_bytes(snapshot).map(Self).map_err(exception)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (Vec<u8>,))> {
        Ok((py.get_type::<Self>().getattr("from_bytes")?, (self.0.to_bytes(),)))
    }

    /// Starts episode 1 of `seed`, or without one the next episode.
    fn reset(&mut self, py: Python<'_>, seed: Option<u64>) {
        py.detach(|| match seed {
            Some(seed) => self.0.reset_to(seed, 1),
            None => self.0.reset(),
        });
    }

    /// Plays an action, also after the episode's end. Returns the reward, terminated and truncated.
    fn step(&mut self, action: usize) -> PyResult<(f64, bool, bool)> {
        let step = self.0.step_past_end(Action::from_index(action).map_err(exception)?);
        Ok((step.reward, step.terminated, step.truncated))
    }

    /// The count of each item.
    fn inventory(&self) -> [u8; Item::COUNT] {
        *self.0.inventory()
    }

    /// How often each achievement was reached in this episode.
    fn achievements(&self) -> [u32; Achievement::COUNT] {
        *self.0.achievements()
    }

    /// The player's [x, y].
    fn position<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        PyArray1::from_slice(py, &self.0.position().map(i64::from))
    }

    /// The whole world, indexed [x, y].
    fn semantic<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<u8>>> {
        let map = PyArray2::zeros(py, self.0.config().area, false);
        write_semantic(&self.0, map.readwrite().as_slice_mut()?);
        Ok(map)
    }

    /// The symbolic observation.
    fn symbols<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<u8>>> {
        let symbols = PyArray1::zeros(py, self.0.config().symbolic_len(), false);
        self.0.write_symbolic(symbols.readwrite().as_slice_mut()?).map_err(exception)?;
        Ok(symbols)
    }

    /// The text observation.
    fn describe(&self) -> String {
        self.0.describe()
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
        let mut config = Config::default();
        config.view = view;
        crafter_env::Renderer::with_size(&config, &textures, size).map(Self).map_err(exception)
    }

    /// A new frame of shape (height, width, 3).
    fn draw<'py>(&self, py: Python<'py>, game: &Game) -> PyResult<Bound<'py, PyArray3<u8>>> {
        let [width, height] = self.0.size();
        let frame = PyArray3::zeros(py, [height, width, 3], false);
        self.0.draw(&game.0, frame.readwrite().as_slice_mut()?).map_err(exception)?;
        Ok(frame)
    }
}
