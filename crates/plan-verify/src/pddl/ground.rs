//! Listing the steps that can be taken in a state, which is the only use of grounding.

use super::evaluate::{Changes, Evaluator};
use super::formula::{Condition, Effect, Term};
use super::{Model, State, Task};
use crate::{Error, Reason};

/// The most bytes in a list of steps.
const MAX_LIST_BYTES: usize = 64 << 20;
const TOO_MUCH_WORK: Error = Error::TooLarge { what: "terms to evaluate", limit: Task::MAX_WORK };

impl Task {
    /// The most objects that [`feasible`](Self::feasible) tries for parameters, over all actions.
    pub const MAX_BINDINGS: usize = 1_000_000;

    /// Every step that can be taken in `state`, as `(stack a b)`, in the order of the actions and objects.
    ///
    /// Parameters are bound one by one, and each precondition is tested as soon as its own are. It is an error if that
    /// takes more than [`MAX_BINDINGS`](Self::MAX_BINDINGS) tries or [`MAX_WORK`](Self::MAX_WORK), or gives more than
    /// 64 MiB of steps.
    pub fn feasible(&self, state: &State) -> Result<Vec<String>, Error> {
        let model = &*self.model;
        let evaluator = Evaluator::new(model, state, Vec::new());
        let mut grounding = Grounding { model, evaluator, tries: 0, bytes: 0, steps: Vec::new() };
        for (name, action) in model.actions.names().zip(&model.actions.values) {
            let arity = action.parameters.len();
            let mut tests = vec![Vec::new(); arity + 1];
            for condition in &action.precondition {
                tests[parameters_needed(condition, arity)].push(condition);
            }
            let candidates = action.parameters.iter().map(|parameter| model.objects_of(&parameter.types)).collect();
            let effects = if looks_up_cost(&action.effect) { &action.effect[..] } else { &[] };
            grounding.evaluator.objects = vec![0; arity];
            grounding.extend(&Schema { name, candidates, tests, effects }, 0)?;
        }
        Ok(grounding.steps)
    }
}

/// An action, laid out for binding its parameters in order.
struct Schema<'a> {
    name: &'a str,
    /// For each parameter, the objects of its type.
    candidates: Vec<Vec<usize>>,
    /// For each `n`, the preconditions that the first `n` parameters decide.
    tests: Vec<Vec<&'a Condition>>,
    /// The effects, if they can bar a step by a cost that has no value.
    effects: &'a [Effect],
}

struct Grounding<'a> {
    model: &'a Model,
    evaluator: Evaluator<'a>,
    tries: usize,
    bytes: usize,
    steps: Vec<String>,
}

impl Grounding<'_> {
    /// Adds the steps of the action that start with the evaluator's first `bound` objects.
    fn extend(&mut self, schema: &Schema, bound: usize) -> Result<(), Error> {
        for condition in &schema.tests[bound] {
            if !self.evaluator.holds(condition).map_err(|_| TOO_MUCH_WORK)? {
                return Ok(());
            }
        }
        let Some(candidates) = schema.candidates.get(bound) else { return self.add(schema) };
        for &object in candidates {
            self.tries += 1;
            if self.tries > Task::MAX_BINDINGS {
                return Err(Error::TooLarge { what: "bindings to try in grounding", limit: Task::MAX_BINDINGS });
            }
            self.evaluator.objects[bound] = object;
            self.extend(schema, bound + 1)?;
        }
        Ok(())
    }

    fn add(&mut self, schema: &Schema) -> Result<(), Error> {
        let outcome = self.evaluator.collect(schema.effects, &mut Changes::default());
        // A failure inside a quantifier leaves its variables bound.
        self.evaluator.objects.truncate(schema.candidates.len());
        match outcome {
            Err(Reason::MissingValue { .. }) => return Ok(()),
            outcome => outcome.map_err(|_| TOO_MUCH_WORK)?,
        }
        let step = self.model.spell(schema.name, &self.evaluator.objects);
        self.bytes += step.len();
        if self.bytes > MAX_LIST_BYTES {
            return Err(Error::TooLarge { what: "bytes of feasible steps", limit: MAX_LIST_BYTES });
        }
        self.steps.push(step);
        Ok(())
    }
}

/// How many of the action's `arity` parameters must be bound before the condition can be tested.
fn parameters_needed(condition: &Condition, arity: usize) -> usize {
    let needed = |term: &Term| match *term {
        Term::Variable(index) if index < arity => index + 1,
        _ => 0,
    };
    match condition {
        Condition::Literal(literal) => literal.atom.terms.iter().map(needed).max().unwrap_or(0),
        Condition::And(parts) | Condition::Or(parts) => {
            parts.iter().map(|part| parameters_needed(part, arity)).max().unwrap_or(0)
        }
        Condition::Forall(_, body) | Condition::Exists(_, body) => parameters_needed(body, arity),
    }
}

fn looks_up_cost(effects: &[Effect]) -> bool {
    effects.iter().any(|effect| match effect {
        Effect::CostOf(_) => true,
        Effect::When(_, inner) | Effect::Forall(_, inner) => looks_up_cost(inner),
        Effect::Literal(_) | Effect::Cost(_) => false,
    })
}
