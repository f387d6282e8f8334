//! Each real step as a trial, for an agent that learns its rules.

use grid_world::{EpisodeMap, Navigator};
use plan_verify::{Name, State, Trial};
use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::perception::Perception;
use crate::task::TimeStep;
use crate::{Action, Scene};

/// An action that has been taken, and the situation that it was taken in.
#[derive(Clone, Serialize, Deserialize)]
struct Attempt {
    /// The four moves count as one action, which is aimed at where it leads.
    action: usize,
    scene: Scene,
    /// The things that the agent saw within reach.
    reached: Vec<String>,
    faced: Option<String>,
}

/// What one row's next trial needs of the past.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TrialState {
    /// Of the latest observation.
    pub scene: Option<Scene>,
    /// The attempt under way. One that puts the agent to sleep lasts until it wakes.
    attempt: Option<Attempt>,
    is_slow: bool,
}

type Grid<'a> = Option<(&'a Navigator, &'a EpisodeMap)>;

/// The thing that `action` is aimed at. A tile may be misread, so the scene must have that thing next to the agent too.
fn aimed_at(grid: Grid, scene: &Scene, action: usize) -> Option<String> {
    let (navigator, map) = grid?;
    let name = Name::new(navigator.aimed_at(map, action)?);
    scene.nearby.iter().any(|(thing, distance)| *distance <= 1 && name.is(thing)).then(|| name.as_str().into())
}

/// The things of `scene` that are within `reach`. It counts a diagonal as two steps, so the agent's own view decides those.
fn within_reach(grid: Grid, scene: &Scene, reach: u32) -> Vec<String> {
    let is_seen =
        |thing: &str| grid.is_some_and(|(navigator, map)| navigator.is_within_reach(map, Name::new(thing).as_str()));
    let is_near = |(thing, distance): &&(String, u32)| *distance <= reach || *distance <= 2 * reach && is_seen(thing);
    scene.nearby.iter().filter(is_near).map(|(thing, _)| thing.clone()).collect()
}

fn state<'a>(scene: &Scene, near: impl Iterator<Item = &'a String>) -> State {
    let held = scene.vitals.iter().chain(&scene.inventory);
    let state = held.fold(State::new(), |state, (item, count)| state.with_item(item, *count));
    near.fold(state, |state, thing| state.with_nearby(thing))
}

fn grid<'a>(agent: &'a Agent, perception: &'a Perception, row: usize) -> Grid<'a> {
    agent.grounding.as_ref().map(|grounding| (&grounding.navigator, &perception.maps[row]))
}

/// The trials of a batch of episodes. It has no rows unless the agent is learning its rules from scenes.
#[derive(Clone)]
pub(super) struct TrialLog {
    pub rows: Vec<TrialState>,
    pub ended: Vec<Trial>,
}

impl TrialLog {
    pub fn new(rows: usize) -> Self {
        Self { rows: vec![TrialState::default(); rows], ended: Vec::new() }
    }

    /// Notes the last `actions`, before their outcomes are observed.
    pub fn begin(&mut self, agent: &Agent, perception: &Perception, actions: &[Action]) {
        let reach = agent.spec.conventions.reach.into();
        for (row, (own, action)) in self.rows.iter_mut().zip(actions).enumerate() {
            let &Action::Discrete(action) = action else { continue };
            let Some(scene) = own.scene.take() else { continue };
            if perception.is_asleep(agent, row) {
                own.is_slow = true;
                continue;
            }
            let grid = grid(agent, perception, row);
            let moves = grid.and_then(|(navigator, _)| navigator.moves()).filter(|moves| moves.contains(&action));
            let attempt = Attempt {
                action: moves.map_or(action, |moves| moves[0]),
                reached: within_reach(grid, &scene, reach),
                faced: aimed_at(grid, &scene, action),
                scene,
            };
            *own = TrialState { scene: None, attempt: Some(attempt), is_slow: false };
        }
    }

    /// Makes a trial of each attempt that the observed `steps` have ended.
    pub fn end(&mut self, agent: &Agent, perception: &Perception, steps: &[Option<TimeStep>]) {
        let reach = agent.spec.conventions.reach.into();
        for (row, (own, step)) in self.rows.iter_mut().zip(steps).enumerate() {
            let Some(TimeStep { scene: Some(scene), outcome, .. }) = step else { continue };
            let before = own.scene.replace(scene.clone());
            if let (Some(before), Some(outcome), true) = (before, outcome, agent.spec.is_continuous()) {
                self.ended.push(before.continuous_trial(scene, reach, outcome.deeds.clone()));
            }
            let (Some(attempt), Some(outcome)) = (own.attempt.take(), outcome) else { continue };
            if perception.is_asleep(agent, row) && (own.is_slow || outcome.deeds.is_empty()) {
                own.attempt = Some(attempt);
                continue;
            }
            let grid = grid(agent, perception, row);
            let before = state(&attempt.scene, attempt.reached.iter());
            let before = attempt.scene.achieved.iter().fold(before, |state, goal| state.with_achieved(goal));
            let after = state(scene, within_reach(grid, scene, reach).iter());
            let mut trial = Trial::new(attempt.action, before, after, outcome.deeds.clone());
            let moves = grid.and_then(|(navigator, _)| navigator.moves());
            let is_move = moves.is_some_and(|moves| moves[0] == attempt.action);
            // Crafter's reach is known to be that of its conventions.
            if !agent.spec.is_crafter() {
                trial.distances = attempt.scene.nearby;
            }
            trial.faced = attempt.faced;
            trial.faced_after = aimed_at(grid, scene, attempt.action).filter(|_| !is_move);
            trial.is_slow = own.is_slow;
            self.ended.push(trial);
        }
    }
}
