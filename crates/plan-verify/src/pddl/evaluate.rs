//! What holds in a state, and what a step would change.

use super::formula::{Atom, Condition, EQUALITY, Effect, Literal, Term, Variable};
use super::{Fact, Model, State, Task};
use crate::Reason;

/// The most failing instances of one `forall` that are named.
const MAX_INSTANCES: usize = 8;

/// Evaluates formulas in one state, for at most [`Task::MAX_WORK`].
pub(super) struct Evaluator<'a> {
    model: &'a Model,
    state: &'a State,
    /// The object of each variable in scope.
    pub(super) objects: Vec<usize>,
    work: usize,
    /// The last fact that was looked up, kept for its allocation.
    fact: Fact,
    /// Every fact that was looked up, if those are wanted.
    pub(super) tested: Option<Vec<Fact>>,
}

/// What a step does. Its conditions all see the state before it.
#[derive(Default)]
pub(super) struct Changes {
    pub(super) deleted: Vec<Fact>,
    pub(super) added: Vec<Fact>,
    pub(super) cost: f64,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(model: &'a Model, state: &'a State, objects: Vec<usize>) -> Self {
        Self { model, state, objects, work: 0, fact: Vec::new(), tested: None }
    }

    /// A reason for each part of `conditions` that fails.
    pub(super) fn unmet(&mut self, conditions: &[Condition]) -> Vec<Reason> {
        let mut reasons = Vec::new();
        match conditions.iter().try_for_each(|condition| self.explain(condition, &mut reasons)) {
            Ok(()) => reasons,
            Err(limit) => vec![limit],
        }
    }

    pub(super) fn holds(&mut self, condition: &Condition) -> Result<bool, Reason> {
        self.spend(1)?;
        match condition {
            Condition::Literal(Literal { atom, holds }) => Ok(self.is_true(atom)? == *holds),
            Condition::And(parts) => Ok(!self.any_is(false, parts)?),
            Condition::Or(parts) => self.any_is(true, parts),
            Condition::Forall(variables, body) => Ok(!self.any_binding(variables, &mut |own| Ok(!own.holds(body)?))?),
            Condition::Exists(variables, body) => self.any_binding(variables, &mut |own| own.holds(body)),
        }
    }

    /// Adds what `effects` do to `changes`.
    pub(super) fn collect(&mut self, effects: &[Effect], changes: &mut Changes) -> Result<(), Reason> {
        for effect in effects {
            self.spend(1)?;
            match effect {
                Effect::Literal(Literal { atom, holds }) => {
                    self.spend(1 + atom.terms.len())?;
                    if *holds { &mut changes.added } else { &mut changes.deleted }.push(atom.fact(&self.objects));
                }
                Effect::When(condition, effects) => {
                    if self.holds(condition)? {
                        self.collect(effects, changes)?;
                    }
                }
                Effect::Forall(variables, effects) => {
                    self.any_binding(variables, &mut |own| own.collect(effects, changes).map(|()| false))?;
                }
                Effect::Cost(amount) => changes.cost += amount,
                Effect::CostOf(function) => {
                    let call = function.fact(&self.objects);
                    let spelled = || self.model.spell(&self.model.functions.names[call[0]], &call[1..]);
                    let value = self.model.values.get(&call);
                    changes.cost += value.ok_or_else(|| Reason::MissingValue { function: spelled() })?;
                }
            }
        }
        Ok(())
    }

    fn spend(&mut self, work: usize) -> Result<(), Reason> {
        self.work += work;
        if self.work > Task::MAX_WORK {
            return Err(Reason::TooLarge { what: "terms to evaluate".into(), limit: Task::MAX_WORK });
        }
        Ok(())
    }

    fn is_true(&mut self, atom: &Atom) -> Result<bool, Reason> {
        self.spend(atom.terms.len())?;
        self.fact.clear();
        self.fact.extend(atom.ground(&self.objects));
        if atom.symbol == EQUALITY {
            return Ok(self.fact[1] == self.fact[2]);
        }
        if let Some(tested) = &mut self.tested {
            tested.push(self.fact.clone());
        }
        Ok(self.state.facts.contains(&self.fact))
    }

    fn any_is(&mut self, value: bool, conditions: &[Condition]) -> Result<bool, Reason> {
        for condition in conditions {
            if self.holds(condition)? == value {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Calls `test` with each binding of `variables` until it is true.
    fn any_binding(
        &mut self,
        variables: &[Variable],
        test: &mut dyn FnMut(&mut Self) -> Result<bool, Reason>,
    ) -> Result<bool, Reason> {
        let Some((first, rest)) = variables.split_first() else { return test(self) };
        for &object in &self.model.ranges.values[first.range].objects {
            self.spend(1)?;
            self.objects.push(object);
            let found = self.any_binding(rest, test)?;
            self.objects.pop();
            if found {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn explain(&mut self, condition: &Condition, reasons: &mut Vec<Reason>) -> Result<(), Reason> {
        match condition {
            Condition::And(parts) => parts.iter().try_for_each(|part| self.explain(part, reasons))?,
            Condition::Forall(variables, body) => {
                let enough = reasons.len() + MAX_INSTANCES;
                self.any_binding(variables, &mut |own| own.explain(body, reasons).map(|()| reasons.len() >= enough))?;
            }
            _ if self.holds(condition)? => {}
            Condition::Literal(Literal { atom, holds }) => {
                let fact = self.model.spell_fact(&atom.fact(&self.objects));
                reasons.push(if *holds { Reason::MissingFact { fact } } else { Reason::ForbiddenFact { fact } });
            }
            Condition::Or(_) | Condition::Exists(..) => {
                let bound = self.objects.iter().map(|&object| self.model.objects.names[object].as_str());
                reasons.push(Reason::UnmetCondition { condition: spell(self.model, condition, &mut bound.collect()) });
            }
        }
        Ok(())
    }
}

/// The condition as PDDL writes it, with `names` for the variables in scope.
fn spell<'a>(model: &'a Model, condition: &'a Condition, names: &mut Vec<&'a str>) -> String {
    match condition {
        Condition::Literal(Literal { atom, holds }) => {
            let name = |term: &Term| match *term {
                Term::Variable(index) => names[index],
                Term::Object(object) => &model.objects.names[object],
            };
            let atom = super::list(&model.predicates.names[atom.symbol], atom.terms.iter().map(name));
            if *holds { atom } else { format!("(not {atom})") }
        }
        Condition::And(parts) => super::list("and", parts.iter().map(|part| spell(model, part, names))),
        Condition::Or(parts) => super::list("or", parts.iter().map(|part| spell(model, part, names))),
        Condition::Forall(variables, body) | Condition::Exists(variables, body) => {
            let head = if matches!(condition, Condition::Forall(..)) { "forall" } else { "exists" };
            let typed = |variable: &Variable| format!("{} - {}", variable.name, model.ranges.names[variable.range]);
            let outer = names.len();
            names.extend(variables.iter().map(|variable| variable.name.as_str()));
            let body = spell(model, body, names);
            names.truncate(outer);
            format!("({head} ({}) {body})", variables.iter().map(typed).collect::<Vec<_>>().join(" "))
        }
    }
}
