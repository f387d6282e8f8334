//! Each real step as a trial, for an agent that learns its rules.

use grid_world::{EpisodeMap, Navigator};
use plan_verify::{Name, State, Trial};
use serde::{Deserialize, Serialize};

use super::Player;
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

impl Player {
    fn grid(&self, row: usize) -> Grid<'_> {
        self.agent.grounding.as_ref().map(|grounding| (&grounding.navigator, &self.perception.maps[row]))
    }

    /// Notes the last actions, before their outcomes are observed.
    pub(super) fn begin_trials(&mut self) {
        let reach = self.agent.spec.conventions.reach.into();
        for row in 0..self.trial_states.len() {
            let scene = self.trial_states[row].scene.take();
            let (Some(scene), &Action::Discrete(action)) = (scene, &self.actions[row]) else { continue };
            let grid = self.grid(row);
            if grid.is_some_and(|(navigator, map)| navigator.is_dormant(map)) {
                self.trial_states[row].is_slow = true;
                continue;
            }
            let moves = grid.and_then(|(navigator, _)| navigator.moves()).filter(|moves| moves.contains(&action));
            let attempt = Attempt {
                action: moves.map_or(action, |moves| moves[0]),
                reached: within_reach(grid, &scene, reach),
                faced: aimed_at(grid, &scene, action),
                scene,
            };
            self.trial_states[row] = TrialState { scene: None, attempt: Some(attempt), is_slow: false };
        }
    }

    /// Makes a trial of each attempt that the observed `steps` have ended.
    pub(super) fn end_trials(&mut self, steps: &[Option<TimeStep>]) {
        for (row, step) in steps.iter().enumerate().take(self.trial_states.len()) {
            let Some(TimeStep { scene: Some(scene), outcome, .. }) = step else { continue };
            self.trial_states[row].scene = Some(scene.clone());
            let attempt = self.trial_states[row].attempt.take();
            let (Some(attempt), Some(outcome)) = (attempt, outcome) else { continue };
            let is_slow = self.trial_states[row].is_slow;
            let is_dormant = self.grid(row).is_some_and(|(navigator, map)| navigator.is_dormant(map));
            if is_dormant && (is_slow || outcome.deeds.is_empty()) {
                self.trial_states[row].attempt = Some(attempt);
            } else {
                self.trials.push(self.trial(row, attempt, scene, &outcome.deeds));
            }
        }
    }

    fn trial(&self, row: usize, attempt: Attempt, scene: &Scene, deeds: &[usize]) -> Trial {
        let reach = self.agent.spec.conventions.reach.into();
        let before = state(&attempt.scene, attempt.reached.iter());
        let before = attempt.scene.achieved.iter().fold(before, |state, goal| state.with_achieved(goal));
        let after = state(scene, within_reach(self.grid(row), scene, reach).iter());
        let mut trial = Trial::new(attempt.action, before, after, deeds.into());
        let is_move =
            self.grid(row).and_then(|(navigator, _)| navigator.moves()).is_some_and(|moves| moves[0] == attempt.action);
        trial.faced = attempt.faced;
        trial.faced_after = aimed_at(self.grid(row), scene, attempt.action).filter(|_| !is_move);
        trial.is_slow = self.trial_states[row].is_slow;
        trial
    }
}
