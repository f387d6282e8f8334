//! From a rollout, imagined or real, to each level's rewards and returns: Eq. 6 and 10.

use std::ops::Range;

use candle_core::Tensor;
use fused_nn::{Generator, Inputs, Noise, Pass, to_vec};

use crate::{
    Error, Policy, Result, Step,
    actor_critic::{ActorCritic, Decision},
    maths::{self, Transition},
    policy::{Upper, needed},
};

/// `T` steps of `B` rows. The lists hold `T * B` entries, time first, for the move from each step to the next.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rollout {
    /// `T + 1` steps; the last only supplies values. The manager learns from every whole segment among them.
    pub steps: Vec<Step>,
    /// The environment's reward.
    pub rewards: Vec<f32>,
    /// r_LLM, if there is a guide.
    pub guidance: Vec<f32>,
    /// The probability that the episode did not end for good. At a time limit it is one.
    pub continues: Vec<f32>,
    /// For real steps: the move is only a reset after an episode's last observation, and teaches nothing.
    /// Leave it empty in imagination, where rows fade with the product of their `continues` instead.
    pub resets: Vec<bool>,
}

/// One level's rows to learn from. Values and returns hold a number for each value head.
pub(crate) struct Samples {
    pub inputs: Inputs,
    pub actions: Tensor,
    pub log_probs: Vec<f32>,
    pub values: Vec<f32>,
    pub returns: Vec<f32>,
    pub weights: Vec<f32>,
    /// The mean of each reward: task, guidance and the level's own.
    pub mean_rewards: [f32; 3],
}

/// A rollout with its returns worked out, ready for a [`PolicyTrainer`](crate::PolicyTrainer).
pub struct Experience {
    pub(crate) worker: Samples,
    pub(crate) manager: Option<Samples>,
}

/// A level's view of a rollout: `decisions` has one step more than the lists.
struct Moves<'a> {
    decisions: Vec<&'a Decision>,
    /// Task, guidance and the level's own; empty where absent.
    rewards: [Vec<f32>; 3],
    /// The rewards' weights, if they are added into one.
    summed_with: Option<Vec<f32>>,
    discounts: Vec<f32>,
    weights: Vec<f32>,
    /// For each step, the values under the goal that ended there.
    closing: Vec<Option<&'a Tensor>>,
}

impl Policy {
    /// Works out the rewards and λ-returns of `rollout`. The manager's are left out for real steps.
    pub fn experience(&self, rollout: &Rollout, lambda: f32, rng: &mut Generator) -> Result<Experience> {
        Error::require(rollout.steps.len() > 1, || "a rollout needs at least two steps".into())?;
        let batch = rollout.steps[0].action().dim(0)?;
        let rows = (rollout.steps.len() - 1) * batch;
        let (guided, real) = (self.no_goal.is_some(), !rollout.resets.is_empty());
        Error::same_shape(
            "the rollout's rewards, continues, guidance and resets",
            &[rollout.rewards.len(), rollout.continues.len(), rollout.guidance.len(), rollout.resets.len()],
            &[rows, rows, if guided { rows } else { 0 }, if real { rows } else { 0 }],
        )?;
        let mut weights = vec![1.0; rows];
        if real {
            weights = rollout.resets.iter().map(|reset| f32::from(!reset)).collect();
        } else {
            (batch..rows).for_each(|row| weights[row] = weights[row - batch] * rollout.continues[row - batch]);
        }
        let worker = Moves {
            decisions: rollout.steps.iter().map(|step| &step.worker).collect(),
            rewards: [rollout.rewards.clone(), rollout.guidance.clone(), self.goal_rewards(&rollout.steps, batch)?],
            summed_with: self.config.sum_rewards.then(|| self.config.weights(guided, self.config.goal_weight)),
            discounts: rollout.continues.iter().map(|go_on| go_on * self.config.discount).collect(),
            weights,
            closing: rollout.steps.iter().map(|step| step.closing_logits.as_ref()).collect(),
        };
        let mut manager = None;
        if let Some(upper) = self.upper.as_ref().filter(|_| !real) {
            let segments = self.segments(upper, rollout, &worker, batch, rng)?;
            manager = segments.map(|moves| moves.samples(&upper.manager, batch, lambda, &[])).transpose()?;
        }
        Ok(Experience { worker: worker.samples(&self.worker, batch, lambda, &rollout.resets)?, manager })
    }

    /// r_goal of each move, read from the state arrived at.
    ///
    /// Any relative goal is easiest to match by standing still, which makes the future certain. So only what it is
    /// matched by beyond the goal of a blank code pays.
    fn goal_rewards(&self, steps: &[Step], batch: usize) -> Result<Vec<f32>> {
        let Some(upper) = &self.upper else { return Ok(Vec::new()) };
        let similarity = if self.config.cosine_goal_reward { maths::cosine } else { maths::max_cosine };
        let (mut rewards, mut before, mut blank) = (Vec::new(), Vec::new(), Vec::new());
        for pair in steps.windows(2) {
            let (goals, states): (Vec<f32>, _) = (to_vec(needed(&pair[0].goal)?)?, to_vec(needed(&pair[1].state)?)?);
            let rows = (0..batch).map(|row| row * goals.len() / batch..(row + 1) * goals.len() / batch);
            blank.resize(goals.len(), 0.0);
            if self.config.goals.relative && goals != before {
                let pass = Pass::inference(self.params.backend());
                let new: Vec<f32> = to_vec(&upper.autoencoder.decode_blank(needed(&pair[0].state)?, &pass)?)?;
                for row in rows.clone().filter(|row| before.get(row.clone()) != goals.get(row.clone())) {
                    blank[row.clone()].copy_from_slice(&new[row]);
                }
            }
            let matched = |goals: &[f32], row: &Range<usize>| similarity(&goals[row.clone()], &states[row.clone()]);
            rewards.extend(rows.map(|row| matched(&goals, &row) - matched(&blank, &row)));
            before = goals;
        }
        Ok(rewards)
    }

    /// The manager's abstract trajectory: a move for each segment, with its discounted rewards and joint discount.
    fn segments<'a>(
        &self,
        upper: &Upper,
        Rollout { steps, continues, .. }: &'a Rollout,
        worker: &Moves,
        batch: usize,
        rng: &mut Generator,
    ) -> Result<Option<Moves<'a>>> {
        let starts: Vec<usize> = (0..steps.len()).filter(|&t| steps[t].manager.is_some()).collect();
        let mut moves = Moves {
            decisions: steps.iter().filter_map(|step| step.manager.as_ref()).collect(),
            rewards: Default::default(),
            summed_with: self
                .config
                .sum_rewards
                .then(|| self.config.weights(self.no_goal.is_some(), self.config.explore_weight)),
            discounts: Vec::new(),
            weights: Vec::new(),
            closing: vec![None; starts.len()],
        };
        for span in starts.windows(2) {
            for row in 0..batch {
                let (mut totals, mut discount) = ([0.0; 2], 1.0);
                for at in (span[0]..span[1]).map(|t| t * batch + row) {
                    for (total, rewards) in totals.iter_mut().zip(&worker.rewards) {
                        *total += discount * rewards.get(at).unwrap_or(&0.0);
                    }
                    discount *= continues[at] * self.config.manager_discount;
                }
                moves.rewards[0].push(totals[0]);
                moves.rewards[1].extend(self.no_goal.as_ref().map(|_| totals[1]));
                moves.discounts.push(discount);
                moves.weights.push(worker.weights[span[0] * batch + row]);
            }
            moves.rewards[2].extend(self.exploration(upper, &steps[span[0]], &steps[span[1]], batch, rng)?);
        }
        Ok((starts.len() > 1).then_some(moves))
    }

    /// r_expl of one segment.
    fn exploration(
        &self,
        upper: &Upper,
        from: &Step,
        to: &Step,
        batch: usize,
        rng: &mut Generator,
    ) -> Result<Vec<f32>> {
        let backend = self.params.backend();
        let reached = needed(&to.state)?;
        let reference: Vec<f32> = if self.config.explore_by_goal_distance {
            to_vec(needed(&from.goal)?)?
        } else {
            let noise = Noise::new(batch * self.config.goals.latents, rng, backend)?;
            to_vec(&upper.autoencoder.reconstruct(needed(&from.state)?, reached, &noise, &Pass::inference(backend))?.0)?
        };
        let (states, width) = (to_vec(reached)?, reference.len() / batch);
        // Director takes the mean over the state, which keeps the reward within the critic's bins at any width.
        let per = if self.config.explore_by_goal_distance { 1.0 } else { width as f32 };
        Ok(reference
            .chunks(width)
            .zip(states.chunks(width))
            .map(|(a, b)| maths::squared_distance(a, b) / per)
            .collect())
    }
}

impl Moves<'_> {
    fn samples(&self, level: &ActorCritic, batch: usize, lambda: f32, resets: &[bool]) -> Result<Samples> {
        let (steps, streams) = (self.decisions.len() - 1, level.weights.len());
        let stack = |part: fn(&Decision) -> &Tensor, count: usize| {
            Tensor::cat(&self.decisions[..count].iter().map(|decision| part(decision)).collect::<Vec<_>>(), 0)
        };
        let mut values = level.bins.means(&stack(|decision| &decision.value_logits, steps + 1)?)?;
        let closing = self.closing.iter().map(|logits| logits.map(|logits| level.bins.means(logits)).transpose());
        let closing = closing.collect::<Result<Vec<_>>>()?;
        let present: Vec<&Vec<f32>> = self.rewards.iter().filter(|rewards| !rewards.is_empty()).collect();
        let reward = |at: usize, stream: usize| match &self.summed_with {
            Some(weights) => present.iter().zip(weights).map(|(rewards, weight)| rewards[at] * weight).sum(),
            None => present[stream][at],
        };
        let mut returns = vec![0.0; steps * batch * streams];
        for (row, stream) in (0..batch).flat_map(|row| (0..streams).map(move |stream| (row, stream))) {
            let transition = |t: usize| {
                let (at, next) = (t * batch + row, (t + 1) * batch + row);
                // Only the last head, which holds r_goal, depends on the goal staying the same.
                let closed = closing[t + 1].as_ref().filter(|_| stream + 1 == streams);
                Transition {
                    reward: reward(at, stream),
                    discount: self.discounts[at],
                    next_value: closed.map_or(values[next * streams + stream], |own| own[row * streams + stream]),
                    cut: closed.is_some() || resets.get(next) == Some(&true),
                }
            };
            let column = maths::lambda_returns(&(0..steps).map(transition).collect::<Vec<_>>(), lambda);
            column.into_iter().enumerate().for_each(|(t, value)| returns[(t * batch + row) * streams + stream] = value);
        }
        values.truncate(returns.len());
        let total: f32 = self.weights.iter().sum();
        let mean =
            |rewards: &Vec<f32>| rewards.iter().zip(&self.weights).map(|(r, w)| r * w).sum::<f32>() / total.max(1e-6);
        Ok(Samples {
            inputs: Inputs::stack(self.decisions[..steps].iter().map(|decision| &decision.inputs))?,
            actions: stack(|decision| &decision.action, steps)?,
            log_probs: to_vec(&stack(|decision| &decision.log_prob, steps)?)?,
            values,
            returns,
            weights: self.weights.clone(),
            mean_rewards: self.rewards.each_ref().map(mean),
        })
    }
}

#[cfg(test)]
mod tests {
    use fused_nn::{Backend, Params, generator};

    use super::*;
    use crate::{Control, GoalConfig, PolicyConfig, PolicyShape, Renew, View};

    /// Four moves in one row, with a segment every two. All values are 2.
    fn rollout(config: &PolicyConfig) -> Result<(Policy, Rollout)> {
        let params = Params::new(0, Backend::fused());
        let mut shape = PolicyShape::new(2);
        (shape.state, shape.no_goal) = (2, vec![0.0]);
        let policy = Policy::new(&params, config, &shape)?;
        let mut saved = params.tensors();
        for (_, bias) in saved.iter_mut().filter(|(name, _)| name.ends_with("values.bias")) {
            let logits: Vec<f32> = policy.worker.bins.encode(&[2.0]).iter().map(|w| w.max(1e-20).ln()).collect();
            *bias = Tensor::new(logits.repeat(bias.elem_count() / logits.len()), bias.device())?;
        }
        params.load(&saved)?;
        let (backend, mut steps) = (params.backend(), Vec::<Step>::new());
        let noise = Noise::new(100, &mut generator(0, "noise"), backend)?;
        let (state, guide) = (Some(backend.matrix(vec![1f32, 0.], 1)?), Some(backend.matrix(vec![1f32], 1)?));
        let view = View { state, guide, ..View::default() };
        for t in 0..5 {
            let renew = if t % 2 == 0 { Renew::All } else { Renew::Keep };
            let control = Control { goal: steps.last().and_then(Step::goal), renew, ..Control::default() };
            let mut step = policy.step(&view, control, &noise)?;
            step.goal = step.goal.map(|_| backend.matrix(vec![2f32, 0.], 1)).transpose()?;
            steps.push(step);
        }
        let (rewards, guidance) = (vec![1.0, 2.0, 0.0, 4.0], vec![0.0, 1.0, 0.0, 0.0]);
        Ok((policy, Rollout { steps, rewards, guidance, continues: vec![1.0; 4], resets: Vec::new() }))
    }

    fn halving() -> PolicyConfig {
        let goals = GoalConfig { relative: false, ..GoalConfig::default() };
        PolicyConfig { discount: 0.5, manager_discount: 0.5, goals, ..PolicyConfig::default() }
    }

    #[track_caller]
    fn assert_returns(samples: &Samples, stream: usize, streams: usize, expected: &[f32]) {
        let found: Vec<f32> = samples.returns.iter().skip(stream).step_by(streams).copied().collect();
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{found:?} is not {expected:?}");
    }

    #[test]
    fn the_manager_takes_one_step_a_segment_and_the_worker_bootstraps_under_its_goal() -> Result<()> {
        let (policy, rollout) = rollout(&PolicyConfig { explore_by_goal_distance: true, ..halving() })?;
        let experience = policy.experience(&rollout, 1.0, &mut generator(0, "rng"))?;
        assert_returns(&experience.worker, 0, 3, &[2.625, 3.25, 2.5, 5.0]);
        // r_goal is 2 / 4 at every step, and each segment ends in the value 2.
        assert_returns(&experience.worker, 2, 3, &[1.25, 1.5, 1.25, 1.5]);
        let manager = experience.manager.expect("two segments");
        assert_returns(&manager, 0, 3, &[2.0 + 0.25 * 2.5, 2.0 + 0.25 * 2.0]);
        // r_expl as printed is ‖(2, 0) - (1, 0)‖² = 1.
        assert_returns(&manager, 2, 3, &[1.0 + 0.25 * 1.5, 1.5]);
        Ok(())
    }

    #[test]
    fn the_manager_has_its_own_discount() -> Result<()> {
        let (policy, rollout) = rollout(&PolicyConfig { manager_discount: 1.0, ..halving() })?;
        let experience = policy.experience(&rollout, 1.0, &mut generator(0, "rng"))?;
        assert_returns(&experience.worker, 0, 3, &[2.625, 3.25, 2.5, 5.0]);
        assert_returns(&experience.manager.expect("two segments"), 0, 3, &[3.0 + 4.0 + 2.0, 4.0 + 2.0]);
        Ok(())
    }

    #[test]
    fn a_relative_goal_pays_only_beyond_the_blank_one() -> Result<()> {
        let (policy, rollout) = rollout(&PolicyConfig::default())?;
        let mut saved = policy.params.tensors();
        for (name, value) in saved.iter_mut().filter(|(name, _)| name.starts_with("goals.decoder.output")) {
            *value = if name.ends_with("bias") {
                Tensor::new(&[0.2f32, 0.], value.device())?
            } else {
                value.zeros_like()?
            };
        }
        policy.params.load(&saved)?;
        // The state is (1, 0), the goal (2, 0) and the blank one (0.2, 0).
        assert_eq!(policy.goal_rewards(&rollout.steps, 1)?, [0.5 - 0.2; 4]);
        Ok(())
    }

    #[test]
    fn summed_rewards_are_weighted_into_one_head() -> Result<()> {
        let (policy, rollout) = rollout(&PolicyConfig { sum_rewards: true, cosine_goal_reward: true, ..halving() })?;
        let experience = policy.experience(&rollout, 0.0, &mut generator(0, "rng"))?;
        assert_returns(&experience.worker, 0, 1, &[2.1, 3.6, 1.1, 5.1]);
        Ok(())
    }

    #[test]
    fn a_time_limit_is_not_death() -> Result<()> {
        let (policy, mut rollout) = rollout(&PolicyConfig { hierarchy: false, ..halving() })?;
        rollout.resets = vec![false, false, true, false];
        let at_the_limit = policy.experience(&rollout, 1.0, &mut generator(0, "rng"))?.worker;
        assert_returns(&at_the_limit, 0, 2, &[2.5, 3.0]);
        assert_eq!(at_the_limit.weights, [1.0, 1.0, 0.0, 1.0]);
        rollout.continues[1] = 0.0;
        assert_returns(&policy.experience(&rollout, 1.0, &mut generator(0, "rng"))?.worker, 0, 2, &[2.0, 2.0]);
        Ok(())
    }
}
