//! Intrinsic rewards, captioners and evaluation during training.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use langoal::AgentKind::*;
use langoal::guide::{Guide, GuideError};
use langoal::*;
use tempfile::tempdir;

use crate::toys::{Axes, CELLS, Corridor, corridor, tiny, train};

fn cell(shown: &Shown) -> u8 {
    shown.observation.bytes("cell").expect("a cell")[0]
}

fn read(folder: impl AsRef<Path>, name: &str) -> Vec<u8> {
    fs::read(folder.as_ref().join(name)).expect("a file")
}

fn last(iterations: &[Iteration], key: &str) -> f64 {
    iterations.iter().rev().find_map(|iteration| iteration.metrics.get(key).copied()).expect("the metric")
}

/// The rollout's mean r_LLM, and how often its goals were reached, for an untrained agent.
fn guidance(task: &Task, config: &Config) -> Result<[f64; 2]> {
    let first = Trainer::new(task, config)?.iterate()?;
    Ok([first.metrics["worker_real/reward_guidance"], first.metrics["goal/reached"]])
}

#[test]
fn an_intrinsic_reward_is_learned_from_real_and_imagined_steps_in_any_units_and_is_never_reported() -> Result<()> {
    for (agent, unit) in [(Ppo, 1.0), (Dreamer, 1.0), (Dreamer, 1e-4)] {
        let mut config = tiny(agent);
        config.steps = 6000;
        config.eval.episodes = 40;
        config.train.worker_real = agent == Ppo;
        config.train.ratio = 8.0;
        let leftwards = move |step: &Step| Ok(unit * (f32::from(cell(&step.before)) - f32::from(cell(&step.after))));
        // The environment rewards the other end.
        let (mut trainer, iterations) = train(&corridor(unit.into(), 0).with_reward("left", leftwards), &config)?;
        let result = trainer.evaluate()?;
        assert!(result.plain.success["open_door"] >= 90.0, "{agent} {unit}: {result}");
        assert!(last(&iterations, "intrinsic/left") > 0.5 * f64::from(unit));
        assert!(result.setting.contains("trained with the intrinsic reward left"), "{result}");
        let episodes = iterations.iter().flat_map(|iteration| &iteration.episodes);
        assert!(episodes.clone().all(|own| (own.reward > 0.0) == (own.deeds[1] == 1) && own.reward >= 0.0));
        assert!((result.plain.reward / f64::from(unit) - result.plain.success["ring_bell"] / 100.0).abs() < 1e-4);
    }
    Ok(())
}

/// A count-based bonus, which fails on the call that brings its fuse to zero.
#[derive(Clone)]
struct Visits([u8; CELLS as usize], Arc<AtomicI64>);

impl StepFunction<f32> for Visits {
    fn call(&mut self, steps: &[Step]) -> FunctionResult<Vec<f32>> {
        let bonus = |step: &Step| {
            let count = &mut self.0[usize::from(cell(&step.after))];
            *count = count.wrapping_add(1);
            1.0 / (1.0 + f32::from(*count))
        };
        let bonuses = steps.iter().map(bonus).collect();
        if self.1.fetch_sub(1, Ordering::Relaxed) == 1 { Err("out of memory".into()) } else { Ok(bonuses) }
    }

    fn save(&self) -> FunctionResult<Vec<u8>> {
        Ok(self.0.into())
    }

    fn restore(&mut self, state: &[u8]) -> FunctionResult<()> {
        self.0 = state.try_into()?;
        Ok(())
    }
}

fn place(step: &Step) -> FunctionResult<Option<String>> {
    Ok((!step.outcome.terminated).then(|| format!("stand on cell {}", cell(&step.after))))
}

#[test]
fn a_run_with_functions_resumes_exactly_after_one_fails_and_never_without_them() -> Result<()> {
    let task = |fuse: i64| {
        corridor(1.0, 0).with_reward("visits", Visits(Default::default(), Arc::new(fuse.into()))).with_captioner(place)
    };
    let mut config = tiny(Langoal);
    config.steps = 700;
    config.model.regress_language = true;
    let [whole, broken] = [(); 2].map(|()| tempdir().expect("a folder"));
    let result = Run::open(&whole, &task(0), &config)?.train(|_| {})?;

    let failure = Run::open(&broken, &task(55), &config)?.train(|_| {}).expect_err("a failure");
    assert_eq!(failure.to_string(), "the intrinsic reward visits failed: out of memory");
    let refusal = Run::open(&broken, &corridor(1.0, 0).with_captioner(place), &config).err().expect("a refusal");
    assert!(refusal.is_input() && refusal.to_string().contains("with the intrinsic reward visits and"), "{refusal}");
    let mut resumed = Run::open(&broken, &task(0), &config)?;
    assert!(resumed.trainer().step() > 300);
    resumed.train(|_| {})?;
    for name in ["stats.jsonl", "metrics.jsonl", "final.json"] {
        assert_eq!(read(&broken, name), read(&whole, name), "{name}");
    }
    assert_eq!(Checkpoint::open(&whole, &corridor(1.0, 0), &config)?.evaluate()?, result);
    Ok(())
}

#[test]
fn a_bad_name_a_bad_number_and_a_captioner_without_goals_are_named() {
    let nan = |_: &Step| Ok(f32::NAN);
    for (task, expected) in [
        (corridor(1.0, 0).with_reward("a/b", nan), "not \"a/b\""),
        (corridor(1.0, 0).with_reward("odd", nan), "the intrinsic reward odd failed: it gave NaN"),
        (corridor(1.0, 0).with_captioner(place), "a captioner needs a guided agent"),
    ] {
        let error = train(&task, &tiny(Ppo)).err().expect("an error");
        assert!(error.to_string().contains(expected), "{error}");
    }
}

/// Always asks for the same.
struct Asks(&'static str);

impl Guide for Asks {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        Ok(vec![vec![self.0.into()]; scenes.len()])
    }
}

/// As [`Axes`], but "ding" has a cosine of 0.8 with "ring bell".
struct Synonyms;

impl TextEncoder for Synonyms {
    fn dim(&self) -> usize {
        Axes.dim()
    }

    fn encode(&self, texts: &[&str]) -> lang_guide::Result<Vec<Vec<f32>>> {
        let bell = Axes.encode(&["ring bell"])?.remove(0);
        let mut vectors = Axes.encode(texts)?;
        for (vector, _) in vectors.iter_mut().zip(texts).filter(|(_, text)| **text == "ding") {
            vector.iter_mut().zip(&bell).for_each(|(own, bell)| *own = 0.6 * *own + 0.8 * bell);
        }
        Ok(vectors)
    }
}

fn asking(goal: &'static str) -> Task {
    Task::new(|| Ok(Corridor::new(0.0))).with_guide(move |_| Ok(Box::new(Asks(goal)))).with_encoder(Synonyms)
}

#[test]
fn the_guidance_reward_is_the_cosine_of_the_caption_s_own_embedding() -> Result<()> {
    let mut config = tiny(LlmvAge);
    config.language.payouts = 0;
    config.language.threshold = 0.9;
    let saying = |goal, text: &'static str| asking(goal).with_captioner(move |_: &Step| Ok(Some(text.into())));
    let [exact, reached] = guidance(&saying("ring bell", "ring bell"), &config)?;
    assert!(exact > 0.8 && reached == 1.0, "{exact} {reached}");
    assert!((guidance(&saying("ring bell", "ding"), &config)?[0] / exact - 0.8).abs() < 0.05);
    assert!((guidance(&saying("dance", "dance"), &config)?[0] / exact - 1.0).abs() < 0.05);
    // The bell rings in some episodes, and the captioner does not say so.
    assert_eq!(guidance(&saying("ring bell", "dance"), &config)?, [0.0; 2]);
    let built_in = guidance(&asking("ring bell"), &config)?;
    assert!(built_in[0] > 0.0);
    assert_eq!(guidance(&asking("ring bell").with_captioner(|_: &Step| Ok(None)), &config)?, built_in);
    Ok(())
}

#[test]
fn captions_teach_v_inv_so_that_an_agent_learns_their_goal_in_imagination_alone() -> Result<()> {
    // A step to the left is captioned as the deed at the right end, or as something that is no deed.
    for (goal, caption, regresses) in [("ring bell", "ding", false), ("dance", "dance", true)] {
        let mut config = tiny(LangoalFlat);
        config.steps = 6000;
        config.eval.episodes = 40;
        config.train.worker_real = false;
        config.train.ratio = 8.0;
        config.language.payouts = 0;
        config.model.regress_language = regresses;
        let captioner =
            move |step: &Step| Ok(Some(if cell(&step.after) < cell(&step.before) { caption } else { "rest" }.into()));
        let (mut trainer, iterations) = train(&asking(goal).with_captioner(captioner), &config)?;
        let imagined = last(&iterations, "worker/reward_guidance");
        let step = iterations.last().map_or(0, |own| own.step);
        assert!(imagined > 0.3, "{goal}: {imagined} at {step}");
        assert!(trainer.evaluate()?.plain.success["ring_bell"] <= 5.0, "{goal}");
    }
    Ok(())
}

/// The corridor, whose step fails once, when the fuse that all copies share has burned down.
struct Flaky(Corridor, Arc<AtomicI64>);

impl Env for Flaky {
    fn spec(&self) -> Spec {
        self.0.spec()
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.0.reset(seed)
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        if self.1.fetch_sub(1, Ordering::Relaxed) == 1 { Err(Error::env("a glitch")) } else { self.0.step(action) }
    }

    fn observe(&self) -> Result<Observation> {
        self.0.observe()
    }
}

#[test]
fn evaluating_changes_no_training() -> Result<()> {
    let mut config = tiny(Langoal);
    let (_, plain) = train(&corridor(1.0, 0), &config)?;
    config.eval.every = 200;
    let (_, mut evaluated) = train(&corridor(1.0, 0), &config)?;
    let steps: Vec<_> = evaluated.iter().filter_map(|own| Some(own.evaluation.as_ref()?.step / 200)).collect();
    assert_eq!(steps, [1, 2]);
    for iteration in &mut evaluated {
        let result = iteration.evaluation.take().map(|own| own.plain.reward);
        assert_eq!(iteration.metrics.get("eval/reward").copied(), result);
        iteration.metrics.retain(|key, _| !key.starts_with("eval/"));
    }
    assert_eq!(evaluated, plain);
    Ok(())
}

#[test]
fn the_best_agent_is_an_export_and_an_interrupted_evaluation_is_repeated() -> Result<()> {
    let task = |fuse: i64| {
        let fuse = Arc::new(AtomicI64::new(fuse));
        Task::new(move || Ok(Flaky(Corridor::new(1.0), fuse.clone())))
    };
    for overlap in [false, true] {
        let mut config = tiny(Dreamer);
        config.steps = 800;
        config.eval.every = 100;
        config.train.overlap = overlap;
        let [whole, broken] = [(); 2].map(|()| tempdir().expect("a folder"));
        let mut results = Vec::new();
        Run::open(&whole, &task(0), &config)?.train_with(|_, iteration| {
            results.extend(iteration.evaluation.clone());
            std::ops::ControlFlow::Continue(())
        })?;
        let best = results.iter().max_by(|a, b| a.plain.reward.total_cmp(&b.plain.reward)).expect("a result");
        let agent = Agent::load(whole.path().join("best"), &Device::Cpu)?;
        let own_config = agent.config().clone();
        assert_eq!(Checkpoint::of_agent(agent, &task(0), &own_config)?.evaluate()?.step, best.step);

        // The first evaluation fails in its third step.
        Run::open(&broken, &task(results[0].step as i64 + 3), &config)?.train(|_| {}).expect_err("a glitch");
        let mut resumed = Run::open(&broken, &task(0), &config)?;
        assert_eq!(resumed.trainer().step(), results[0].step);
        resumed.train(|_| {})?;
        for name in ["stats.jsonl", "metrics.jsonl", "best/evaluation.json", "best/weights.safetensors"] {
            assert_eq!(read(&broken, name), read(&whole, name), "{name}");
        }
    }
    Ok(())
}

#[test]
fn an_agent_that_someone_exported_as_best_is_not_replaced() -> Result<()> {
    let folder = tempdir().expect("a folder");
    let mut config = tiny(Ppo);
    Agent::new(&corridor(1.0, 0), &config)?.save(folder.path().join("best"))?;
    config.eval.every = 100;
    let refusal = Run::open(&folder, &corridor(1.0, 0), &config).err().expect("a refusal");
    assert!(refusal.to_string().contains("eval.every would replace"), "{refusal}");
    Ok(())
}
