//! Adaptive goal reset (LanGoal §4.4): at test time, a goal ends as soon as v_inv finds that it has happened.

use rssm::State;

use super::Situation;
use crate::Result;

#[derive(Clone)]
pub(crate) struct AdaptiveReset {
    /// τ, the cosine between v_inv and the goal above which it ends.
    threshold: f32,
    /// Each row's state where its goal was set, or where its latest span began.
    origins: Option<State>,
}

impl AdaptiveReset {
    pub fn new(threshold: f32) -> Self {
        Self { threshold, origins: None }
    }

    /// Ends the segments whose goals the latest steps have reached.
    pub fn observe(&mut self, now: &mut Situation) -> Result<()> {
        let agent = &*now.agent;
        let (Some(model), Some(vocabulary), Some(belief)) =
            (&agent.networks.model, agent.vocabulary(), now.perception.belief())
        else {
            return Ok(());
        };
        let origins = self.origins.take().unwrap_or_else(|| belief.state.clone());
        let readings: Vec<Vec<f32>> = model.reached(&origins, &belief.state)?.to_vec2()?;
        for (row, _) in Situation::live_rows(now.steps) {
            let reading = &readings[row];
            let likeliest = (0..reading.len()).max_by(|&a, &b| reading[a].total_cmp(&reading[b])).unwrap_or(0);
            let cosine = |&goal: &u16| match agent.config.model.regress_language {
                true => lang_guide::cosine(reading, vocabulary.embedding(goal)),
                false => vocabulary.likeness(goal, likeliest as u16),
            };
            if now.tracker.goals(row).iter().map(cosine).any(|cosine| cosine > self.threshold) {
                now.tracker.end_segment(row);
            }
        }
        let rows = readings.len();
        let begins_span = |row: usize| now.tracker.rules.ends_span(now.tracker.state.rows[row].segment.steps);
        let sources: Vec<u32> = (0..rows).map(|row| if begins_span(row) { rows + row } else { row } as u32).collect();
        self.origins = Some(State::stack(&[origins, belief.state.clone()])?.select(&sources)?);
        Ok(())
    }
}
