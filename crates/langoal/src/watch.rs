//! An episode with what the agent had in mind.

use fused_nn::{Inputs, Noise, generator};
use rssm::State;

use crate::arena::{Arena, Mode};
use crate::env::Adviser;
use crate::observation::Frame;
use crate::{Agent, Observation, Result, Task};

/// One step of a watched episode.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Moment {
    /// What the environment showed.
    pub observation: Observation,
    /// The guide's goals.
    pub goals: Vec<String>,
    /// The manager's goal state, through the world model's decoder.
    pub manager_goal: Option<Observation>,
    /// What the world model expected here, from the actions alone, having last looked `blind` steps ago.
    pub predicted: Option<Observation>,
    /// From zero up to `train.horizon`, after which the model looks again.
    pub blind: usize,
    /// The episode's reward so far.
    pub reward: f64,
    /// What was just done, by the names of [`Spec::deeds`](crate::Spec::deeds).
    pub deeds: Vec<String>,
}

pub(crate) fn watch(
    agent: &Agent,
    task: &Task,
    mut adviser: Option<&mut Adviser>,
    seed: u64,
    most: usize,
) -> Result<Vec<Moment>> {
    let mut arena = Arena::new(task, agent, 1, Mode::Test { episodes: 1, techniques: false }, seed)?;
    arena.begin(agent, adviser.as_deref_mut())?;
    let (mut moments, rng) = (Vec::new(), &mut generator(seed, "watch"));
    let (mut dream, mut blind, mut manager_goal) = (arena.mind.state.clone(), 0, None);
    let show = |inputs: &Inputs| -> Result<_> { Ok(agent.senses.show(Frame::from_inputs(inputs)?, &agent.spec)) };
    while moments.len() < most {
        let (lane, seen) = (arena.play.lanes[0].clone(), arena.mind.seen.clone());
        let words = arena.play.senses.words.as_ref();
        let goals = lane.pursuit.goals.iter().filter_map(|&goal| Some(words?.text(goal).to_owned())).collect();
        let deeds = crate::captioner::members(lane.row.deeds).map(|deed| agent.spec.deeds[deed].clone()).collect();
        let (observation, reward) = (arena.observe()?, lane.episode().reward);
        let mut moment = Moment { observation, goals, manager_goal: None, predicted: None, blind, reward, deeds };
        let step = if lane.row.last { None } else { arena.tick(agent, adviser.as_deref_mut())? };
        if let (Some(model), Some(state)) = (&agent.model, &dream) {
            let noise = Noise::new(2 * agent.config.model.latents, rng, agent.backend())?;
            let copies = agent.config.model.copy;
            moment.predicted =
                Some(show(&if copies { state.observation.clone() } else { model.decode(state, &seen)? })?);
            if let Some(goal) = step.as_ref().and_then(|step| step.goal()).filter(|_| lane.renew) {
                manager_goal = Some(show(&model.decode(&model.complete(goal, &noise)?, &seen)?)?);
            }
            blind = (blind + 1) % (agent.config.train.horizon + 1);
            let next: Option<State> = step.map(|step| model.predict(state, step.action(), &noise)).transpose()?;
            dream = if blind == 0 { arena.mind.state.clone() } else { next };
        }
        moments.push(Moment { manager_goal: manager_goal.clone(), ..moment });
        if lane.row.last {
            break;
        }
    }
    Ok(moments)
}
