//! Continuous actions: swinging up a pendulum whose motor is too weak to lift it.

use std::f32::consts::{PI, TAU};

use langoal::{AgentKind, Config, Env, Field, Observation, Outcome, Preset, Result, Space, Spec, Task, Trainer};
use rand::Rng;

const TIME_LIMIT: u32 = 200;
/// The mean return at which the task counts as solved. Random torques get about -1200.
const SOLVED: f64 = -250.0;

/// The usual task, with the constants of Gymnasium's `Pendulum-v1`. The angle is zero at the top.
#[derive(Default)]
struct Pendulum {
    angle: f32,
    speed: f32,
    steps: u32,
}

impl Env for Pendulum {
    fn spec(&self) -> Spec {
        Spec::continuous(Space::new().with("state", Field::Vector { size: 3 }), &[[-2.0, 2.0]])
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        let mut rng = fused_nn::generator(seed, "pendulum");
        *self = Self { angle: rng.random_range(-PI..PI), speed: rng.random_range(-1.0..1.0), steps: 0 };
        Ok(())
    }

    fn step_continuous(&mut self, action: &[f32]) -> Result<Outcome> {
        let torque = action[0];
        let from_top = (self.angle + PI).rem_euclid(TAU) - PI;
        let cost = from_top.powi(2) + 0.1 * self.speed.powi(2) + 0.001 * torque.powi(2);
        self.speed = (self.speed + 0.05 * (15.0 * self.angle.sin() + 3.0 * torque)).clamp(-8.0, 8.0);
        self.angle += 0.05 * self.speed;
        self.steps += 1;
        let mut outcome = Outcome::new((-cost).into(), false);
        outcome.truncated = self.steps == TIME_LIMIT;
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        Ok(Observation::new().with_numbers("state", [self.angle.cos(), self.angle.sin(), self.speed]))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = Config::new(Preset::Quick, AgentKind::Ppo);
    config.steps = 200_000;
    config.train.decay_steps = 200_000;
    config.train.real.lambda = 0.9;
    config.policy.discount = 0.95;
    config.policy.worker.hidden = 64;
    config.policy.worker.entropy = 0.0;
    config.policy.worker.optimizer.rate = 2e-3;
    // The value bins must hold the lowest return, which is about -330 at this discount.
    config.policy.worker.bin_range = 6.0;
    let mut trainer = Trainer::new(&Task::new(|| Ok(Pendulum::default())), &config)?;
    while !trainer.is_done() {
        trainer.iterate()?;
        eprintln!("{}", trainer.progress());
    }
    let scores = trainer.evaluate()?.plain;
    println!("mean return {:.0} over {} fresh episodes; {SOLVED} counts as solved", scores.reward, scores.episodes);
    if scores.reward > SOLVED { Ok(()) } else { Err("the task was not solved".into()) }
}
