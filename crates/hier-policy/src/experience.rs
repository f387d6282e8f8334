//! From a rollout to each level's rewards and λ-returns: Eq. 6 and 10.

use candle_core::Tensor;
use fused_nn::{Generator, Noise, Pass, to_vec};

use crate::actor_critic::{Decision, select_rows};
use crate::maths::{self, Transition};
use crate::policy::{Manager, needed};
use crate::samples::{Decisions, Samples, stack, weighted_means};
use crate::segments::{Boundary, Segment, Segments};
use crate::{Error, Policy, Result, Rollout, Step};

/// A rollout with its returns worked out, ready for a [`PolicyTrainer`](crate::PolicyTrainer).
pub struct Experience {
    pub(crate) worker: Samples,
    pub(crate) manager: Option<Samples>,
    batch: usize,
}

impl Experience {
    /// The λ-return of the worker's first value head at the first step of each row.
    pub fn start_returns(&self) -> &[f32] {
        &self.worker.returns[0][..self.batch]
    }

    /// Multiplies the worker's loss on it by `weight`, to trust it less than experience from another source.
    pub fn with_worker_weight(mut self, weight: f32) -> Self {
        self.worker.weights.iter_mut().for_each(|own| *own *= weight);
        self
    }
}

impl Policy {
    /// Works out both levels' rewards and λ-returns. The manager gets a transition for every whole segment.
    pub fn experience(&self, rollout: &Rollout, lambda: f32, rng: &mut Generator) -> Result<Experience> {
        let mut experience = self.worker_experience(rollout, lambda)?;
        if let Some(manager) = &self.manager {
            let segments = segments(rollout)?;
            let streams = self.given_streams(rollout)?;
            let exploration = self.exploration_rewards(manager, rollout, &segments, rng)?;
            let gamma = self.config.manager_discount;
            experience.manager =
                segments.samples(&manager.level, rollout, &streams, Some(exploration), gamma, lambda)?;
        }
        Ok(experience)
    }

    /// As [`experience`](Self::experience), for the worker alone.
    pub fn worker_experience(&self, rollout: &Rollout, lambda: f32) -> Result<Experience> {
        let mut rewards: Vec<Vec<f32>> = self.given_streams(rollout)?.into_iter().map(Vec::from).collect();
        let batch = rollout.steps[0].action().dim(0)?;
        let length = rollout.steps.len() - 1;
        let weights = rollout.weights(batch)?;
        if let Some(manager) = &self.manager {
            rewards.push(self.goal_rewards(manager, &rollout.steps, batch)?);
        }
        let mean_rewards = weighted_means(&rewards, &weights);
        let rewards = self.worker.streams.head_rewards(rewards);

        let decisions: Vec<&Decision> = rollout.steps.iter().map(|step| &step.worker).collect();
        let mut values = self.worker.values(&stack(&decisions, |decision| &decision.value_logits)?)?;
        let closing = self.closing_values(&rollout.steps, batch)?;
        let mut returns = vec![vec![0.0; length * batch]; rewards.len()];
        for (head, returns) in returns.iter_mut().enumerate() {
            // Only the last head, which holds r_goal, depends on the goal staying the same.
            let holds_goal_reward = head + 1 == rewards.len();
            for row in 0..batch {
                let transition = |t: usize| {
                    let now = t * batch + row;
                    let next = now + batch;
                    let closing = closing[next].filter(|_| holds_goal_reward);
                    Transition {
                        reward: rewards[head][now],
                        discount: rollout.continues[now] * self.config.discount,
                        next_value: closing.unwrap_or(values[head][next]),
                        cut: closing.is_some() || rollout.is_reset(next),
                    }
                };
                let transitions: Vec<Transition> = (0..length).map(transition).collect();
                for (t, value) in maths::lambda_returns(&transitions, lambda).into_iter().enumerate() {
                    returns[t * batch + row] = value;
                }
            }
        }
        values.iter_mut().for_each(|values| values.truncate(length * batch));
        let decisions = Decisions::stack(&decisions[..length])?;
        Ok(Experience { worker: Samples { decisions, values, returns, weights, mean_rewards }, manager: None, batch })
    }

    /// The rewards that come with the rollout, checked, in the order of the levels' streams.
    fn given_streams<'a>(&self, rollout: &'a Rollout) -> Result<Vec<&'a [f32]>> {
        Error::require(rollout.steps.len() > 1, || "a rollout needs at least two steps".into())?;
        let count = (rollout.steps.len() - 1) * rollout.steps[0].action().dim(0)?;
        let mut streams = vec![("task", &rollout.rewards[..])];
        if self.shape.no_goal.is_empty() {
            Error::same_shape("the guidance of a policy without a guide", &[rollout.guidance.len()], &[0])?;
        } else {
            streams.push(("guidance", &rollout.guidance));
        }
        for (name, _) in &self.shape.streams {
            streams.push((name, rollout.streams.get(name).map_or(&[], Vec::as_slice)));
        }
        for name in rollout.streams.keys() {
            Error::require(self.shape.streams.iter().any(|(known, _)| known == name), || {
                format!("the policy's shape has no reward stream named {name:?}")
            })?;
        }
        for (name, rewards) in &streams {
            Error::same_shape(&format!("the rollout's reward stream {name:?}"), &[rewards.len()], &[count])?;
        }
        Ok(streams.into_iter().map(|(_, rewards)| rewards).collect())
    }

    /// For each step and row where a goal ends, the worker's last value head under that goal.
    fn closing_values(&self, steps: &[Step], batch: usize) -> Result<Vec<Option<f32>>> {
        let mut closing = vec![None; steps.len() * batch];
        for (step, closing) in steps.iter().zip(closing.chunks_mut(batch)) {
            let Some(renewal) = &step.renewal else { continue };
            let Some(logits) = &renewal.closing_logits else { continue };
            let values = self.worker.values(logits)?.pop().unwrap_or_default();
            for ((closing, value), renewed) in closing.iter_mut().zip(values).zip(&renewal.rows) {
                *closing = renewed.then_some(value);
            }
        }
        Ok(closing)
    }

    /// r_goal of each transition: `sim(goal, h[t+1])`, less `sim(blank, h[t+1])` for relative goals, or less
    /// `sim(goal, h[t])` under `goal_progress`.
    ///
    /// `blank` is the goal of the mean code. Without that baseline, standing still would match every relative goal.
    fn goal_rewards(&self, manager: &Manager, steps: &[Step], batch: usize) -> Result<Vec<f32>> {
        let pass = Pass::inference(self.params.backend());
        let similarity = |goals: &Tensor, states: &Tensor| {
            maths::similarities(goals, states, self.config.cosine_goal_reward, pass.backend())
        };
        let mut rewards = Vec::new();
        let mut blanks = needed(&steps[0].state)?.zeros_like()?;
        for (t, pair) in steps.windows(2).enumerate() {
            let (goals, before, after) = (needed(&pair[0].goal)?, needed(&pair[0].state)?, needed(&pair[1].state)?);
            let renewed = |row: &usize| t == 0 || pair[0].renewal.as_ref().is_some_and(|renewal| renewal.rows[*row]);
            let renewed: Vec<u32> = (0..batch).filter(renewed).map(|row| row as u32).collect();
            if self.config.goals.relative && !self.config.goal_progress && !renewed.is_empty() {
                let decoded = manager.autoencoder.decode_blank(&select_rows(before, &renewed)?, &pass)?;
                let source = |row: u32| renewed.binary_search(&row).map_or(row, |at| (batch + at) as u32);
                let sources: Vec<u32> = (0..batch as u32).map(source).collect();
                blanks = select_rows(&Tensor::cat(&[blanks, decoded], 0)?, &sources)?;
            }
            let baseline =
                if self.config.goal_progress { similarity(goals, before) } else { similarity(&blanks, after) };
            rewards.push((similarity(goals, after)? - baseline?)?);
        }
        to_vec(&Tensor::cat(&rewards, 0)?)
    }

    /// r_expl of each segment: the autoencoder's error on the state reached, or that state's distance from the goal.
    fn exploration_rewards(
        &self,
        manager: &Manager,
        rollout: &Rollout,
        segments: &Segments,
        rng: &mut Generator,
    ) -> Result<Vec<f32>> {
        let backend = self.params.backend();
        let width = self.shape.state;
        let mut rewards = Vec::new();
        for spans in segments.spans.chunk_by(|a, b| a.end == b.end) {
            let at_start = |part| gather(rollout, segments, spans, |span| span.start, part);
            let reached = gather(rollout, segments, spans, |span| span.end, |step| &step.state)?;
            let (reference, divisor) = if self.config.explore_by_goal_distance {
                (at_start(|step| &step.goal)?, 1.0)
            } else {
                let noise = Noise::new(spans.len() * self.config.goals.latents, rng, backend)?;
                let origins = at_start(|step| &step.state)?;
                let (rebuilt, _) =
                    manager.autoencoder.reconstruct(&origins, &reached, &noise, &Pass::inference(backend))?;
                // Director takes the mean over the state, which keeps the reward within the value bins at any width.
                (rebuilt, width as f32)
            };
            let distances = maths::squared_distances(&reference, &reached, backend)?;
            rewards.extend(to_vec::<f32>(&distances)?.into_iter().map(|distance| distance / divisor));
        }
        Ok(rewards)
    }

    /// The states at the start and at the end of each whole segment that lies within one episode.
    pub(crate) fn segment_states(&self, rollout: &Rollout) -> Result<Option<[Tensor; 2]>> {
        let segments = segments(rollout)?;
        let batch = rollout.steps.first().map_or(Ok(0), |step| step.action().dim(0))?;
        let in_one_episode = |span: &&Segment| {
            let steps = segments.boundaries[span.start].step..segments.boundaries[span.end].step;
            !steps.into_iter().any(|t| rollout.is_reset(t * batch + span.row))
        };
        let spans: Vec<Segment> = segments.spans.iter().filter(in_one_episode).copied().collect();
        if spans.is_empty() {
            return Ok(None);
        }
        let states = |boundary| gather(rollout, &segments, &spans, boundary, |step| &step.state);
        Ok(Some([states(|span| span.start)?, states(|span| span.end)?]))
    }
}

fn segments(rollout: &Rollout) -> Result<Segments<'_>> {
    let renewals = rollout.steps.iter().enumerate().filter_map(|(step, own)| Some((step, own.renewal.as_ref()?)));
    let boundaries =
        renewals.map(|(step, renewal)| Boundary { step, decision: &renewal.decision, rows: &renewal.rows });
    let batch = rollout.steps.first().map_or(Ok(0), |step| step.action().dim(0))?;
    for step in &rollout.steps {
        Error::same_shape("the rows of a step", &[step.action().dim(0)?], &[batch])?;
    }
    Ok(Segments::new(boundaries.collect(), batch))
}

/// One `part` of the step at one `boundary` of each of `spans`, a row each.
fn gather(
    rollout: &Rollout,
    segments: &Segments,
    spans: &[Segment],
    boundary: fn(&Segment) -> usize,
    part: fn(&Step) -> &Option<Tensor>,
) -> Result<Tensor> {
    let block = |spans: &[Segment]| {
        let step = &rollout.steps[segments.boundaries[boundary(&spans[0])].step];
        select_rows(needed(part(step))?, &spans.iter().map(|span| span.row as u32).collect::<Vec<_>>())
    };
    let blocks = spans.chunk_by(|a, b| boundary(a) == boundary(b)).map(block).collect::<Result<Vec<_>>>()?;
    Ok(Tensor::cat(&blocks, 0)?)
}

#[cfg(test)]
mod tests;
