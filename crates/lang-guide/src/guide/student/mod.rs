//! A student of the language model: it learns from the answers, and stands in where the model is not asked.
//!
//! It is a multinomial logit over the goals on offer. A goal's score adds up weights of three kinds: for its traits in
//! this scene, whichever goal it is; for those traits of this very goal; and for the scene's facts under this goal.
//! The first kind carries a lesson over to goals that the model was never asked about. The weights are the maximum a
//! posteriori estimate under a Gaussian prior, found by dual coordinate ascent, which needs no learning rate.

mod features;

use std::collections::{BTreeMap, VecDeque};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};

pub(super) use features::Choice;
use features::TRAITS;

/// The prior variances of the three kinds of weight.
const SHARED_VARIANCE: f32 = 2.0;
const TRAIT_VARIANCE: f32 = 2.0;
const FACT_VARIANCE: f32 = 0.3;
/// How many earlier lessons are revisited with each new one.
const REVISITS: usize = 128;
/// Older lessons stay in the weights, but are no longer revisited.
const MOST_LESSONS: usize = 4096;
/// The most facts, and the most goals, that get weights of their own.
const MOST_FACTS: usize = 4096;
const MOST_GOALS: usize = 1024;
/// Goals are drawn with their probabilities to this power. Taking the likeliest would turn a model that varies its
/// advice into one that repeats itself, and the agent would stick at a goal that it cannot reach.
const SHARPNESS: f32 = 3.0;

/// Stored by position: a new field needs a new format.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Student {
    facts: BTreeMap<String, u16>,
    shared: [f32; TRAITS],
    goals: Vec<GoalWeights>,
    lessons: VecDeque<Lesson>,
    /// The next lesson to revisit.
    cursor: usize,
    /// How many lessons it has had.
    pub taught: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct GoalWeights {
    name: String,
    /// How many lessons had it on offer, and how many had it as the answer.
    offered: u32,
    chosen: u32,
    traits: [f32; TRAITS],
    facts: Vec<f32>,
}

/// A [`Choice`] by indices, with the model's answer.
#[derive(Default, Serialize, Deserialize)]
struct Lesson {
    facts: Vec<u16>,
    options: Vec<Candidate>,
    answer: usize,
}

#[derive(Serialize, Deserialize)]
struct Candidate {
    /// Beyond the known goals if it has no weights of its own.
    goal: usize,
    traits: u32,
    /// Its dual variable: how much of its features is in the weights.
    dual: f32,
}

/// What the student makes of a [`Choice`].
pub(super) struct Opinion {
    /// Of each option.
    pub probabilities: Vec<f32>,
    /// Zero if it is sure, one if two options tie, and more if an option has hardly been on offer before.
    pub doubt: f32,
}

fn bits(traits: u32) -> impl Iterator<Item = usize> {
    (0..TRAITS).filter(move |bit| traits >> bit & 1 == 1)
}

impl Student {
    /// The goals that the model has given.
    pub fn given(&self) -> impl Iterator<Item = &String> {
        self.goals.iter().filter(|goal| goal.chosen > 0).map(|goal| &goal.name)
    }

    pub fn opinion(&self, choice: &Choice) -> Opinion {
        let lesson = self.indexed(choice);
        let probabilities = self.probabilities(&lesson);
        let mut sorted = probabilities.clone();
        sorted.sort_by(|a, b| b.total_cmp(a));
        let margin = sorted.first().unwrap_or(&0.0) - sorted.get(1).unwrap_or(&0.0);
        let offered = lesson.options.iter().map(|option| self.goals.get(option.goal).map_or(0, |goal| goal.offered));
        let novelty = 4.0 / (1.0 + offered.min().unwrap_or(0) as f32);
        Opinion { probabilities, doubt: novelty.max(1.0 - margin) }
    }

    /// Learns that the model took the option `answer` of `choice`.
    pub fn learn(&mut self, choice: &Choice, answer: usize) {
        for fact in &choice.facts {
            if self.facts.len() < MOST_FACTS && !self.facts.contains_key(fact) {
                self.facts.insert(fact.clone(), self.facts.len() as u16);
            }
        }
        for (index, (name, _)) in choice.options.iter().enumerate() {
            if self.goals.len() < MOST_GOALS && self.goals.iter().all(|goal| goal.name != *name) {
                self.goals.push(GoalWeights { name: name.clone(), ..GoalWeights::default() });
            }
            if let Some(goal) = self.goals.iter_mut().find(|goal| goal.name == *name) {
                goal.offered += 1;
                goal.chosen += u32::from(index == answer);
            }
        }
        self.goals.iter_mut().for_each(|goal| goal.facts.resize(self.facts.len(), 0.0));
        if self.lessons.len() == MOST_LESSONS {
            self.lessons.pop_front();
        }
        self.lessons.push_back(Lesson { answer, ..self.indexed(choice) });
        self.taught += 1;
        for revisit in 0..REVISITS {
            self.cursor = (self.cursor + 1) % self.lessons.len();
            self.ascend(if revisit % 16 == 0 { self.lessons.len() - 1 } else { self.cursor });
        }
    }

    fn indexed(&self, choice: &Choice) -> Lesson {
        let candidate = |(name, traits): &(String, u32)| {
            let goal = self.goals.iter().position(|goal| goal.name == *name).unwrap_or(MOST_GOALS);
            Candidate { goal, traits: *traits, dual: 0.0 }
        };
        Lesson {
            facts: choice.facts.iter().filter_map(|fact| self.facts.get(fact).copied()).collect(),
            options: choice.options.iter().map(candidate).collect(),
            answer: 0,
        }
    }

    fn probabilities(&self, lesson: &Lesson) -> Vec<f32> {
        let score = |option: &Candidate| {
            let shared: f32 = bits(option.traits).map(|bit| self.shared[bit]).sum();
            let Some(goal) = self.goals.get(option.goal) else { return shared };
            let facts = lesson.facts.iter().filter_map(|&fact| goal.facts.get(usize::from(fact)));
            shared + bits(option.traits).map(|bit| goal.traits[bit]).sum::<f32>() + facts.sum::<f32>()
        };
        let scores: Vec<f32> = lesson.options.iter().map(score).collect();
        let most = scores.iter().copied().fold(f32::MIN, f32::max);
        let total: f32 = scores.iter().map(|score| (score - most).exp()).sum();
        scores.iter().map(|score| (score - most).exp() / total).collect()
    }

    /// Moves one lesson's dual variables toward the answer less the probabilities, which they equal at the optimum.
    fn ascend(&mut self, index: usize) {
        let mut lesson = std::mem::take(&mut self.lessons[index]);
        let probabilities = self.probabilities(&lesson);
        let traits = lesson.options.iter().map(|option| option.traits.count_ones()).max().unwrap_or(0) as f32;
        let variance = traits * (SHARED_VARIANCE + TRAIT_VARIANCE) + lesson.facts.len() as f32 * FACT_VARIANCE;
        let residual = |option: usize| f32::from(option == lesson.answer) - probabilities[option];
        // A Newton step, with the error in place of the curvature where that would overshoot.
        let error = residual(lesson.answer).max(lesson.options.get(lesson.answer).map_or(0.0, |option| option.dual));
        let rate = 1.0 / (1.0 + variance * error.min(0.5));
        let residuals: Vec<f32> = (0..probabilities.len()).map(residual).collect();
        for (option, residual) in lesson.options.iter_mut().zip(residuals) {
            let change = rate * (residual - option.dual);
            option.dual += change;
            bits(option.traits).for_each(|bit| self.shared[bit] += SHARED_VARIANCE * change);
            let Some(goal) = self.goals.get_mut(option.goal) else { continue };
            bits(option.traits).for_each(|bit| goal.traits[bit] += TRAIT_VARIANCE * change);
            for &fact in &lesson.facts {
                goal.facts.get_mut(usize::from(fact)).into_iter().for_each(|own| *own += FACT_VARIANCE * change);
            }
        }
        self.lessons[index] = lesson;
    }
}

impl Opinion {
    /// The index of the likeliest option.
    pub fn best(&self) -> Option<usize> {
        (0..self.probabilities.len()).rev().max_by(|&a, &b| self.probabilities[a].total_cmp(&self.probabilities[b]))
    }

    /// The options' indices, as drawn without replacement.
    pub fn draw(&self, seed: u64) -> Vec<usize> {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let perturbed = |probability: &f32| {
            SHARPNESS * probability.max(1e-30).ln() - (-rng.random_range(f32::MIN_POSITIVE..1.0).ln()).ln()
        };
        let scores: Vec<f32> = self.probabilities.iter().map(perturbed).collect();
        let mut order: Vec<usize> = (0..scores.len()).collect();
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        order
    }
}
