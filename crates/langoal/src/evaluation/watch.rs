//! An episode with what the agent had in mind.

use fused_nn::{Noise, generator};

use crate::play::Player;
use crate::task::{Rendering, Task, VecEnv};
use crate::{Observation, Result};

/// The longest side at which a moment keeps a picture.
const MOST_SIDE: usize = 384;

/// One step of a watched episode.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Moment {
    /// What the environment showed.
    pub observation: Observation,
    /// The environment's [own picture](crate::Env::render), shrunk to at most 384 pixels a side.
    pub rendering: Option<Rendering>,
    /// The goals in force.
    pub goals: Vec<String>,
    /// The manager's goal state, through the world model's decoder.
    pub manager_goal: Option<Observation>,
    /// The world model's open-loop prediction: from the actions alone, having last observed `blind` steps ago.
    pub predicted: Option<Observation>,
    /// From zero up to `train.horizon`, after which the model observes again.
    pub blind: usize,
    /// The episode's reward so far.
    pub reward: f64,
    /// What was just done, by the names of [`Spec::deeds`](crate::Spec::deeds).
    pub deeds: Vec<String>,
}

/// Up to `most` moments of the one-row `player` in the world of `seed`.
///
/// Each of `orders` stands until it has happened as often as it asks. After the last, the guide takes over.
pub(crate) fn watch(mut player: Player, task: &Task, seed: u64, most: usize, orders: &[&str]) -> Result<Vec<Moment>> {
    let agent = player.agent.clone();
    let mut orders = orders.iter().map(|order| player.read_order(order, None)).collect::<Result<Vec<_>>>()?;
    let mut envs = VecEnv::for_evaluation(task, 1, 1, seed)?;
    let rng = &mut generator(seed, "watch");
    let mut steps = envs.reset()?;
    let mut moments: Vec<Moment> = Vec::new();
    let mut open_loop = None;
    while let Some(step) = steps[0].as_ref().filter(|_| moments.len() < most) {
        let outcome = step.outcome.clone().unwrap_or_default();
        player.observe(&steps)?;
        if moments.is_empty() {
            player.give_orders(0, std::mem::take(&mut orders), false)?;
        }
        let before = moments.last();
        let mut moment = Moment {
            observation: step.observation.clone(),
            rendering: envs.render(0)?.map(|own| own.fitted(own.size()[0].max(own.size()[1]).min(MOST_SIDE))),
            goals: player.goals(0).into_iter().map(String::from).collect(),
            manager_goal: before.and_then(|moment| moment.manager_goal.clone()),
            predicted: None,
            blind: 0,
            reward: before.map_or(0.0, |moment| moment.reward) + outcome.reward,
            deeds: outcome.deeds.iter().map(|&deed| agent.spec.deeds[deed].clone()).collect(),
        };
        let actions = player.act()?;
        if let (Some(model), Some(belief), Some(decided)) =
            (&agent.networks.model, player.perception.belief(), player.last_step())
        {
            moment.blind = moments.len() % (agent.config.train.horizon + 1);
            let state = open_loop.take().filter(|_| moment.blind > 0).unwrap_or_else(|| belief.state.clone());
            moment.predicted = Some(player.predicted(model, &state, &belief.state.observation)?);
            let noise = Noise::new(model.draws(), rng, agent.backend())?;
            if player.tracker.renews(0) {
                moment.manager_goal = player.manager_goals()?.pop();
            }
            open_loop = Some(model.predict(&state, &agent.action_inputs(decided, &player.perception.maps)?, &noise)?);
        }
        moments.push(moment);
        steps = envs.step(&actions)?;
    }
    Ok(moments)
}
