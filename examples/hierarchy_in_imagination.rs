//! A manager and a worker learn a corridor inside a world model, from `rssm`, `hier-policy` and `fused-nn` alone.

use fused_nn::{Backend, Inputs, Noise, OptimizerConfig, Params, generator, to_vec};
use hier_policy::{Policy, PolicyConfig, PolicyShape, PolicyTrainer, Rollout, Schedule, Source, View};
use rand::Rng;
use rssm::{
    Action, Field, ModelTrainer, Observation, Replay, Result, RssmConfig, Space, State, Trajectory, WorldModel,
};

const CELLS: u8 = 6;
/// The steps between the manager's goals.
const INTERVAL: usize = 4;
const HORIZON: usize = 2 * INTERVAL;

fn observe(cell: u8) -> Observation {
    Observation::new().with_bytes("cell", &[1], [cell])
}

/// Moves left or right, and logs the step. Each step in the last cell is rewarded.
fn step(cell: &mut u8, action: usize, log: &mut Trajectory) -> f32 {
    *cell = if action == 1 { (*cell + 1).min(CELLS - 1) } else { cell.saturating_sub(1) };
    let reward = f32::from(*cell == CELLS - 1);
    log.push(Action::Discrete(action), reward, false, observe(*cell));
    reward
}

/// The policy reads the model's state alone, so it acts in imagination as it does on real steps.
fn view(state: &State) -> View {
    let mut view = View::of_state(&state.deter);
    view.observation = Inputs::new(None, Some(state.stoch.clone()), None);
    view
}

fn main() -> Result<()> {
    let backend = Backend::fused();
    let params = Params::new(0, backend.clone());
    let rng = &mut generator(0, "corridor");
    let random_play = |_| {
        let mut cell = rng.random_range(0..CELLS);
        let mut log = Trajectory::new(observe(cell));
        (0..20).for_each(|_| _ = step(&mut cell, rng.random_range(0..2), &mut log));
        log
    };
    let logs: Vec<Trajectory> = (0..50).map(random_play).collect();

    let sizes = RssmConfig::default();
    let space = Space::new().with("cell", Field::Categorical { slots: 1, classes: CELLS.into() });
    let model = WorldModel::new(&params.scope("model"), &sizes, &space, 2, None)?;
    let mut model_trainer = ModelTrainer::new(model.params(), &OptimizerConfig::default(), 16)?;
    let mut replay = Replay::of_trajectories(&model, &logs, 16, 8)?;

    let mut shape = PolicyShape::new(2);
    shape.state = sizes.deter;
    shape.observation.dense = sizes.stoch();
    let policy = Policy::new(&params.scope("policy"), &PolicyConfig::default(), &shape)?;
    let mut policy_trainer = PolicyTrainer::new(&policy)?;

    let noise = Noise::endless(rng, &backend)?;
    for _ in 0..400 {
        let batch = model_trainer.update(&model, &mut replay, &[], rng)?;
        policy_trainer.train_goals(&policy, &batch.pairs(0)?, rng)?;
        let Some((starts, _)) = batch.starts(32, rng)? else { continue };
        let mut rollout = Rollout::new(Source::Imagined);
        let mut act = |states: &[State]| rollout.act(&policy, &view(&states[states.len() - 1]), INTERVAL, rng);
        let states = model.imagine(starts, HORIZON, &noise, &mut act)?;
        act(&states)?; // The values to bootstrap from.
        let outcomes = model.outcomes(&State::stack(&states[1..])?, None)?;
        rollout.rewards = outcomes.rewards;
        rollout.continues = outcomes.continues;
        policy_trainer.update(&policy, &rollout, &Schedule::default(), rng)?;
    }

    let (mut cell, mut total) = (0, 0.0);
    let (mut log, mut rollout) = (Trajectory::new(observe(cell)), Rollout::new(Source::Real));
    for _ in 0..20 {
        let action = rollout.act(&policy, &view(&model.state_after(&log, rng)?), INTERVAL, rng)?;
        total += step(&mut cell, to_vec::<u32>(&action.argmax(1)?)?[0] as usize, &mut log);
    }
    println!("the return in the real corridor is {total}, of at most 16");
    assert!(total >= 12.0);
    Ok(())
}

#[test]
fn what_is_learned_in_imagination_works_in_the_corridor() -> Result<()> {
    main()
}
