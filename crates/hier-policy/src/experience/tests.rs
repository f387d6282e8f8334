use fused_nn::{Backend, Params, generator};

use super::*;
use crate::{ActOptions, PolicyConfig, PolicyShape, Renew, Source, View};

/// A policy whose values are all 2, with the extra reward `streams`.
fn policy(config: &PolicyConfig, streams: &[&str]) -> Result<Policy> {
    let params = Params::new(0, Backend::fused());
    let mut shape = PolicyShape::new(2);
    shape.state = 2;
    shape.no_goal = vec![0.0];
    shape.streams = streams.iter().map(|&name| (name.to_owned(), 1.0)).collect();
    let policy = Policy::new(&params, config, &shape)?;
    let mut saved = params.tensors();
    for (_, bias) in saved.iter_mut().filter(|(name, _)| name.ends_with("values.bias")) {
        let logits: Vec<f32> = policy.worker.bins.encode(&[2.0]).iter().map(|w| w.max(1e-20).ln()).collect();
        *bias = Tensor::new(logits.repeat(bias.elem_count() / logits.len()), bias.device())?;
    }
    params.load(&saved)?;
    Ok(policy)
}

/// Four transitions with rewards 1, 2, 0 and 4, in a row for each list of the steps at which its goal is renewed.
/// The state is always (1, 0), and the goal (2, 0).
fn rollout(policy: &Policy, renewals: &[&[usize]]) -> Result<Rollout> {
    let backend = policy.params.backend();
    let rows = renewals.len();
    let noise = Noise::new(100, &mut generator(0, "noise"), backend)?;
    let mut view = View::of_state(&backend.matrix([1f32, 0.].repeat(rows), rows)?);
    view.guide = Some(backend.matrix(vec![1f32; rows], rows)?);
    let mut rollout = Rollout::new(Source::Real);
    for t in 0..5 {
        let mask = backend.matrix(renewals.iter().map(|steps| f32::from(steps.contains(&t))).collect(), rows)?;
        let goal = rollout.steps.last().and_then(Step::goal);
        let mut step =
            policy.step(&view, ActOptions { goal, renew: Renew::Rows(&mask), ..ActOptions::default() }, &noise)?;
        step.goal = step.goal.map(|_| backend.matrix([2f32, 0.].repeat(rows), rows)).transpose()?;
        rollout.steps.push(step);
    }
    let in_every_row = |rewards: [f32; 4]| rewards.iter().flat_map(|&reward| vec![reward; rows]).collect();
    rollout.rewards = in_every_row([1.0, 2.0, 0.0, 4.0]);
    rollout.guidance = in_every_row([0.0, 1.0, 0.0, 0.0]);
    rollout.continues = vec![1.0; 4 * rows];
    Ok(rollout)
}

const EVERY_TWO: &[usize] = &[0, 2, 4];

fn halving() -> PolicyConfig {
    PolicyConfig { discount: 0.5, manager_discount: 0.5, goal_progress: false, ..PolicyConfig::default() }
}

fn experience(policy: &Policy, rollout: &Rollout) -> Result<Experience> {
    policy.experience(rollout, 1.0, &mut generator(0, "rng"))
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    let close = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4);
    assert!(close, "{found:?} is not {expected:?}");
}

#[test]
fn the_manager_takes_one_step_a_segment_and_the_worker_bootstraps_under_its_goal() -> Result<()> {
    let policy = policy(&PolicyConfig { explore_by_goal_distance: true, ..halving() }, &[])?;
    let experience = experience(&policy, &rollout(&policy, &[EVERY_TWO])?)?;
    assert_close(&experience.worker.returns[0], &[2.625, 3.25, 2.5, 5.0]);
    // r_goal is 2 / 4 at every step, and each segment ends in the value 2.
    assert_close(&experience.worker.returns[2], &[1.25, 1.5, 1.25, 1.5]);
    let manager = experience.manager.expect("two segments");
    assert_close(&manager.returns[0], &[2.0 + 0.25 * 2.5, 2.0 + 0.25 * 2.0]);
    // r_expl as printed is ‖(2, 0) - (1, 0)‖² = 1.
    assert_close(&manager.returns[2], &[1.0 + 0.25 * 1.5, 1.5]);
    Ok(())
}

#[test]
fn each_row_has_segments_of_its_own_lengths_under_the_managers_discount() -> Result<()> {
    let policy = policy(&PolicyConfig { manager_discount: 1.0, ..halving() }, &[])?;
    let experience = experience(&policy, &rollout(&policy, &[&[0, 1, 4], &[0, 3]])?)?;
    // By their ends: row 0 from 0 to 1, row 1 from 0 to 3, row 0 from 1 to 4. Row 1's last segment is not whole.
    assert_close(&experience.manager.expect("three segments").returns[0], &[1.0 + 8.0, 3.0 + 2.0, 6.0 + 2.0]);
    let goal_returns =
        |row: usize| experience.worker.returns[2].iter().skip(row).step_by(2).copied().collect::<Vec<_>>();
    assert_close(&goal_returns(0), &[1.5, 1.125, 1.25, 1.5]);
    assert_close(&goal_returns(1), &[1.125, 1.25, 1.5, 1.5]);
    Ok(())
}

#[test]
fn real_steps_train_the_manager_but_not_across_a_time_limit() -> Result<()> {
    let policy = policy(&PolicyConfig { manager_discount: 1.0, ..halving() }, &[])?;
    let mut rollout = rollout(&policy, &[&[0, 1, 3, 4]])?;
    rollout.resets = vec![false, false, true, false];
    let truncated = experience(&policy, &rollout)?.manager.expect("three segments");
    assert_eq!(truncated.weights, [1.0, 0.0, 1.0]);
    assert_close(&truncated.returns[0][..1], &[1.0 + 2.0]);
    rollout.continues[1] = 0.0;
    let terminated = experience(&policy, &rollout)?.manager.expect("three segments");
    assert_eq!(terminated.weights, [1.0; 3]);
    assert_close(&terminated.returns[0], &[1.0 + 2.0, 2.0, 4.0 + 2.0]);
    Ok(())
}

#[test]
fn a_named_stream_has_its_own_returns_and_must_be_given() -> Result<()> {
    let policy = policy(&halving(), &["novelty"])?;
    let mut rollout = rollout(&policy, &[EVERY_TWO])?;
    assert!(experience(&policy, &rollout).err().expect("a refusal").to_string().contains("\"novelty\""));
    rollout.streams.insert("novelty".into(), vec![0.0, 0.0, 0.0, 7.0]);
    assert_close(&experience(&policy, &rollout)?.worker.returns[2], &[1.0, 2.0, 4.0, 8.0]);
    Ok(())
}

#[test]
fn a_relative_goal_is_rewarded_only_beyond_the_blank_one() -> Result<()> {
    let mut config = halving();
    config.goals.relative = true;
    let policy = policy(&config, &[])?;
    let rollout = rollout(&policy, &[EVERY_TWO])?;
    let mut saved = policy.params.tensors();
    for (name, value) in saved.iter_mut().filter(|(name, _)| name.starts_with("goals.decoder.output")) {
        *value =
            if name.ends_with("bias") { Tensor::new(&[0.2f32, 0.], value.device())? } else { value.zeros_like()? };
    }
    policy.params.load(&saved)?;
    // The blank goal is (0.2, 0).
    let manager = policy.manager.as_ref().expect("a hierarchy");
    assert_eq!(policy.goal_rewards(manager, &rollout.steps, 1)?, [0.5 - 0.2; 4]);
    Ok(())
}

#[test]
fn summed_rewards_are_weighted_into_one_head() -> Result<()> {
    let config = PolicyConfig {
        sum_rewards: true,
        cosine_goal_reward: true,
        guidance_weight: 0.5,
        goal_weight: 0.1,
        ..halving()
    };
    let policy = policy(&config, &[])?;
    let returns = policy.worker_experience(&rollout(&policy, &[EVERY_TWO])?, 0.0)?.worker.returns;
    assert_close(&returns.concat(), &[2.1, 3.6, 1.1, 5.1]);
    Ok(())
}

#[test]
fn a_time_limit_is_not_death() -> Result<()> {
    let policy = policy(&PolicyConfig { hierarchy: false, ..halving() }, &[])?;
    let mut rollout = rollout(&policy, &[EVERY_TWO])?;
    rollout.resets = vec![false, false, true, false];
    let at_the_limit = experience(&policy, &rollout)?.worker;
    assert_close(&at_the_limit.returns[0][..2], &[2.5, 3.0]);
    assert_eq!(at_the_limit.weights, [1.0, 1.0, 0.0, 1.0]);
    rollout.continues[1] = 0.0;
    assert_close(&experience(&policy, &rollout)?.worker.returns[0][..2], &[2.0, 2.0]);
    Ok(())
}

#[test]
fn acting_renews_a_goal_where_an_episode_begins() -> Result<()> {
    let policy = policy(&halving(), &[])?;
    let backend = policy.params.backend();
    let mut view = View::of_state(&backend.matrix(vec![1f32; 4], 2)?);
    view.guide = Some(backend.matrix(vec![1f32; 2], 2)?);
    let mut rollout = Rollout::new(Source::Real);
    for resets in [[false, false], [false, true], [false, false], [false, false]] {
        rollout.act(&policy, &view, 8, &mut generator(0, "act"))?;
        rollout.resets.extend(resets);
    }
    let renewed: Vec<_> = rollout.steps.into_iter().map(|step| Some(step.renewal?.rows)).collect();
    assert_eq!(renewed, [Some(vec![true, true]), None, Some(vec![false, true]), None]);
    Ok(())
}
