//! Scores a `stats.jsonl` under the pooled protocol.

use std::collections::BTreeMap;
use std::path::Path;

use crafter_env::{Achievement, EpisodeStats, Summary};

use super::curve::{Curve, Mean, part_of};
use super::logs::Outcome;
use crate::files::{FileError, read_lines};

pub const REWARD_CURVE: &str = "episode/reward";
pub const SCORE_CURVE: &str = "episode/pooled_score";

/// The game's time limit, and so the most that the episode cut off by the budget can have lasted.
const LONGEST_EPISODE: u64 = 10_000;
/// A point of the reward curve spans at least about twenty episodes, unless the run is very short.
const STEPS_A_PART: u64 = 4_000;

/// The episodes that ended within a budget.
pub struct Episodes {
    /// Their summed lengths, or the budget if there are episodes beyond it.
    pub steps: u64,
    /// Whether they come close enough to the budget for the run to be complete.
    pub fill_budget: bool,
    pub pooled: Option<Outcome>,
    pub late_reward: Option<f64>,
    pub curves: BTreeMap<String, Curve>,
    pub torn: Option<usize>,
}

impl Episodes {
    pub fn read(path: &Path, budget: u64) -> Result<Self, FileError> {
        let parts = (budget / STEPS_A_PART).clamp(10, 50) as usize;
        let (mut rewards, mut ended_by) = (vec![Mean::default(); parts], vec![0; parts]);
        let (mut counted, mut steps) = (Vec::new(), 0u64);
        let torn = read_lines(path, |episode: EpisodeStats| {
            steps = steps.saturating_add(episode.length.into());
            if steps <= budget {
                counted.push(episode);
                let part = part_of(steps, budget, parts);
                rewards[part].add(episode.reward);
                ended_by[part] = counted.len();
            }
            Ok(())
        })?;
        let scores = Curve::new(ended_by.into_iter().map(|count| Some(Summary::of(&counted[..count]).ok()?.score)));
        Ok(Self {
            steps: steps.min(budget),
            fill_budget: steps >= budget - LONGEST_EPISODE.min(budget / 20),
            pooled: Summary::of(&counted).ok().map(outcome),
            late_reward: late_reward(&counted),
            curves: [(REWARD_CURVE.into(), Curve::of_means(&rewards)), (SCORE_CURVE.into(), scores)].into(),
            torn,
        })
    }
}

/// The mean reward of the episodes that end in the last tenth of their summed lengths.
///
/// The budget would not do: parallel environments leave thousands of its steps in episodes that never end.
fn late_reward(episodes: &[EpisodeStats]) -> Option<f64> {
    let all: u64 = episodes.iter().map(|episode| u64::from(episode.length)).sum();
    let (mut late, mut after) = (Mean::default(), 0);
    for episode in episodes.iter().rev() {
        if after >= all.div_ceil(10) {
            break;
        }
        late.add(episode.reward);
        after += u64::from(episode.length);
    }
    late.get()
}

fn outcome(Summary { episodes, score, reward, length, success, .. }: Summary) -> Outcome {
    let success = Achievement::ALL.iter().map(|kind| kind.name().to_owned()).zip(success).collect();
    Outcome { episodes: episodes as u64, score, reward, length, reached_goal: None, success }
}
