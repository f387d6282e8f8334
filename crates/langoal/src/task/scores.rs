//! Episodes, and what they add up to.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// One finished episode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Episode {
    /// Its steps.
    pub length: u64,
    /// The sum of the environment's rewards.
    pub reward: f64,
    /// How often each of [`Spec::deeds`](crate::Spec::deeds) was done.
    pub deeds: Vec<u32>,
}

impl Episode {
    /// Its line of `stats.jsonl`, in the format of Crafter's own recorder.
    pub(crate) fn line(&self, names: &[String]) -> String {
        let key = |name| serde_json::Value::from(format!("achievement_{name}"));
        let counts: String =
            names.iter().zip(&self.deeds).map(|(name, count)| format!(", {}: {count}", key(name))).collect();
        format!("{{\"length\": {}, \"reward\": {:?}{counts}}}\n", self.length, self.reward)
    }
}

/// `number` with so many `decimals`, or with an exponent if it is too large to read otherwise.
pub fn figure(number: f64, decimals: usize) -> String {
    if number.abs() < 1e12 { format!("{number:.decimals$}") } else { format!("{number:.2e}") }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// The results of a set of episodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// How many there were.
    pub episodes: usize,
    /// Crafter's score over the deeds: `exp(mean(ln(1 + success))) - 1`.
    pub score: f64,
    /// The mean reward.
    pub reward: f64,
    /// The mean length.
    pub length: f64,
    /// Of the windows of `train.interval` steps that began with a goal, the share in which it happened, if counted.
    pub reached_goal: Option<f64>,
    /// The percentage of episodes in which each deed was done.
    pub success: BTreeMap<String, f64>,
    /// How many had not ended after `eval.max_steps`, and were cut there.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cut: usize,
}

impl Scores {
    /// The results of `episodes`, whose deeds have these names.
    pub fn of<'a>(episodes: impl IntoIterator<Item = &'a Episode>, deeds: &[String]) -> Self {
        let episodes: Vec<_> = episodes.into_iter().collect();
        let mean = |of: &dyn Fn(&Episode) -> f64| {
            episodes.iter().fold(0.0, |total, episode| total + of(episode)) / episodes.len().max(1) as f64
        };
        let rate = |deed: usize| mean(&|episode| if episode.deeds.get(deed) > Some(&0) { 100.0 } else { 0.0 });
        let success: BTreeMap<_, _> = deeds.iter().enumerate().map(|(deed, name)| (name.clone(), rate(deed))).collect();
        Self {
            episodes: episodes.len(),
            score: (success.values().fold(0.0, |total, rate| total + rate.ln_1p()) / deeds.len().max(1) as f64)
                .exp_m1(),
            reward: mean(&|episode| episode.reward),
            length: mean(&|episode| episode.length as f64),
            reached_goal: None,
            success,
            cut: 0,
        }
    }
}

/// The final protocol: a policy on fresh worlds. It displays as a table, and is a run's `final.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The version of the format.
    pub version: u32,
    /// The agent, observation, guide and seed, in words.
    pub setting: String,
    /// The steps that the policy was trained for.
    pub step: u64,
    /// As in training.
    pub plain: Scores,
    /// With adaptive goal reset, and classifier-free guidance if there is a manager. Only for LanGoal's agents.
    pub test_time: Option<Scores>,
    /// Under a language model: the share of all goals that it chose for the very scene. The rest were its student's or
    /// the fallback's, or left no choice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen_by_model: Option<f64>,
    /// Under a language model: what it was asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_use: Option<ModelUse>,
}

/// What a language model was asked in training and in the final protocol together.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelUse {
    /// The requests, including those that a cache answered.
    pub requests: u64,
    /// The tokens of their prompts.
    pub prompt_tokens: u64,
    /// The tokens that the model wrote or scored.
    pub completion_tokens: u64,
    /// The share of spot checks in which the student foresaw the model's answer, if there were any.
    pub agreement: Option<f64>,
}

impl Evaluation {
    /// What a user should know of these scores.
    pub fn warning(&self) -> Option<String> {
        let scores = [&self.plain].into_iter().chain(&self.test_time).find(|scores| scores.cut > 0)?;
        Some(format!(
            "{} episode(s) did not end and were cut at eval.max_steps, so {} were played in all; give the environment a \
             time limit, or raise that",
            scores.cut, scores.episodes
        ))
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.setting)?;
        writeln!(f, "final protocol: {} episodes on fresh worlds after {} steps\n", self.plain.episodes, self.step)?;
        let columns: Vec<&Scores> =
            [&self.plain].into_iter().chain(self.test_time.iter().filter(|&own| *own != self.plain)).collect();
        writeln!(f, "{:22}{:>10}{}", "", "plain", if columns.len() > 1 { "  with test-time techniques" } else { "" })?;
        let mut line = |name: &str, digits: usize, value: &dyn Fn(&Scores) -> Option<f64>| {
            let cells: String = columns
                .iter()
                .filter_map(|scores| value(scores))
                .map(|x| format!(" {:>9}", figure(x, digits)))
                .collect();
            if cells.is_empty() { Ok(()) } else { writeln!(f, "{:22}{cells}", name.escape_debug().to_string()) }
        };
        for deed in self.plain.success.keys() {
            line(&format!("{deed} %"), 1, &|scores| scores.success.get(deed).copied())?;
        }
        line("score", 1, &|scores| (!scores.success.is_empty()).then_some(scores.score))?;
        line("reward", 2, &|scores| Some(scores.reward))?;
        line("length", 0, &|scores| Some(scores.length))?;
        line("reached goal %", 1, &|scores| scores.reached_goal.map(|share| 100.0 * share))?;
        if self.test_time.as_ref() == Some(&self.plain) {
            writeln!(f, "\nthe test-time techniques changed no result")?;
        }
        if let Some(share) = self.chosen_by_model {
            writeln!(f, "\nthe language model chose {:.1}% of the goals", 100.0 * share)?;
        }
        if let Some(ModelUse { requests, prompt_tokens, completion_tokens, agreement }) = self.model_use {
            writeln!(f, "{requests} requests, with {prompt_tokens} prompt and {completion_tokens} completion tokens")?;
            agreement
                .iter()
                .try_for_each(|own| writeln!(f, "its student agreed in {:.0}% of spot checks", 100.0 * own))?;
        }
        self.warning().iter().try_for_each(|warning| writeln!(f, "\nwarning: {warning}"))
    }
}

#[cfg(all(test, feature = "crafter"))]
mod tests {
    use crafter_env::{Achievement, EpisodeStats, Summary};

    use super::*;

    #[test]
    fn lines_and_scores_are_the_game_s_own() -> Result<(), crafter_env::Error> {
        let names = Achievement::ALL.map(|achievement| achievement.name().to_owned());
        let episodes = [(3, -0.9), (5, 2.0)].map(|(every, reward)| Episode {
            length: 170,
            reward,
            deeds: (0..22).map(|deed| 2 * u32::from(deed % every == 0)).collect(),
        });
        let stats =
            episodes.iter().map(|episode| episode.line(&names).parse()).collect::<Result<Vec<EpisodeStats>, _>>()?;
        assert_eq!(format!("{}\n{}\n", stats[0], stats[1]), episodes[0].line(&names) + &episodes[1].line(&names));
        assert!((Scores::of(&episodes, &names).score - Summary::of(&stats)?.score).abs() < 1e-12);
        Ok(())
    }
}
