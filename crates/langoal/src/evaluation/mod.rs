//! Measuring a trained agent: the final protocol, and the closer looks of the modules here.

mod diagnose;
mod inspect;
mod obedience;
mod watch;

use std::sync::atomic::AtomicBool;

use crate::Result;
use crate::agent::Agent;
use crate::goals::SharedGuide;
use crate::guide::{Fallback, GuideConfig};
use crate::method::check_stop;
use crate::play::Player;
use crate::task::{Evaluation, Scores, Task, VecEnv};
pub(crate) use diagnose::diagnose;
pub use inspect::Imagined;
pub(crate) use obedience::obedience;
pub use obedience::{Compliance, Obedience, Trials};
pub use watch::Moment;
pub(crate) use watch::watch;

const VERSION: u32 = 1;

/// Plays the same fresh worlds without and with the test-time techniques. The guide is left as it was.
pub(crate) fn evaluate(
    agent: &Agent,
    task: &Task,
    guide: Option<&SharedGuide>,
    step: u64,
    stop: &AtomicBool,
) -> Result<Evaluation> {
    let config = &agent.config;
    let player = || Player::new(agent, config.evaluation_rows(), config.seed).with_shared_guide(guide.cloned());
    let protocol = |player| SharedGuide::borrowed(guide, || play(player, task, stop));
    let plain = protocol(player())?;
    let has_techniques = config.agent.has_world_model() && config.agent.is_guided();
    let test_time = has_techniques.then(|| protocol(player().with_test_time_techniques())).transpose()?;
    Ok(Evaluation { version: VERSION, setting: setting(agent), step, plain, test_time, chosen_by_model: None })
}

fn setting(agent: &Agent) -> String {
    agent.describe() + if agent.config.eval.greedy { ", greedy" } else { "" }
}

/// Plays the same worlds [from observations alone](Player::on_its_own).
pub(crate) fn evaluate_alone(agent: &Agent, task: &Task, step: u64, stop: &AtomicBool) -> Result<Evaluation> {
    let player = Player::new(agent, agent.config.evaluation_rows(), agent.config.seed).on_its_own()?;
    let plain = play(player, task, stop)?;
    let goals = if agent.expects_goals() { "goals that it expects" } else { "nearest useful goals" };
    let setting = format!("{}; played from observations alone, with the {goals}", setting(agent));
    Ok(Evaluation { version: VERSION, setting, step, plain, test_time: None, chosen_by_model: None })
}

fn play(mut player: Player, task: &Task, stop: &AtomicBool) -> Result<Scores> {
    let config = &player.agent.config;
    let mut envs = VecEnv::for_evaluation(task, player.rows(), config.eval.episodes as u64, config.seed)?;
    envs.most_steps = config.eval.max_steps;
    envs.scenes = player.needs_scenes();
    player.observe(&envs.reset()?)?;
    while !envs.is_done() {
        check_stop(stop)?;
        let actions = player.act()?;
        player.observe(&envs.step(&actions)?)?;
    }
    let scores = Scores::of(&envs.take_episodes(), &player.agent.spec.deeds);
    Ok(Scores { reached_goal: player.tracker.reached_share(), cut: envs.cut, ..scores })
}

impl Evaluation {
    /// Corrects the guide in the setting, if its goals did not all come from the model that `config` names.
    pub(crate) fn with_sources(mut self, config: &GuideConfig, guide: Option<&SharedGuide>) -> Self {
        let Some(guide) = guide.map(SharedGuide::lock) else { return self };
        let planned = config.describe();
        let mut actual = config.describe_given(&guide.counts());
        // The counts are those of training. A warning is all that an evaluation leaves behind.
        if actual == planned && config.fallback != Fallback::None && !guide.warnings().is_empty() {
            actual += ", with the rules fallback for some answers in the evaluation";
        }
        let counts = guide.counts();
        let count = |key: &str| counts.get(key).copied().unwrap_or(0.0);
        let chosen: f64 = ["source_model", "source_cache", "source_ranked"].map(count).iter().sum();
        self.chosen_by_model =
            (config.kind.is_model() && count("questions") > 0.0).then(|| chosen / count("questions"));
        self.setting = self.setting.replacen(&planned, &actual, 1);
        self
    }
}
