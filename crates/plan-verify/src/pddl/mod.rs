//! Checking plans against a task written in PDDL.
//!
//! STRIPS and ADL are read, with action costs. Anything else is refused by name. A step is checked by putting its
//! objects into its action, so the task is never grounded for that.
//!
//! ```
//! use plan_verify::pddl::Task;
//!
//! let domain = "(define (domain lamps)
//!     (:predicates (plugged ?lamp) (lit ?lamp))
//!     (:action plug-in :parameters (?lamp) :effect (plugged ?lamp))
//!     (:action light :parameters (?lamp) :precondition (plugged ?lamp) :effect (lit ?lamp)))";
//! let problem = "(define (problem evening) (:domain lamps) (:objects desk hall) (:init) (:goal (lit desk)))";
//! let task = Task::parse(domain, problem)?;
//!
//! let hasty = task.check_plan(["(light desk)"]);
//! assert_eq!(hasty.steps[0].explain(), "need (plugged desk)");
//! assert!(task.check_plan(["Plug in the desk lamp.", "(light desk)"]).solved);
//! # Ok::<(), plan_verify::Error>(())
//! ```
//!
#![doc = include_str!("plans.md")]

mod evaluate;
mod formula;
mod ground;
mod layout;
mod plan;
mod read;
mod roles;
mod sentence;
mod sexpr;
mod step;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::evaluate::Evaluator;
use self::formula::{Condition, Effect};
pub use self::plan::PlanChecker;
use self::step::{Call, Vocabulary};
use crate::{CorrectionConfig, Corrector, Error, Reason, Verdict, loose};

/// A PDDL domain and one of its problems. Clones share them.
#[derive(Clone, Debug)]
pub struct Task {
    model: Arc<Model>,
    vocabulary: Arc<Vocabulary>,
}

/// The facts that hold at one point of a plan. It has a meaning only for the [`Task`] that it came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    facts: HashSet<Fact>,
}

/// The verdict on a whole plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanVerdict {
    /// The verdict on each step. Each sees what the earlier ones left, and a rejected step changes nothing.
    pub steps: Vec<Verdict>,
    /// What the problem's goal lacks at the end.
    pub unmet: Vec<Reason>,
    /// Whether every step can be taken and the goal holds at the end.
    pub solved: bool,
    /// `total-cost` after the steps that can be taken, if the domain has action costs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

/// A predicate's or a function's index, and then the indices of its objects.
type Fact = Vec<usize>;

/// Things that are declared by name, in the order of their declaration.
#[derive(Debug)]
struct Declared<T> {
    names: Vec<String>,
    values: Vec<T>,
    index: HashMap<String, usize>,
    /// The length of all the names together.
    bytes: usize,
}

#[derive(Debug)]
struct Parameter {
    name: String,
    /// An object must have one of these types.
    types: Vec<usize>,
}

#[derive(Debug)]
struct Action {
    parameters: Vec<Parameter>,
    precondition: Vec<Condition>,
    effect: Vec<Effect>,
}

/// What a quantifier's variable ranges over.
#[derive(Debug)]
struct Range {
    types: Vec<usize>,
    objects: Vec<usize>,
}

/// A domain and a problem, with indices in place of names.
#[derive(Debug, Default)]
struct Model {
    domain: String,
    /// For each type, itself and all its supertypes.
    types: Declared<BTreeSet<usize>>,
    /// For each constant and object, the types that it is declared with.
    objects: Declared<Vec<usize>>,
    /// For each predicate, its number of arguments.
    predicates: Declared<usize>,
    /// The same for functions.
    functions: Declared<usize>,
    actions: Declared<Action>,
    /// Each is named as its type is written.
    ranges: Declared<Range>,
    /// The objects that actions name and the problem has to declare, each with the place of its first use.
    undeclared: Vec<(usize, String)>,
    /// Whether some action increases `total-cost`.
    has_costs: bool,
    init: State,
    /// The functions' values in the initial state.
    values: HashMap<Fact, f64>,
    goal: Vec<Condition>,
}

impl Task {
    /// The most terms that are evaluated for one step, one goal or one list of feasible steps. Only quantifiers and
    /// grounding can reach it.
    pub const MAX_WORK: usize = 20_000_000;

    /// Reads a domain file and a problem file of up to 16 MiB each.
    pub fn load(domain: impl AsRef<Path>, problem: impl AsRef<Path>) -> Result<Self, Error> {
        let model = loose::load(domain.as_ref(), read::MAX_BYTES, read::domain)?;
        loose::load(problem.as_ref(), read::MAX_BYTES, |text| read::problem(text, model)).map(Self::new)
    }

    /// Reads a domain and a problem from their texts.
    pub fn parse(domain: &str, problem: &str) -> Result<Self, Error> {
        read::problem(problem, read::domain(domain)?).map(Self::new)
    }

    fn new(model: Model) -> Self {
        Self { vocabulary: Arc::new(Vocabulary::new(&model)), model: Arc::new(model) }
    }

    /// The problem's initial state.
    pub fn initial_state(&self) -> State {
        self.model.init.clone()
    }

    /// The facts of `state` as PDDL writes them, sorted.
    pub fn facts(&self, state: &State) -> Vec<String> {
        let model = &self.model;
        let spell = |fact: &Fact| Some(model.spell(model.predicates.names.get(fact[0])?, &fact[1..]));
        let mut facts: Vec<String> = state.facts.iter().filter_map(spell).collect();
        facts.sort_unstable();
        facts
    }

    /// The verdict on one step, written as `(stack a b)` or in plain words. Its `goal` is the action in PDDL's form.
    pub fn check(&self, text: &str, state: &State) -> Verdict {
        let call = self.vocabulary.read(&self.model, text);
        let attempt = call.as_ref().map_err(Vec::clone).and_then(|call| self.model.attempt(call, state, false));
        self.model.verdict(text, &call, attempt.map(drop))
    }

    /// The verdict on the next step of a plan. If it can be taken, `state` moves on to what it leaves behind.
    pub fn step(&self, text: &str, state: &mut State) -> Verdict {
        let call = self.vocabulary.read(&self.model, text);
        let attempt = call.as_ref().map_err(Vec::clone).and_then(|call| self.model.attempt(call, state, false));
        self.model.verdict(text, &call, attempt.map(|(changes, _)| state.apply(changes)))
    }

    /// What the problem's goal lacks in `state`: nothing, if it holds.
    pub fn unmet(&self, state: &State) -> Vec<Reason> {
        Evaluator::new(&self.model, state, Vec::new()).unmet(&self.model.goal)
    }

    /// The verdict on a plan that starts in the initial state. Each item is one or more lines, as a [`PlanChecker`]
    /// reads them.
    pub fn check_plan(&self, steps: impl IntoIterator<Item: AsRef<str>>) -> PlanVerdict {
        let mut checker = PlanChecker::new(self);
        let steps: Vec<Verdict> = steps.into_iter().flat_map(|lines| checker.read(lines.as_ref())).collect();
        let unmet = self.unmet(checker.state());
        let solved = unmet.is_empty() && steps.iter().all(|step| step.feasible);
        PlanVerdict { steps, unmet, solved, cost: checker.cost() }
    }

    /// Starts a correction loop for the next step in `state`. Its cues list the [`feasible`](Self::feasible) steps, so it
    /// fails where that does.
    pub fn corrector(&self, state: &State, config: &CorrectionConfig) -> Result<Corrector, Error> {
        let feasible = self.feasible(state)?;
        Ok(Corrector::start(crate::correct::Judge::Steps(self.clone(), state.clone()), feasible, config))
    }
}

impl Model {
    /// Whether the object has one of these types.
    fn fits(&self, object: usize, types: &[usize]) -> bool {
        let is_kind = |&own: &usize| types.iter().any(|wanted| self.types.values[own].contains(wanted));
        self.objects.values[object].iter().any(is_kind)
    }

    fn objects_of(&self, types: &[usize]) -> Vec<usize> {
        (0..self.objects.names.len()).filter(|&object| self.fits(object, types)).collect()
    }

    /// `(name object ...)`.
    fn spell(&self, name: &str, objects: &[usize]) -> String {
        list(name, objects.iter().filter_map(|&object| self.objects.names.get(object)))
    }

    fn spell_fact(&self, fact: &[usize]) -> String {
        self.spell(&self.predicates.names[fact[0]], &fact[1..])
    }

    fn spell_call(&self, call: &Call) -> String {
        self.spell(&self.actions.names[call.action], &call.objects)
    }
}

/// `(head item ...)`.
fn list(head: &str, items: impl Iterator<Item: AsRef<str>>) -> String {
    items.fold(format!("({head}"), |text, item| text + " " + item.as_ref()) + ")"
}

impl<T> Default for Declared<T> {
    fn default() -> Self {
        Self { names: Vec::new(), values: Vec::new(), index: HashMap::new(), bytes: 0 }
    }
}

impl<T> Declared<T> {
    fn get(&self, name: &str) -> Option<usize> {
        self.index.get(name).copied()
    }

    /// The index of a name, which is declared with `value` if it is new.
    fn intern(&mut self, name: &str, value: T) -> usize {
        self.get(name).unwrap_or_else(|| {
            self.index.insert(name.to_owned(), self.names.len());
            self.names.push(name.to_owned());
            self.values.push(value);
            self.bytes += name.len();
            self.names.len() - 1
        })
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }
}
