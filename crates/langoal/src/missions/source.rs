//! Missions as a source of goals.

use std::collections::BTreeMap;

use fused_nn::Generator;
use plan_verify::{Trial, english};
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::{Hand, HandState, Instruction, Means, Methods, Phrasebook, Subgoal, trial};
use crate::goals::{Experiments, GoalSource, Orders, Reader, Request, Situation};
use crate::guide::{FreeFormGoal, clauses};
use crate::prior::GoalDirection;
use crate::task::{Spec, TimeStep};
use crate::{Action, Error, Result};

/// How many interpreted clauses are remembered.
const MOST_CLAUSES: usize = 4096;
/// The most bytes of an order, which a vocabulary must hold whole, and of a scene's mission.
const LONGEST_ORDER: usize = 256;
const LONGEST_MISSION: usize = 4096;
/// A deed that has never been done is tried so often at each class of thing under one hypothesis.
const MOST_TRIES: u8 = 6;
/// The steps that a hypothesis is kept for. A long episode would otherwise test only one.
const HYPOTHESIS_STEPS: u32 = 100;

/// What is left of a [`Subgoal`] to judge the next step by.
#[derive(Clone, Serialize, Deserialize)]
struct Attempt {
    deed: Option<usize>,
    class: u8,
    /// The cell, from the episode's start.
    place: (isize, isize),
    has_arrived: bool,
    #[serde(rename = "ends_errand")]
    ends_instruction: bool,
}

/// One episode's mission.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct MissionState {
    mission: String,
    #[serde(rename = "errands")]
    instructions: Vec<Instruction>,
    /// The index of the instruction in hand. If the episode outlasts the last, they are all done again.
    next: usize,
    /// The deeds and classes of the goals that have been rewarded.
    reached: Vec<(Option<usize>, u8)>,
    #[serde(rename = "hunch")]
    hypothesis: Hand,
    tries: BTreeMap<u8, u8>,
    #[serde(default)]
    steps: u32,
    #[serde(rename = "grasp")]
    hand: HandState,
    attempt: Option<Attempt>,
}

/// The missions of a batch of episodes. It has no rows unless the agent follows missions.
#[derive(Clone)]
pub(crate) struct Missions {
    pub rows: Vec<MissionState>,
    pub directions: Vec<GoalDirection>,
    /// The steps so far, for an agent that learns its rules.
    pub trials: Vec<Trial>,
    /// By the clause, and whether it was part of an order.
    interpreted: BTreeMap<(String, bool), Instruction>,
}

impl Missions {
    pub fn new(rows: usize) -> Self {
        Self {
            rows: vec![MissionState::default(); rows],
            directions: vec![GoalDirection::default(); rows],
            trials: Vec::new(),
            interpreted: BTreeMap::new(),
        }
    }

    /// Judges each row's latest step, which `actions` led to, and sets the next goal of its order or its scene's
    /// mission. It needs no requests, as the way there is planned anew at every step.
    pub fn source(
        &mut self,
        orders: &mut Orders,
        experiments: &Experiments,
        reader: Reader,
        actions: &[Action],
    ) -> impl GoalSource {
        move |_: &mut Vec<Request>, now: &mut Situation| {
            let methods = Methods::new(&now.agent.spec, &now.agent.knowledge, |deed| experiments.is_guess(deed));
            for (row, step) in Situation::live_rows(now.steps) {
                if self.judge(row, step, &actions[row], now) {
                    orders.finish(row);
                }
                if step.is_last() {
                    continue;
                }
                let order = orders.in_force(row).zip(now.agent.vocabulary()).map(|(order, own)| own.text(order.id));
                let mission = order.or(step.scene.as_ref().map(|scene| scene.mission.as_str()));
                if let Some(mission) = mission.filter(|&mission| mission != self.rows[row].mission) {
                    self.rows[row].instructions = self.read(mission, order.is_some(), &now.agent.spec, reader)?;
                    self.rows[row].mission = mission.into();
                    self.rows[row].next = 0;
                }
                self.set_subgoal(row, &methods, now);
            }
            Ok(())
        }
    }

    /// The instruction of each clause: by the task's words if they account for all of it, or else by a model. The
    /// mission is refused if one cannot be read.
    ///
    /// No instruction says what not to do. So an order must have no negated clause, while in a scene's mission one such
    /// as "avoid the lava" is left to the reward.
    pub fn read(&mut self, mission: &str, is_order: bool, spec: &Spec, reader: Reader) -> Result<Vec<Instruction>> {
        let (kind, longest) = if is_order { ("order", LONGEST_ORDER) } else { ("mission", LONGEST_MISSION) };
        let refusal =
            |reason: String| Error::Config(format!("the {kind} {:?} is refused: {reason}", format!("{mission:.80}")));
        if mission.len() > longest {
            return Err(refusal(format!("it is over {longest} bytes")));
        }
        let phrasebook = Phrasebook::new(spec);
        let (negated, asked): (Vec<_>, Vec<_>) = clauses(mission).into_iter().partition(|clause| is_negated(clause));
        if let Some(clause) =
            negated.iter().find(|clause| is_order || asked.is_empty() && phrasebook.things_in(clause) > 0)
        {
            return Err(refusal(format!("{clause:?} is negated")));
        }
        if is_order && asked.is_empty() {
            return Err(refusal("it is empty".into()));
        }
        let read = |clause: String| {
            let key = (clause, is_order);
            let clause = &key.0;
            let by_words = phrasebook.read(clause).or_else(|| phrasebook.purpose(clause).filter(|_| !is_order));
            if let Some(known) = by_words.or_else(|| self.interpreted.get(&key).cloned()) {
                return Ok(known);
            }
            // An encoder always finds some meaning, so of an order it may choose only the verb.
            let is_sure = !is_order || phrasebook.lacks_only_the_verb(clause);
            let meant = match is_sure || phrasebook.things_in(clause) <= 1 {
                true => phrasebook.interpret(clause, |phrases| nearest_meaning(clause, phrases, is_sure, reader))?,
                false => None,
            };
            let meant = meant.ok_or_else(|| {
                refusal(format!("{clause:?} is not a verb and a thing in the task's words, and no model has read it"))
            })?;
            if self.interpreted.len() == MOST_CLAUSES {
                self.interpreted.clear();
            }
            self.interpreted.insert(key, meant.clone());
            Ok(meant)
        };
        asked.into_iter().map(read).collect()
    }

    /// Makes a trial of the step, and gives r_LLM if it has reached the goal for the first time in the episode.
    /// It returns whether that ends the mission.
    fn judge(&mut self, row: usize, step: &TimeStep, action: &Action, now: &mut Situation) -> bool {
        let Some(grounding) = &now.agent.grounding else { return false };
        let map = &now.perception.maps[row];
        let hand = HandState { faced: grounding.navigator.faced(map), carried: grounding.navigator.carried(map) };
        let state = &mut self.rows[row];
        let (Some(outcome), &Action::Discrete(action)) = (&step.outcome, action) else {
            *state = MissionState { hand, hypothesis: hypothesis(now.rng), ..MissionState::default() };
            return false;
        };
        state.steps += 1;
        if state.steps.is_multiple_of(HYPOTHESIS_STEPS) {
            state.hypothesis = hypothesis(now.rng);
            state.tries.clear();
        }
        let trains = now.protocol.trains;
        let before = std::mem::replace(&mut state.hand, hand);
        if trains && now.agent.config.learns_rules() {
            self.trials.push(trial(&now.agent.spec, before, action, hand, &outcome.deeds));
        }
        let Some(attempt) = state.attempt.take() else { return false };
        let is_faced = map.relative_to_start(grounding.navigator.ahead(map)) == attempt.place;
        let has_changed = attempt.has_arrived && hand != before;
        // Steps need report no deeds once training is over.
        let is_done = |deed| has_changed && (outcome.deeds.contains(&deed) || !trains && outcome.deeds.is_empty());
        if !(is_faced && attempt.deed.is_none_or(is_done)) {
            return false;
        }
        if !state.reached.contains(&(attempt.deed, attempt.class)) {
            state.reached.push((attempt.deed, attempt.class));
            now.tracker.latest[row].reward = 1.0;
        }
        if attempt.ends_instruction {
            state.next = (state.next + 1) % state.instructions.len().max(1);
        }
        attempt.ends_instruction && state.next == 0
    }

    /// Sets the goal of `row`, and its direction.
    fn set_subgoal(&mut self, row: usize, methods: &Methods, now: &mut Situation) {
        let Some(grounding) = &now.agent.grounding else { return };
        let navigator = &grounding.navigator;
        let map = &now.perception.maps[row];
        let state = &mut self.rows[row];
        let given_up: Vec<u8> =
            state.tries.iter().filter(|(_, tries)| **tries >= MOST_TRIES).map(|(class, _)| *class).collect();
        let cells = &now.agent.spec.cells;
        let means = Means { given_up: &given_up, cells, methods, navigator, map, hypothesis: &state.hypothesis };
        let subgoal = match state.instructions.get(state.next) {
            Some(instruction) => means.towards(instruction),
            None => means.nearest_new(&state.reached),
        };
        let subgoal = subgoal.as_ref();
        let has_arrived = subgoal.is_some_and(|subgoal| navigator.has_arrived(map, &subgoal.route));
        if let Some(class) = subgoal.filter(|own| own.is_experiment && has_arrived).and_then(|own| own.class) {
            let tries = state.tries.entry(class).or_default();
            *tries = tries.saturating_add(1);
        }
        let action = |subgoal: &Subgoal| match subgoal.deed {
            Some(_) if has_arrived => subgoal.action,
            _ => navigator.step_along(map, &subgoal.route, grounding.options),
        };
        self.directions[row] = (subgoal.map(|subgoal| subgoal.route.pointer), subgoal.and_then(action));
        state.attempt = subgoal.and_then(|subgoal| {
            Some(Attempt {
                deed: subgoal.deed,
                class: subgoal.class?,
                place: map.relative_to_start(subgoal.route.end),
                has_arrived,
                ends_instruction: subgoal.ends_instruction,
            })
        });
        let Some(vocabulary) = &mut now.agent.knowledge.vocabulary else { return };
        let nothing = vocabulary.nothing();
        let goal = subgoal.map(|own| vocabulary.alias(&own.text, own.deed.map_or(nothing, |deed| deed as u16)));
        if now.tracker.goals(row) != goal.as_slice() {
            now.tracker.set_goals(row, goal.into_iter().collect());
        }
    }
}

fn hypothesis(rng: &mut Generator) -> Hand {
    [Hand::Anything, Hand::Free, Hand::Matching(None)].choose(rng).cloned().unwrap_or_default()
}

fn is_negated(clause: &str) -> bool {
    english::tokens(clause).iter().any(|token| english::NEGATIONS.has(token))
}

/// Which of `phrases` a clause means: by the language model or, if it `is_sure` to mean one, by their embeddings.
fn nearest_meaning(clause: &str, phrases: &[String], is_sure: bool, reader: Reader) -> Result<Option<usize>> {
    let mut text = FreeFormGoal::new(clause, phrases);
    text.may_be_refused = !is_sure;
    match reader.read(text)? {
        None if is_sure => {
            let cosines = text.with_encoder(reader.encoder()).cosines()?.unwrap_or_default();
            Ok((0..cosines.len()).max_by(|&a, &b| cosines[a].total_cmp(&cosines[b])))
        }
        goal => Ok(goal),
    }
}
