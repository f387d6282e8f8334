//! A manager's view of a rollout: one transition for each segment, which lasts from a decision to the row's next.

use crate::actor_critic::{ActorCritic, Decision};
use crate::maths::{Transition, lambda_returns};
use crate::samples::{Decisions, Samples, stack, weighted_means};
use crate::{Result, Rollout};

/// A step at which a manager decided for some rows.
pub(crate) struct Boundary<'a> {
    pub step: usize,
    pub decision: &'a Decision,
    pub rows: &'a [bool],
}

/// One row's span between two boundaries, given by their indices.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub row: usize,
    pub start: usize,
    pub end: usize,
}

/// The whole segments of a rollout, in the order of their ends and then of their rows.
pub(crate) struct Segments<'a> {
    pub boundaries: Vec<Boundary<'a>>,
    pub spans: Vec<Segment>,
    batch: usize,
}

/// What a segment's transitions add up to.
struct Totals {
    rewards: Vec<f32>,
    discount: f32,
    /// A time limit ended the episode inside the segment, so the next decision's value is no bootstrap for it.
    truncated: bool,
}

impl<'a> Segments<'a> {
    pub fn new(boundaries: Vec<Boundary<'a>>, batch: usize) -> Self {
        let mut open = vec![None; batch];
        let mut spans = Vec::new();
        for (end, boundary) in boundaries.iter().enumerate() {
            for row in (0..batch).filter(|&row| boundary.rows[row]) {
                spans.extend(open[row].replace(end).map(|start| Segment { row, start, end }));
            }
        }
        Self { boundaries, spans, batch }
    }

    /// The index of the segment's first transition in the rollout's lists.
    pub fn first_transition(&self, segment: &Segment) -> usize {
        self.boundaries[segment.start].step * self.batch + segment.row
    }

    fn totals(&self, segment: &Segment, rollout: &Rollout, streams: &[&[f32]], gamma: f32) -> Totals {
        let mut totals = Totals { rewards: vec![0.0; streams.len()], discount: 1.0, truncated: false };
        for step in self.boundaries[segment.start].step..self.boundaries[segment.end].step {
            let index = step * self.batch + segment.row;
            totals.truncated |= rollout.is_reset(index) && totals.discount > 0.0;
            for (total, rewards) in totals.rewards.iter_mut().zip(streams) {
                *total += totals.discount * rewards[index];
            }
            totals.discount *= rollout.continues[index] * gamma;
        }
        totals
    }

    /// The λ-returns of `level` over the segments, or `None` if no segment is whole.
    ///
    /// `streams` hold a reward for each step's transition, and `own` one for each segment.
    pub fn samples(
        &self,
        level: &ActorCritic,
        rollout: &Rollout,
        streams: &[&[f32]],
        own: Option<Vec<f32>>,
        gamma: f32,
        lambda: f32,
    ) -> Result<Option<Samples>> {
        if self.spans.is_empty() {
            return Ok(None);
        }
        let step_weights = rollout.weights(self.batch)?;
        let totals: Vec<Totals> = self.spans.iter().map(|span| self.totals(span, rollout, streams, gamma)).collect();
        let weight = |(span, totals): (&Segment, &Totals)| {
            if totals.truncated { 0.0 } else { step_weights[self.first_transition(span)] }
        };
        let weights: Vec<f32> = self.spans.iter().zip(&totals).map(weight).collect();
        let of_stream = |stream: usize| totals.iter().map(|totals| totals.rewards[stream]).collect();
        let rewards: Vec<Vec<f32>> = (0..streams.len()).map(of_stream).chain(own).collect();
        let mean_rewards = weighted_means(&rewards, &weights);

        let decisions: Vec<&Decision> = self.boundaries.iter().map(|boundary| boundary.decision).collect();
        let all_values = level.values(&stack(&decisions, |decision| &decision.value_logits)?)?;
        let starts: Vec<u32> = self.spans.iter().map(|span| (span.start * self.batch + span.row) as u32).collect();
        let mut by_row = vec![Vec::new(); self.batch];
        self.spans.iter().enumerate().for_each(|(index, span)| by_row[span.row].push(index));

        let mut values = Vec::new();
        let mut returns = Vec::new();
        for (rewards, all_values) in level.streams.head_rewards(rewards).iter().zip(&all_values) {
            let mut head_returns = vec![0.0; self.spans.len()];
            for indices in &by_row {
                let transition = |(place, &index): (usize, &usize)| Transition {
                    reward: rewards[index],
                    discount: totals[index].discount,
                    next_value: all_values[self.spans[index].end * self.batch + self.spans[index].row],
                    cut: indices.get(place + 1).is_some_and(|&next| totals[next].truncated),
                };
                let transitions: Vec<Transition> = indices.iter().enumerate().map(transition).collect();
                for (&index, value) in indices.iter().zip(lambda_returns(&transitions, lambda)) {
                    head_returns[index] = value;
                }
            }
            values.push(starts.iter().map(|&start| all_values[start as usize]).collect());
            returns.push(head_returns);
        }
        let decisions = Decisions::stack(&decisions)?.select(&starts)?;
        Ok(Some(Samples { decisions, values, returns, weights, mean_rewards }))
    }
}
