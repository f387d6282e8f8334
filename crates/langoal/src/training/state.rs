//! Taking a trainer's state, and going back to it.

use std::collections::VecDeque;

use fused_nn::{Generator, NamedTensors};
use hier_policy::Rollout;
use serde::{Deserialize, Serialize};

use super::replay::{Chunk, Latents};
use super::{Tally, Trainer};
use crate::Result;
use crate::agent::Mind;
use crate::arena::Play;

/// All of a trainer but its tensors, its guide and its replay's chunks.
#[derive(Serialize, Deserialize)]
pub(crate) struct TrainerState {
    play: Play,
    updates: u64,
    rng: Generator,
    tally: Tally,
    /// The number of the oldest chunk that is kept.
    first_chunk: u64,
    latents: VecDeque<Latents>,
}

impl Trainer {
    /// A rollout that is cut short is taken back, so that a run which is stopped and resumed loses nothing.
    pub(super) fn collect_or_rewind(&mut self) -> Result<Rollout> {
        let (play, mind, guide) = (self.arena.play.clone(), self.arena.mind.clone(), self.guide_state());
        self.collect().or_else(|error| {
            self.arena.restore(play, mind)?;
            self.adviser.iter_mut().try_for_each(|adviser| adviser.guide.restore(&guide))?;
            Err(error)
        })
    }

    pub(crate) fn guide_state(&self) -> Vec<u8> {
        self.adviser.as_ref().map(|adviser| adviser.guide.save()).unwrap_or_default()
    }

    pub(crate) fn state(&self) -> TrainerState {
        TrainerState {
            play: self.arena.play.clone(),
            updates: self.updates,
            rng: self.rng.clone(),
            tally: self.tally.clone(),
            first_chunk: self.replay.first,
            latents: self.replay.latents.clone(),
        }
    }

    /// The optimizers, slow critics and scales, and the agent's memory of the episodes under way.
    pub(crate) fn tensors(&self) -> Result<NamedTensors> {
        let mut tensors = self.arena.mind.tensors();
        tensors.extend(
            self.model_optimizer.as_ref().map(|optimizer| optimizer.tensors()).transpose()?.unwrap_or_default(),
        );
        tensors.extend(self.policy_trainer.as_ref().map(|trainer| trainer.tensors()).transpose()?.unwrap_or_default());
        Ok(tensors)
    }

    /// Makes a new trainer the one that was saved. `tensors` holds the weights too, and `chunks` are numbered.
    pub(crate) fn restore(
        &mut self,
        state: TrainerState,
        tensors: &NamedTensors,
        guide: &[u8],
        chunks: impl Iterator<Item = (u64, Chunk)>,
    ) -> Result<()> {
        self.agent.params.load(tensors)?;
        self.model_optimizer.iter_mut().try_for_each(|optimizer| optimizer.load(tensors))?;
        self.policy_trainer.iter_mut().try_for_each(|trainer| trainer.load(tensors))?;
        self.adviser.iter_mut().try_for_each(|adviser| adviser.guide.restore(guide))?;
        self.agent.senses = state.play.senses.clone();
        self.began = (std::time::Instant::now(), state.play.step);
        self.pool.install(|| self.arena.restore(state.play, Mind::from_tensors(tensors)))?;
        (self.updates, self.rng, self.tally, self.replay.first) =
            (state.updates, state.rng, state.tally, state.first_chunk);
        let kept = chunks.filter(|(number, _)| *number >= state.first_chunk);
        kept.zip(state.latents).for_each(|((_, chunk), latents)| self.replay.add(chunk, latents));
        Ok(())
    }
}
