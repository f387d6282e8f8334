//! Acting in one environment that the caller drives.

use fused_nn::{Generator, generator};
use lang_guide::TextEncoder;
use rand::Rng;

use super::{Agent, Mind, Orders};
use crate::observation::Frame;
use crate::vocabulary::{TextId, Vocabulary};
use crate::{Error, Observation, Result};

/// An [`Agent`] at play, with its memory of the episode.
pub struct Actor<'a> {
    agent: &'a Agent,
    words: Option<Vocabulary>,
    mind: Mind,
    rng: Generator,
    goals: Vec<TextId>,
    /// The steps since the episode began, and since the goal changed.
    steps: usize,
    age: usize,
    probabilities: Vec<f32>,
}

impl Agent {
    /// A player at the start of an episode. Its actions are drawn with `seed`.
    pub fn actor(&self, seed: u64) -> Actor<'_> {
        let (words, rng) = (self.senses.words.clone(), generator(seed, "actor"));
        Actor {
            agent: self,
            words,
            mind: Mind::default(),
            rng,
            goals: Vec::new(),
            steps: 0,
            age: 0,
            probabilities: Vec::new(),
        }
    }
}

impl Actor<'_> {
    /// Forgets the episode and its goal. The next observation is the first of a new one.
    pub fn reset(&mut self) {
        (self.goals, self.steps, self.age) = (Vec::new(), 0, 0);
    }

    /// Sets the goal of a guided agent, such as `collect wood`, until the next call or the episode's end.
    ///
    /// A deed, or any goal met in training, needs no `encoder`.
    pub fn follow(&mut self, goal: &str, encoder: Option<&dyn TextEncoder>) -> Result<()> {
        let kind = self.agent.config.agent;
        let words = self.words.as_mut().ok_or_else(|| Error::Config(format!("the {kind} agent follows no goals")))?;
        let goal = goal.replace('_', " ");
        let id = match (words.find(&goal), encoder) {
            (Some(id), _) => id,
            (None, Some(encoder)) => words.intern(&goal, encoder)?,
            (None, None) => {
                return Err(Error::Config(format!("the goal {goal:.80?} is new, and needs a text encoder")));
            }
        };
        if self.goals != [id] {
            (self.goals, self.age) = (vec![id], 0);
        }
        Ok(())
    }

    /// The action to take on seeing `observation`.
    pub fn act(&mut self, observation: &Observation) -> Result<usize> {
        let (agent, backend) = (self.agent, self.agent.backend());
        let mut frame = Frame::pack(&agent.spec.space, observation.clone())?;
        let Some(policy) = &agent.policy else { return Ok(self.rng.random_range(0..agent.spec.actions)) };
        if let Some(codebook) = &agent.senses.codebook {
            frame = Frame { codes: codebook.read(&frame.image).codes, ..Frame::default() };
        }
        self.mind.perceive(agent, frame.into_inputs(1, backend)?, &[self.steps == 0], &mut self.rng)?;
        let goal = self.words.as_ref().map(|words| backend.matrix(words.summary(&self.goals), 1)).transpose()?;
        let renew = &[self.age.is_multiple_of(agent.config.train.interval)];
        let step = self.mind.decide(agent, policy, Orders { goal, renew, guidance_scale: 0.0 }, &mut self.rng)?;
        (self.steps, self.age) = (self.steps + 1, self.age + 1);
        self.probabilities = fused_nn::to_vec(step.distribution())?;
        Ok(self.mind.commit(&step)?[0] as usize)
    }

    /// The probability that the last [`act`](Self::act) gave each action.
    pub fn probabilities(&self) -> &[f32] {
        &self.probabilities
    }
}
