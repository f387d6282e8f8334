//! Grounding goals on a grid: each episode's map, a scripted action prior, and reward shaping.

mod prior;
mod scenes;
mod shaping;

use grid_world::{EpisodeMap, Navigator, ViewOptions};

pub(crate) use shaping::{Rewards, Shaping};

#[derive(Clone)]
pub(crate) struct Grounding {
    pub navigator: Navigator,
    pub options: ViewOptions,
    /// The number of actions, if the scripted prior is on.
    pub prior_actions: Option<usize>,
}

impl Grounding {
    /// A policy's ids for each of `maps`, without a pointer.
    pub fn inputs(&self, maps: &[EpisodeMap]) -> Vec<u8> {
        let mut options = self.options;
        options.pointer = false;
        let mut codes = Vec::new();
        maps.iter().for_each(|map| self.navigator.write_inputs(map, None, options, &mut codes));
        codes
    }
}
