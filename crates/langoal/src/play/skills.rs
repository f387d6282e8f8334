//! The skill manager's part in setting goals.

use fused_nn::Noise;
use hier_policy::{Control, Renew};
use rand::Rng;

use super::Player;
use crate::{Result, Scene};

impl Player {
    /// Replaces the advice in `rows` by the skill manager's choice among it, the useful goals, and no goal.
    /// The `asleep` rows are offered only their own goal, so that the critic learns their values too.
    pub(super) fn choose_skills(&mut self, rows: &[usize], scenes: &[Scene], asleep: &[usize]) -> Result<()> {
        let agent = &self.agent;
        let (Some(manager), Some(domain), Some(vocabulary)) =
            (&agent.networks.skills, agent.domain(), agent.vocabulary())
        else {
            return Ok(());
        };
        // Training needs the manager's values at every step, to bootstrap from at the rollout's last.
        if rows.is_empty() && !self.trains {
            return Ok(());
        }
        let count = self.rows();
        let width = vocabulary.captions();
        let nothing = vocabulary.nothing();
        let advice: Vec<u16> = (0..count).map(|row| self.goal_caption(row)).collect();
        let mut options = vec![0f32; count * width];
        for (row, &advised) in advice.iter().enumerate() {
            options[row * width + usize::from(nothing)] = f32::from(!asleep.contains(&row));
            options[row * width + usize::from(advised)] = 1.0;
        }
        for (&row, scene) in rows.iter().zip(scenes) {
            let useful = domain.useful(&scene.state()).into_iter();
            for deed in useful.filter_map(|goal| agent.knowledge.deed(&goal.name)) {
                options[row * width + deed] = 1.0;
            }
        }
        let mut view = agent.view(self.perception.percept(), self.goal_embeddings()?, None)?;
        view.favoured =
            Some(agent.one_hot(advice.iter().map(|&goal| (goal != nothing).then_some(goal.into())), width)?);
        let mask = agent.column((0..count).map(|row| rows.contains(&row) || asleep.contains(&row)))?;
        let hide = if self.trains { agent.config.language.hide } else { 0.0 };
        let hidden = agent.column((0..count).map(|_| self.rng.random::<f32>() < hide))?;
        let mut control = Control::default();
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
