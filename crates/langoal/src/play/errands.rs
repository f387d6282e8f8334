//! Following missions on a grid of things with attributes.

use std::collections::BTreeMap;

use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::Player;
use crate::guide::{Wish, clauses};
use crate::missions::{Aim, Errand, Grasp, Hand, Means, Methods, Phrasebook, trial};
use crate::task::TimeStep;
use crate::{Action, Result};

/// How many interpreted clauses are remembered.
const MOST_CLAUSES: usize = 4096;
/// A deed that has never been done is tried so often at each class of thing in an episode.
const MOST_TRIES: u8 = 6;

pub(super) type Interpreted = BTreeMap<String, Option<Errand>>;

/// What is left of an [`Aim`] to judge the next step by.
#[derive(Clone, Serialize, Deserialize)]
struct Attempt {
    deed: Option<usize>,
    class: u8,
    /// The cell, from the episode's start.
    place: (isize, isize),
    has_arrived: bool,
    ends_errand: bool,
}

/// One episode's mission.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ErrandState {
    mission: String,
    errands: Vec<Errand>,
    /// The index of the errand in hand. If the episode outlasts the last, they are all done again.
    next: usize,
    /// The deeds and classes of the goals that have paid.
    reached: Vec<(Option<usize>, u8)>,
    hunch: Hand,
    tries: BTreeMap<u8, u8>,
    grasp: Grasp,
    attempt: Option<Attempt>,
}

impl Player {
    /// Judges each row's latest step by its goal, and sets the next.
    pub(super) fn run_errands(&mut self, steps: &[Option<TimeStep>]) -> Result<()> {
        let methods =
            Methods::new(&self.agent.spec, &self.agent.knowledge, |deed| self.experiments.contains_key(&deed));
        for (row, step) in steps.iter().enumerate() {
            let Some(step) = step else { continue };
            self.advance_orders(row, step);
            self.judge_errand(row, step);
            if step.is_last() {
                continue;
            }
            let order =
                self.order(row).zip(self.agent.vocabulary()).map(|(order, vocabulary)| vocabulary.text(order.id));
            let mission = order.or(step.scene.as_ref().map(|scene| scene.mission.as_str()));
            if let Some(mission) = mission.filter(|&mission| mission != self.errands[row].mission).map(String::from) {
                self.errands[row].errands = self.read_mission(&mission)?;
                self.errands[row].mission = mission;
                self.errands[row].next = 0;
            }
            self.take_aim(row, &methods);
        }
        Ok(())
    }

    /// The errands of the clauses that are in the task's words. If none is, each clause means what the language model
    /// says, or else the phrase with the most similar embedding.
    pub(super) fn read_mission(&mut self, mission: &str) -> Result<Vec<Errand>> {
        let spec = self.agent.spec.clone();
        let phrasebook = Phrasebook::new(&spec);
        let clauses = clauses(mission);
        let mut errands: Vec<Errand> = clauses.iter().filter_map(|clause| phrasebook.read(clause)).collect();
        if !errands.is_empty() {
            return Ok(errands);
        }
        for clause in clauses {
            if !self.interpreted.contains_key(&clause) {
                let errand =
                    phrasebook.interpret(&clause, |phrases| self.nearest_meaning(Wish::new(&clause, phrases)))?;
                if self.interpreted.len() == MOST_CLAUSES {
                    self.interpreted.clear();
                }
                self.interpreted.insert(clause.clone(), errand);
            }
            errands.extend(self.interpreted[&clause].clone());
        }
        Ok(errands)
    }

    fn nearest_meaning(&self, mut wish: Wish) -> Result<Option<usize>> {
        wish.may_be_refused = false;
        if let Some(goal) = self.read_wish(wish)? {
            return Ok(Some(goal));
        }
        let cosines = wish.with_encoder(self.encoder()).cosines()?.unwrap_or_default();
        Ok((0..cosines.len()).max_by(|&a, &b| cosines[a].total_cmp(&cosines[b])))
    }

    /// Makes a trial of the step, and pays r_LLM if it has reached the goal for the first time in the episode.
    fn judge_errand(&mut self, row: usize, step: &TimeStep) {
        let Some(grounding) = &self.agent.grounding else { return };
        let map = &self.perception.maps[row];
        let grasp = Grasp { faced: grounding.navigator.faced(map), carried: grounding.navigator.carried(map) };
        let state = &mut self.errands[row];
        let (Some(outcome), &Action::Discrete(action)) = (&step.outcome, &self.actions[row]) else {
            let hunch = [Hand::Anything, Hand::Free, Hand::Matching(None)].choose(&mut self.rng).cloned();
            *state = ErrandState { grasp, hunch: hunch.unwrap_or_default(), ..ErrandState::default() };
            return;
        };
        let before = std::mem::replace(&mut state.grasp, grasp);
        if self.trains && self.agent.config.learns_rules() {
            self.trials.push(trial(&self.agent.spec, before, action, grasp, &outcome.deeds));
        }
        let Some(attempt) = state.attempt.take() else { return };
        let is_faced = map.relative_to_start(grounding.navigator.ahead(map)) == attempt.place;
        let has_changed = attempt.has_arrived && grasp != before;
        let is_reached = match attempt.deed {
            // Steps need report no deeds once training is over.
            Some(deed) => {
                is_faced && has_changed && (outcome.deeds.contains(&deed) || !self.trains && outcome.deeds.is_empty())
            }
            None => is_faced,
        };
        if !is_reached {
            return;
        }
        if !state.reached.contains(&(attempt.deed, attempt.class)) {
            state.reached.push((attempt.deed, attempt.class));
            self.tracked[row].reward = 1.0;
        }
        if attempt.ends_errand {
            state.next = (state.next + 1) % state.errands.len().max(1);
            if state.next == 0 {
                self.finish_order(row);
            }
        }
    }

    /// Sets the goal of `row`, and its bearing.
    fn take_aim(&mut self, row: usize, methods: &Methods) {
        let Some(grounding) = &self.agent.grounding else { return };
        let navigator = &grounding.navigator;
        let map = &self.perception.maps[row];
        let state = &mut self.errands[row];
        let given_up: Vec<u8> =
            state.tries.iter().filter(|(_, tries)| **tries >= MOST_TRIES).map(|(class, _)| *class).collect();
        let means =
            Means { given_up: &given_up, cells: &self.agent.spec.cells, methods, navigator, map, hunch: &state.hunch };
        let aim = match state.errands.get(state.next) {
            Some(errand) => means.towards(errand),
            None => means.nearest_new(&state.reached),
        };
        let tried = aim.as_ref().filter(|aim| aim.is_experiment && navigator.has_arrived(map, &aim.route));
        if let Some(class) = tried.and_then(|aim| aim.class) {
            let tries = state.tries.entry(class).or_default();
            *tries = tries.saturating_add(1);
        }
        let favoured = |aim: &Aim| match aim.deed {
            Some(_) if navigator.has_arrived(map, &aim.route) => aim.action,
            _ => navigator.step_along(map, &aim.route, grounding.options),
        };
        self.bearings[row] = (aim.as_ref().map(|aim| aim.route.pointer), aim.as_ref().and_then(favoured));
        state.attempt = aim.as_ref().and_then(|aim| {
            Some(Attempt {
                deed: aim.deed,
                class: aim.class?,
                place: map.relative_to_start(aim.route.end),
                has_arrived: navigator.has_arrived(map, &aim.route),
                ends_errand: aim.ends_errand,
            })
        });
        let Some(vocabulary) = &mut self.agent.knowledge.vocabulary else { return };
        let goal =
            aim.map(|aim| vocabulary.alias(&aim.text, aim.deed.map_or(vocabulary.nothing(), |deed| deed as u16)));
        if self.goals.goals(row) != goal.as_slice() {
            self.goals.set_goals(row, goal.into_iter().collect());
        }
    }
}
