//! Checking plans against a task written in PDDL.
//!
//! STRIPS is read, with types, constants, negative preconditions and equality. Anything else is refused by name. A step
//! is checked by putting its objects into its action, so the task is never grounded for that.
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

mod formula;
mod ground;
mod read;
mod sexpr;
mod step;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::formula::Literal;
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
}

/// A predicate's index, and then the indices of its objects.
type Fact = Vec<usize>;

/// Things that are declared by name, in the order of their declaration.
#[derive(Debug)]
struct Declared<T> {
    names: Vec<String>,
    values: Vec<T>,
    index: HashMap<String, usize>,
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
    precondition: Vec<Literal>,
    effect: Vec<Literal>,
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
    actions: Declared<Action>,
    init: State,
    goal: Vec<Literal>,
}

impl Task {
    /// Reads a domain file and a problem file of up to 4 MiB each.
    pub fn load(domain: impl AsRef<Path>, problem: impl AsRef<Path>) -> Result<Self, Error> {
        let model = loose::load(domain.as_ref(), read::domain)?;
        loose::load(problem.as_ref(), |text| read::problem(text, model)).map(Self::new)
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
        self.verdict(text, &self.vocabulary.read(&self.model, text), state)
    }

    /// The verdict on the next step of a plan. If it can be taken, `state` moves on to what it leaves behind.
    pub fn step(&self, text: &str, state: &mut State) -> Verdict {
        let call = self.vocabulary.read(&self.model, text);
        let verdict = self.verdict(text, &call, state);
        if let Ok(call) = call
            && verdict.feasible
        {
            // What an action both deletes and adds holds afterwards.
            let effect = &self.model.actions.values[call.action].effect;
            for literal in effect.iter().filter(|literal| !literal.holds) {
                state.facts.remove(&literal.atom.fact(&call.objects));
            }
            let added = effect.iter().filter(|literal| literal.holds);
            state.facts.extend(added.map(|literal| literal.atom.fact(&call.objects)));
        }
        verdict
    }

    /// What the problem's goal lacks in `state`: nothing, if it holds.
    pub fn unmet(&self, state: &State) -> Vec<Reason> {
        self.model.unmet(&self.model.goal, &[], state)
    }

    /// The verdict on a plan that starts in the initial state.
    pub fn check_plan(&self, steps: impl IntoIterator<Item: AsRef<str>>) -> PlanVerdict {
        let mut state = self.initial_state();
        let steps: Vec<Verdict> = steps.into_iter().map(|text| self.step(text.as_ref(), &mut state)).collect();
        let unmet = self.unmet(&state);
        let solved = unmet.is_empty() && steps.iter().all(|step| step.feasible);
        PlanVerdict { steps, unmet, solved }
    }

    /// Starts a correction loop for the next step in `state`. Its cues list the [`feasible`](Self::feasible) steps, so it
    /// fails where that does.
    pub fn corrector(&self, state: &State, config: &CorrectionConfig) -> Result<Corrector, Error> {
        let feasible = self.feasible(state)?;
        Ok(Corrector::start(crate::correct::Judge::Steps(self.clone(), state.clone()), feasible, config))
    }

    fn verdict(&self, text: &str, call: &Result<Call, Reason>, state: &State) -> Verdict {
        let model = &self.model;
        match call {
            Ok(Call { action, objects }) => {
                let reasons = model.unmet(&model.actions.values[*action].precondition, objects, state);
                Verdict::new(text, Some(model.spell(&model.actions.names[*action], objects)), reasons)
            }
            Err(reason) => Verdict::new(text, None, vec![reason.clone()]),
        }
    }
}

impl Model {
    /// A reason for each literal that fails with these objects for its parameters.
    fn unmet(&self, literals: &[Literal], objects: &[usize], state: &State) -> Vec<Reason> {
        let reason = |literal: &Literal| {
            let fact = literal.atom.fact(objects);
            let fact = self.spell(&self.predicates.names[fact[0]], &fact[1..]);
            if literal.holds { Reason::MissingFact { fact } } else { Reason::ForbiddenFact { fact } }
        };
        literals.iter().filter(|literal| !literal.is_met(objects, state)).map(reason).collect()
    }

    fn fits(&self, object: usize, parameter: &Parameter) -> bool {
        let is_kind = |&own: &usize| parameter.types.iter().any(|wanted| self.types.values[own].contains(wanted));
        self.objects.values[object].iter().any(is_kind)
    }

    /// `(name object ...)`.
    fn spell(&self, name: &str, objects: &[usize]) -> String {
        let objects = objects.iter().filter_map(|&object| self.objects.names.get(object));
        objects.fold(format!("({name}"), |text, object| text + " " + object) + ")"
    }
}

impl<T> Default for Declared<T> {
    fn default() -> Self {
        Self { names: Vec::new(), values: Vec::new(), index: HashMap::new() }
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
            self.names.len() - 1
        })
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }
}
