//! The one way in which goals are set.

use fused_nn::Generator;

use super::GoalTracker;
use crate::agent::Agent;
use crate::perception::Perception;
use crate::task::TimeStep;
use crate::{Result, Scene};

/// Sets goals, in [`Situation::tracker`]. A wrapper answers some requests or changes them, and passes them on.
pub(crate) trait GoalSource {
    fn set_goals(&mut self, requests: &mut Vec<Request>, now: &mut Situation) -> Result<()>;
}

impl<F: FnMut(&mut Vec<Request>, &mut Situation) -> Result<()>> GoalSource for F {
    fn set_goals(&mut self, requests: &mut Vec<Request>, now: &mut Situation) -> Result<()> {
        self(requests, now)
    }
}

/// A row whose segment has ended.
pub(crate) struct Request {
    pub row: usize,
    /// What a guide is to be shown, if there is a scene.
    pub scene: Option<Scene>,
    /// A sleeping agent keeps its goal. One that takes longer than a segment could otherwise be replaced before it is
    /// rewarded, and the worker would unlearn it.
    pub keeps_goal: bool,
}

/// How an agent plays, and what it may take from its environment.
#[derive(Clone, Copy, Default)]
pub(crate) struct Protocol {
    pub trains: bool,
    /// Deeds are those that the agent's v_inv names, and not those that the environment reports.
    pub own_deeds: bool,
    /// Scenes are those that the agent perceives, and not those that the environment gives.
    pub own_scenes: bool,
    /// λ of classifier-free guidance.
    pub guidance_scale: f32,
    pub greedy: bool,
}

/// What a [`GoalSource`] may read and change.
pub(crate) struct Situation<'a> {
    /// Its vocabulary takes in new goals.
    pub agent: &'a mut Agent,
    pub perception: &'a Perception,
    pub tracker: &'a mut GoalTracker,
    /// The latest steps. It is empty between an observation and the next.
    pub steps: &'a [Option<TimeStep>],
    pub protocol: Protocol,
    pub rng: &'a mut Generator,
}

impl Situation<'_> {
    /// The rows that have a step, each with it.
    pub fn live_rows(steps: &[Option<TimeStep>]) -> impl Iterator<Item = (usize, &TimeStep)> {
        steps.iter().enumerate().filter_map(|(row, step)| Some((row, step.as_ref()?)))
    }

    /// A request for each row in which a segment begins.
    pub fn requests(&self) -> Vec<Request> {
        let due = Self::live_rows(self.steps).filter(|(row, step)| self.tracker.renews(*row) && !step.is_last());
        let request = |(row, _)| {
            let keeps_goal = !self.tracker.goals(row).is_empty() && self.perception.is_asleep(self.agent, row);
            Request { row, scene: if keeps_goal { None } else { self.scene(row) }, keeps_goal }
        };
        due.map(request).collect()
    }

    /// The scene of `row`: the environment's, or else the one that the agent perceives. Its map corrects either.
    pub fn scene(&self, row: usize) -> Option<Scene> {
        let given = self.steps.get(row).and_then(|step| step.as_ref()?.scene.as_ref());
        let mut scene = given.filter(|_| !self.protocol.own_scenes).cloned().or_else(|| self.perceived_scene(row))?;
        if let Some(grounding) = &self.agent.grounding {
            grounding.correct_scene(&self.agent.knowledge, &self.perception.maps[row], &mut scene);
        }
        Some(scene)
    }

    fn perceived_scene(&self, row: usize) -> Option<Scene> {
        let grounding = self.agent.grounding.as_ref().filter(|_| self.agent.reads_own_scenes())?;
        let mut scene = grounding.read_scene(&self.perception.maps[row]);
        let done = self.tracker.state.rows[row].done;
        for (deed, name) in self.agent.spec.deeds.iter().enumerate() {
            let goals = if done >> deed & 1 == 1 { &mut scene.achieved } else { &mut scene.unreached };
            goals.push(name.replace('_', " "));
        }
        Some(scene)
    }
}
