//! The skill manager's part in setting goals.

use fused_nn::Noise;
use hier_policy::{ActOptions, Renew};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::Player;
use crate::{Result, Scene};

/// What the skill manager has to choose from at one step.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Offer {
    /// For each row: the guide's goals, or else those in force.
    advice: Vec<Vec<u16>>,
    /// For each row, the captions on offer, or `None` if it does not choose.
    options: Vec<Option<Vec<u16>>>,
}

impl Player {
    /// Replaces the advice in `rows` by the skill manager's choice among it, the useful goals, and no goal.
    /// The rows that are `asleep` are offered only their own goal, so that the critic learns their values too.
    pub(super) fn offer_skills(&mut self, rows: &[usize], scenes: &[Scene], asleep: &[usize]) -> Result<()> {
        let agent = &self.agent;
        let (Some(_), Some(domain), Some(vocabulary)) = (&agent.networks.skills, agent.domain(), agent.vocabulary())
        else {
            return Ok(());
        };
        // Training needs the manager's values at every step, to bootstrap from at the rollout's last.
        if rows.is_empty() && !self.trains {
            return Ok(());
        }
        let mut options = vec![None; self.rows()];
        for (&row, scene) in rows.iter().zip(scenes) {
            let useful = domain.useful(&scene.state()).into_iter().filter_map(|goal| agent.knowledge.deed(&goal.name));
            options[row] = Some(useful.map(|deed| deed as u16).chain([vocabulary.nothing()]).collect());
        }
        asleep.iter().for_each(|&row| options[row] = Some(Vec::new()));
        let advice = (0..self.rows()).map(|row| self.goals.goals(row).into()).collect();
        self.offer = Some(Offer { advice, options });
        self.choose_skills()
    }

    /// Lets the skill manager choose from the latest offer, also if it has done so before.
    pub(super) fn choose_skills(&mut self) -> Result<()> {
        let agent = &self.agent;
        let (Some(manager), Some(offer), Some(vocabulary)) = (&agent.networks.skills, &self.offer, agent.vocabulary())
        else {
            return Ok(());
        };
        let count = self.rows();
        let width = vocabulary.captions();
        let nothing = vocabulary.nothing();
        let caption = |goals: &Vec<u16>| {
            agent.knowledge.caption_of(*goals.first().unwrap_or(&nothing), self.goals.rules.threshold)
        };
        let advised: Vec<u16> = offer.advice.iter().map(caption).collect();
        let mut options = vec![0f32; count * width];
        for ((row, offered), advised) in options.chunks_mut(width).zip(&offer.options).zip(&advised) {
            offered.iter().flatten().chain([advised]).for_each(|&goal| row[usize::from(goal)] = 1.0);
        }
        let embeddings = offer.advice.iter().flat_map(|goals| vocabulary.summary(goals)).collect();
        let mut view = agent.view(self.perception.percept(), Some(agent.backend().matrix(embeddings, count)?), None)?;
        view.action_priors =
            vec![agent.one_hot(advised.iter().map(|&goal| (goal != nothing).then_some(goal.into())), width)?];
        let mask = agent.column(offer.options.iter().map(Option::is_some))?;
        let hide = if self.trains { agent.config.language.hide } else { 0.0 };
        let hidden = agent.column((0..count).map(|_| self.rng.random::<f32>() < hide))?;
        let mut control = ActOptions::default();
        control.renew = Renew::Rows(&mask);
        control.hide_guide = Some(&hidden);
        control.guidance_scale = self.guidance_scale;
        let noise = Noise::new(count, &mut self.rng, agent.backend())?;
        let choice = manager.choose(&view, &agent.backend().matrix(options, count)?, control, &noise)?;
        for (row, goal) in choice.goals()?.into_iter().enumerate() {
            if let Some(goal) = goal.map(|goal| goal as u16) {
                self.goals.set_goals(row, if goal == nothing { Vec::new() } else { vec![goal] });
            }
        }
        self.choice = Some(choice);
        Ok(())
    }
}
