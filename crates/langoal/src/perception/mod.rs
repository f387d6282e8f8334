//! From observations to what an agent knows of its episodes.

mod imagined;
mod masks;

use candle_core::Tensor;
use fused_nn::{Generator, Inputs};
use grid_world::{EpisodeMap, Reading};
use plan_verify::Name;
use rayon::prelude::*;
use rssm::{Belief, Frame};

use crate::agent::Agent;
use crate::prior::Percept;
use crate::task::TimeStep;
use crate::{Action, Error, Result};
pub(crate) use imagined::ImaginedPerception;

/// An agent's state in a batch of episodes: the latest frames, the world model's belief, and the episodes' maps.
#[derive(Clone)]
pub struct Perception {
    /// Whether the agent's codebook, terrain and scale of rewards learn from what is seen.
    learns: bool,
    pub(crate) frames: Vec<Frame>,
    pub(crate) inputs: Inputs,
    pub(crate) belief: Option<Belief>,
    /// Empty for an agent that is not grounded.
    pub(crate) maps: Vec<EpisodeMap>,
    /// Each row's action mask; empty if it never had one.
    pub(crate) masks: Vec<Vec<bool>>,
}

impl Perception {
    /// The state before the first observation of `rows` episodes. If it `learns`, it changes the agent's tables.
    pub fn new(agent: &Agent, rows: usize, learns: bool) -> Self {
        let maps = if agent.grounding.is_some() { vec![EpisodeMap::default(); rows] } else { Vec::new() };
        let masks = vec![Vec::new(); rows];
        Self { learns, frames: vec![Frame::default(); rows], inputs: Inputs::default(), belief: None, maps, masks }
    }

    /// Each row's latest observation as the networks read it: with a codebook, as codes.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// The world model's posterior, if the agent has one.
    pub fn belief(&self) -> Option<&Belief> {
        self.belief.as_ref()
    }

    /// Takes in the `steps` that `actions` led to, with continuous ones scaled to `[-1, 1]`. An idle row stays as it is.
    pub fn observe(
        &mut self,
        agent: &mut Agent,
        steps: &[Option<TimeStep>],
        actions: &[Action],
        rng: &mut Generator,
    ) -> Result<()> {
        let rows = self.frames.len();
        Error::require(steps.len() == rows && actions.len() == rows, || {
            format!("{} steps and {} actions were given for {rows} rows", steps.len(), actions.len())
        })?;
        self.observe_masks(&agent.spec, steps)?;
        for (row, step) in steps.iter().enumerate().filter(|_| self.learns) {
            step.iter().for_each(|step| agent.take_note(row, step));
        }
        if agent.networks.policy.is_none() {
            return Ok(());
        }
        self.read_frames(agent, steps)?;
        self.update_maps(agent, steps, actions)?;
        self.inputs = Frame::batch(&self.frames, agent.backend())?;
        if let Some(model) = &agent.networks.model {
            let first: Vec<bool> =
                steps.iter().map(|step| step.as_ref().is_some_and(|step| step.outcome.is_none())).collect();
            let actions: Tensor = model.action_inputs(actions.iter())?;
            let belief = model.perceive(self.belief.as_ref(), Some(&actions), &self.inputs, &first, rng)?;
            let idle: Vec<bool> = steps.iter().map(Option::is_none).collect();
            self.belief = Some(match &self.belief {
                Some(old) if idle.contains(&true) => belief.with_rows_of(old, &idle)?,
                _ => belief,
            });
        }
        Ok(())
    }

    fn read_frames(&mut self, agent: &mut Agent, steps: &[Option<TimeStep>]) -> Result<()> {
        let read = |step: &TimeStep| -> Result<(Frame, Option<Reading>)> {
            let frame = agent.spec.pack(&step.observation)?;
            let reading = agent.codebook.as_ref().map(|codebook| codebook.read(&frame.image));
            Ok((frame, reading))
        };
        let readings: Vec<_> =
            steps.par_iter().map(|step| step.as_ref().map(read).transpose()).collect::<Result<_>>()?;
        for (row, (step, reading)) in steps.iter().zip(readings).enumerate() {
            let was_seen = self.frames[row] != Frame::default();
            Error::require(was_seen || step.as_ref().is_some_and(|step| step.outcome.is_none()), || {
                format!("row {row} must begin with an episode's first step")
            })?;
            let (Some(step), Some((frame, reading))) = (step, reading) else { continue };
            self.frames[row] = match (&mut agent.codebook, reading) {
                (Some(codebook), Some(reading)) if self.learns => {
                    let before = step.outcome.as_ref().map(|_| &self.frames[row].codes[..]);
                    Frame::of_codes(codebook.learn(&frame.image, reading, before))
                }
                (_, Some(reading)) => Frame::of_codes(reading.codes),
                (_, None) => frame,
            };
        }
        Ok(())
    }

    fn update_maps(&mut self, agent: &mut Agent, steps: &[Option<TimeStep>], actions: &[Action]) -> Result<()> {
        let remember = agent.config.grounding.memory;
        let names_cells = agent.names_cells();
        let reads_counts = agent.domain().is_some() && agent.vocabulary().is_some() && agent.architecture.recall;
        let Some(grounding) = &mut agent.grounding else { return Ok(()) };
        let action = |row: usize, step: &TimeStep| match actions[row] {
            Action::Discrete(action) if step.outcome.is_some() => Some(action),
            _ => None,
        };
        let observe = |(row, map): (usize, &mut EpisodeMap)| match &steps[row] {
            Some(step) => grounding.navigator.observe(map, &self.frames[row].codes, action(row, step), remember),
            None => Ok(None),
        };
        let strides: Vec<_> = self.maps.par_iter_mut().enumerate().map(observe).collect::<Result<_, _>>()?;
        for (row, (step, stride)) in steps.iter().zip(strides).enumerate().filter(|_| self.learns) {
            let Some(step) = step else { continue };
            if let (Some(stride), Some(outcome)) = (stride, &step.outcome) {
                grounding.navigator.learn(&self.maps[row], &stride, outcome.terminated);
                agent
                    .knowledge
                    .note_deeds(&outcome.deeds, grounding.navigator.chosen_action(&stride, grounding.options));
            }
            if let Some(scene) = step.scene.as_ref().filter(|_| names_cells) {
                let named = |(name, distance): &(String, u32)| (Name::new(name).as_str().to_owned(), *distance);
                grounding.navigator.learn_names(&self.maps[row], &scene.nearby.iter().map(named).collect::<Vec<_>>());
                if reads_counts {
                    grounding.navigator.learn_counts(&self.maps[row], &scene.vitals, &scene.inventory);
                }
            }
        }
        Ok(())
    }

    /// Whether the agent is asleep in `row`.
    pub(crate) fn is_asleep(&self, agent: &Agent, row: usize) -> bool {
        agent.grounding.as_ref().is_some_and(|grounding| grounding.navigator.is_dormant(&self.maps[row]))
    }

    pub(crate) fn percept(&self) -> Percept<'_> {
        Percept {
            observation: &self.inputs,
            state: self.belief.as_ref().map(|belief| &belief.state),
            recall: self.belief.as_ref().and_then(|belief| belief.recall.as_ref()),
            maps: &self.maps,
            directions: &[],
            action_mask: None,
            reported: &[],
        }
    }
}
