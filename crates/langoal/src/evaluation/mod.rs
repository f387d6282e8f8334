//! Measuring a trained agent: the final protocol, and the closer looks of the modules here.

mod diagnose;
mod inspect;
mod obedience;
mod watch;

use std::sync::atomic::AtomicBool;

use crate::Result;
use crate::agent::Agent;
use crate::goals::SharedGuide;
use crate::guide::GuideConfig;
use crate::method::check_stop;
use crate::play::Player;
use crate::task::{Evaluation, ModelUse, Scores, Task, VecEnv};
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
    // A language model's budget must last both protocols. Any other guide begins each alike.
    let protocol =
        |player| SharedGuide::borrowed(guide.filter(|_| !config.guide.kind.is_model()), || play(player, task, stop));
    SharedGuide::borrowed(guide, || {
        let plain = protocol(player())?;
        let has_techniques = config.agent.has_world_model() && config.agent.is_guided();
        let test_time = has_techniques.then(|| protocol(player().with_test_time_techniques())).transpose()?;
        Ok(Evaluation { test_time, ..Evaluation::new(setting(agent), step, plain) }.with_sources(&config.guide, guide))
    })
}

/// The plain protocol on worlds of its own, so that choosing an agent by it does not bias the final protocol.
///
/// A language model's requests would be beyond its budget, so the agent plays without it if its goals need no mission.
pub(crate) fn evaluate_in_training(
    agent: &Agent,
    task: &Task,
    guide: Option<&SharedGuide>,
    step: u64,
    stop: &AtomicBool,
) -> Result<Evaluation> {
    let mut agent = agent.clone();
    let name = setting(&agent);
    // Any other seed has other worlds.
    agent.config.seed = !agent.config.seed;
    let player = Player::new(&agent, agent.config.evaluation_rows(), agent.config.seed);
    let is_alone = agent.config.guide.kind.is_model() && agent.can_play_alone() && agent.missions_met.len() < 2;
    let player = if is_alone { player.on_its_own()? } else { player.with_shared_guide(guide.cloned()) };
    let plain = SharedGuide::borrowed(guide, || play(player, task, stop))?;
    let alone = if is_alone { ", from observations alone" } else { "" };
    Ok(Evaluation::new(format!("{name}; played on validation worlds{alone}"), step, plain))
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
    Ok(Evaluation::new(setting, step, plain))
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
    fn new(setting: String, step: u64, plain: Scores) -> Self {
        Self { version: VERSION, setting, step, plain, test_time: None, chosen_by_model: None, model_use: None }
    }

    /// Adds what a language model was asked, and corrects the guide in the setting if its goals came from elsewhere.
    fn with_sources(mut self, config: &GuideConfig, guide: Option<&SharedGuide>) -> Self {
        let Some(counts) = guide.map(|guide| guide.lock().counts()) else { return self };
        self.setting = self.setting.replacen(&config.describe(), &config.describe_given(&counts), 1);
        let count = |key: &str| counts.get(key).copied().unwrap_or(0.0);
        let share = |part: f64, whole: &str| (count(whole) > 0.0).then(|| part / count(whole));
        if config.kind.is_model() {
            let chosen = ["source_model", "source_cache", "source_ranked"].map(count).iter().sum();
            self.chosen_by_model = share(chosen, "questions");
            self.model_use = Some(ModelUse {
                requests: count("budget_used") as u64,
                prompt_tokens: count("budget_prompt_tokens") as u64,
                completion_tokens: count("budget_completion_tokens") as u64,
                agreement: share(count("student_agreed"), "spot_checks"),
            });
        }
        self
    }
}
