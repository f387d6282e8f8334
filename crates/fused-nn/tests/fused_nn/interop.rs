//! Our layers beside candle's own backward, layers and optimizers.

use candle_core::{Device, Var};
use candle_nn::{Module, Optimizer as _, SGD};
use fused_nn::*;

use crate::{assert_close, backends, random};

#[test]
fn candle_s_backward_through_a_fused_layer_is_an_error() -> Result<()> {
    let backend = Backend::fused();
    let layer = Dense::new(&Params::new(0, backend.clone()), 3, 4)?;
    let x = Var::from_tensor(&random(&backend, 2, 3, "x"))?;
    for (pass, cause) in [(Pass::training(&backend), "Pass::backward"), (Pass::inference(&backend), "inference")] {
        let error = layer.forward(&x, &pass)?.sum_all()?.backward().expect_err("no gradient may be lost");
        assert!(error.to_string().contains(cause), "{error}");
    }
    Ok(())
}

#[test]
fn candle_s_optimizer_moves_fused_layers_as_it_does_composed_ones() -> Result<()> {
    let [fused, composed] = backends().map(|backend| -> Result<_> {
        let params = Params::new(0, backend.clone());
        let theirs = candle_nn::linear(3, 5, params.var_builder().pp("theirs"))?;
        let ours = Mlp::new(&params.scope("ours"), 5, 8, 2)?;
        let outside = Var::ones((1, 8), candle_core::DType::F32, backend.device())?;
        let mut optimizer = SGD::new([params.vars(), vec![outside.clone()]].concat(), 0.1)?;
        let x = random(&backend, 4, 3, "x");
        for _ in 0..3 {
            let pass = Pass::training(&backend);
            let loss = ours.forward(&theirs.forward(&x)?, &pass)?.broadcast_mul(&outside)?.sqr()?.mean_all()?;
            optimizer.step(&pass.backward(&loss)?.to_store(&params)?)?;
        }
        assert!(to_vec::<f32>(&outside)?.iter().all(|value| *value < 1.0));
        ours.forward(&theirs.forward(&x)?, &Pass::inference(&backend))
    });
    assert_close(&fused?, &to_vec(&composed?)?, "the trained output");
    Ok(())
}

#[test]
fn endless_noise_is_uniform_and_counted_noise_says_when_it_ends() -> Result<()> {
    let backend = Backend::fused();
    let (coin, pass) = (Categorical::new(2, 0.0, &backend)?, Pass::inference(&backend));
    let probs = candle_core::Tensor::full(0.5f32, (3000, 2), &Device::Cpu)?;
    let endless = Noise::endless(&mut generator(0, "noise"), &backend)?;
    let tosses = [(); 3].map(|()| to_vec::<f32>(&coin.sample(&probs, &endless, &pass).unwrap()).unwrap());
    assert!(tosses[0] != tosses[1] && tosses[1] != tosses[2]);
    assert!(tosses.iter().all(|toss| (toss.iter().step_by(2).sum::<f32>() - 1500.0).abs() < 100.0));
    let error = coin.sample(&probs, &Noise::new(10, &mut generator(0, "noise"), &backend)?, &pass).unwrap_err();
    assert!(error.to_string().contains("used up"), "{error}");
    Ok(())
}
