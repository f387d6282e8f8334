//! The hierarchy in a toy world: a ring of cells, where the state is the cell, one-hot.

use candle_core::Tensor;
use fused_nn::{Backend, Generator, Noise, Params, generator, to_vec};
use hier_policy::*;
use rand::Rng;

const CELLS: usize = 6;
const ROWS: usize = 64;
const SEGMENT: usize = 4;

struct Ring {
    params: Params,
    policy: Policy,
    trainer: PolicyTrainer,
    rng: Generator,
}

fn one_hot(cells: &[usize]) -> Result<Tensor> {
    let values = cells.iter().flat_map(|&cell| (0..CELLS).map(move |at| f32::from(at == cell)));
    Backend::fused().matrix(values.collect(), cells.len())
}

fn largest(rows: &Tensor) -> Result<Vec<usize>> {
    Ok(to_vec::<u32>(&rows.argmax(1)?)?.into_iter().map(|at| at as usize).collect())
}

impl Ring {
    fn new(seed: u64, change: impl FnOnce(&mut PolicyConfig)) -> Result<Self> {
        let mut config = PolicyConfig {
            guide_scale: 1.0,
            guidance_weight: 0.5,
            goal_progress: false,
            discount: 0.7,
            manager_discount: 0.7,
            goals: GoalConfig {
                relative: true,
                hidden: 32,
                layers: 1,
                latents: 2,
                kl_target: 3.5,
                ..GoalConfig::default()
            },
            ..PolicyConfig::default()
        };
        config.goals.optimizer.rate = 5e-3;
        for level in [&mut config.worker, &mut config.manager] {
            level.hidden = 48;
            level.shared = true;
            level.slow_critic = 0.0;
            level.standardize = true;
            level.scale_by_deviation = false;
            level.bin_range = 3.0;
            level.optimizer.rate = 3e-3;
        }
        config.worker.entropy = 0.3;
        change(&mut config);
        let mut shape = PolicyShape::new(3);
        shape.state = CELLS;
        shape.no_goal = vec![0.0; CELLS];
        let params = Params::new(seed, Backend::fused());
        let policy = Policy::new(&params, &config, &shape)?;
        Ok(Self { trainer: PolicyTrainer::new(&policy)?, params, policy, rng: generator(0, "ring") })
    }

    /// Two segments from random cells. The guide names a cell and rewards being there. Returns the last cells too.
    fn roll(&mut self, given: Option<&Tensor>, guidance_scale: f32) -> Result<(Rollout, Vec<usize>)> {
        let [mut cells, wanted] =
            [(); 2].map(|_| (0..ROWS).map(|_| self.rng.random_range(0..CELLS)).collect::<Vec<_>>());
        let noise = Noise::new(ROWS * 9 * self.policy.draws(), &mut self.rng, self.params.backend())?;
        let hidden = Backend::fused()
            .matrix((0..ROWS).map(|row| f32::from(row % 8 == 0 && guidance_scale == 0.0)).collect(), ROWS)?;
        let mut rollout = Rollout::new(Source::Real);
        for t in 0..=2 * SEGMENT {
            let mut view = View::default();
            let mut options = ActOptions::default();
            view.state = Some(one_hot(&cells)?);
            view.guide = Some(one_hot(&wanted)?);
            options.goal = given.or(rollout.steps.last().and_then(Step::goal));
            options.renew = if t % SEGMENT == 0 && given.is_none() { Renew::All } else { Renew::Keep };
            options.hide_guide = Some(&hidden);
            options.guidance_scale = guidance_scale;
            let step = self.policy.step(&view, options, &noise)?;
            if t < 2 * SEGMENT {
                cells
                    .iter_mut()
                    .zip(largest(step.action())?)
                    .for_each(|(cell, go)| *cell = (*cell + CELLS + go - 1) % CELLS);
                rollout.guidance.extend(cells.iter().zip(&wanted).map(|(cell, wanted)| f32::from(cell == wanted)));
            }
            rollout.steps.push(step);
        }
        rollout.rewards = vec![0.0; 2 * SEGMENT * ROWS];
        rollout.continues = vec![1.0; 2 * SEGMENT * ROWS];
        Ok((rollout, cells))
    }

    /// With `given` goals the manager is left out.
    fn train(&mut self, updates: usize, given: Option<&Tensor>) -> Result<Metrics> {
        let mut metrics = Metrics::new();
        for _ in 0..updates {
            let (rollout, _) = self.roll(given, 0.0)?;
            let policy = &self.policy;
            let rng = &mut self.rng;
            let experiences = [policy.experience(&rollout, 0.9, rng)?];
            let pairs = [|at: usize| at / CELLS, |at: usize| at % CELLS]
                .map(|cell| (0..CELLS * CELLS).map(cell).collect::<Vec<_>>());
            metrics = self.trainer.train_goals(policy, &[[one_hot(&pairs[0])?, one_hot(&pairs[1])?]], rng)?;
            metrics.extend(self.trainer.train_worker(policy, &experiences, &Schedule::default(), rng)?);
            metrics.extend(self.trainer.train_manager(policy, &experiences, rng)?);
        }
        Ok(metrics)
    }
}

/// The worker practises every goal first, since a manager soon stops setting those that it fails at.
#[test]
fn a_worker_reaches_its_goals_and_the_manager_relays_the_guide() -> Result<()> {
    for (seed, relative) in [(0, false), (1, false), (0, true), (1, true)] {
        let mut ring = Ring::new(seed, |config| config.goals.relative = relative)?;
        let goals: Vec<usize> = (0..ROWS).map(|row| row % CELLS).collect();
        let given = one_hot(&goals)?;
        ring.train(200, Some(&given))?;
        let (_, cells) = ring.roll(Some(&given), 0.0)?;
        let reached = cells.iter().zip(&goals).filter(|(cell, goal)| cell == goal).count();
        assert!(reached > ROWS * 9 / 10, "seed {seed}: {reached} of {ROWS} goals reached");
        // The worker never sees the guide, so only the manager's goals can bring it there. Chance is one in six.
        ring.train(200, None)?;
        let (rollout, _) = ring.roll(None, 4.0)?;
        let followed: f32 = rollout.guidance[(2 * SEGMENT - 1) * ROWS..].iter().sum();
        assert!(followed > 0.8 * ROWS as f32, "seed {seed}: {followed} of {ROWS} rows followed the guide");
    }
    Ok(())
}

/// Every state leads to the next cell, and the code is held to no information at all.
#[test]
fn only_a_relative_code_can_lean_on_where_it_is_chosen() -> Result<()> {
    let error = |relative| -> Result<f32> {
        let mut ring = Ring::new(0, |config| (config.goals.relative, config.goals.kl_target) = (relative, 1e-3))?;
        let pair = [[one_hot(&[0, 1, 2, 3, 4, 5].repeat(8))?, one_hot(&[1, 2, 3, 4, 5, 0].repeat(8))?]];
        let mut step = || ring.trainer.train_goals(&ring.policy, &pair, &mut ring.rng);
        (0..200).try_fold(0.0, |_, _| Ok(step()?["goals/loss_state"]))
    };
    let relative = error(true)?;
    let absolute = error(false)?;
    assert!(relative < 0.05 && absolute > 0.5, "{relative} and {absolute}");
    Ok(())
}

#[test]
fn only_real_steps_train_the_goal_autoencoder() -> Result<()> {
    let mut ring = Ring::new(0, |_| {})?;
    let (mut rollout, _) = ring.roll(None, 0.0)?;
    let mut update = |source| {
        rollout.source = source;
        ring.trainer.update(&ring.policy, &rollout, &Schedule::default(), &mut ring.rng)?;
        to_vec::<f32>(&ring.params.tensors()["goals.decoder.output.weight"])
    };
    assert!(update(Source::Imagined).unwrap_err().to_string().contains("train_goals"));
    let trained = update(Source::Real)?;
    assert_eq!(update(Source::Imagined)?, trained);
    assert_ne!(update(Source::Real)?, trained);
    Ok(())
}

#[test]
fn a_reward_without_weight_trains_nothing_and_is_not_what_the_metrics_describe() -> Result<()> {
    let run = |external_weight, reward| -> Result<_> {
        let mut ring = Ring::new(0, |config| config.worker.external_weight = external_weight)?;
        let (mut rollout, _) = ring.roll(None, 0.0)?;
        rollout.rewards.fill(reward);
        let mut metrics = Metrics::new();
        for _ in 0..3 {
            metrics = ring.trainer.update(&ring.policy, &rollout, &Schedule::default(), &mut ring.rng)?;
        }
        Ok((to_vec::<f32>(&ring.params.tensors()["worker.critic.stem.weight"])?, metrics))
    };
    let (trunk, alone) = run(0.0, 5.0)?;
    assert_eq!(trunk, run(0.0, 0.0)?.0);
    let (_, both) = run(1.0, 5.0)?;
    assert_eq!(alone["worker/return"], both["worker/return_goal"]);
    assert!(both["worker/return"] > 5.0 && both["worker/return"] == both["worker/return_task"], "{both:?}");
    Ok(())
}

/// The first step is taken from the policy that acted, so its loss is minus the mean advantage.
#[test]
fn advantages_have_their_scale_from_the_first_update_unless_it_was_stored_uncorrected() -> Result<()> {
    let loss = |scale: f32, stored_uncorrected| -> Result<f32> {
        let mut ring = Ring::new(0, |config| {
            (config.hierarchy, config.guidance_weight, config.worker.standardize) = (false, 0.0, false);
        })?;
        if stored_uncorrected {
            let mut saved = ring.trainer.tensors()?;
            saved.remove("worker.range_mass");
            ring.trainer.load(&saved)?;
        }
        let (mut rollout, _) = ring.roll(None, 0.0)?;
        rollout.rewards = (0..rollout.rewards.len()).map(|at| scale * (at % 2) as f32).collect();
        rollout.continues.fill(0.0);
        Ok(ring.trainer.update(&ring.policy, &rollout, &Schedule::default(), &mut ring.rng)?["worker/loss_policy"])
    };
    for (found, expected) in [(loss(4.0, false)?, -0.5), (loss(16.0, false)?, -0.5), (loss(4.0, true)?, -2.0)] {
        assert!((found - expected).abs() < 1e-3, "{found} is not {expected}");
    }
    Ok(())
}

fn separate_critics(config: &mut PolicyConfig) {
    for level in [&mut config.worker, &mut config.manager] {
        level.shared = false;
        level.slow_critic = 0.02;
    }
}

#[test]
fn every_parameter_moves() -> Result<()> {
    let mut ring = Ring::new(0, separate_critics)?;
    let start = Ring::new(0, separate_critics)?.params.tensors();
    ring.train(3, None)?;
    for (name, value) in ring.params.tensors() {
        assert_ne!(to_vec::<f32>(&value)?, to_vec::<f32>(&start[&name])?, "{name} did not move");
    }
    Ok(())
}

#[test]
fn a_restored_trainer_has_the_same_future() -> Result<()> {
    let mut first = Ring::new(0, separate_critics)?;
    let mut second = Ring::new(1, separate_critics)?;
    first.train(5, None)?;
    second.params.load(&first.params.tensors())?;
    second.trainer.load(&first.trainer.tensors()?)?;
    second.rng = first.rng.clone();
    assert_eq!(first.train(3, None)?, second.train(3, None)?);
    Ok(())
}

/// With all weights zero, Eq. 4's code is uniform and its decoder gives zero.
#[test]
fn a_blank_autoencoder_loses_the_squared_length_and_no_divergence() -> Result<()> {
    let mut ring = Ring::new(0, |_| {})?;
    ring.params.load(&ring.params.tensors().into_iter().map(|(name, t)| (name, t.zeros_like().unwrap())).collect())?;
    let pair = [one_hot(&[0, 0])?, (one_hot(&[1, 4])? * 3.0)?];
    let metrics = ring.trainer.train_goals(&ring.policy, &[pair], &mut ring.rng)?;
    assert!(metrics["goals/loss_state"] == 9.0 && metrics["goals/kl"].abs() < 1e-5, "{metrics:?}");
    Ok(())
}

#[test]
fn hindsight_teaches_the_manager_the_goal_state_for_each_of_the_guide_s_goals() -> Result<()> {
    let right = |weight: f32| -> Result<usize> {
        let mut ring = Ring::new(0, |config| {
            config.goals.relative = false;
            config.guidance_weight = 0.0;
            config.manager.entropy_target = 0.0;
        })?;
        let wanted: Vec<usize> = (0..ROWS).map(|row| row % CELLS).collect();
        let mut view = View::default();
        view.state = Some(one_hot(&(0..ROWS).map(|row| row / CELLS % CELLS).collect::<Vec<_>>())?);
        view.guide = Some(one_hot(&wanted)?);
        for _ in 0..300 {
            let (rollout, _) = ring.roll(None, 0.0)?;
            ring.trainer.teach_manager(&ring.policy, &view, &one_hot(&wanted)?, weight, &mut ring.rng)?;
            ring.trainer.update(&ring.policy, &rollout, &Schedule::default(), &mut ring.rng)?;
        }
        let noise = Noise::new(ROWS * ring.policy.draws(), &mut ring.rng, ring.params.backend())?;
        let step = ring.policy.step(&view, ActOptions::default(), &noise)?;
        Ok(largest(step.goal().expect("a manager"))?.iter().zip(&wanted).filter(|(goal, own)| goal == own).count())
    };
    let [taught, untaught] = [right(10.0)?, right(0.0)?];
    assert!(taught >= 50 && untaught <= 25, "{taught} and {untaught} of {ROWS}");
    Ok(())
}
