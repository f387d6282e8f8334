//! Cases worked by hand, and properties.

use candle_core::{Device, Tensor, Var};
use hier_policy::{Result, maths::*};
use proptest::prelude::*;

#[test]
fn the_rewards_of_equation_6() {
    assert_eq!(cosine(&[3.0, 4.0], &[6.0, 8.0]), 1.0);
    assert_eq!(max_cosine(&[3.0, 4.0], &[6.0, 8.0]), 0.5);
    assert_eq!(cosine(&[0.0, 0.0], &[1.0, 0.0]), 0.0);
    assert_eq!(squared_distance(&[1.0, 2.0], &[3.0, -1.0]), 13.0);
}

#[test]
fn the_guidance_of_equation_8() -> Result<()> {
    let with_goal = Tensor::new(&[1f32, 0.], &Device::Cpu)?;
    let without = Tensor::new(&[0.5f32, 1.], &Device::Cpu)?;
    assert_eq!(guided_logits(&with_goal, &without, 4.0)?.to_vec1::<f32>()?, [3.0, -4.0]);
    Ok(())
}

#[test]
fn the_returns_of_equation_10() {
    let step = |reward, next_value| Transition { reward, discount: 0.5, next_value, cut: false };
    // 2 + 0.5 * 8 = 6, then 1 + 0.5 * (0.5 * 4 + 0.5 * 6) = 3.5.
    assert_eq!(lambda_returns(&[step(1.0, 4.0), step(2.0, 8.0)], 0.5), [3.5, 6.0]);
}

#[test]
fn the_scale_and_the_gradient_of_equation_11() -> Result<()> {
    assert_eq!(percentile_range(&mut (0..=100).rev().map(|x| x as f32).collect::<Vec<_>>()), 90.0);
    let log_probs = Var::new(&[-1f32, -1., -1.], &Device::Cpu)?;
    let old = Tensor::new(&[-1f32, -2., -2.], &Device::Cpu)?;
    let advantages = Tensor::new(&[2f32, 2., -1.], &Device::Cpu)?;
    let grads = clipped_loss(&log_probs, &old, &advantages, 0.2)?.sum_all()?.backward()?;
    // Unmoved: -advantage. Moved far with the advantage: clipped. Moved far against it: -advantage * ratio.
    assert_eq!(grads.get(&log_probs).expect("a gradient").to_vec1::<f32>()?, [-2.0, 0.0, 1f32.exp()]);
    Ok(())
}

proptest! {
    #[test]
    fn lambda_one_is_the_discounted_sum_of_equation_9(rewards in prop::collection::vec(-1f32..1.0, 1..20), end in -1f32..1.0) {
        let steps: Vec<_> = rewards.iter().map(|&reward| Transition { reward, discount: 0.9, next_value: end, cut: false }).collect();
        let sum: f32 = rewards.iter().chain([&end]).zip(0..).map(|(reward, t)| reward * 0.9f32.powi(t)).sum();
        prop_assert!((lambda_returns(&steps, 1.0)[0] - sum).abs() < 1e-4);
    }

    #[test]
    fn the_max_cosine_never_exceeds_the_cosine(pairs in prop::collection::vec((-1f32..1.0, -1f32..1.0), 1..40)) {
        let (a, b): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        prop_assert!(max_cosine(&a, &b).abs() <= cosine(&a, &b).abs() + 1e-5 && cosine(&a, &b).abs() <= 1.0 + 1e-5);
    }
}
