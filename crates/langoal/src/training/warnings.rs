//! Warnings about ineffective settings and guides.

use super::Trainer;
use crate::method::Collected;

/// A guide and its deeds are judged after so many steps, or at the end of a smaller budget.
const TRIAL_STEPS: u64 = 4000;

/// What guided training has met since this process began it.
#[derive(Default)]
pub(super) struct GuidanceSeen {
    /// The step before the first rollout.
    since: Option<u64>,
    deed: bool,
    /// A goal that can be reached.
    goal: bool,
    is_judged: bool,
}

impl Trainer {
    pub(super) fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Warns of what follows from the config and the recordings.
    pub(super) fn warn_of_ineffective_settings(&mut self) {
        let config = self.config().clone();
        let recorded = self.agent().recorded_steps;
        let train = &config.train;
        let updates = train.updates_by(config.steps + recorded) as u64;
        if !train.worker_real && train.ratio > 0.0 && updates <= train.imagine_after {
            self.warn(format!(
                "the policy gets no update: train.worker_real is off, and imagination begins after train.imagine_after \
                 ({}) updates of the world model, while these steps give it {updates}; lower that, or raise train.ratio",
                train.imagine_after
            ));
        }
        let capacity = config.replay.capacity;
        if recorded > capacity {
            self.warn(format!(
                "the recordings hold {recorded} steps, and only the last {capacity} are kept; raise replay.capacity"
            ));
        }
    }

    /// Warns of what the rollouts up to the `latest` have lacked.
    pub(super) fn warn_of_ineffective_guidance(&mut self, latest: &Collected) {
        let most = self.config().eval.max_steps;
        let state = &self.envs.state;
        let episodes = state.slots.iter().map(|slot| &slot.deeds).chain(state.ended.iter().map(|e| &e.episode.deeds));
        self.seen.deed |= episodes.flatten().any(|&count| count > 0);
        if state.slots.iter().any(|slot| slot.actions.len() > most) {
            self.warn(format!(
                "an episode has not ended after eval.max_steps ({most}), and only those that end are logged; give the \
                 environment a time limit"
            ));
        }
        let agent = &self.player.agent;
        let Some(vocabulary) = agent.vocabulary().filter(|_| !self.seen.is_judged) else { return };
        let tracker = &self.player.tracker;
        let goals = || (0..self.player.rows()).flat_map(|row| tracker.goals(row));
        let is_reachable =
            |&goal: &u16| agent.knowledge.caption_of(goal, tracker.rules.threshold) != vocabulary.nothing();
        self.seen.goal |= goals().any(is_reachable) || latest.rollout.guidance.iter().any(|&reward| reward > 0.0);
        self.seen.deed |= agent.functions.captioner && latest.rollout.guidance.iter().any(|&reward| reward > 0.0);
        let since =
            *self.seen.since.get_or_insert(self.envs.steps().saturating_sub(latest.rollout.rewards.len() as u64));
        let steps = self.envs.steps() - since;
        if steps < TRIAL_STEPS.min(agent.config.steps) {
            return;
        }
        self.seen.is_judged = true;
        let said = goals().next().map(|&goal| format!(", such as {:?}", format!("{:.60}", vocabulary.text(goal))));
        let is_crafter = agent.spec.is_crafter();
        if !self.seen.goal {
            let found = said.map_or("it has set none".into(), |said| format!("its goals name no deed{said}"));
            self.warn(format!("the guide has had no effect in {steps} steps: {found}"));
        }
        // Crafter reports its deeds, however few a short run does.
        if !self.seen.deed && !is_crafter {
            self.warn(format!(
                "the environment has reported no deed in {steps} steps, so no goal was rewarded; a step must name its \
                 deeds in its outcome, or in Python in info[\"deeds\"]"
            ));
        }
    }
}
