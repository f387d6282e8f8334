//! The skill manager, which has the last word over a guide's goals.

use fused_nn::Noise;
use hier_policy::{ActOptions, Choice, Renew};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::{GoalSource, Request, Situation};
use crate::Result;
use crate::prior::one_hot;

/// What the skill manager has to choose from at one step.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Offer {
    /// For each row: the guide's goals, or else those in force.
    advice: Vec<Vec<u16>>,
    /// For each row, the captions on offer, or `None` if it does not choose.
    options: Vec<Option<Vec<u16>>>,
}

/// The skill manager's offer and choice at the latest observation. An agent without one has neither.
#[derive(Clone, Default)]
pub(crate) struct SkillChoice {
    pub offer: Option<Offer>,
    pub choice: Option<Choice>,
}

impl SkillChoice {
    /// Replaces the advice of `inner` by the manager's choice among it, the useful goals, and no goal.
    pub fn around(&mut self, mut inner: impl GoalSource) -> impl GoalSource {
        move |requests: &mut Vec<Request>, now: &mut Situation| {
            inner.set_goals(requests, now)?;
            *self = Self { offer: offer(requests, now), choice: None };
            self.choose(now)
        }
    }

    /// Lets the manager choose from the latest offer, also if it has done so before.
    pub fn choose(&mut self, now: &mut Situation) -> Result<()> {
        let agent = &*now.agent;
        let (Some(manager), Some(offer), Some(vocabulary)) = (&agent.networks.skills, &self.offer, agent.vocabulary())
        else {
            return Ok(());
        };
        let backend = agent.backend();
        let rows = offer.advice.len();
        let width = vocabulary.captions();
        let nothing = vocabulary.nothing();
        let threshold = now.tracker.rules.threshold;
        let caption = |goals: &Vec<u16>| agent.knowledge.caption_of(*goals.first().unwrap_or(&nothing), threshold);
        let advised: Vec<u16> = offer.advice.iter().map(caption).collect();
        let mut offered = vec![0f32; rows * width];
        for ((row, options), advised) in offered.chunks_mut(width).zip(&offer.options).zip(&advised) {
            options.iter().flatten().chain([advised]).for_each(|&goal| row[usize::from(goal)] = 1.0);
        }

        let embeddings = offer.advice.iter().flat_map(|goals| vocabulary.summary(goals)).collect();
        let mut view = agent.chooser_view(now.perception.percept(), Some(backend.matrix(embeddings, rows)?))?;
        let advised = advised.iter().map(|&goal| (goal != nothing).then_some(goal.into()));
        view.action_priors = vec![one_hot(backend, advised, width)?];
        let chooses = agent.column(offer.options.iter().map(Option::is_some))?;
        let hide = if now.protocol.trains { agent.config.language.hide } else { 0.0 };
        let hidden = agent.column((0..rows).map(|_| now.rng.random::<f32>() < hide))?;
        let mut options = ActOptions::default();
        options.renew = Renew::Rows(&chooses);
        options.hide_guide = Some(&hidden);
        options.guidance_scale = now.protocol.guidance_scale;
        let noise = Noise::new(rows, now.rng, backend)?;
        let choice = manager.choose(&view, &backend.matrix(offered, rows)?, options, &noise)?;

        for (row, goal) in choice.goals()?.into_iter().enumerate() {
            if let Some(goal) = goal.map(|goal| goal as u16) {
                now.tracker.set_goals(row, if goal == nothing { Vec::new() } else { vec![goal] });
            }
        }
        self.choice = Some(choice);
        Ok(())
    }
}

/// A row that keeps its goal is offered only that, so that the critic learns its value too.
fn offer(requests: &[Request], now: &Situation) -> Option<Offer> {
    let agent = &*now.agent;
    agent.networks.skills.as_ref()?;
    let (domain, vocabulary) = agent.domain().zip(agent.vocabulary())?;
    // Training needs the manager's values at every step, to bootstrap from at the rollout's last.
    if !now.protocol.trains && requests.iter().all(|request| request.scene.is_none()) {
        return None;
    }
    let mut options = vec![None; now.steps.len()];
    for Request { row, scene, keeps_goal } in requests {
        let useful = scene.as_ref().map(|scene| domain.useful(&scene.state()));
        let deeds = useful.map(|goals| goals.into_iter().filter_map(|goal| agent.knowledge.deed(&goal.name)));
        let captions = deeds.map(|deeds| deeds.map(|deed| deed as u16).chain([vocabulary.nothing()]).collect());
        options[*row] = captions.or(keeps_goal.then(Vec::new));
    }
    Some(Offer { advice: (0..options.len()).map(|row| now.tracker.goals(row).into()).collect(), options })
}
