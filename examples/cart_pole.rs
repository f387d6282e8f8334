//! An environment of your own: balancing a pole on a cart, with no guide and no language.
//!
//! It trains, exports the agent, loads it back, and plays from the exported weights alone.

use langoal::{
    Agent, AgentKind, Config, Device, Env, Field, Observation, Outcome, Preset, Result, Space, Spec, Task, Trainer,
};
use rand::Rng;

const GRAVITY: f32 = 9.8;
const MASS: f32 = 1.1;
const POLE_MASS: f32 = 0.1;
const HALF_LENGTH: f32 = 0.5;
const TICK: f32 = 0.02;
const TIME_LIMIT: u32 = 500;
/// The usual mark for calling the task solved.
const SOLVED: f64 = 475.0;

/// The system of Barto, Sutton and Anderson (1983), in steps of 20 ms.
#[derive(Default)]
struct CartPole {
    /// The cart's position and speed, and the pole's angle and rate of turn.
    state: [f32; 4],
    steps: u32,
}

impl Env for CartPole {
    fn spec(&self) -> Spec {
        Spec::new(Space::new().with("state", Field::Vector { size: 4 }), 2)
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        let mut rng = fused_nn::generator(seed, "cart");
        *self = Self { state: std::array::from_fn(|_| rng.random_range(-0.05..0.05)), steps: 0 };
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        let [x, speed, angle, turn] = self.state;
        let (sin, cos) = angle.sin_cos();
        let force = if action == 1 { 10.0 } else { -10.0 };
        let push = (force + POLE_MASS * HALF_LENGTH * turn * turn * sin) / MASS;
        let tipping = (GRAVITY * sin - cos * push) / (HALF_LENGTH * (4.0 / 3.0 - POLE_MASS * cos * cos / MASS));
        let speeding = push - POLE_MASS * HALF_LENGTH * tipping * cos / MASS;
        self.state = [x + TICK * speed, speed + TICK * speeding, angle + TICK * turn, turn + TICK * tipping];
        self.steps += 1;
        let mut outcome = Outcome::new(1.0, self.state[0].abs() > 2.4 || self.state[2].abs() > 12f32.to_radians());
        outcome.truncated = self.steps == TIME_LIMIT;
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        Ok(Observation::new().with_numbers("state", self.state))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = Config::new(Preset::Quick, AgentKind::Ppo);
    config.steps = 200_000;
    config.train.decay_steps = 200_000;
    config.train.real.lambda = 0.95;
    // The value bins must hold the largest return, which is 100 at this discount.
    config.policy.discount = 0.99;
    config.policy.worker.bin_range = 5.0;
    config.policy.worker.hidden = 64;
    let mut trainer = Trainer::new(&Task::new(|| Ok(CartPole::default())), &config)?;
    while !trainer.is_done() {
        trainer.iterate()?;
        eprintln!("{}", trainer.progress());
    }
    let scores = trainer.evaluate()?.plain;
    println!("mean reward {:.1} over {} fresh episodes; {SOLVED} counts as solved", scores.reward, scores.episodes);

    let folder = tempfile::tempdir()?;
    trainer.agent().save(&folder)?;
    let agent = Agent::load(&folder, &Device::Cpu)?;
    let mut actor = agent.actor(0);
    let mut env = CartPole::default();
    let mut outcome = Outcome::default();
    env.reset(0)?;
    while !outcome.is_last() {
        outcome = env.step(actor.act(&env.observe()?)?)?;
    }
    println!("the exported agent balanced the pole for {} of {TIME_LIMIT} steps", env.steps);
    if scores.reward >= SOLVED { Ok(()) } else { Err("the task was not solved".into()) }
}
