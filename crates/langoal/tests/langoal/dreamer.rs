//! The preset `dreamer`, whose policies learn in imagination alone.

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

/// The worker is paid only for nearing its goal, so all that the task's reward achieves goes through the manager.
#[test]
fn director_s_manager_leads_a_worker_that_is_not_paid_by_the_task() -> Result<()> {
    let reward = |task_weight, seed| -> Result<f64> {
        let mut config = config(AgentKind::Director, 3000);
        config.seed = seed;
        config.train.interval = 4;
        config.policy.task_weight = task_weight;
        Ok(train(&rail(0.0, 1.0), &config)?.0.evaluate()?.plain.reward)
    };
    let rewards = [reward(1.0, 0)?, reward(1.0, 1)?];
    let unpaid = reward(0.0, 0)?;
    assert!(rewards.iter().all(|&reward| reward > unpaid + 3.0), "{rewards:?}, and {unpaid} unpaid");
    Ok(())
}
