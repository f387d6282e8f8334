//! Acting on learned rules, of which some are guesses.

use std::collections::BTreeMap;

use super::{GoalSource, Request, Situation};

/// The segments that all rows together may spend on one guess in a rollout. A few failures refute it, but the belief
/// hears of them only when the rollout is over, and until then a guide would ask every row for it again and again.
const SEGMENTS_OF_A_GUESS: u32 = 3;
/// A row takes on up to so many guesses at a time. With all of them it would do little but gather what they ask for.
const GUESSES_OF_A_ROW: usize = 3;

/// The deeds whose rules are guesses, each with the segments that it may still be given in this rollout.
#[derive(Clone, Default)]
pub(crate) struct Experiments(BTreeMap<usize, u32>);

impl Experiments {
    pub fn new(guesses: &[usize]) -> Self {
        Self(guesses.iter().map(|&deed| (deed, SEGMENTS_OF_A_GUESS)).collect())
    }

    pub fn is_guess(&self, deed: usize) -> bool {
        self.0.contains_key(&deed)
    }

    /// Has `inner` pass over the guesses that have had their segments, or that are other rows'.
    pub fn around(&mut self, mut inner: impl GoalSource) -> impl GoalSource {
        move |requests: &mut Vec<Request>, now: &mut Situation| {
            let groups = self.0.len().div_ceil(GUESSES_OF_A_ROW).min(now.steps.len());
            for Request { row, scene, .. } in requests.iter_mut() {
                let Some(scene) = scene else { continue };
                for (place, (&deed, &segments_left)) in self.0.iter().enumerate() {
                    if segments_left == 0 || place % groups != *row % groups {
                        scene.withheld.push(now.agent.spec.deeds[deed].replace('_', " "));
                    }
                }
            }
            inner.set_goals(requests, now)?;
            for request in requests.iter().filter(|request| !request.keeps_goal) {
                if let Some(left) = self.0.get_mut(&now.tracker.goal_caption(request.row, &now.agent.knowledge).into())
                {
                    *left = left.saturating_sub(1);
                }
            }
            Ok(())
        }
    }
}
