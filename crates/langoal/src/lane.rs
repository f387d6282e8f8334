//! One environment and the episode that it is in.

use serde::{Deserialize, Serialize};

use crate::captioner::{Happened, Pursuit};
use crate::observation::Frame;
use crate::vocabulary::TextId;
use crate::{Env, Episode, Error, Result, Spec};

/// All that is known of a moment besides its observation. An episode's last observation has a row too.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Row {
    /// The action that led here, and what it brought.
    pub action: u16,
    pub reward: f32,
    pub guidance: f32,
    pub deeds: u64,
    pub caption: TextId,
    pub first: bool,
    pub last: bool,
    pub terminal: bool,
    /// The first of the goals in force.
    pub goal: TextId,
    /// A bit for each deed that the agent recalls.
    pub recall: u64,
    /// A bit for each caption whose goals pay no more.
    pub spent: u128,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Lane {
    pub row: Row,
    pub frame: Frame,
    pub pursuit: Pursuit,
    /// The manager is to set a new goal now.
    pub renew: bool,
    /// How many episodes began before this one.
    pub number: u64,
    /// With the actions, enough to bring the environment back.
    seed: u64,
    actions: Vec<u16>,
    reward: f64,
    counts: Vec<u32>,
}

impl Lane {
    /// A lane that waits for its first episode.
    pub fn idle() -> Self {
        Self { row: Row { last: true, ..Row::default() }, ..Self::default() }
    }

    pub fn reset(&mut self, env: &mut dyn Env, spec: &Spec, number: u64, seed: u64) -> Result<()> {
        let (row, counts) = (Row { first: true, ..Row::default() }, vec![0; spec.deeds.len()]);
        *self = Self { row, number, seed, counts, ..Self::default() };
        env.reset(seed)
    }

    pub fn step(&mut self, env: &mut dyn Env, action: u16) -> Result<Happened> {
        let outcome = env.step(action.into())?;
        let reward = outcome.reward as f32;
        if !reward.is_finite() {
            return Err(Error::env(format!("a step paid the reward {}", outcome.reward)));
        }
        let (mut deeds, known) = (0, self.counts.len());
        for deed in outcome.deeds {
            let unknown = || Error::env(format!("a step did deed {deed}, but the spec names {known} deeds"));
            *self.counts.get_mut(deed).ok_or_else(unknown)? += 1;
            deeds |= 1 << deed;
        }
        let (terminal, last) = (outcome.terminated, outcome.terminated || outcome.truncated);
        self.row = Row { action, reward, deeds, last, terminal, ..Row::default() };
        self.actions.push(action);
        self.reward += outcome.reward;
        Ok(Happened { deeds, moved: outcome.moved })
    }

    /// The episode so far.
    pub fn episode(&self) -> Episode {
        // Rounding drops the dust of summing, so that ten tenths are written as 1.0.
        let reward = (self.reward * 1e6).round() / 1e6 + 0.0;
        Episode { length: self.actions.len() as u64, reward, deeds: self.counts.clone() }
    }

    /// Brings `env` to this lane's moment by playing the episode again. If it goes otherwise, the episode is dropped.
    pub fn restore(&mut self, env: &mut dyn Env) -> Result<()> {
        if self.row.last {
            return Ok(());
        }
        env.reset(self.seed)?;
        let mut reward = 0.0;
        for &action in &self.actions {
            let outcome = env.step(action.into())?;
            reward += outcome.reward;
            if outcome.terminated || outcome.truncated {
                self.row.last = true;
                break;
            }
        }
        self.row.last |= reward != self.reward;
        Ok(())
    }
}
