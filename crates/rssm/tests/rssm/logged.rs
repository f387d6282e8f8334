//! Logged trajectories, planning and stored models.

use fused_nn::*;
use rand::Rng;
use rssm::{Action, Cem, Field, ModelTrainer, Observation, Replay, Space, Trajectory, WorldModel};

use crate::{build, noise, sequences, small};

fn cell(at: u8) -> Observation {
    Observation::new().with_bytes("cell", &[1], [at])
}

fn lock_model() -> Result<WorldModel> {
    let space = Space::new().with("cell", Field::Categorical { slots: 1, classes: 4 });
    WorldModel::new(&Params::new(0, Backend::fused()), &small(), &space, 3, None)
}

#[test]
fn a_discrete_plan_opens_a_lock_that_was_only_logged() -> Result<()> {
    const CODE: [usize; 3] = [2, 0, 1];
    let rng = &mut generator(0, "lock");
    let attempt = |_| {
        let (mut at, mut log) = (0, Trajectory::new(cell(0)));
        while at < CODE.len() {
            let action = rng.random_range(0..3);
            at = if action == CODE[at] { at + 1 } else { 0 };
            log.push(Action::Discrete(action), f32::from(at == 3), at == 3, cell(at as u8));
        }
        log
    };
    let logs: Vec<_> = (0..30).map(attempt).collect();
    let model = lock_model()?;
    let mut replay = Replay::of_trajectories(&model, &logs, 16, 8)?;
    let mut trainer = ModelTrainer::new(model.params(), &OptimizerConfig { rate: 5e-3, ..Default::default() }, 16)?;
    for _ in 0..400 {
        trainer.update(&model, &mut replay, &[], rng)?;
    }
    let start = model.state_after(&Trajectory::new(cell(0)), rng)?;
    let plan = Cem::discrete(3).plan(&model, &start, rng)?;
    assert_eq!(plan, CODE.map(Action::Discrete));
    let end = model.open_loop(&start, &plan, rng)?.remove(2);
    assert!(end.observation == cell(3) && end.reward > 0.5 && end.continues < 0.5, "{end:?}");
    Ok(())
}

#[test]
fn a_bad_trajectory_is_refused_with_its_step() -> Result<()> {
    let model = lock_model()?;
    let cases = [
        (Action::Discrete(3), 0.0, 1, "trajectory 0, step 1"),
        (Action::Discrete(0), f32::NAN, 1, "not finite"),
        (Action::Discrete(0), 1e6, 1, "bin_range"),
        (Action::Discrete(0), 0.0, 9, "cell"),
    ];
    for (action, reward, at, cause) in cases {
        let mut log = Trajectory::new(cell(0));
        log.push(action, reward, false, cell(at));
        let error = Replay::of_trajectories(&model, &[log], 4, 4).err().expect("a refusal").to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(Replay::of_trajectories(&model, &[], 4, 4).is_err());
    Ok(())
}

#[test]
fn a_saved_model_has_the_same_loss_and_a_damaged_file_is_named() -> Result<()> {
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join("model.safetensors");
    let (params, model) = build(&small(), Backend::fused())?;
    let pass = Pass::training(params.backend());
    let loss = model.loss(&sequences(&model, 0)?, &noise(), &pass)?;
    Optimizer::new(&params, &OptimizerConfig::default())?.step(&[pass.backward(&loss.total)?], 1.0)?;
    model.save(&path)?;
    let terms = |model: &WorldModel| {
        model.loss(&sequences(model, 0)?, &noise(), &Pass::inference(params.backend())).map(|loss| loss.terms)
    };
    assert_eq!(terms(&WorldModel::load(&path, params.backend())?)?, terms(&model)?);
    assert!(lock_model()?.load_weights(&path).is_err());

    let bytes = std::fs::read(&path).expect("it was saved");
    std::fs::write(&path, &bytes[..bytes.len() / 2]).expect("the folder is writable");
    let error = WorldModel::load(&path, params.backend()).err().expect("a refusal").to_string();
    assert!(error.contains("model.safetensors"), "{error}");
    Ok(())
}
