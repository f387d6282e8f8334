//! Values worked by hand, and properties.

use fused_nn::*;

use crate::{assert_close, backends};

#[test]
fn divergence_and_entropy_match_hand_worked_values() -> Result<()> {
    for backend in backends() {
        let pass = Pass::inference(&backend);
        let coins = Categorical::new(2, 0.0, &backend)?;
        let p = coins.probs(&backend.matrix(vec![3f32.ln(), 0.0, 0.0, 0.0], 1)?, &pass)?;
        assert_close(&p, &[0.75, 0.25, 0.5, 0.5], "probabilities");
        // 0.75 ln 1.5 + 0.25 ln 0.5, and nothing from the fair coin.
        assert_close(&coins.kl(&p, &backend.matrix(vec![0.5f32; 4], 1)?, &pass)?, &[0.130_812], "divergence");
        assert_close(&coins.entropy(&p, &pass)?, &[0.562_335 + 2f32.ln()], "entropy");
    }
    Ok(())
}

#[test]
fn samples_follow_their_probabilities() -> Result<()> {
    let backend = Backend::fused();
    let rows = 20_000;
    let noise = Noise::new(rows, &mut generator(0, "noise"), &backend)?;
    let probs = backend.matrix([0.1f32, 0.0, 0.6, 0.3].repeat(rows), rows)?;
    let shares = Categorical::new(4, 0.0, &backend)?.sample(&probs, &noise, &Pass::inference(&backend))?.mean(0)?;
    for (share, expected) in to_vec::<f32>(&shares)?.iter().zip([0.1, 0.0, 0.6, 0.3]) {
        assert!((share - expected).abs() < 0.01);
    }
    Ok(())
}

#[test]
fn a_uniform_two_hot_prediction_is_exactly_zero() -> Result<()> {
    for backend in backends() {
        assert_eq!(TwoHot::new(255, 20.0, &backend)?.means(&backend.matrix(vec![0f32; 255], 1)?)?, [0.0]);
    }
    Ok(())
}

proptest::proptest! {
    #[test]
    fn two_hot_weights_average_to_their_value_within_the_outermost_bins(value in -25.0f32..25.0) {
        for backend in backends() {
            let bins = TwoHot::new(41, 3.0, &backend).unwrap();
            let targets = bins.targets(&[value, 0.0], 1).unwrap();
            assert_close(&targets, &bins.encode(&[value, 0.0]), "the targets");
            let means = bins.means(&targets.maximum(1e-20).unwrap().log().unwrap()).unwrap();
            let limit = 3f32.exp_m1();
            proptest::prop_assert!((means[0] - value.clamp(-limit, limit)).abs() < 1e-3 && means[1].abs() < 1e-6);
        }
    }
}
