//! Trains an encoder and a head that are written with candle-nn together with the world model, under either's optimizer.

use candle_nn::{AdamW, Module, Optimizer as _};
use fused_nn::{Backend, Generator, Inputs, Noise, Optimizer, OptimizerConfig, Params, Pass, generator};
use rand::Rng;
use rssm::{Error, Field, Result, RssmConfig, Sequences, Space, WorldModel};

const BATCH: usize = 16;
const LENGTH: usize = 4;

/// Random numbers that the model is shown, one at each step, and that no action changes.
fn sequences(model: &WorldModel, backend: &Backend, rng: &mut Generator) -> Result<Sequences> {
    let rows = LENGTH * BATCH;
    let numbers = backend.matrix((0..rows).map(|_| rng.random_range(-1f32..1.0)).collect(), rows)?;
    let observations = Inputs::new(None, Some(numbers), None);
    let start = model.initial(&observations.slice(0..BATCH)?)?;
    Ok(Sequences::new(start, backend.matrix(vec![1f32; rows], rows)?, observations, vec![0.0; rows]))
}

/// Returns the head's last squared error. Guessing has about 0.33.
fn train(uses_adamw: bool) -> Result<f32> {
    let backend = Backend::fused();
    let rng = &mut generator(0, "numbers");
    let params = Params::new(0, backend.clone());
    let config = RssmConfig::default();

    // These layers are in `params`, so they are seeded, trained and saved with the model.
    let layer = candle_nn::linear(1, config.hidden, params.var_builder().pp("own_encoder"))?;
    let head = candle_nn::linear(config.stoch(), 1, params.var_builder().pp("own_head"))?;
    let encoder = move |inputs: &Inputs, _: &Pass| {
        let numbers = inputs.dense.as_ref().ok_or_else(|| Error::Setting("there are no numbers".into()))?;
        Ok(layer.forward(numbers)?.tanh()?)
    };
    let space = Space::new().with("number", Field::Vector { size: 1 });
    let model = WorldModel::with_encoder(&params, &config, &space, 1, None, encoder)?;

    let mut ours = Optimizer::new(&params, &OptimizerConfig { rate: 3e-3, ..Default::default() })?;
    let mut adamw = uses_adamw.then(|| AdamW::new_lr(params.vars(), 3e-3)).transpose()?;
    let noise = Noise::endless(rng, &backend)?;
    let mut error = f32::NAN;
    for _ in 0..200 {
        let data = sequences(&model, &backend, rng)?;
        let pass = Pass::training(&backend);
        let loss = model.loss(&data, &noise, &pass)?;
        // The head reads the number back from the latents.
        let target = data.observations.dense.as_ref().ok_or_else(|| Error::Setting("there are no numbers".into()))?;
        let own_loss = candle_nn::loss::mse(&head.forward(&loss.tracked.stoch)?, target)?;
        error = own_loss.to_scalar()?;
        let grads = pass.backward(&(loss.total + own_loss)?)?;
        match &mut adamw {
            Some(adamw) => adamw.step(&grads.to_store(&params)?)?,
            None => _ = ours.step(&[grads], 1.0)?,
        }
    }
    Ok(error)
}

fn main() -> Result<()> {
    for (name, uses_adamw) in [("fused-nn's optimizer", false), ("candle-nn's AdamW", true)] {
        let error = train(uses_adamw)?;
        println!("under {name}, the head's squared error is {error:.3}");
        assert!(error < 0.05);
    }
    Ok(())
}

#[test]
fn both_optimizers_train_both_kinds_of_layers() -> Result<()> {
    main()
}
