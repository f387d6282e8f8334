//! What the trainer needs of an environment.

use std::sync::Arc;

use lang_guide::{MiniLm, TextEncoder};
use rssm::{Field, Space};
use serde::{Deserialize, Serialize};

use crate::guide::Guide;
use crate::{Config, Error, Observation, Result, Scene};

/// A world with discrete actions.
///
/// An episode should depend only on its seed and its actions. A checkpoint then needs nothing else to bring the
/// environment back, and a resumed run is exact. Any other environment resumes with new episodes.
pub trait Env: Send {
    /// What it shows and what can be done in it. This must never change.
    fn spec(&self) -> Spec;

    /// Begins an episode.
    fn reset(&mut self, seed: u64) -> Result<()>;

    /// Takes an action below [`Spec::actions`]. It is never called after an episode's end.
    fn step(&mut self, action: usize) -> Result<Outcome>;

    /// What the agent sees now.
    fn observe(&self) -> Result<Observation>;

    /// What a guide is shown now. Only guided agents ask.
    fn scene(&self) -> Scene {
        Scene::default()
    }
}

/// The fixed facts of an [`Env`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spec {
    /// The fields of every observation.
    pub space: Space,
    /// The number of actions, from 1 to 4,096.
    pub actions: usize,
    /// The names of up to 64 things that a step can bring about, such as `collect_wood`. They are what a guide's
    /// goals are compared with and what the score counts. An environment with no guide needs none.
    pub deeds: Vec<String>,
    /// How the image is made of tiles, if it is.
    pub tiling: Option<Tiling>,
}

/// The layout of an RGB image that shows a scrolling map around the agent, one sprite to a tile.
///
/// The agent then learns a codebook of the tiles from its frames, and its world model predicts codes instead of
/// pixels. Tiles must differ in pattern, not only in overall colour or brightness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tiling {
    /// The side of a tile in pixels. The first tile is at the top left of the image.
    pub side: usize,
    /// Tiles across the map, with the agent in the middle.
    pub columns: usize,
    /// Tiles down the map.
    pub rows: usize,
    /// Tiles after the map, in reading order, that each show one reading, such as an item's count.
    pub gauges: usize,
}

impl Tiling {
    /// A map of `columns` by `rows` tiles of `side` pixels, followed by `gauges` more.
    pub fn new(side: usize, columns: usize, rows: usize, gauges: usize) -> Self {
        Self { side, columns, rows, gauges }
    }
}

impl Spec {
    /// An environment without deeds or tiles.
    pub fn new(space: Space, actions: usize) -> Self {
        Self { space, actions, deeds: Vec::new(), tiling: None }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.space.check()?;
        Error::require((1..=4096).contains(&self.actions), || {
            format!("an environment must have 1 to 4096 actions, not {}", self.actions)
        })?;
        Error::require(self.deeds.len() <= 64, || format!("{} deeds are more than 64", self.deeds.len()))?;
        let Some(tiling @ Tiling { side, columns, rows, gauges }) = self.tiling else { return Ok(()) };
        let fits = [side, columns, rows].iter().all(|size| (2..=128).contains(size))
            && gauges <= 128
            && matches!(self.space.fields(), [(_, Field::Image { width, height, channels: 3 })]
                if side * columns <= *width && side * (rows + gauges.div_ceil(columns)) <= *height);
        Error::require(fits, || {
            format!("{tiling:?} needs sizes of 2 to 128, and a space of just one RGB image that holds the tiles")
        })
    }
}

/// What came of an action.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The reward.
    pub reward: f64,
    /// The episode ended for good: nothing could follow.
    pub terminated: bool,
    /// The episode was cut short, as by a time limit.
    pub truncated: bool,
    /// What was brought about, as indices into [`Spec::deeds`].
    pub deeds: Vec<usize>,
    /// How far the agent moved right and down, for captions such as "move left".
    pub moved: [i32; 2],
}

impl Outcome {
    /// A step that pays `reward`, and ends the episode for good if `terminated`.
    pub fn new(reward: f64, terminated: bool) -> Self {
        Self { reward, terminated, ..Self::default() }
    }
}

type MakeEnv = dyn Fn() -> Result<Box<dyn Env>> + Send + Sync;
type MakeGuide = dyn Fn(&Config) -> Result<Box<dyn Guide>> + Send + Sync;

/// What an agent is trained on: how to make an environment and, for guided agents, a guide.
#[derive(Clone)]
pub struct Task {
    env: Arc<MakeEnv>,
    guide: Option<Arc<MakeGuide>>,
    encoder: Option<Arc<dyn TextEncoder>>,
}

impl Task {
    /// A task without a guide, for the `dreamer`, `ppo` and `random` agents.
    pub fn new<E: Env + 'static>(make: impl Fn() -> Result<E> + Send + Sync + 'static) -> Self {
        Self { env: Arc::new(move || Ok(Box::new(make()?))), guide: None, encoder: None }
    }

    /// Adds a guide, which is made only if the agent uses one.
    pub fn with_guide(self, make: impl Fn(&Config) -> Result<Box<dyn Guide>> + Send + Sync + 'static) -> Self {
        Self { guide: Some(Arc::new(make)), ..self }
    }

    /// Embeds goals and captions with `encoder`, instead of the model that `language.encoder` names.
    pub fn with_encoder(self, encoder: impl TextEncoder + 'static) -> Self {
        Self { encoder: Some(Arc::new(encoder)), ..self }
    }

    /// A new environment.
    pub fn env(&self) -> Result<Box<dyn Env>> {
        (self.env)()
    }

    pub(crate) fn spec(&self) -> Result<Spec> {
        let spec = self.env()?.spec();
        spec.check().map(|()| spec)
    }

    /// The guide and the encoder, if the agent is guided.
    pub(crate) fn adviser(&self, config: &Config) -> Result<Option<Adviser>> {
        if !config.agent.is_guided() {
            return Ok(None);
        }
        let Some(make) = &self.guide else {
            let agent = config.agent;
            return Err(Error::Config(format!("the task has no guide for the {agent} agent; use dreamer or ppo")));
        };
        let guide = make(config)?;
        let encoder = match &self.encoder {
            Some(encoder) => encoder.clone(),
            // A goal is embedded once, so the CPU is enough, and gives the same bits on every device.
            None => Arc::new(MiniLm::load(&config.language.encoder, &crate::Device::Cpu).map_err(|error| {
                if error.is_input() { Error::Config(format!("language.encoder: {error}")) } else { error.into() }
            })?),
        };
        Ok(Some(Adviser { guide, encoder }))
    }
}

/// Where a guided agent's goals and their embeddings come from.
pub(crate) struct Adviser {
    pub guide: Box<dyn Guide>,
    pub encoder: Arc<dyn TextEncoder>,
}
