//! Tests of `rssm` through its public interface.

mod logged;

use candle_core::{Device, Tensor};
use fused_nn::*;
use rand::Rng;
use rssm::{Field, Language, RssmConfig, Sequences, Space, State, WorldModel};

fn small() -> RssmConfig {
    RssmConfig {
        deter: 32,
        blocks: 2,
        hidden: 48,
        latents: 4,
        classes: 4,
        fresh_blocks: 1,
        prior_stages: 3,
        conv_depth: 4,
        bins: 11,
        bin_range: 3.0,
        free_nats: 0.0,
        observation_weight: 1.0,
        standardize: false,
        egocentric: true,
        action_scale: 6.0,
        unimix: 0.001,
        decoder_layers: 1,
        ..RssmConfig::default()
    }
}

fn every_kind() -> Space {
    Space::new()
        .with("map", Field::Grid { width: 3, height: 3, classes: 4, heading: Some("facing".into()) })
        .with("facing", Field::Categorical { slots: 1, classes: 4 })
        .with("bag", Field::Counts { slots: 2, levels: 4 })
        .with("speed", Field::Vector { size: 2 })
        .with("camera", Field::Image { width: 8, height: 8, channels: 3 })
}

fn observations(rows: usize, rng: &mut Generator) -> Result<Inputs> {
    let backend = Backend::fused();
    Ok(Inputs::new(
        Some(backend.matrix((0..rows * 12).map(|_| rng.random_range(0..4u8)).collect(), rows)?),
        Some(backend.matrix((0..rows * 2).map(|_| rng.random::<f32>()).collect(), rows)?),
        Some(backend.matrix((0..rows * 192).map(|_| rng.random::<u8>()).collect(), rows)?),
    ))
}

fn build(config: &RssmConfig, backend: Backend) -> Result<(Params, WorldModel)> {
    let params = Params::new(0, backend);
    let language = Language::new(Tensor::eye(3, candle_core::DType::F32, &Device::Cpu)?);
    let model = WorldModel::new(&params, config, &every_kind(), 2, Some(&language))?;
    Ok((params, model))
}

/// Two sequences of four steps.
fn sequences(model: &WorldModel, seed: u64) -> Result<Sequences> {
    let rng = &mut generator(seed, "data");
    let backend = Backend::fused();
    let start = model.initial(&observations(2, rng)?)?;
    let actions = backend.matrix([1f32, 0., 0., 1.].repeat(4), 8)?;
    let mut data = Sequences::new(start, actions, observations(8, rng)?, (0..8).map(|_| rng.random()).collect());
    data.goals = Some(backend.matrix([0f32, 1., 0.].repeat(8), 8)?);
    data.captions = Some(backend.matrix(vec![2u8; 8], 8)?);
    Ok(data)
}

fn noise() -> Noise {
    Noise::new(4096, &mut generator(0, "noise"), &Backend::fused()).unwrap()
}

#[test]
fn every_parameter_moves_and_both_backends_agree() -> Result<()> {
    for as_printed in [false, true] {
        let mut config = small();
        config.copy = !as_printed;
        config.egocentric = !as_printed;
        config.regress_language = as_printed;
        config.reached_span = if as_printed { 3 } else { 1 };
        let [fused, composed] = [Backend::fused(), Backend::composed(Device::Cpu)].map(|backend| -> Result<_> {
            let (params, model) = build(&config, backend.clone())?;
            let mut data = sequences(&model, 0)?;
            data.first[3] = true;
            let pass = Pass::training(&backend);
            let loss = model.loss(&data, &noise(), &pass)?;
            Optimizer::new(&params, &OptimizerConfig::default())?.gradients(&[pass.backward(&loss.total)?])
        });
        let composed = composed?;
        for (name, grad) in fused? {
            let largest = |x: &Tensor| x.abs()?.max_all()?.to_scalar::<f32>();
            assert!(largest(&grad)? > 0.0, "{name} has no gradient");
            assert!(largest(&(&grad - &composed[&name])?)? < 1e-3 * largest(&grad)?, "{name} differs");
        }
    }
    Ok(())
}

#[test]
fn an_episode_cannot_influence_the_next_one() -> Result<()> {
    let (params, model) = build(&small(), Backend::fused())?;
    let mut a = sequences(&model, 0)?;
    let mut b = sequences(&model, 1)?;
    b.observations = Inputs::stack(&[b.observations.slice(0..4)?, a.observations.slice(4..8)?])?;
    let late = |data: &Sequences| -> Result<Vec<f32>> {
        to_vec(&model.loss(data, &noise(), &Pass::inference(params.backend()))?.states.deter.narrow(0, 4, 4)?)
    };
    assert_ne!(late(&a)?, late(&b)?);
    a.first[4..6].fill(true);
    b.first[4..6].fill(true);
    assert_eq!(late(&a)?, late(&b)?);
    Ok(())
}

#[test]
fn observing_step_by_step_gives_the_states_of_the_loss() -> Result<()> {
    let (params, model) = build(&small(), Backend::fused())?;
    let mut data = sequences(&model, 0)?;
    data.first[5] = true;
    let mut states = vec![data.start.clone()];
    let draws = noise();
    for t in 0..4 {
        let action = data.actions.narrow(0, 2 * t, 2)?;
        let seen = data.observations.slice(2 * t..2 * t + 2)?;
        states.push(model.observe(&states[t], &action, &seen, &data.first[2 * t..][..2], &draws)?);
    }
    let scanned = model.loss(&data, &noise(), &Pass::inference(params.backend()))?.states;
    assert_eq!(to_vec::<f32>(&State::stack(&states[1..])?.deter)?, to_vec::<f32>(&scanned.deter)?);
    Ok(())
}

/// With all weights zero every distribution is uniform, so each term of Eq. 2 is a logarithm.
#[test]
fn the_loss_of_a_blank_model_matches_the_hand_worked_sum() -> Result<()> {
    let mut config = small();
    config.copy = false;
    config.egocentric = false;
    config.free_nats = 1.0;
    config.head_weight = 1.0;
    let (params, model) = build(&config, Backend::fused())?;
    params.load(&params.tensors().into_iter().map(|(name, t)| (name, t.zeros_like().unwrap())).collect())?;
    let mut data = sequences(&model, 0)?;
    let backend = params.backend();
    data.observations.dense = Some(backend.matrix([1f32, 2.].repeat(8), 8)?);
    data.observations.image = Some(backend.matrix(vec![255u8; 8 * 192], 8)?);
    let loss = model.loss(&data, &noise(), &Pass::inference(backend))?;
    let observation = 12.0 * 4f32.ln() + (1.0 + 4.0) + 192.0 * 0.25;
    let expected = observation + 2.0 * 3f32.ln() + 11f32.ln() + 2f32.ln() + 1.0 * 1.0 + 0.1 * 1.0;
    assert!((loss.total.to_scalar::<f32>()? - expected).abs() < 1e-3, "{:?}", loss.terms);
    Ok(())
}

#[test]
fn a_copying_model_learns_that_the_view_scrolls() -> Result<()> {
    let backend = Backend::fused();
    let rng = &mut generator(0, "worlds");
    let params = Params::new(0, backend.clone());
    let space = Space::new().with("map", Field::Grid { width: 7, height: 1, classes: 6, heading: None });
    let model = WorldModel::new(&params, &small(), &space, 2, None)?;
    let settings = OptimizerConfig { rate: 5e-3, ..OptimizerConfig::default() };
    let mut optimizer = Optimizer::new(&params, &settings)?;
    // Each row looks at seven cells of a random strip, and moves left or right.
    let mut batch = || -> Result<Sequences> {
        let strips: Vec<[u8; 9]> = (0..32).map(|_| std::array::from_fn(|_| rng.random_range(0..6))).collect();
        let view = |from: fn(usize) -> usize| {
            let ids = strips.iter().enumerate().flat_map(|(row, strip)| strip[from(row)..][..7].to_vec());
            backend.matrix(ids.collect(), 32).map(|ids| Inputs::new(Some(ids), None, None))
        };
        let actions = backend.matrix([1f32, 0., 0., 1.].repeat(16), 32)?;
        Ok(Sequences::new(model.initial(&view(|_| 1)?)?, actions, view(|row| row % 2 * 2)?, vec![0.0; 32]))
    };
    for _ in 0..150 {
        let pass = Pass::training(&backend);
        let loss = model.loss(&batch()?, &noise(), &pass)?;
        optimizer.step(&[pass.backward(&loss.total)?], 1.0)?;
    }
    let fresh = batch()?;
    let inner = |seen: Inputs| to_vec::<u8>(&seen.codes.unwrap().narrow(1, 1, 5)?);
    assert_eq!(inner(model.predict(&fresh.start, &fresh.actions, &noise())?.observation)?, inner(fresh.observations)?);
    Ok(())
}

/// A lamp flashes in one step of eight, and nothing foretells it.
#[test]
fn a_rare_event_is_imagined_at_its_rate_only_if_the_prior_draws_in_stages() -> Result<()> {
    let flashes = |stages| -> Result<usize> {
        let backend = Backend::fused();
        let rng = &mut generator(0, "lamp");
        let mut config = small();
        config.latents = 8;
        config.prior_stages = stages;
        let params = Params::new(0, backend.clone());
        let space = Space::new().with("lamp", Field::Categorical { slots: 1, classes: 2 });
        let model = WorldModel::new(&params, &config, &space, 1, None)?;
        let settings = OptimizerConfig { rate: 3e-3, ..OptimizerConfig::default() };
        let mut optimizer = Optimizer::new(&params, &settings)?;
        let lamps = |ids: Vec<u8>| backend.matrix(ids, 64).map(|ids| Inputs::new(Some(ids), None, None));
        let start = model.initial(&lamps(vec![0; 64])?)?;
        let actions = backend.matrix(vec![1f32; 64], 64)?;
        let next = lamps((0..64).map(|row| u8::from(row % 8 == 0)).collect())?;
        let data = Sequences::new(start, actions, next, vec![0.0; 64]);
        for _ in 0..400 {
            let pass = Pass::training(&backend);
            let loss = model.loss(&data, &Noise::new(64 * 8, rng, &backend)?, &pass)?;
            optimizer.step(&[pass.backward(&loss.total)?], 1.0)?;
        }
        (0..25).try_fold(0, |count, _| {
            let imagined = model.predict(&data.start, &data.actions, &Noise::new(64 * 8, rng, &backend)?)?;
            Ok(count + to_vec::<u8>(&imagined.observation.codes.unwrap())?.iter().filter(|id| **id == 1).count())
        })
    };
    // An eighth of the 1,600 steps is 200.
    let staged = flashes(8)?;
    let at_once = flashes(1)?;
    assert!((150..250).contains(&staged) && at_once < 150, "{staged} and {at_once} flashes");
    Ok(())
}

#[test]
fn bad_settings_are_named() {
    let mut config = small();
    config.blocks = 5;
    let error = build(&config, Backend::fused()).err().unwrap();
    assert_eq!(error.to_string(), "deter (32) must be a multiple of blocks (5)");
    let space = Space::new().with("map", Field::Grid { width: 3, height: 3, classes: 2, heading: Some("x".into()) });
    assert!(space.check().unwrap_err().to_string().contains("`map`"));
}
