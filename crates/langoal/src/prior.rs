//! What advises the worker's action.

use candle_core::Tensor;
use fused_nn::{Backend, Inputs};
use grid_world::{EpisodeMap, Pointer};
use hier_policy::View;
use rssm::State;

use crate::Result;
use crate::knowledge::Knowledge;

/// Where a row's goal is, and the action that leads there.
pub(crate) type GoalDirection = (Option<Pointer>, Option<usize>);

/// What an agent knows in a batch of rows, real or imagined.
#[derive(Clone, Copy)]
pub(crate) struct Percept<'a> {
    pub observation: &'a Inputs,
    pub state: Option<&'a State>,
    pub recall: Option<&'a Tensor>,
    /// One for each action that may be taken, in the policy's frame of reference, if not all may.
    pub action_mask: Option<&'a Tensor>,
    /// For an agent without the recall of deeds: a bit for each deed that has been reported in each row's episode.
    pub reported: &'a [u64],
    /// Empty without a grid.
    pub maps: &'a [EpisodeMap],
    /// For goals that are about one thing. Without them, each goal is about the nearest of its objects.
    pub directions: &'a [GoalDirection],
}

/// What an [`ActionPrior`] is asked about.
pub(crate) struct Query<'a> {
    pub percept: Percept<'a>,
    /// The caption that each row's goal counts as. It is empty for an agent without a guide.
    pub goals: &'a [u16],
    /// What the hindsight values read, if there are any.
    pub value_inputs: Option<Inputs>,
    pub knowledge: &'a Knowledge,
    pub backend: &'a Backend,
}

/// Advises the worker on the way to its goal. The worker learns how far to trust it.
pub(crate) trait ActionPrior {
    /// Adds to the worker's `view` a bonus for each action, and any inputs that explain it.
    fn advise(&self, query: &Query, view: &mut View) -> Result<()>;
}

/// A row of `width` for each of `ids`, with a one at the id, if there is one.
pub(crate) fn one_hot(
    backend: &Backend,
    ids: impl ExactSizeIterator<Item = Option<usize>>,
    width: usize,
) -> Result<Tensor> {
    let rows = ids.len();
    let values = ids.flat_map(|id| (0..width).map(move |at| f32::from(id == Some(at))));
    Ok(backend.matrix(values.collect(), rows)?)
}
