//! Learning the task's rules between rollouts.

use fused_nn::{Generator, generator};
use plan_verify::{Domain, RuleBelief, Trial};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::agent::Agent;
use crate::play::Player;
use crate::task::unlearnable;

/// A rollout is played under rules that are drawn from the belief, so that it tests them. Between rollouts the agent
/// has the settled rules, which are those that it is stored and evaluated with.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RuleLearner {
    belief: RuleBelief,
    rng: Generator,
    /// For the next rollout: the text of a domain file, and each goal's action.
    drawn: Option<(String, Vec<Option<usize>>)>,
}

impl RuleLearner {
    /// For an `agent` that learns its rules, and has seen nothing yet.
    pub fn new(agent: &Agent) -> Result<Self> {
        Ok(Self { belief: agent.spec.blank_belief()?, rng: generator(agent.config.seed, "rules"), drawn: None })
    }

    /// Gives `player` the rules for its next rollout.
    pub fn begin_rollout(&self, player: &mut Player) -> Result<()> {
        let (domain, actions) = match &self.drawn {
            Some((text, actions)) => (Domain::from_toml(text).map_err(unlearnable)?, actions.clone()),
            None => self.belief.settled().map_err(unlearnable)?,
        };
        player.set_learned_rules(domain, &actions);
        Ok(())
    }

    /// Learns from a rollout's `trials`, and gives `player` the settled rules.
    pub fn end_rollout(&mut self, trials: &[Trial], player: &mut Player) -> Result<()> {
        trials.iter().for_each(|trial| self.belief.observe(trial));
        let (domain, actions) = self.belief.draw(&mut self.rng).map_err(unlearnable)?;
        self.drawn = Some((domain.to_toml(), actions));
        let (domain, actions) = self.belief.settled().map_err(unlearnable)?;
        player.set_learned_rules(domain, &actions);
        Ok(())
    }
}
