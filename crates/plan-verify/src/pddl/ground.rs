//! Listing the steps that can be taken in a state, which is the only use of grounding.

use super::formula::{Literal, Term};
use super::{State, Task};
use crate::Error;

impl Task {
    /// The most objects that [`feasible`](Self::feasible) tries for parameters, over all actions.
    pub const MAX_BINDINGS: usize = 1_000_000;

    /// Every step that can be taken in `state`, as `(stack a b)`, in the order of the actions and objects.
    ///
    /// Parameters are bound one by one, and each precondition is tested as soon as its own are. It is an error if that
    /// takes more than [`MAX_BINDINGS`](Self::MAX_BINDINGS) tries.
    pub fn feasible(&self, state: &State) -> Result<Vec<String>, Error> {
        let mut grounding = Grounding { task: self, state, tries: 0, steps: Vec::new() };
        for (action, schema) in self.model.actions.values.iter().enumerate() {
            let mut tests = vec![Vec::new(); schema.parameters.len() + 1];
            for literal in &schema.precondition {
                tests[parameters_needed(literal)].push(literal);
            }
            let fitting = |parameter| {
                (0..self.model.objects.names.len()).filter(|&object| self.model.fits(object, parameter)).collect()
            };
            let candidates = schema.parameters.iter().map(fitting).collect();
            grounding
                .extend(&Schema { name: &self.model.actions.names[action], candidates, tests }, &mut Vec::new())?;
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
    tests: Vec<Vec<&'a Literal>>,
}

struct Grounding<'a> {
    task: &'a Task,
    state: &'a State,
    tries: usize,
    steps: Vec<String>,
}

impl Grounding<'_> {
    /// Adds the steps of the action that start with `objects`.
    fn extend(&mut self, schema: &Schema, objects: &mut Vec<usize>) -> Result<(), Error> {
        if !schema.tests[objects.len()].iter().all(|literal| literal.is_met(objects, self.state)) {
            return Ok(());
        }
        let Some(candidates) = schema.candidates.get(objects.len()) else {
            self.steps.push(self.task.model.spell(schema.name, objects));
            return Ok(());
        };
        for &object in candidates {
            self.tries += 1;
            if self.tries > Task::MAX_BINDINGS {
                return Err(Error::TooLarge { what: "bindings to try in grounding", limit: Task::MAX_BINDINGS });
            }
            objects.push(object);
            self.extend(schema, objects)?;
            objects.pop();
        }
        Ok(())
    }
}

/// How many of the action's parameters must be bound before the literal can be tested.
fn parameters_needed(literal: &Literal) -> usize {
    let needed = |term: &Term| match term {
        Term::Parameter(index) => index + 1,
        Term::Object(_) => 0,
    };
    literal.atom.terms.iter().map(needed).max().unwrap_or(0)
}
