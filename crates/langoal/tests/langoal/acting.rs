//! Masks, limits, callbacks and actors, as a Rust user meets them.

use std::ops::ControlFlow;
use std::sync::mpsc;
use std::thread::{self, ThreadId};

use langoal::*;

use crate::toys::{corridor, tiny, train};

/// Never ends, allows one action at a time, and fails on any other thread than its `home`, if it has one.
struct Treadmill {
    steps: usize,
    home: Option<ThreadId>,
}

const ACTIONS: usize = 50;

impl Env for Treadmill {
    fn spec(&self) -> Spec {
        Spec::new(Space::new().with("nothing", Field::Vector { size: 1 }), ACTIONS)
    }

    fn reset(&mut self, _: u64) -> Result<()> {
        self.steps = 0;
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        if action != self.steps % ACTIONS || self.home.is_some_and(|home| home != thread::current().id()) {
            return Err(Error::env("a masked action, or another thread"));
        }
        self.steps += 1;
        Ok(Outcome::new(1e30, false))
    }

    fn observe(&self) -> Result<Observation> {
        Ok(Observation::new().with_numbers("nothing", [0.0]))
    }

    fn allowed(&self) -> Option<Vec<bool>> {
        Some((0..ACTIONS).map(|action| action == self.steps % ACTIONS).collect())
    }
}

#[test]
fn masks_are_obeyed_on_the_executor_s_thread_and_an_endless_episode_is_cut() -> Result<()> {
    let (sender, jobs) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
    let home = Some(thread::spawn(|| jobs.into_iter().for_each(|job| job())).thread().id());
    let task = Task::new(move || Ok(Treadmill { steps: 0, home })).with_executor(move |job| drop(sender.send(job)));
    let mut config = tiny(AgentKind::Ppo);
    config.policy.worker.unimix = 0.5;
    config.threads = 2;
    config.eval.episodes = 1000;
    config.eval.max_steps = 30;
    let evaluation = train(&task, &config)?.0.evaluate()?;
    assert_eq!((evaluation.plain.episodes, evaluation.plain.cut, evaluation.plain.length), (8, 8, 30.0));
    let table = evaluation.to_string();
    assert!(table.contains(" 3.00e31\n") && table.contains("cut at eval.max_steps"), "{table}");
    Ok(())
}

#[test]
fn a_callback_ends_a_run_that_then_resumes_exactly() -> Result<()> {
    let [stopped, whole] = [(); 2].map(|()| tempfile::tempdir().expect("a folder"));
    let open = |folder: &tempfile::TempDir| Run::open(folder, &corridor(1.0, 0), &tiny(AgentKind::Ppo));
    let mut steps = Vec::new();
    let early = open(&stopped)?.train_with(|_, iteration| {
        steps.push(iteration.step);
        if steps.len() == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    assert_eq!((steps.len(), early.step), (2, steps[1]));
    assert!(!stopped.path().join("final.json").exists());
    assert_eq!(open(&stopped)?.train(|_| {})?, open(&whole)?.train(|_| {})?);
    Ok(())
}

#[test]
fn an_actor_s_bytes_hold_its_episodes_and_orders() -> Result<()> {
    let play = |actor: &mut Actor| {
        let step = |cell| TimeStep::new(Observation::new().with_bytes("cell", &[1], [cell]), Some(Outcome::default()));
        let turn = |cell| Ok((actor.next_actions(vec![step(cell), step(4)])?, actor.player().values()?));
        (0..9).map(turn).collect::<Result<Vec<_>>>()
    };
    let mut actor = train(&corridor(1.0, 0), &tiny(AgentKind::Langoal))?.0.agent().actor(3);
    actor.resize(2)?;
    actor.follow_in(1, "ring bell", None)?;
    play(&mut actor)?;
    let bytes = actor.to_bytes()?;
    let mut copy = Actor::from_bytes(&bytes, Ok)?;
    assert_eq!(copy.player().goals(1), ["ring bell"]);
    assert_eq!(copy.player().manager_goals()?.len(), 2);
    assert_eq!(copy.player().imagine(1, 3)?.len(), 3);
    assert_eq!(play(&mut copy)?, play(&mut actor)?);
    assert!(matches!(Actor::from_bytes(&bytes[..bytes.len() - 1], Ok), Err(Error::Damaged { .. })));
    Ok(())
}

#[test]
fn more_recorded_steps_than_the_replay_holds_are_warned_of() -> Result<()> {
    let folder = tempfile::tempdir().expect("a folder");
    let mut config = tiny(AgentKind::Dreamer);
    let task = corridor(1.0, 0);
    config.replay.capacity = 128;
    let mut files = 0;
    Checkpoint::of_agent(Agent::new(&task, &config)?, &task, &config)?.record(30, |recording| {
        files += 1;
        recording.save(folder.path().join(format!("{files}.npz")))
    })?;
    config.recordings = Some(folder.path().into());
    let warnings = Trainer::new(&task, &config)?.warnings().concat();
    assert!(warnings.contains("only the last 128 are kept"), "{warnings}");
    Ok(())
}
