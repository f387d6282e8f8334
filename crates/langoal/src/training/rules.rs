//! Learning the task's rules between rollouts.

use fused_nn::{Generator, generator};
use plan_verify::{Domain, LearnedRules, RuleBelief, Trial};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::play::Player;
use crate::task::unlearnable;

/// A rollout is played under rules that are drawn from the belief, so that it tests them. Between rollouts the agent
/// has the settled rules, which are those that it is stored and evaluated with.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RuleLearner {
    belief: RuleBelief,
    rng: Generator,
    /// For the next rollout.
    drawn: Option<Drawn>,
}

/// [`LearnedRules`] with the domain as the text of a file.
#[derive(Clone, Serialize, Deserialize)]
struct Drawn {
    domain: String,
    actions: Vec<Option<usize>>,
    guesses: Vec<usize>,
}

impl RuleLearner {
    pub fn new(belief: RuleBelief, seed: u64) -> Self {
        Self { belief, rng: generator(seed, "rules"), drawn: None }
    }

    /// Gives `player` the rules for its next rollout.
    pub fn begin_rollout(&self, player: &mut Player) -> Result<()> {
        let Some(Drawn { domain, actions, guesses }) = &self.drawn else { return self.settle(player) };
        player.set_learned_rules(Domain::from_toml(domain).map_err(unlearnable)?, actions, guesses);
        Ok(())
    }

    /// Learns from a rollout's `trials`, and gives `player` the settled rules.
    pub fn end_rollout(&mut self, trials: &[Trial], player: &mut Player) -> Result<()> {
        trials.iter().for_each(|trial| self.belief.observe(trial));
        let LearnedRules { domain, actions, guesses, .. } = self.belief.draw(&mut self.rng).map_err(unlearnable)?;
        self.drawn = Some(Drawn { domain: domain.to_toml(), actions, guesses });
        self.settle(player)
    }

    fn settle(&self, player: &mut Player) -> Result<()> {
        let LearnedRules { domain, actions, .. } = self.belief.settled().map_err(unlearnable)?;
        player.set_learned_rules(domain, &actions, &[]);
        Ok(())
    }
}
