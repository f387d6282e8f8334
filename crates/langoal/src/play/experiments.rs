//! Acting on learned rules, of which some are guesses.

use plan_verify::{Domain, Verifier};

use super::Player;
use crate::Scene;

/// The segments that all rows together may spend on one guess in a rollout. A few failures refute it, but the belief
/// hears of them only when the rollout is over, and until then a guide would ask every row for it again and again.
const SEGMENTS_OF_A_GUESS: u32 = 3;
/// A row takes on up to so many guesses at a time. With all of them it would do little but gather what they ask for.
const GUESSES_OF_A_ROW: usize = 3;

impl Player {
    /// Gives the agent and its guide rules that have been learned, with the `actions` of their goals, and the goals
    /// that are `guesses`.
    pub(crate) fn set_learned_rules(&mut self, domain: Domain, actions: &[Option<usize>], guesses: &[usize]) {
        let navigator = self.agent.grounding.as_ref().map(|grounding| &grounding.navigator);
        let moves = navigator.and_then(|navigator| navigator.moves());
        if let Some(navigator) = navigator {
            self.agent.knowledge.objects = navigator.terrain().objects().into();
        }
        self.set_rules(Verifier::new(domain));
        self.experiments = guesses.iter().map(|&deed| (deed, SEGMENTS_OF_A_GUESS)).collect();
        for (skill, action) in self.agent.knowledge.skills.iter_mut().zip(actions) {
            // Which move leads to a thing depends on where it lies.
            skill.named_action = action.filter(|action| !moves.is_some_and(|moves| moves.contains(action)));
        }
        for (potential, state) in self.potentials.iter_mut().zip(&self.trial_states) {
            *potential = Self::potential(&self.agent, || Some(state.scene.as_ref()?.state()));
        }
    }

    /// Lists the guesses that have had their segments, or that are other rows', as achieved. The guide then passes over
    /// them.
    pub(super) fn hide_guesses(&self, row: usize, scene: &mut Scene) {
        let groups = self.experiments.len().div_ceil(GUESSES_OF_A_ROW).min(self.rows());
        for (place, (&deed, &segments_left)) in self.experiments.iter().enumerate() {
            if segments_left == 0 || place % groups != row % groups {
                scene.achieved.push(self.agent.spec.deeds[deed].replace('_', " "));
            }
        }
    }

    /// Counts the segments that `rows` begin.
    pub(super) fn count_guesses(&mut self, rows: &[usize]) {
        for &row in rows {
            if let Some(left) = self.experiments.get_mut(&self.goal_caption(row).into()) {
                *left = left.saturating_sub(1);
            }
        }
    }
}
