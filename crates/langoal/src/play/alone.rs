//! Play from observations alone: the agent reads its own scenes, judges its own goals and chooses the next.

use candle_core::Device;
use rand::Rng;

use super::Player;
use crate::guide::{GuideBuilder, GuideConfig, GuideKind};
use crate::{Error, Result, Scene};

impl Player {
    /// Lets the agent play with no guide, scenes or deeds from outside. It builds each scene from its percept, ends a goal
    /// when its v_inv names it, and takes the nearest goal that is useful under the rules that it believes.
    pub fn on_its_own(self) -> Result<Self> {
        let Some(rules) = self.agent.knowledge.rules().filter(|_| self.agent.can_play_alone()) else {
            return Err(Error::Config(
                "this agent cannot play from observations alone: that takes a guided agent with a world model and the \
                 recall of deeds, on a grid with a domain, which has learned in training to read its scenes"
                    .into(),
            ));
        };
        let mut config = GuideConfig::default();
        config.kind = GuideKind::Nearest;
        let guide = GuideBuilder::new(rules.clone()).build(&config, self.rng.clone().random(), &Device::Cpu)?;
        let encoder = self.guide.as_ref().and_then(|guide| guide.encoder.clone());
        let mut player = self.with_own_judgement().with_guide(guide, encoder);
        player.reads_own_scenes = true;
        Ok(player)
    }

    /// Whether its steps must come with scenes.
    pub(crate) fn needs_scenes(&self) -> bool {
        self.guide.is_some() && !self.reads_own_scenes
    }

    /// The scene of `row` as the agent perceives it.
    pub(super) fn own_scene(&self, row: usize) -> Scene {
        let mut scene = Scene::default();
        if let Some(grounding) = &self.agent.grounding {
            let map = &self.perception.maps[row];
            [scene.vitals, scene.inventory] = grounding.navigator.counts(map);
            scene.nearby = grounding.navigator.nearby(map);
        }
        let done = self.goals.state.rows[row].done;
        for (deed, name) in self.agent.spec.deeds.iter().enumerate() {
            let goals = if done >> deed & 1 == 1 { &mut scene.achieved } else { &mut scene.unreached };
            goals.push(name.replace('_', " "));
        }
        scene
    }
}
