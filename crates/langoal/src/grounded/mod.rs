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
    /// The options of a network that has yet to choose the goal, and so has no pointer.
    pub fn without_pointer(&self) -> ViewOptions {
        let mut options = self.options;
        options.pointer = false;
        options
    }

    /// The options of a network that reads all of the view, and nothing that a path search has found.
    pub fn view_only(&self) -> ViewOptions {
        let mut options = self.without_pointer();
        options.paths = false;
        options.wide = true;
        options
    }

    /// A network's ids for each of `maps`, under `options` that have no pointer.
    pub fn inputs(&self, maps: &[EpisodeMap], options: ViewOptions) -> Vec<u8> {
        let mut codes = Vec::new();
        maps.iter().for_each(|map| self.navigator.write_inputs(map, None, options, &mut codes));
        codes
    }
}
