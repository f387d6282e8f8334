//! Learns cart-pole purely in imagination, from `rssm`, `hier-policy` and `fused-nn` alone.

use fused_nn::{Backend, Generator, Inputs, Noise, OptimizerConfig, Params, generator, to_vec};
use hier_policy::{Policy, PolicyConfig, PolicyShape, PolicyTrainer, Rollout, Schedule, Source, View};
use rand::Rng;
use rssm::{Action, Field, Frame, ModelTrainer, Observation, Replay, ReplayConfig, ReplayShape, Result};
use rssm::{RssmConfig, Space, State, Transition, WorldModel};

const ENVS: usize = 8;
const CHUNK: usize = 16;
const HORIZON: usize = 16;
const STARTS: usize = 64;
const TIME_LIMIT: u32 = 500;

/// The cart's position and speed, the pole's angle and rate of turn, and the episode's steps.
#[derive(Clone, Copy, Default)]
struct CartPole([f32; 4], u32);

impl CartPole {
    /// Takes `action`, or begins a new episode if `previous` ended one.
    fn step(&mut self, previous: &Transition, action: usize, rng: &mut Generator) -> Transition {
        if previous.last {
            *self = Self(std::array::from_fn(|_| rng.random_range(-0.05..0.05)), 0);
            return Transition::first();
        }
        let [x, speed, angle, turn] = self.0;
        let (sin, cos) = angle.sin_cos();
        let push = (if action == 1 { 10.0 } else { -10.0 } + 0.05 * turn * turn * sin) / 1.1;
        let tipping = (9.8 * sin - cos * push) / (0.5 * (4.0 / 3.0 - 0.1 * cos * cos / 1.1));
        let speeding = push - 0.05 * tipping * cos / 1.1;
        *self =
            Self([x + 0.02 * speed, speed + 0.02 * speeding, angle + 0.02 * turn, turn + 0.02 * tipping], self.1 + 1);
        let fell = self.0[0].abs() > 2.4 || self.0[2].abs() > 12f32.to_radians();
        let mut transition = Transition::new(Action::Discrete(action), 1.0, fell);
        transition.last |= self.1 == TIME_LIMIT;
        transition
    }

    /// Scaled so that the decoder's squared error weighs all four alike.
    fn observe(&self) -> Observation {
        Observation::new().with_numbers("state", [4.0 * self.0[0], 4.0 * self.0[1], 60.0 * self.0[2], 4.0 * self.0[3]])
    }
}

/// The policy reads the model's state alone, so it can act in imagination as it does on real steps.
fn view(state: &State) -> View {
    let mut view = View::of_state(&state.deter);
    view.observation = Inputs::new(None, Some(state.stoch.clone()), None);
    view
}

fn main() -> Result<()> {
    let backend = Backend::fused();
    let params = Params::new(0, backend.clone());
    let rng = &mut generator(0, "cart-pole");
    let space = Space::new().with("state", Field::Vector { size: 4 });
    let mut sizes = RssmConfig::default().plain();
    sizes.deter = 64;
    sizes.hidden = 64;
    sizes.classes = 8;
    sizes.bins = 41;
    let model = WorldModel::new(&params.scope("model"), &sizes, &space, 2, None)?;
    let mut model_trainer = ModelTrainer::new(&params.scope("model"), &OptimizerConfig::default(), 8)?;
    let mut replay = Replay::new(&ReplayConfig::default(), ReplayShape::new(ENVS, CHUNK, 16, CHUNK), &model)?;

    let mut shape = PolicyShape::new(2);
    shape.state = sizes.deter;
    shape.observation.dense = sizes.stoch();
    let mut config = PolicyConfig { hierarchy: false, state_scale: 1.0, discount: 0.99, ..PolicyConfig::default() };
    config.worker.hidden = 64;
    config.worker.layers = 2;
    config.worker.bin_range = 5.0; // The bins must hold the largest return, which is 100.
    let policy = Policy::new(&params.scope("policy"), &config, &shape)?;
    let mut policy_trainer = PolicyTrainer::new(&policy)?;

    let mut envs = [CartPole::default(); ENVS];
    let mut transitions = vec![Transition::new(Action::default(), 0.0, true); ENVS];
    let mut actions = backend.matrix(vec![0f32; 2 * ENVS], ENVS)?;
    let mut belief = None;
    let mut lengths = Vec::new();
    for step in 1..=20_000 {
        let chosen = to_vec::<u32>(&actions.argmax(1)?)?;
        transitions = (0..ENVS).map(|at| envs[at].step(&transitions[at], chosen[at] as usize, rng)).collect();
        lengths.extend((0..ENVS).filter(|&at| transitions[at].last).map(|at| envs[at].1));
        let frames = envs.iter().map(|env| Frame::pack(&space, &env.observe())).collect::<Result<Vec<_>>>()?;
        let first: Vec<bool> = transitions.iter().map(|transition| transition.first).collect();
        let now = model.perceive(belief.as_ref(), Some(&actions), &Frame::batch(&frames, &backend)?, &first, rng)?;
        replay.push(&transitions, &frames, &now.state)?;
        actions = Rollout::new(Source::Real).act(&policy, &view(&now.state), 1, rng)?;
        belief = Some(now);
        if replay.chunks().is_empty() || step % 2 > 0 {
            continue;
        }

        let batch = model_trainer.update(&model, &mut replay, &[], rng)?;
        let Some((starts, _)) = batch.starts(STARTS, rng)? else { continue };
        let noise = Noise::endless(rng, &backend)?;
        let mut rollout = Rollout::new(Source::Imagined);
        let states = model.imagine(starts, HORIZON, &noise, |states| {
            rollout.act(&policy, &view(&states[states.len() - 1]), 1, rng)
        })?;
        rollout.act(&policy, &view(&states[HORIZON]), 1, rng)?; // The values to bootstrap from.
        let outcomes = model.outcomes(&State::stack(&states[1..])?, None)?;
        rollout.rewards = outcomes.rewards;
        rollout.continues = outcomes.continues;
        policy_trainer.update(&policy, &rollout, &Schedule::default(), rng)?;

        let mean = lengths.iter().rev().take(20).sum::<u32>() / 20;
        if step % 500 == 0 || mean >= 475 {
            println!("{} real steps: the last 20 episodes lasted {mean} of {TIME_LIMIT} steps", step * ENVS);
        }
        if mean >= 475 {
            return Ok(());
        }
    }
    Err(rssm::Error::Setting("the task was not solved".into()))
}
