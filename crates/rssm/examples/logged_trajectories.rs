//! Learns a model from logged episodes, saves and loads it, predicts open-loop, and plans with CEM.

use fused_nn::{Backend, Generator, OptimizerConfig, Params, generator};
use rand::Rng;
use rssm::{Action, Cem, Field, ModelTrainer, Observation, Replay, Result, RssmConfig, Space, Trajectory, WorldModel};

/// A puck on a line, with its place and speed. It is rewarded for being near the origin.
#[derive(Clone, Copy)]
struct Puck([f32; 2]);

impl Puck {
    fn observe(self) -> Observation {
        Observation::new().with_numbers("puck", self.0)
    }

    /// Pushes the puck, and logs the step.
    fn step(&mut self, action: Action, log: &mut Trajectory) {
        let Action::Continuous(push) = &action else { unreachable!("the actions are continuous") };
        let speed = 0.7 * self.0[1] + 0.1 * push[0];
        self.0 = [self.0[0] + speed, speed];
        log.push(action, -self.0[0].abs(), false, self.observe());
    }
}

fn random_episode(rng: &mut Generator) -> Trajectory {
    let mut puck = Puck([rng.random_range(-2.0..2.0), 0.0]);
    let mut log = Trajectory::new(puck.observe());
    (0..30).for_each(|_| puck.step(Action::Continuous([rng.random_range(-1.0..1.0)].into()), &mut log));
    log
}

fn main() -> Result<()> {
    let backend = Backend::fused();
    let rng = &mut generator(0, "puck");
    let logs: Vec<Trajectory> = (0..200).map(|_| random_episode(rng)).collect();

    let space = Space::new().with("puck", Field::Vector { size: 2 });
    let model = WorldModel::new(&Params::new(0, backend.clone()), &RssmConfig::default(), &space, 1, None)?;
    let mut replay = Replay::of_trajectories(&model, &logs, 16, 16)?;
    let mut trainer = ModelTrainer::new(model.params(), &OptimizerConfig { rate: 3e-3, ..Default::default() }, 8)?;
    for _ in 0..1000 {
        trainer.update(&model, &mut replay, &[], rng)?;
    }

    let folder = tempfile::tempdir().map_err(candle_core::Error::from)?;
    model.save(folder.path().join("puck.safetensors"))?;
    let model = WorldModel::load(folder.path().join("puck.safetensors"), &backend)?;

    // Five pushes to the left, from a place that the model is shown once.
    let mut puck = Puck([1.0, 0.0]);
    let mut log = Trajectory::new(puck.observe());
    let pushes = vec![Action::Continuous([-1.0].into()); 5];
    let predictions = model.open_loop(&model.state_after(&log, rng)?, &pushes, rng)?;
    pushes.into_iter().for_each(|push| puck.step(push, &mut log));
    let predicted = predictions[4].observation.numbers("puck").map_or(f32::NAN, |numbers| numbers[0]);
    println!("after five pushes the puck is at {:.2}, and was predicted at {predicted:.2}", puck.0[0]);
    assert!((predicted - puck.0[0]).abs() < 0.35);

    let mut puck = Puck([1.5, 0.0]);
    let mut log = Trajectory::new(puck.observe());
    for _ in 0..20 {
        let plan = Cem::continuous(6).plan(&model, &model.state_after(&log, rng)?, rng)?;
        puck.step(plan[0].clone(), &mut log);
    }
    println!("planning took the puck from 1.50 to {:.2}", puck.0[0]);
    assert!(puck.0[0].abs() < 0.3);
    Ok(())
}

#[test]
fn the_loaded_model_predicts_and_plans() -> Result<()> {
    main()
}
