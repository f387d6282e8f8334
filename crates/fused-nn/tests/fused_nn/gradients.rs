//! Every fused operation against its composed form and against finite differences.

use candle_core::{Tensor, Var};
use fused_nn::*;

use crate::{assert_close, backends, ids, random};

const ROWS: usize = 7;

/// Builds the layer on both backends and compares its output and all gradients; then checks the fused gradients
/// of the input and of each parameter along a random direction.
fn check<F: Fn(&Tensor, &Pass) -> Result<Tensor>>(width: usize, smooth: bool, build: impl Fn(&Params) -> Result<F>) {
    let weighted = |y: &Tensor| {
        let weights = random(&Backend::for_device(y.device().clone()), y.dims()[0], y.dims()[1], "weights");
        (y * weights).unwrap().sum_all().unwrap()
    };
    let [fused, composed] = backends().map(|backend| {
        let x = Var::from_tensor(&random(&backend, ROWS, width, "x")).unwrap();
        let params = Params::new(3, backend.clone());
        let layer = build(&params).unwrap();
        let pass = Pass::training(&backend);
        let y = layer(&x, &pass).unwrap();
        let grads = [pass.backward(&weighted(&y)).unwrap()];
        let mut named = Optimizer::new(&params, &OptimizerConfig::default()).unwrap().gradients(&grads).unwrap();
        named.extend(grads[0].of(&x).unwrap().map(|grad| ("x".to_string(), grad)));
        (y, named, params, layer, x)
    });
    let (composed_y, composed_grads, ..) = composed;
    let (y, grads, params, layer, x) = fused;
    assert_close(&y, &to_vec(&composed_y).unwrap(), "output");
    assert!(!grads.is_empty() && grads.len() == composed_grads.len());
    let copy = |(name, tensor): (String, Tensor)| (name, tensor.force_contiguous().unwrap());
    let start: NamedTensors = params.tensors().into_iter().map(copy).collect();
    for (name, grad) in &grads {
        assert_close(grad, &to_vec(&composed_grads[name]).unwrap(), name);
        assert!(to_vec::<f32>(grad).unwrap().iter().any(|g| *g != 0.0), "{name} has no gradient");
        let direction = random(params.backend(), 1, grad.elem_count(), name).reshape(grad.shape()).unwrap();
        let loss_at = |step: f64| {
            let mut values = start.clone();
            values.insert("x".into(), x.as_detached_tensor());
            values.insert(name.clone(), (&values[name] + (&direction * step).unwrap()).unwrap());
            params.load(&values).unwrap();
            weighted(&layer(&values["x"], &Pass::inference(params.backend())).unwrap()).to_scalar::<f32>().unwrap()
        };
        let numeric = (loss_at(1e-3) - loss_at(-1e-3)) / 2e-3;
        let exact = (grad * &direction).unwrap().sum_all().unwrap().to_scalar::<f32>().unwrap();
        assert!(!smooth || (numeric - exact).abs() < 0.02 * exact.abs().max(1.0), "{name}: {numeric} is not {exact}");
    }
}

fn layer<F: Fn(&Tensor, &Pass) -> Result<Tensor>>(forward: F) -> Result<F> {
    Ok(forward)
}

#[test]
fn linear_layers_dense_repeated_and_in_blocks() {
    for (width, blocks) in [(24, 1), (72, 1), (24, 4)] {
        check(width, true, |params| {
            let linear = Linear::in_blocks(params, 24, 36, blocks)?;
            layer(move |x, pass| linear.forward(x, pass))
        });
    }
}

#[test]
fn hidden_layers_with_stock_operations_between_them() {
    check(10, true, |params| {
        let first = Dense::new(&params.scope("a"), 10, 37)?;
        let second = Mlp::new(&params.scope("b"), 37, 37, 2)?;
        layer(move |x, pass| {
            let hidden = first.forward(&x.sin()?, pass)?;
            Ok((second.forward(&(hidden.sqr()? + 1.0)?, pass)? * hidden)?)
        })
    });
}

#[test]
fn a_scan_of_the_recurrent_cell() {
    check(16, true, |params| {
        let cell = BlockGru::new(params, 16, 16, 4)?.with_fresh_blocks(1)?;
        layer(move |x, pass| {
            let mut states = vec![pass.rows(x, 0..2)?];
            for t in 1..3 {
                states.push(cell.forward(&states[t - 1], &pass.rows(x, 2 * t..2 * t + 2)?, pass)?);
            }
            pass.stack(&states)
        })
    });
}

#[test]
fn joining_and_scaling() {
    check(5, true, |_| {
        layer(|x, pass| {
            pass.concat(&[
                x,
                &random(pass.backend(), ROWS, 3, "constant"),
                &pass.scale_rows(x, &random(pass.backend(), ROWS, 1, "by"))?,
            ])
        })
    });
}

#[test]
fn the_squared_error() {
    check(37, true, |_| layer(|x, pass| pass.squared_error(x, &random(pass.backend(), ROWS, 37, "target"))));
}

#[test]
fn probabilities_entropy_and_divergence() {
    check(18, true, |params| {
        let groups = Categorical::new(9, 0.01, params.backend())?;
        let other = Linear::new(params, 18, 18)?;
        layer(move |x, pass| {
            let p = groups.probs(x, pass)?;
            let q = groups.probs(&other.forward(x, pass)?, pass)?;
            pass.concat(&[groups.kl(&p, &q, pass)?, groups.entropy(&p, pass)?, q])
        })
    });
}

#[test]
fn a_gaussian_s_moments() {
    check(6, true, |_| layer(|x, pass| Gaussian::new(3)?.moments(x, pass)));
}

#[test]
fn straight_through_samples() {
    check(12, false, |params| {
        let groups = Categorical::new(4, 0.01, params.backend())?;
        layer(move |x, pass| {
            let noise = Noise::new(ROWS * 3, &mut generator(0, "noise"), pass.backend())?;
            groups.sample(&groups.probs(x, pass)?, &noise, pass)
        })
    });
}

#[test]
fn the_two_hot_loss() {
    check(11, true, |params| {
        let bins = TwoHot::new(11, 3.0, params.backend())?;
        layer(move |x, pass| {
            bins.cross_entropy(x, &bins.targets(&[0.0, 1.0, -3.0, 0.3, 50.0, -0.01, 7.0], x.dim(0)?)?, pass)
        })
    });
}

#[test]
fn the_copying_cross_entropy_and_its_mode() {
    for shared in [true, false] {
        check(33, true, |params| {
            let sources = vec![Some((0, 0)), Some((1, 1)), Some((1, 0)), None, Some((2, -1)), Some((0, 0))];
            let codes =
                Codes::new(vec![1.0, 0.5, 2.0], 11, Some(Copies::new(sources, 2, shared, 3.0)), params.backend())?;
            let gates = Linear::new(params, 33, codes.gates())?;
            layer(move |x, pass| {
                let backend = pass.backend();
                let previous = ids(backend, ROWS, 3, 11, "previous");
                let other_gates = random(backend, ROWS, codes.gates(), "g");
                let targets = codes.mode(&random(backend, ROWS, 33, "l"), Some((&previous, &other_gates)), pass)?;
                codes.loss(x, Some((&previous, &gates.forward(x, pass)?)), &targets, pass)
            })
        });
    }
}

#[test]
fn a_stem_over_ids_numbers_and_an_image() {
    check(4, true, |params| {
        let terms = vec![
            Term::new(0, 1.5, (0..3).map(Some)),
            Term::new(1, 0.5, [None, Some(1), Some(3)]),
            Term::new(0, 1.0, (4..7).map(Some)).when(1, 2),
        ];
        let mut shape = InputShape::default();
        shape.features = Features::new(2, terms)?;
        shape.dense = 4;
        shape.image = Some((ImageShape { height: 12, width: 16, channels: 3 }, 8));
        let stem = Stem::new(params, &shape, 70)?;
        let codes = ids(params.backend(), ROWS, 2, 3, "codes");
        let image = ids(params.backend(), ROWS, 576, 255, "image");
        layer(move |x, pass| {
            stem.forward(&Inputs::new(Some(codes.clone()), Some(x.clone()), Some(image.clone())), pass)
        })
    });
}

#[test]
fn the_convolutional_decoder() {
    check(6, true, |params| {
        let decoder = ConvDecoder::new(params, 6, ImageShape { height: 12, width: 16, channels: 3 }, 8)?;
        layer(move |x, pass| decoder.forward(x, pass))
    });
}

#[test]
fn the_encoder_is_a_padded_stride_two_convolution() -> Result<()> {
    let params = Params::new(0, Backend::fused());
    let encoder = ConvEncoder::new(&params, ImageShape { height: 6, width: 8, channels: 3 }, 5)?;
    let images = ids(params.backend(), 1, 144, 255, "image");
    let pass = Pass::inference(params.backend());
    let planes = images.to_dtype(candle_core::DType::F32)?.affine(1.0 / 255.0, -0.5)?.reshape((1, 6, 8, 3))?;
    let kernel = params.tensors()["0.weight"].reshape((4, 4, 3, 5))?.permute((3, 2, 0, 1))?.contiguous()?;
    let stock = planes.permute((0, 3, 1, 2))?.contiguous()?.conv2d(&kernel, 1, 2, 1, 1)?.permute((0, 2, 3, 1))?;
    let expected = NormSilu::new(&params.scope("norm"), 5)?.forward(&stock.reshape((1, ()))?, &pass)?;
    assert_close(&encoder.forward(&images, &pass)?, &to_vec(&expected)?, "convolution");
    Ok(())
}
