//! The trainer's promises: every agent runs, runs repeat, and nothing is lost.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::Ordering;

use langoal::AgentKind::*;
use langoal::guide::{Guide, GuideError};
use langoal::*;

use crate::toys::{Axes, corridor, tiny, train};

fn on_crafter(config: &Config) -> Result<Task> {
    Ok(crafter::task(config)?.with_encoder(Axes))
}

fn weights(agent: &Agent) -> Result<std::collections::BTreeMap<String, Vec<f32>>> {
    let folder = tempfile::tempdir().expect("a folder");
    agent.save(&folder)?;
    let tensors = candle_core::safetensors::load(folder.path().join("weights.safetensors"), &Device::Cpu)?;
    tensors.into_iter().map(|(name, tensor)| Ok((name, fused_nn::to_vec(&tensor)?))).collect()
}

/// The paper's architecture with every switch as printed, shrunk.
fn as_printed() -> Config {
    let mut config = tiny(Langoal);
    let Config { train, model, policy, language, .. } = &mut config;
    train.tile_codes = 0;
    train.worker_real = false;
    train.batch = 4;
    train.ratio = 0.25;
    model.copy = false;
    model.egocentric = false;
    model.regress_language = true;
    model.reached_span = 4;
    policy.sum_rewards = true;
    policy.cosine_goal_reward = true;
    policy.explore_by_goal_distance = true;
    model.prior_stages = 1;
    policy.goals.relative = false;
    policy.worker.shared = false;
    policy.worker.slow_critic = 0.02;
    language.payouts = 0;
    language.compress = false;
    config
}

#[test]
fn every_agent_trains_on_crafter_and_every_parameter_moves() -> Result<()> {
    let mut symbolic = tiny(Langoal);
    let mut composed = tiny(Langoal);
    symbolic.obs = Obs::Symbolic;
    composed.fused = false;
    composed.train.ratio = 1.0;
    let agents = [Langoal, LangoalFlat, Dreamer, Director, LlmvAge, Ellm, Ppo, Random].map(tiny);
    for config in agents.into_iter().chain([symbolic, composed, as_printed()]) {
        let task = on_crafter(&config)?;
        let before = weights(Trainer::new(&task, &config)?.agent())?;
        let (mut trainer, _) = train(&task, &config)?;
        assert_eq!(before.is_empty(), config.agent == Random);
        for (name, after) in weights(trainer.agent())? {
            assert_ne!(after, before[&name], "{name} of {} did not move", config.describe());
        }
        if config.fused && config.train.tile_codes > 0 {
            let evaluation = trainer.evaluate()?;
            assert_eq!(evaluation.plain.reached_goal.is_some(), config.agent.is_guided());
            assert_eq!(evaluation.test_time.is_some(), matches!(config.agent, Langoal | LangoalFlat));
        }
    }
    Ok(())
}

#[test]
fn a_run_depends_on_its_seed_and_not_on_threads_or_evaluations() -> Result<()> {
    let mut config = tiny(Langoal);
    let task = on_crafter(&config)?;
    let alone = train(&on_crafter(&config)?, &config)?.1;
    config.threads = 3;
    let mut trainer = Trainer::new(&task, &config)?;
    let first = trainer.iterate()?;
    assert_eq!(trainer.evaluate()?, trainer.evaluate()?);
    assert_eq!([first, trainer.iterate()?, trainer.iterate()?], alone[..3]);
    config.seed = 1;
    assert_ne!(Trainer::new(&task, &config)?.iterate()?, alone[0]);
    Ok(())
}

#[test]
fn a_fading_ratio_replays_its_integral() -> Result<()> {
    let updates = |ratio, fade| -> Result<u32> {
        let mut config = tiny(Dreamer);
        let folder = tempfile::tempdir().expect("a folder");
        config.train.ratio = ratio;
        config.train.ratio_fade = fade;
        config.steps = 6000;
        let mut run = Run::open(&folder, &corridor(1.0, 0), &config)?;
        run.train(|_| {})?;
        let newest = std::fs::read_dir(folder.path().join("checkpoints")).expect("checkpoints").flatten();
        let newest = newest.map(|entry| entry.path()).max().expect("a checkpoint").join("optimizer.safetensors");
        Ok(candle_core::safetensors::load(newest, &Device::Cpu)?["model.steps"].to_scalar()?)
    };
    // Over 15 times the fade, the mean of 1 / √(1 + step / fade) is 2 × (4 - 1) / 15 = 0.4.
    let steady = updates(2.0, 0)?;
    let fading = updates(2.0, 400)?;
    assert!((f64::from(fading) / f64::from(steady) - 0.4).abs() < 0.02, "{fading} of {steady} updates");
    Ok(())
}

fn logs(folder: &Path) -> [String; 3] {
    ["stats.jsonl", "metrics.jsonl", "final.json"]
        .map(|name| std::fs::read_to_string(folder.join(name)).expect("a log"))
}

#[test]
fn an_outage_a_stop_and_a_lost_process_leave_no_trace_in_the_logs() -> Result<()> {
    let mut config = tiny(Langoal);
    let folders = [(); 2].map(|()| tempfile::tempdir().expect("a folder"));
    // The replay overflows, so chunks are dropped between checkpoints too.
    config.steps = 1500;
    config.checkpoint_every = 300;
    config.replay.capacity = 400;
    let whole = Run::open(&folders[0], &corridor(1.0, 0), &config)?.train(|_| {})?;

    let open = |outage| Run::open(&folders[1], &corridor(1.0, outage), &config);
    assert!(matches!(open(30)?.train(|_| {}), Err(Error::Guide(_))));
    let mut run = open(0)?;
    assert!(run.trainer().step() > 0 && matches!(open(0), Err(Error::Busy(_))));
    let stopped = run.train(|trainer| trainer.stop_flag().store(trainer.step() > 500, Ordering::Relaxed));
    assert!(matches!(stopped, Err(Error::Stopped)));
    drop(run);
    let crash = || open(0)?.train(|trainer| assert!(trainer.step() < 1050, "the process is lost here"));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(crash)).is_err());
    assert_eq!(open(0)?.train(|_| {})?, whole);
    assert_eq!(logs(folders[0].path()), logs(folders[1].path()));
    assert_eq!(Checkpoint::open(&folders[1], &corridor(1.0, 0), &config)?.evaluate()?, whole);
    assert!(std::fs::read_dir(folders[1].path().join("replay")).expect("a replay").count() <= 3);
    Ok(())
}

#[test]
fn a_watched_episode_shows_goals_and_predictions_in_the_environment_s_fields() -> Result<()> {
    let config = tiny(Langoal);
    let folder = tempfile::tempdir().expect("a folder");
    let task = corridor(1.0, 0);
    Run::open(&folder, &task, &config)?.train(|_| {})?;
    let moments = Checkpoint::open(&folder, &task, &config)?.watch(0, 100, &[])?;
    assert!((5..=13).contains(&moments.len()) && moments[0].goals.len() == 1);
    assert_eq!(moments.iter().map(|moment| moment.blind).take(3).collect::<Vec<_>>(), [0, 1, 2]);
    assert_eq!(moments[0].predicted.as_ref(), Some(&moments[0].observation));
    assert!(moments.iter().all(|moment| moment.manager_goal.as_ref().is_some_and(|goal| goal.bytes("cell").is_some())));
    Ok(())
}

/// Shows what it is told to, in a space of a 2×3 grid and two numbers.
struct Showing(Observation, f64);

impl Env for Showing {
    fn spec(&self) -> Spec {
        let grid = Field::Grid { width: 3, height: 2, classes: 4, heading: None };
        Spec::new(Space::new().with("map", grid).with("speed", Field::Vector { size: 2 }), 2)
    }

    fn reset(&mut self, _: u64) -> Result<()> {
        Ok(())
    }

    fn step(&mut self, _: usize) -> Result<Outcome> {
        Ok(Outcome::new(self.1, true))
    }

    fn observe(&self) -> Result<Observation> {
        Ok(self.0.clone())
    }
}

#[test]
fn an_environment_that_breaks_its_spec_is_told_how() {
    let map = |shape: &[usize], id| Observation::new().with_bytes("map", shape, [id; 6]);
    let whole = move |speed| map(&[2, 3], 0).with_numbers("speed", [0.0, speed]);
    let cases = [
        (map(&[3, 2], 0), 0.0, "field `map` has shape [3, 2], but its space says [2, 3]"),
        (map(&[2, 3], 4), 0.0, "field `map` holds 4, but its values must be below 4"),
        (map(&[2, 3], 0), 0.0, "field `speed` is missing"),
        (whole(f32::NAN), 0.0, "field `speed` holds NaN"),
        (whole(0.0).with_numbers("more", [1.0]), 0.0, "more than its space has"),
        (whole(0.0), f64::INFINITY, "gave the reward inf"),
    ];
    for (observation, reward, expected) in cases {
        let task = Task::new(move || Ok(Showing(observation.clone(), reward)));
        let error = train(&task, &tiny(Dreamer)).err().expect("a refusal").to_string();
        assert!(error.contains(expected), "{error}");
    }
    let task = Task::new(move || Ok(Showing(whole(1e30), 1.0)));
    assert!(train(&task, &tiny(Dreamer)).is_ok());
    assert!(Trainer::new(&task, &tiny(Langoal)).err().expect("a refusal").to_string().contains("no guide"));
}

/// A guide that makes a request for each of its first forty scenes.
struct Asking(usize);

impl Guide for Asking {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        self.0 = (self.0 + scenes.len()).min(40);
        Ok(vec![Vec::new(); scenes.len()])
    }

    fn counts(&self) -> BTreeMap<String, f64> {
        [("budget_used".into(), self.0 as f64)].into()
    }
}

#[test]
fn progress_counts_requests_while_a_model_is_asked_and_gives_an_eta_afterwards() -> Result<()> {
    let task = corridor(1.0, 0).with_guide(|_| Ok(Box::new(Asking(0))));
    let mut trainer = Trainer::new(&task, &tiny(Ellm))?;
    let requests = trainer.iterate()?.metrics["guide/budget_used"];
    let line = trainer.progress().to_string();
    assert!(line.contains(&format!("requests {requests}")) && !line.contains("ETA"), "{line}");

    for _ in 0..3 {
        trainer.iterate()?;
    }
    let line = trainer.progress().to_string();
    assert!(line.contains("ETA") && !line.contains("requests"), "{line}");
    Ok(())
}
