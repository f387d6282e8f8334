//! The preset `dreamer`, whose policies learn in imagination alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use langoal::*;

use crate::toys::train;

/// A cart on a rail, which pays for each step at one place. Its place is shown as `offset + unit * place`.
struct Rail {
    offset: f32,
    unit: f32,
    place: i32,
    steps: u32,
}

const END: i32 = 5;
const STEPS: u32 = 20;

impl Env for Rail {
    fn spec(&self) -> Spec {
        Spec::new(Space::new().with("place", Field::Vector { size: 1 }), 3)
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.place = (seed % 11) as i32 - END;
        self.steps = 0;
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        self.place = (self.place + action as i32 - 1).clamp(-END, END);
        self.steps += 1;
        let mut outcome = Outcome::new(f64::from(self.place == 2), false);
        outcome.truncated = self.steps == STEPS;
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        Ok(Observation::new().with_numbers("place", [self.offset + self.unit * self.place as f32]))
    }
}

fn rail(offset: f32, unit: f32) -> Task {
    Task::new(move || Ok(Rail { offset, unit, place: 0, steps: 0 }))
}

fn config(agent: AgentKind, steps: u64) -> Config {
    let mut config = Config::new(Preset::Dreamer, agent);
    config.steps = steps;
    config.threads = 1;
    config.train.ratio = 48.0;
    config.train.ratio_fade = 0;
    config.train.starts = 32;
    config.train.horizon = 8;
    config.train.imagine_after = 0;
    config
}

/// The best return is about 17, and random play gets under 2. With the preset's entropy bonus and so few updates, a policy
/// now and then settles on one action before it has found the place.
#[test]
fn the_units_of_an_observation_do_not_matter() -> Result<()> {
    for (offset, unit) in [(0.0, 1.0), (0.0, 1e-3), (1000.0, 1.0)] {
        let mut config = config(AgentKind::Dreamer, 1500);
        config.policy.worker.entropy = 0.03;
        let reward = train(&rail(offset, unit), &config)?.0.evaluate()?.plain.reward;
        assert!(reward > 12.0, "{reward} with the offset {offset} and the unit {unit}");
    }
    Ok(())
}

#[test]
fn the_critic_s_loss_on_replay_reaches_the_world_model_and_resumes_exactly() -> Result<()> {
    let task = rail(0.0, 1.0);
    let mut config = config(AgentKind::Dreamer, 100);
    let last_loss = |config: &Config| Ok::<_, Error>(train(&task, config)?.1.pop().expect("an iteration").metrics);
    config.policy.worker.value_weight = 0.0;
    config.policy.worker.optimizer.warmup = 1;
    config.train.replay_critic = 0.0;
    let without = last_loss(&config)?;
    config.train.replay_critic = 0.3;
    let with = last_loss(&config)?;
    assert!(without["worker/value"] == 0.0 && with["worker/value"] != 0.0, "only replay trains this critic");
    assert_ne!(with["model/loss_observation"], without["model/loss_observation"]);

    let folder = tempfile::tempdir().expect("a folder");
    Run::open(&folder, &task, &config)?.train(|_| {})?;
    config.steps = 200;
    assert_eq!(Run::open(&folder, &task, &config)?.train(|_| {})?, train(&task, &config)?.0.evaluate()?);
    Ok(())
}

/// The worker is rewarded only for nearing its goal, so all that the task's reward achieves goes through the manager.
#[test]
fn director_s_manager_leads_a_worker_that_the_task_does_not_reward() -> Result<()> {
    let reward = |task_weight, seed| -> Result<f64> {
        let mut config = config(AgentKind::Director, 3000);
        config.seed = seed;
        config.train.interval = 4;
        config.policy.worker.external_weight = 0.0;
        config.policy.task_weight = task_weight;
        Ok(train(&rail(0.0, 1.0), &config)?.0.evaluate()?.plain.reward)
    };
    let rewards = [reward(1.0, 0)?, reward(1.0, 1)?];
    let unpaid = reward(0.0, 0)?;
    assert!(rewards.iter().all(|&reward| reward > unpaid + 3.0), "{rewards:?}, and {unpaid} unpaid");
    Ok(())
}

/// A room with a pad in each corner, and with no reward or deed. `changes` counts the steps onto another pad than the last.
struct Pads {
    place: [i32; 2],
    last: u8,
    steps: u32,
    changes: Arc<AtomicU32>,
}

impl Env for Pads {
    fn spec(&self) -> Spec {
        let last = Field::Categorical { slots: 1, classes: 5 };
        Spec::new(Space::new().with("place", Field::Vector { size: 2 }).with("last", last), 5)
    }

    fn reset(&mut self, _: u64) -> Result<()> {
        (self.place, self.last, self.steps) = ([0; 2], 0, 0);
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        let stride = [[-1, 0], [1, 0], [0, -1], [0, 1], [0, 0]][action];
        self.place = [0, 1].map(|axis| (self.place[axis] + stride[axis]).clamp(-4, 4));
        let pad = 1 + u8::from(self.place[0] > 0) + 2 * u8::from(self.place[1] > 0);
        if self.place.iter().all(|at| at.abs() >= 3) && pad != self.last {
            self.last = pad;
            self.changes.fetch_add(1, Ordering::Relaxed);
        }
        self.steps += 1;
        let mut outcome = Outcome::default();
        outcome.truncated = self.steps == 250;
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        Ok(Observation::new().with_numbers("place", self.place.map(|at| at as f32)).with_bytes(
            "last",
            &[1],
            [self.last],
        ))
    }
}

#[test]
fn director_explores_no_worse_than_random_play() -> Result<()> {
    let changes = |agent, seed| -> Result<u32> {
        let changes = Arc::<AtomicU32>::default();
        let counter = changes.clone();
        let task = Task::new(move || Ok(Pads { place: [0; 2], last: 0, steps: 0, changes: counter.clone() }));
        let mut config = Config::new(Preset::Dreamer, agent);
        (config.seed, config.threads) = (seed, 1);
        let mut trainer = Trainer::new(&task, &config)?;
        // Only what follows the random play at the start is counted.
        for steps in [10_000, 18_000] {
            changes.store(0, Ordering::Relaxed);
            while trainer.step() < steps {
                trainer.iterate()?;
            }
        }
        Ok(changes.load(Ordering::Relaxed))
    };
    for seed in 0..2 {
        let [director, random] = [changes(AgentKind::Director, seed)?, changes(AgentKind::Random, seed)?];
        assert!(director >= random, "{director} against {random}");
    }
    Ok(())
}

/// A cart that is pushed by a continuous force, and rewarded near one place. Its speed is not shown.
#[derive(Default)]
struct Cart {
    place: f32,
    speed: f32,
    steps: u32,
}

impl Env for Cart {
    fn spec(&self) -> Spec {
        Spec::continuous(Space::new().with("place", Field::Vector { size: 1 }), &[[-1.0, 1.0]])
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        *self = Self { place: (seed % 5) as f32 - 2.0, ..Self::default() };
        Ok(())
    }

    fn step_continuous(&mut self, action: &[f32]) -> Result<Outcome> {
        self.speed = 0.7 * self.speed + 0.2 * action[0];
        self.place = (self.place + self.speed).clamp(-3.0, 3.0);
        self.steps += 1;
        let mut outcome = Outcome::new(f64::from((self.place - 1.0).abs() < 0.3), false);
        outcome.truncated = self.steps == STEPS;
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        Ok(Observation::new().with_numbers("place", [self.place]))
    }
}

/// The best return is about 17, and random play gets about 2.
#[test]
fn continuous_actions_are_learned_off_policy_and_resume_exactly() -> Result<()> {
    let task = Task::new(|| Ok(Cart::default()));
    let mut config = config(AgentKind::Dreamer, 1024);
    config.train.ratio = 96.0;
    let folder = tempfile::tempdir().expect("a folder");
    Run::open(&folder, &task, &config)?.train(|_| {})?;
    config.steps = 2048;
    let resumed = Run::open(&folder, &task, &config)?.train(|_| {})?;
    config.threads = 2;
    assert_eq!(resumed, train(&task, &config)?.0.evaluate()?);
    assert!(resumed.plain.reward > 12.0, "{}", resumed.plain.reward);
    Ok(())
}
