//! Values worked by hand, and properties.

use fused_nn::*;

use crate::{assert_close, backends};

#[test]
fn divergence_and_entropy_match_hand_worked_values() -> Result<()> {
    for backend in backends() {
        let (pass, coins) = (Pass::inference(&backend), Categorical::new(2, 0.0, &backend)?);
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
    let (backend, rows) = (Backend::fused(), 20_000);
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
    let backend = Backend::fused();
    assert_eq!(TwoHot::new(255, 20.0, &backend)?.means(&backend.matrix(vec![0f32; 255], 1)?)?, [0.0]);
    Ok(())
}

proptest::proptest! {
    #[test]
    fn two_hot_weights_average_to_their_value(value in -19.0f32..19.0) {
        let backend = Backend::fused();
        let bins = TwoHot::new(41, 3.0, &backend).unwrap();
        let logits = bins.encode(&[value]).iter().map(|weight| weight.max(1e-20).ln()).collect();
        let mean = bins.means(&backend.matrix::<f32>(logits, 1).unwrap()).unwrap()[0];
        proptest::prop_assert!((mean - value).abs() < 1e-4);
    }
}
