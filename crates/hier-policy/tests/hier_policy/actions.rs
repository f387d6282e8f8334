//! Continuous, given and suggested actions, and choices among named goals, each on a bandit.

use candle_core::Tensor;
use fused_nn::{Backend, Noise, Params, generator, to_vec};
use hier_policy::*;

const ROWS: usize = 32;

fn settings() -> PolicyConfig {
    let mut config = PolicyConfig { hierarchy: false, ..PolicyConfig::default() };
    for level in [&mut config.worker, &mut config.manager] {
        level.hidden = 16;
        level.standardize = true;
        level.entropy = 0.0;
        level.entropy_target = 0.0;
        level.optimizer.rate = 5e-3;
    }
    config
}

fn shape(actions: usize) -> PolicyShape {
    let mut shape = PolicyShape::new(actions);
    shape.state = 1;
    shape
}

fn rows(row: &[f32]) -> Result<Tensor> {
    Backend::fused().matrix(row.repeat(ROWS), ROWS)
}

fn noise(seed: u64) -> Result<Noise> {
    Noise::new(6 * ROWS, &mut generator(seed, "noise"), &Backend::fused())
}

/// One pull in each row, which ends its episode.
fn pull(step: Step, rewards: Vec<f32>) -> Rollout {
    let mut rollout = Rollout::new(Source::Real);
    rollout.steps = vec![step.clone(), step];
    rollout.rewards = rewards;
    rollout.continues = vec![0.0; ROWS];
    rollout
}

#[test]
fn a_continuous_action_moves_to_the_peak_of_its_reward() -> Result<()> {
    let mut shape = shape(1);
    shape.continuous = true;
    let policy = Policy::new(&Params::new(0, Backend::fused()), &settings(), &shape)?;
    let mut trainer = PolicyTrainer::new(&policy)?;
    let view = View::of_state(&rows(&[1.0])?);
    for seed in 0..200 {
        let step = policy.step(&view, ActOptions::default(), &noise(seed)?)?;
        let rewards = to_vec::<f32>(step.action())?.iter().map(|x| -(x + 0.5).abs()).collect();
        trainer.update(&policy, &pull(step, rewards), &Schedule::default(), &mut generator(seed, "update"))?;
    }
    let moments = to_vec::<f32>(policy.step(&view, ActOptions::default(), &noise(0)?)?.distribution())?;
    assert!((moments[0] + 0.5).abs() < 0.1 && moments[1] < 0.2, "{:?}", &moments[..2]);
    Ok(())
}

#[test]
fn given_actions_are_scored_and_learned_from_with_ppos_diagnostics() -> Result<()> {
    let policy = Policy::new(&Params::new(0, Backend::fused()), &settings(), &shape(2))?;
    let mut trainer = PolicyTrainer::new(&policy)?;
    let view = View::of_state(&rows(&[1.0])?);
    let given = Backend::fused().matrix([1f32, 0., 0., 1.].repeat(ROWS / 2), ROWS)?;
    let evaluate = || policy.evaluate(&view, ActOptions::default(), &given, &noise(0)?);
    let mut update = |epochs| {
        let schedule = Schedule { epochs, ..Schedule::default() };
        trainer.update(&policy, &pull(evaluate()?, [0.0, 1.0].repeat(ROWS / 2)), &schedule, &mut generator(0, "update"))
    };
    // The first step is taken from the policy that scored the actions.
    let first = update(1)?;
    assert!(first["worker/approx_kl"].abs() < 1e-6 && first["worker/clip_fraction"] == 0.0, "{first:?}");
    let later = update(60)?;
    assert!(later["worker/approx_kl"] > 0.005 && later["worker/clip_fraction"] > 0.3, "{later:?}");
    assert!(later["worker/loss_policy"] < 0.0 && later["worker/explained_variance"].abs() < 1e-3, "{later:?}");
    let step = evaluate()?;
    let probabilities = to_vec::<f32>(step.distribution())?;
    assert!(probabilities[1] > 0.6, "{probabilities:?}");
    Ok(())
}

#[test]
fn the_prior_favours_an_action_before_any_training() -> Result<()> {
    let mut shape = shape(3);
    shape.action_priors = vec![3.0];
    let policy = Policy::new(&Params::new(0, Backend::fused()), &settings(), &shape)?;
    let mut view = View::of_state(&rows(&[1.0])?);
    assert!(policy.step(&view, ActOptions::default(), &noise(0)?).is_err());
    view.action_priors = vec![rows(&[0.0, 0.0, 1.0])?];
    let probabilities = to_vec::<f32>(policy.step(&view, ActOptions::default(), &noise(0)?)?.distribution())?;
    assert!((probabilities[2] - 3f32.exp() / (2.0 + 3f32.exp())).abs() < 0.01, "{probabilities:?}");
    Ok(())
}

#[test]
fn each_prior_has_its_own_strength_and_gate() -> Result<()> {
    let mut shape = shape(3);
    shape.action_priors = vec![1.0, 2.0];
    let params = Params::new(0, Backend::fused());
    let policy = Policy::new(&params, &settings(), &shape)?;
    let mut trainer = PolicyTrainer::new(&policy)?;
    let mut view = View::of_state(&rows(&[1.0])?);
    view.action_priors = vec![rows(&[1.0, 0.0, 0.0])?, rows(&[0.0, 1.0, 0.0])?];
    let probabilities = to_vec::<f32>(policy.step(&view, ActOptions::default(), &noise(0)?)?.distribution())?;
    for action in [0, 1] {
        assert!(((probabilities[action] / probabilities[2]).ln() - shape.action_priors[action]).abs() < 0.05);
    }
    // Only the first prior's action is rewarded.
    for seed in 0..20 {
        let step = policy.step(&view, ActOptions::default(), &noise(seed)?)?;
        let rewards = to_vec::<f32>(step.action())?.into_iter().step_by(3).collect();
        trainer.update(&policy, &pull(step, rewards), &Schedule::default(), &mut generator(seed, "update"))?;
    }
    let gate = |name| to_vec::<f32>(&params.tensors()[&format!("worker.actor.{name}.bias")]);
    assert!(gate("gate")?[0] > 0.0 && gate("gate1")?[0] < 0.0);
    Ok(())
}

#[test]
fn a_continuous_prior_moves_the_mean_to_its_action_and_narrows_the_noise_there() -> Result<()> {
    let mut shape = shape(3);
    shape.continuous = true;
    shape.action_priors = vec![1.0];
    let policy = Policy::new(&Params::new(0, Backend::fused()), &settings(), &shape)?;
    let mut view = View::of_state(&rows(&[1.0])?);
    let action = [-1.0, 0.5, 0.0];
    view.action_priors = vec![rows(&action)?];
    let moments = to_vec::<f32>(policy.step(&view, ActOptions::default(), &noise(0)?)?.distribution())?;
    assert!(moments.iter().zip(action).all(|(mean, action)| (mean - action).abs() < 0.07), "{:?}", &moments[..6]);
    assert!(moments[3] < moments[4] && moments[4] < moments[5], "{:?}", &moments[..6]);
    Ok(())
}

/// Goal 0 is advised, goal 1 is rewarded, and goal 2 would earn more but is not on offer.
#[test]
fn a_skill_manager_starts_from_the_advice_and_learns_the_best_goal_on_offer() -> Result<()> {
    let mut shape = shape(3);
    shape.action_priors = vec![1.0];
    let manager = SkillManager::new(&Params::new(0, Backend::fused()), &settings(), &shape)?;
    let mut trainer = SkillTrainer::new(&manager)?;
    let mut view = View::of_state(&rows(&[1.0])?);
    view.action_priors = vec![rows(&[1.0, 0.0, 0.0])?];
    let choose = |seed, guidance_scale| {
        let mut options = ActOptions::default();
        options.renew = Renew::All;
        options.guidance_scale = guidance_scale;
        manager.choose(&view, &rows(&[1.0, 1.0, 0.0])?, options, &noise(seed)?)
    };
    let count =
        |choice: Choice, goal| choice.goals().map(|goals| goals.iter().filter(|own| **own == Some(goal)).count());
    assert!((18..29).contains(&count(choose(0, 0.0)?, 0)?) && count(choose(0, 4.0)?, 0)? > 30);
    for seed in 0..60 {
        let choice = choose(seed, 0.0)?;
        assert_eq!(count(choice.clone(), 2)?, 0);
        let mut rollout = Rollout::new(Source::Real);
        rollout.rewards = choice.goals()?.into_iter().flatten().map(|goal| goal as f32).collect();
        rollout.continues = vec![0.0; ROWS];
        let choices = [(0, choice.clone()), (1, choice)];
        trainer.train(&manager, &choices, &rollout, &Schedule::default(), &mut generator(seed, "update"))?;
    }
    assert!(count(choose(0, 0.0)?, 1)? > 28);
    Ok(())
}
