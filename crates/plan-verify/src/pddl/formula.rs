//! Conditions and effects, and how they are read.

use super::sexpr::Expr;
use super::{Fact, Model, Parameter, Range};
use crate::Error;
use crate::error::shortened;

/// The index of the predicate `=`, which is declared before all others.
pub(super) const EQUALITY: usize = 0;
/// The index of the function `total-cost`, which is declared before all others.
pub(super) const TOTAL_COST: usize = 0;
/// The most variables in scope at once.
const MAX_VARIABLES: usize = 128;

/// What is not read: the first words of its lists, and its name in PDDL.
const UNSUPPORTED: [(&str, &str); 6] = [
    ("increase decrease assign scale-up scale-down < <= > >= + - * /", ":numeric-fluents"),
    (":derived :axiom", ":derived-predicates"),
    (":durative-action", ":durative-actions"),
    (":process :event", ":time"),
    ("preference :constraints", ":preferences or :constraints"),
    ("oneof probabilistic", ":non-deterministic or :probabilistic-effects"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Term {
    /// The action's parameters are counted first, and then the variables of each quantifier around the term.
    Variable(usize),
    Object(usize),
}

/// A predicate or a function, with its arguments.
#[derive(Debug)]
pub(super) struct Atom {
    pub(super) symbol: usize,
    pub(super) terms: Vec<Term>,
}

/// An atom that holds or does not.
#[derive(Debug)]
pub(super) struct Literal {
    pub(super) atom: Atom,
    pub(super) holds: bool,
}

/// A quantifier's variable.
#[derive(Debug)]
pub(super) struct Variable {
    pub(super) name: String,
    /// Its index in [`Model::ranges`].
    pub(super) range: usize,
}

/// A formula in negation normal form.
#[derive(Debug)]
pub(super) enum Condition {
    Literal(Literal),
    And(Vec<Condition>),
    Or(Vec<Condition>),
    Forall(Vec<Variable>, Box<Condition>),
    Exists(Vec<Variable>, Box<Condition>),
}

#[derive(Debug)]
pub(super) enum Effect {
    Literal(Literal),
    When(Condition, Vec<Effect>),
    Forall(Vec<Variable>, Vec<Effect>),
    /// `total-cost` rises by a number.
    Cost(f64),
    /// `total-cost` rises by a function's value in the initial state.
    CostOf(Atom),
}

impl Atom {
    /// The atom with these objects for its variables.
    pub(super) fn ground(&self, objects: &[usize]) -> impl Iterator<Item = usize> {
        let object = |term: &Term| match *term {
            Term::Variable(index) => objects[index],
            Term::Object(object) => object,
        };
        std::iter::once(self.symbol).chain(self.terms.iter().map(object))
    }

    pub(super) fn fact(&self, objects: &[usize]) -> Fact {
        self.ground(objects).collect()
    }
}

impl Condition {
    /// The parts that must all hold.
    pub(super) fn conjuncts(self) -> Vec<Self> {
        match self {
            Self::And(parts) => parts.into_iter().flat_map(Self::conjuncts).collect(),
            other => vec![other],
        }
    }
}

/// The refusal of a list that starts with `head`, if that is a part of PDDL which is not read.
pub(super) fn refusal(expr: &Expr, head: &str) -> Option<Error> {
    let (_, feature) = UNSUPPORTED.iter().find(|(heads, _)| heads.split(' ').any(|own| own == head))?;
    Some(unsupported(expr, &format!("`{head}`"), feature))
}

pub(super) fn unsupported(expr: &Expr, construct: &str, feature: &str) -> Error {
    Error::Unsupported { place: expr.place(), feature: format!("{construct} ({feature})") }
}

/// Whether this is the function `name` with no arguments, which may be written without parentheses.
pub(super) fn is_nullary(expr: &Expr, name: &str) -> bool {
    expr.as_word() == Some(name) || expr.head().is_some_and(|(own, terms)| own == name && terms.is_empty())
}

/// Reads the formulas of one action or problem.
pub(super) struct Reader<'m> {
    model: &'m mut Model,
    /// The names of the variables in scope, outermost first.
    scope: Vec<String>,
    in_action: bool,
}

impl<'m> Reader<'m> {
    pub(super) fn of_action(model: &'m mut Model, parameters: &[Parameter]) -> Self {
        Self { model, scope: parameters.iter().map(|parameter| parameter.name.clone()).collect(), in_action: true }
    }

    pub(super) fn of_problem(model: &'m mut Model) -> Self {
        Self { model, scope: Vec::new(), in_action: false }
    }

    /// The formula or, unless it `holds`, its negation.
    pub(super) fn condition(&mut self, expr: &Expr, holds: bool) -> Result<Condition, Error> {
        let join = |is_and: bool, parts| if is_and == holds { Condition::And(parts) } else { Condition::Or(parts) };
        Ok(match self.connective(expr) {
            Some((head @ ("and" | "or"), parts)) => {
                join(head == "and", parts.iter().map(|part| self.condition(part, holds)).collect::<Result<_, _>>()?)
            }
            Some(("not", [inner])) => self.condition(inner, !holds)?,
            Some(("imply", [given, then])) => {
                join(false, vec![self.condition(given, !holds)?, self.condition(then, holds)?])
            }
            Some((head @ ("forall" | "exists"), [variables, body])) => {
                let (variables, body) = self.quantified(variables, |reader| reader.condition(body, holds))?;
                let quantifier = if (head == "forall") == holds { Condition::Forall } else { Condition::Exists };
                quantifier(variables, Box::new(body))
            }
            Some(("not", _)) => return Err(expr.expected("one formula after `not`")),
            Some(("imply", _)) => return Err(expr.expected("two formulas after `imply`")),
            Some(("forall" | "exists", _)) => return Err(expr.expected("variables and one formula in a quantifier")),
            Some(("when", _)) => return Err(expr.expected("`imply` in a condition, since `when` is for effects")),
            _ => Condition::Literal(Literal { atom: self.atom(expr)?, holds }),
        })
    }

    pub(super) fn effects(&mut self, expr: &Expr) -> Result<Vec<Effect>, Error> {
        let effect = match self.connective(expr) {
            Some(("and", parts)) => {
                let mut effects = Vec::new();
                for part in parts {
                    effects.extend(self.effects(part)?);
                }
                return Ok(effects);
            }
            Some(("when", [given, then])) => Effect::When(self.condition(given, true)?, self.effects(then)?),
            Some(("forall", [variables, body])) => {
                let (variables, body) = self.quantified(variables, |reader| reader.effects(body))?;
                Effect::Forall(variables, body)
            }
            Some(("increase", [function, amount])) if is_nullary(function, "total-cost") => self.cost(amount)?,
            Some(("when", _)) => return Err(expr.expected("a condition and one effect after `when`")),
            Some(("forall", _)) => return Err(expr.expected("variables and one effect after `forall`")),
            _ => Effect::Literal(self.change(expr)?),
        };
        Ok(vec![effect])
    }

    /// Adds one item of `:init` to the initial state.
    pub(super) fn initial(&mut self, expr: &Expr) -> Result<(), Error> {
        match self.connective(expr) {
            Some(("and", parts)) => return parts.iter().try_for_each(|part| self.initial(part)),
            Some(("=", [function, value @ ..]))
                if function.as_list().is_some() || is_nullary(function, "total-cost") =>
            {
                let [value] = value else {
                    return Err(expr.expected("a function and one number that is not negative"));
                };
                let value = value.number()?;
                let function = self.function(function)?.fact(&[]);
                if self.model.values.insert(function, value).is_some_and(|earlier| earlier != value) {
                    return Err(Error::value(expr.place(), "one value for a function", "a second"));
                }
            }
            _ => {
                let Literal { atom, holds } = self.change(expr)?;
                // Whatever is not listed is false already.
                self.model.init.facts.extend(holds.then(|| atom.fact(&[])));
            }
        }
        Ok(())
    }

    /// The first word of a list and the rest, unless the list is an atom of a declared predicate. `()` is `(and)`.
    fn connective<'e, 'a>(&self, expr: &'e Expr<'a>) -> Option<(&'a str, &'e [Expr<'a>])> {
        if expr.as_list()?.is_empty() {
            return Some(("and", &[]));
        }
        let (head, rest) = expr.head()?;
        let is_declared = self.model.predicates.get(head).is_some_and(|predicate| predicate != EQUALITY);
        (!is_declared || rest.iter().any(|part| part.as_list().is_some())).then_some((head, rest))
    }

    /// Reads a quantifier's variables, and then its body with them in scope.
    fn quantified<T>(
        &mut self,
        list: &Expr,
        body: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<(Vec<Variable>, T), Error> {
        let outer = self.scope.len();
        let mut variables = Vec::new();
        for Parameter { name, types } in self.model.distinct_parameters(list)? {
            let names: Vec<&str> = types.iter().map(|&kind| self.model.types.names[kind].as_str()).collect();
            let spelled = if let [name] = names[..] { name.into() } else { format!("(either {})", names.join(" ")) };
            let range = self.model.ranges.intern(&spelled, Range { types, objects: Vec::new() });
            self.scope.push(name.clone());
            variables.push(Variable { name, range });
        }
        if self.scope.len() > MAX_VARIABLES {
            return Err(list.expected(&format!("at most {MAX_VARIABLES} variables in scope")));
        }
        let body = body(self)?;
        self.scope.truncate(outer);
        Ok((variables, body))
    }

    fn cost(&mut self, amount: &Expr) -> Result<Effect, Error> {
        self.model.has_costs = true;
        if amount.as_word().is_some_and(|word| self.model.functions.get(word).is_none()) {
            return amount.number().map(Effect::Cost);
        }
        match self.function(amount)? {
            Atom { symbol: TOTAL_COST, .. } => Err(unsupported(amount, "`total-cost` in a cost", ":numeric-fluents")),
            function => Ok(Effect::CostOf(function)),
        }
    }

    /// A literal of an effect or an initial state, which cannot make objects equal.
    fn change(&mut self, expr: &Expr) -> Result<Literal, Error> {
        let literal = match self.connective(expr) {
            Some(("not", [inner])) => Literal { atom: self.atom(inner)?, holds: false },
            _ => Literal { atom: self.atom(expr)?, holds: true },
        };
        if literal.atom.symbol == EQUALITY {
            return Err(Error::value(expr.place(), "`=` only in a precondition or a goal", "it elsewhere"));
        }
        Ok(literal)
    }

    fn atom(&mut self, expr: &Expr) -> Result<Atom, Error> {
        const ATOM: &str = "an atom such as (on a b)";
        let (name, terms) = expr.head().ok_or_else(|| expr.expected(ATOM))?;
        if self.connective(expr).is_some() {
            let has_lists = terms.iter().any(|term| term.as_list().is_some());
            match name {
                "and" | "or" | "not" | "imply" | "forall" | "exists" | "when" => return Err(expr.expected(ATOM)),
                "=" if has_lists => return Err(unsupported(expr, "`=` of a function", ":numeric-fluents")),
                "at" if has_lists => return Err(unsupported(expr, "`at` with a time", ":timed-initial-literals")),
                _ => refusal(expr, name).map_or(Ok(()), Err)?,
            }
        }
        let predicates = &self.model.predicates;
        let unknown = || Error::unknown(expr.place(), "predicate", name, predicates.names());
        let symbol = predicates.get(name).ok_or_else(unknown)?;
        let arity = predicates.values[symbol];
        Ok(Atom { symbol, terms: self.terms(expr, name, terms, arity)? })
    }

    fn function(&mut self, expr: &Expr) -> Result<Atom, Error> {
        let bare = expr.as_word().map(|name| (name, &[][..]));
        let (name, terms) = bare.or(expr.head()).ok_or_else(|| expr.expected("a function such as (length a b)"))?;
        let functions = &self.model.functions;
        let unknown = || Error::unknown(expr.place(), "function", name, functions.names());
        let symbol = functions.get(name).ok_or_else(|| refusal(expr, name).unwrap_or_else(unknown))?;
        let arity = functions.values[symbol];
        Ok(Atom { symbol, terms: self.terms(expr, name, terms, arity)? })
    }

    fn terms(&mut self, expr: &Expr, name: &str, terms: &[Expr], arity: usize) -> Result<Vec<Term>, Error> {
        if terms.len() != arity {
            return Err(Error::value(expr.place(), format!("{arity} arguments for {}", shortened(name)), terms.len()));
        }
        terms.iter().map(|term| self.term(term)).collect()
    }

    fn term(&mut self, expr: &Expr) -> Result<Term, Error> {
        if let Ok(variable) = expr.variable() {
            let unknown = || Error::unknown(expr.place(), "parameter", variable, self.scope.iter().map(String::as_str));
            return self.scope.iter().rposition(|name| name == variable).map(Term::Variable).ok_or_else(unknown);
        }
        let name = expr.name()?;
        let objects = &mut self.model.objects;
        match objects.get(name) {
            Some(object) => Ok(Term::Object(object)),
            None if self.in_action => {
                let object = objects.intern(name, Vec::new());
                self.model.undeclared.push((object, expr.place()));
                Ok(Term::Object(object))
            }
            None => Err(Error::unknown(expr.place(), "object", name, objects.names())),
        }
    }
}
