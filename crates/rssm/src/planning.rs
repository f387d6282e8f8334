//! Choosing actions by searching the model.

use fused_nn::{Generator, Noise};
use rand::Rng;
use rand_distr::StandardNormal;

use crate::{Action, Error, Result, State, WorldModel};

/// The cross-entropy method, as in PlaNet: it refits a distribution over plans to those with the best imagined return.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cem {
    /// Actions are numbers in `[-1, 1]`, and not one of several.
    pub continuous: bool,
    /// Steps in a plan, up to 1,024.
    pub horizon: usize,
    /// Plans that are imagined in each iteration, up to 65,536.
    pub candidates: usize,
    /// How many of the best are refitted to.
    pub elites: usize,
    /// Rounds of refitting.
    pub iterations: usize,
}

impl Cem {
    /// A planner of discrete actions, `horizon` steps ahead.
    pub fn discrete(horizon: usize) -> Self {
        Self { continuous: false, horizon, candidates: 256, elites: 32, iterations: 4 }
    }

    /// The same for continuous actions.
    pub fn continuous(horizon: usize) -> Self {
        Self { continuous: true, ..Self::discrete(horizon) }
    }

    /// The best plan that it finds from the single state `start`. Take its first action, and plan again.
    pub fn plan(&self, model: &WorldModel, start: &State, rng: &mut Generator) -> Result<Vec<Action>> {
        let Self { continuous, horizon, candidates, elites, iterations } = *self;
        Error::within("horizon", horizon, 1, 1024)?;
        Error::within("candidates", candidates, 1, 65_536)?;
        Error::within("elites", elites, 1, candidates)?;
        Error::within("iterations", iterations, 1, 1000)?;
        Error::within("the model's actions", model.actions, 1, usize::MAX)?;
        Error::same_shape("the state to plan from", start.deter.dims(), &[1, model.config.deter])?;
        let width = model.actions;
        // Of each step's action as the model reads it, so the mean of a discrete one is its probabilities.
        let mut means = vec![if continuous { 0.0 } else { 1.0 / width as f32 }; horizon * width];
        let mut deviations = vec![1.0; horizon * width];
        for _ in 0..iterations {
            let plans: Vec<Vec<f32>> = (0..candidates).map(|_| self.draw(&means, &deviations, width, rng)).collect();
            let returns =
                model.backend.sharded(candidates, 64, rng, |rows, rng| returns(model, start, &plans[rows], rng))?;
            let mut ranked: Vec<(f32, Vec<f32>)> = returns.into_iter().flatten().zip(plans).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (at, (mean, deviation)) in means.iter_mut().zip(&mut deviations).enumerate() {
                let values = || ranked[..elites].iter().map(|(_, plan)| plan[at]);
                *mean = values().sum::<f32>() / elites as f32;
                *deviation = (values().map(|x| (x - *mean).powi(2)).sum::<f32>() / elites as f32).sqrt();
            }
        }
        let likeliest = |step: &[f32]| (0..width).rev().max_by(|&a, &b| step[a].total_cmp(&step[b])).unwrap_or(0);
        let action =
            |step: &[f32]| if continuous { Action::Continuous(step.into()) } else { Action::Discrete(likeliest(step)) };
        Ok(means.chunks(width).map(action).collect())
    }

    fn draw(&self, means: &[f32], deviations: &[f32], width: usize, rng: &mut Generator) -> Vec<f32> {
        if self.continuous {
            let number = |(mean, deviation): (&f32, &f32)| mean + deviation * rng.sample::<f32, _>(StandardNormal);
            return means.iter().zip(deviations).map(number).map(|x| x.clamp(-1.0, 1.0)).collect();
        }
        let one_hot = |chances: &[f32]| {
            let mut left: f32 = rng.random();
            let is_drawn = |chance: &f32| {
                left -= chance;
                left < 0.0
            };
            let drawn = chances.iter().position(is_drawn).unwrap_or(width - 1);
            (0..width).map(move |action| f32::from(action == drawn))
        };
        means.chunks(width).flat_map(one_hot).collect()
    }
}

/// The imagined return of each of `plans`, up to the episode's end.
fn returns(model: &WorldModel, start: &State, plans: &[Vec<f32>], rng: &mut Generator) -> Result<Vec<f32>> {
    let (rows, width) = (plans.len(), model.actions);
    let actions = |states: &[State]| {
        let step = plans.iter().flat_map(|plan| &plan[(states.len() - 1) * width..][..width]);
        model.backend.matrix(step.copied().collect(), rows)
    };
    let noise = Noise::endless(rng, &model.backend)?;
    let states = model.imagine(start.select(&vec![0; rows])?, plans[0].len() / width, &noise, actions)?;
    let outcomes = model.outcomes(&State::stack(&states[1..])?, None)?;
    let mut returns = vec![0.0; rows];
    for (at, (reward, continues)) in outcomes.rewards.iter().zip(outcomes.continues).enumerate().rev() {
        returns[at % rows] = reward + continues * returns[at % rows];
    }
    Ok(returns)
}
