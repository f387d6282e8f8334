//! Preconditions, effects and goals: conjunctions of literals.

use super::sexpr::Expr;
use super::{Fact, Model, Parameter, State};
use crate::Error;

/// The index of the predicate `=`, which is declared before all others.
pub(super) const EQUALITY: usize = 0;

/// What is beyond STRIPS: the first words of its lists, and its name in PDDL.
const UNSUPPORTED: [(&str, &str); 10] = [
    ("or imply", ":disjunctive-preconditions"),
    ("exists", ":existential-preconditions"),
    ("forall", ":universal-preconditions or :conditional-effects"),
    ("when", ":conditional-effects"),
    (":functions :metric increase decrease assign scale-up scale-down < <= > >=", ":numeric-fluents or :action-costs"),
    (":derived :axiom", ":derived-predicates"),
    (":durative-action", ":durative-actions"),
    (":process :event", ":time"),
    ("preference :constraints", ":preferences or :constraints"),
    ("oneof probabilistic", ":non-deterministic or :probabilistic-effects"),
];

#[derive(Clone, Copy, Debug)]
pub(super) enum Term {
    /// The action's parameter with this index.
    Parameter(usize),
    Object(usize),
}

#[derive(Debug)]
pub(super) struct Atom {
    pub(super) predicate: usize,
    pub(super) terms: Vec<Term>,
}

/// An atom that holds or does not.
#[derive(Debug)]
pub(super) struct Literal {
    pub(super) atom: Atom,
    pub(super) holds: bool,
}

impl Atom {
    /// The atom with these objects for its parameters.
    pub(super) fn fact(&self, objects: &[usize]) -> Fact {
        let object = |term: &Term| match *term {
            Term::Parameter(index) => objects[index],
            Term::Object(object) => object,
        };
        std::iter::once(self.predicate).chain(self.terms.iter().map(object)).collect()
    }
}

impl Literal {
    pub(super) fn is_met(&self, objects: &[usize], state: &State) -> bool {
        let fact = self.atom.fact(objects);
        let holds = if self.atom.predicate == EQUALITY { fact[1] == fact[2] } else { state.facts.contains(&fact) };
        holds == self.holds
    }
}

/// The refusal of a list that starts with `head`, if that is part of PDDL but not of STRIPS.
pub(super) fn refusal(expr: &Expr, head: &str) -> Option<Error> {
    let (_, feature) = UNSUPPORTED.iter().find(|(heads, _)| heads.split(' ').any(|own| own == head))?;
    Some(unsupported(expr, &format!("`{head}`"), feature))
}

fn unsupported(expr: &Expr, construct: &str, feature: &str) -> Error {
    Error::Unsupported { place: expr.place(), feature: format!("{construct} ({feature})") }
}

impl Model {
    /// The literals of a conjunction, which may be nested or empty.
    pub(super) fn literals(&self, expr: &Expr, parameters: &[Parameter]) -> Result<Vec<Literal>, Error> {
        match expr.head() {
            None if expr.as_list().is_some_and(<[_]>::is_empty) => Ok(Vec::new()),
            Some(("and", parts)) => {
                let mut literals = Vec::new();
                for part in parts {
                    literals.extend(self.literals(part, parameters)?);
                }
                Ok(literals)
            }
            Some(("not", [inner])) => Ok(vec![Literal { atom: self.atom(inner, parameters)?, holds: false }]),
            Some(("not", _)) => Err(expr.expected("one atom after `not`")),
            _ => Ok(vec![Literal { atom: self.atom(expr, parameters)?, holds: true }]),
        }
    }

    /// The literals of an effect or an initial state, which cannot make objects equal.
    pub(super) fn changes(&self, expr: &Expr, parameters: &[Parameter]) -> Result<Vec<Literal>, Error> {
        let literals = self.literals(expr, parameters)?;
        if literals.iter().any(|literal| literal.atom.predicate == EQUALITY) {
            return Err(Error::value(expr.place(), "`=` only in a precondition or a goal", "it elsewhere"));
        }
        Ok(literals)
    }

    fn atom(&self, expr: &Expr, parameters: &[Parameter]) -> Result<Atom, Error> {
        let (name, terms) = expr.head().ok_or_else(|| expr.expected("an atom such as (on a b)"))?;
        let has_lists = terms.iter().any(|term| term.as_list().is_some());
        let predicate = self.predicates.get(name);
        if (has_lists || predicate.is_none())
            && let Some(refusal) = refusal(expr, name)
        {
            return Err(refusal);
        }
        match name {
            "and" | "not" => return Err(unsupported(expr, "`not` of a formula", ":disjunctive-preconditions")),
            "=" if has_lists => {
                return Err(unsupported(expr, "`=` of a function", ":numeric-fluents or :action-costs"));
            }
            "at" if has_lists => return Err(unsupported(expr, "`at` with a time", ":timed-initial-literals")),
            _ => {}
        }
        let predicate =
            predicate.ok_or_else(|| Error::unknown(expr.place(), "predicate", name, self.predicates.names()))?;
        let arity = self.predicates.values[predicate];
        if terms.len() != arity {
            let expected = format!("{arity} arguments for {}", crate::error::shortened(name));
            return Err(Error::value(expr.place(), expected, terms.len()));
        }
        let terms = terms.iter().map(|term| self.term(term, parameters)).collect::<Result<_, _>>()?;
        Ok(Atom { predicate, terms })
    }

    fn term(&self, expr: &Expr, parameters: &[Parameter]) -> Result<Term, Error> {
        if let Ok(variable) = expr.variable() {
            let names = || parameters.iter().map(|parameter| parameter.name.as_str());
            let index = names().position(|name| name == variable);
            return index
                .map(Term::Parameter)
                .ok_or_else(|| Error::unknown(expr.place(), "parameter", variable, names()));
        }
        let name = expr.name()?;
        let object = self.objects.get(name);
        object.map(Term::Object).ok_or_else(|| Error::unknown(expr.place(), "object", name, self.objects.names()))
    }
}
