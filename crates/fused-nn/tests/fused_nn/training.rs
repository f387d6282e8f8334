//! The optimizer, saving, and determinism.

use fused_nn::*;

use crate::{assert_close, backends, random};

struct Learner {
    params: Params,
    net: Mlp,
    optimizer: Optimizer,
}

impl Learner {
    fn new(seed: u64, backend: Backend) -> Result<Self> {
        let params = Params::new(seed, backend);
        let net = Mlp::new(&params, 9, 80, 2)?.with_output(&params, 3, 1.0)?;
        Ok(Self { optimizer: Optimizer::new(&params, &OptimizerConfig::default())?, params, net })
    }

    fn train(&mut self, steps: usize, scale: f64) -> Result<Vec<f32>> {
        let backend = self.params.backend();
        let x = random(backend, 300, 9, "x");
        let y = random(backend, 300, 3, "y");
        for _ in 0..steps {
            let grads = backend.sharded(300, 64, &mut generator(0, "shards"), |rows, _| {
                let pass = Pass::training(backend);
                let error = (self.net.forward(&pass.rows(&x, rows.clone())?, &pass)? - pass.rows(&y, rows)?)?;
                pass.backward(&(error.sqr()? * scale)?)
            })?;
            self.optimizer.step(&grads, 1.0)?;
        }
        to_vec(&self.net.forward(&x, &Pass::inference(backend))?)
    }
}

#[test]
fn both_backends_take_the_same_steps() -> Result<()> {
    let [fused, composed] = backends().map(|backend| Learner::new(0, backend)?.train(10, 1.0));
    assert_close(&Backend::fused().matrix(fused?, 1)?, &composed?, "outputs after training");
    Ok(())
}

#[test]
fn the_thread_count_changes_no_bit() {
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Learner::new(0, Backend::fused())?.train(5, 1.0)).unwrap()
    };
    assert_eq!(on(1), on(3));
}

#[test]
fn a_restored_learner_has_the_same_future() -> Result<()> {
    let mut first = Learner::new(0, Backend::fused())?;
    let mut second = Learner::new(1, Backend::fused())?;
    assert_ne!(first.train(3, 1.0)?, second.train(1, 1.0)?);
    second.params.load(&first.params.tensors())?;
    second.optimizer.load(&first.optimizer.tensors()?)?;
    assert_eq!(first.train(3, 1.0)?, second.train(3, 1.0)?);
    Ok(())
}

#[test]
fn a_gradient_that_is_not_finite_changes_nothing() -> Result<()> {
    for backend in backends() {
        let mut learner = Learner::new(0, backend)?;
        let before = learner.train(1, 1.0)?;
        assert!(matches!(learner.train(1, f64::NAN), Err(Error::NotFinite(_))));
        assert_eq!(learner.train(0, 1.0)?, before);
    }
    Ok(())
}

#[test]
fn weight_decay_shrinks_parameters_at_the_rate_with_no_gradient() -> Result<()> {
    for backend in backends() {
        let params = Params::new(0, backend);
        params.declare("weight", &[1, 1], Init::Constant(2.0))?;
        let config = OptimizerConfig { rate: 0.1, warmup: 0, ..OptimizerConfig::default() };
        Optimizer::new(&params, &config)?.with_weight_decay(3.0).step(&[], 0.5)?;
        assert_close(&params.tensors()["weight"], &[2.0 * (1.0 - 0.1 * 0.5 * 3.0)], "the weight");
    }
    Ok(())
}

#[test]
fn a_wrong_width_names_the_layer_and_both_shapes() -> Result<()> {
    let learner = Learner::new(0, Backend::fused())?;
    let error = learner
        .net
        .forward(&random(learner.params.backend(), 2, 5, "x"), &Pass::inference(&Backend::fused()))
        .unwrap_err();
    assert_eq!(error.to_string(), "0.weight has shape [2, 5], expected [2, 9]");
    Ok(())
}

#[test]
fn counting_needs_no_memory() -> Result<()> {
    let params = Params::counting();
    Linear::new(&params, 1 << 20, 1 << 20)?;
    assert_eq!(params.count(), (1 << 40) + (1 << 20));
    Ok(())
}
