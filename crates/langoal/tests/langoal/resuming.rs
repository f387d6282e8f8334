//! A run that meets another task, a failing environment or a damaged replay loses nothing.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use langoal::AgentKind::*;
use langoal::plan_verify::Domain;
use langoal::*;
use tempfile::tempdir;

use crate::toys::{Axes, Corridor, corridor, tiny};

fn read(folder: impl AsRef<Path>, name: &str) -> String {
    fs::read_to_string(folder.as_ref().join(name)).expect("a file")
}

#[test]
fn a_run_refuses_a_task_of_another_name_and_one_without_a_name_takes_the_first() -> Result<()> {
    let folder = tempdir().expect("a folder");
    let mut config = tiny(Ppo);
    Run::open(&folder, &corridor(1.0, 0), &config)?.train(|_| {})?;
    config.steps = 800;
    Run::open(&folder, &corridor(1.0, 0).with_name("hall"), &config)?.train(|_| {})?;
    let other = corridor(1.0, 0).with_name("cellar");
    let refusal = Run::open(&folder, &other, &config).err().expect("a refusal");
    assert!(refusal.is_input() && refusal.to_string().contains(r#""hall", not on "cellar""#), "{refusal}");
    // Evaluating on another task is a test of transfer, and changes no file.
    Checkpoint::open(&folder, &other, &config)?.evaluate().map(drop)
}

#[test]
fn a_result_that_is_replaced_is_kept() -> Result<()> {
    let folder = tempdir().expect("a folder");
    let mut config = tiny(Ppo);
    let first = Run::open(&folder, &corridor(1.0, 0), &config)?.train(|_| {})?;
    let stored = read(&folder, "final.json");
    config.eval.episodes = 7;
    assert_eq!(Run::open(&folder, &corridor(1.0, 0), &config)?.train(|_| {})?.plain.episodes, 7);
    assert_eq!(read(&folder, &format!("final-step-{}.json", first.step)), stored);
    Ok(())
}

#[test]
fn an_edited_domain_is_refused_by_the_part_that_differs() -> Result<()> {
    let task = |text: &str| {
        let domain = Domain::from_toml(text).expect("a sound domain");
        Task::new(|| Ok(Corridor::new(1.0))).with_domain(domain).with_encoder(Axes)
    };
    let folder = tempdir().expect("a folder");
    let config = tiny(LlmvAge);
    let goals = r#"goals = [{ name = "ring bell" }, { name = "open door" }]"#;
    Run::open(&folder, &task(goals), &config)?.train(|_| {})?;
    let edits = [
        (goals.replace(r#"door" }"#, r#"door", after = ["ring bell"] }"#), "the goal open_door"),
        (goals.replace(r#"bell" }"#, r#"bell", synonyms = ["ding dong"] }"#), "the goal ring_bell"),
        (format!("verbs.ring = ['toll']\n{goals}"), "its words"),
    ];
    for (edited, part) in edits {
        let refusal = Run::open(&folder, &task(&edited), &config).err().expect("a refusal");
        assert!(refusal.is_input() && refusal.to_string().contains(part), "{refusal}");
    }
    Run::open(&folder, &task(&format!("# a comment\n{goals}")), &config).map(drop)
}

/// The corridor, whose every call fails once the fuse that all copies share has burned down.
struct Failing(Corridor, Arc<AtomicI64>);

impl Failing {
    fn burn(&self) -> Result<()> {
        if self.1.fetch_sub(1, Ordering::Relaxed) > 0 { Ok(()) } else { Err(Error::env("the simulator is gone")) }
    }
}

impl Env for Failing {
    fn spec(&self) -> Spec {
        self.0.spec()
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.burn().and_then(|()| self.0.reset(seed))
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        self.burn().and_then(|()| self.0.step(action))
    }

    fn observe(&self) -> Result<Observation> {
        self.0.observe()
    }
}

#[test]
fn a_failing_environment_leaves_the_last_whole_iteration_and_no_trace() -> Result<()> {
    let task = |calls| {
        let fuse = Arc::new(AtomicI64::new(calls));
        Task::new(move || Ok(Failing(Corridor::new(1.0), fuse.clone())))
    };
    let mut config = tiny(Dreamer);
    config.steps = 1000;
    let [whole, broken] = [(); 2].map(|()| tempdir().expect("a folder"));
    Run::open(&whole, &task(i64::MAX), &config)?.train(|_| {})?;

    let mut last_step = 0;
    let failure = Run::open(&broken, &task(700), &config)?.train(|trainer| last_step = trainer.step());
    assert!(matches!(failure, Err(Error::Env(_))) && last_step > 500);
    let mut resumed = Run::open(&broken, &task(i64::MAX), &config)?;
    assert_eq!(resumed.trainer().step(), last_step);
    resumed.train(|_| {})?;
    for name in ["stats.jsonl", "metrics.jsonl", "final.json"] {
        assert_eq!(read(&broken, name), read(&whole, name));
    }
    Ok(())
}

#[test]
fn training_goes_on_without_pieces_of_replay_that_both_checkpoints_need() -> Result<()> {
    for (damaged, overlap) in [(0..1, true), (1..2, true), (0..9, true), (0..9, false)] {
        let folder = tempdir().expect("a folder");
        let mut config = tiny(Dreamer);
        config.steps = 1000;
        config.checkpoint_every = 200;
        config.train.overlap = overlap;
        let step = Run::open(&folder, &corridor(1.0, 0), &config)?.train(|_| {})?.step;
        let pieces = fs::read_dir(folder.path().join("replay")).expect("a replay");
        let mut pieces: Vec<_> = pieces.map(|piece| piece.expect("a piece").path()).collect();
        pieces.sort();
        let pieces = &pieces[damaged.start..damaged.end.min(pieces.len())];
        pieces.iter().for_each(|piece| fs::write(piece, "cut").expect("a piece"));

        config.steps = 1400;
        let run = Run::open(&folder, &corridor(1.0, 0), &config)?;
        assert_eq!((run.trainer().step(), run.warnings().len()), (step, pieces.len()));
        assert!(run.warnings()[0].contains(pieces[0].to_str().expect("a path")), "{:?}", run.warnings());
        drop(run);
        let mut run = Run::open(&folder, &corridor(1.0, 0), &config)?;
        assert_eq!(run.warnings(), [""; 0]);
        assert!(run.train(|_| {})?.step >= 1400);
    }
    Ok(())
}
