//! Scores training episodes under the pooled protocol, with whatever achievements they record.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::curve::{Curve, Mean, part_of};
use super::logs::Outcome;
use crate::numbers;

pub const REWARD_CURVE: &str = "episode/reward";
pub const SCORE_CURVE: &str = "episode/pooled_score";
const ACHIEVEMENT: &str = "achievement_";

/// The game's time limit, and so the most that the episode cut off by the budget can have lasted.
const LONGEST_EPISODE: u64 = 10_000;
/// A point of the reward curve spans at least about twenty episodes, unless the run is very short.
const STEPS_A_PART: u64 = 4_000;

/// One episode, as a line of `stats.jsonl` has it.
pub type Record = Map<String, Value>;

struct Episode {
    length: u64,
    reward: f64,
}

/// Takes a run's episodes in the order in which they ended, and counts those within a budget.
pub struct Episodes {
    pub budget: u64,
    /// The summed lengths of all episodes.
    steps: u64,
    counted: Vec<Episode>,
    /// For each achievement that the first episode names, the counted episodes that unlocked it.
    unlocked: Option<BTreeMap<String, u64>>,
    /// For each achievement, the summed lengths at the end of the first episode that unlocked it.
    pub first_unlocked: BTreeMap<String, u64>,
    /// For each part of the budget, the mean reward in it and the score up to its end.
    rewards: Vec<Mean>,
    scores: Vec<Option<f64>>,
}

impl Episodes {
    pub fn new(budget: u64) -> Self {
        let parts = (budget / STEPS_A_PART).clamp(10, 50) as usize;
        Self {
            budget,
            steps: 0,
            counted: Vec::new(),
            unlocked: None,
            first_unlocked: BTreeMap::new(),
            rewards: vec![Mean::default(); parts],
            scores: vec![None; parts],
        }
    }

    /// Whether [`add`](Self::add) reads this key of a record. It passes over any other.
    pub fn reads(key: &str) -> bool {
        key == "length" || key == "reward" || key.starts_with(ACHIEVEMENT)
    }

    pub fn add(&mut self, mut record: Record) -> Result<(), String> {
        let length = count("length", record.remove("length").ok_or("missing field `length`")?)?;
        let reward = record.get("reward").ok_or("missing field `reward`")?;
        let reward = numbers::real(reward).ok_or("`reward` is not a finite number")?;
        let mut counts = BTreeMap::new();
        for (key, value) in record {
            if let Some(name) = key.strip_prefix(ACHIEVEMENT) {
                counts.insert(name.to_owned(), count(&key, value)?);
            }
        }
        let unlocked = self.unlocked.get_or_insert_with(|| counts.keys().map(|name| (name.clone(), 0)).collect());
        if !unlocked.keys().eq(counts.keys()) {
            let mut names = unlocked.keys().chain(counts.keys());
            let odd = names.find(|name| unlocked.contains_key(*name) != counts.contains_key(*name));
            let odd = odd.map_or("", String::as_str);
            return Err(format!("only one of this episode and the first has `{ACHIEVEMENT}{odd:.80}`"));
        }

        self.steps = self.steps.saturating_add(length);
        if self.steps <= self.budget {
            for (episodes, (name, count)) in unlocked.values_mut().zip(counts) {
                *episodes += u64::from(count > 0);
                if count > 0 {
                    self.first_unlocked.entry(name).or_insert(self.steps);
                }
            }
            self.counted.push(Episode { length, reward });
            let part = part_of(self.steps, self.budget, self.rewards.len());
            self.rewards[part].add(reward);
            self.scores[part] = self.score();
        }
        Ok(())
    }

    /// The names of the achievements, once there is an episode to give them.
    pub fn achievements(&self) -> Option<Vec<String>> {
        Some(self.unlocked.as_ref()?.keys().cloned().collect())
    }

    /// The episodes' summed lengths, or the budget if there are episodes beyond it.
    pub fn steps(&self) -> u64 {
        self.steps.min(self.budget)
    }

    /// Whether the episodes come close enough to the budget for the run to be complete.
    pub fn fill_budget(&self) -> bool {
        self.steps >= self.budget - LONGEST_EPISODE.min(self.budget / 20)
    }

    /// The percentage of episodes that unlocked each achievement.
    fn success(&self) -> impl Iterator<Item = (&String, f64)> {
        let percent = |episodes: u64| 100.0 * episodes as f64 / self.counted.len() as f64;
        self.unlocked.iter().flatten().map(move |(name, &episodes)| (name, percent(episodes)))
    }

    /// Crafter's score. A task without achievements has none.
    fn score(&self) -> Option<f64> {
        let mut mean = Mean::default();
        self.success().for_each(|(_, percent)| mean.add(percent.ln_1p()));
        mean.get().map(f64::exp_m1)
    }

    pub fn pooled(&self) -> Option<Outcome> {
        let episodes = self.counted.len();
        let mean = |of: fn(&Episode) -> f64| self.counted.iter().map(of).sum::<f64>() / episodes as f64;
        (episodes > 0).then(|| Outcome {
            episodes: episodes as u64,
            score: self.score(),
            reward: mean(|episode| episode.reward),
            length: mean(|episode| episode.length as f64),
            reached_goal: None,
            success: self.success().map(|(name, percent)| (name.clone(), percent)).collect(),
        })
    }

    /// The mean reward of the episodes that end in the last tenth of their summed lengths.
    ///
    /// The budget would not do: parallel environments leave thousands of its steps in episodes that never end.
    pub fn late_reward(&self) -> Option<f64> {
        let all: u64 = self.counted.iter().map(|episode| episode.length).sum();
        let mut late = Mean::default();
        let mut steps_after = 0;
        for episode in self.counted.iter().rev() {
            if steps_after >= all.div_ceil(10) {
                break;
            }
            late.add(episode.reward);
            steps_after += episode.length;
        }
        late.get()
    }

    pub fn curves(&self) -> BTreeMap<String, Curve> {
        let rewards = Curve::of_means(&self.rewards);
        [(REWARD_CURVE.into(), rewards), (SCORE_CURVE.into(), Curve::new(self.scores.clone()))].into()
    }
}

fn count(key: &str, value: Value) -> Result<u64, String> {
    numbers::whole(&value)
        .ok_or_else(|| format!("`{key:.80}`: expected a whole number, 0 or more, not {:.40}", value.to_string()))
}
