//! The sections of a domain and of a problem.
//!
//! A file is judged by what it uses, whatever its `:requirements` say: published domains often leave some out or
//! declare too many.

use std::collections::BTreeSet;

use super::formula::{Reader, is_nullary, refusal, unsupported};
use super::sexpr::{self, Expr};
use super::{Action, Model, Parameter};
use crate::error::shortened;
use crate::{Error, loose};

pub(super) const MAX_BYTES: usize = 16 << 20;
/// The most objects times the types that quantifiers range over.
const MAX_RANGED: usize = 10_000_000;
const MAX_TYPES: usize = 1_000;
const MAX_PARAMETERS: usize = 32;
const MAX_NAME_BYTES: usize = 200;
/// The index of the type `object`, which is declared before all others.
const OBJECT: usize = 0;

/// In the order in which they are read, since each may refer to those before it.
const DOMAIN_SECTIONS: [&str; 6] = [":requirements", ":types", ":constants", ":predicates", ":functions", ":action"];
const PROBLEM_SECTIONS: [&str; 7] = [":domain", ":requirements", ":objects", ":init", ":goal", ":metric", ":length"];

/// One list of a definition, such as `(:types ...)`.
struct Section<'e, 'a> {
    expr: &'e Expr<'a>,
    key: &'a str,
    body: &'e [Expr<'a>],
}

pub(super) fn domain(text: &str) -> Result<Model, Error> {
    loose::within(text.len(), MAX_BYTES)?;
    let text = text.to_lowercase();
    let definition = sexpr::parse(&text)?;
    let (name, sections) = sections(&definition, "domain", &DOMAIN_SECTIONS)?;
    let mut model = Model { domain: name.to_owned(), ..Model::default() };
    model.types.intern("object", BTreeSet::from([OBJECT]));
    model.predicates.intern("=", 2);
    model.functions.intern("total-cost", 0);
    for Section { expr, key, body } in sections {
        match key {
            ":types" => model.declare_types(body)?,
            ":constants" => model.declare_objects(body)?,
            ":predicates" => body.iter().try_for_each(|predicate| model.declare_predicate(predicate))?,
            ":functions" => model.declare_functions(body)?,
            ":action" => model.declare_action(expr, body)?,
            _ => {}
        }
    }
    Ok(model)
}

pub(super) fn problem(text: &str, mut model: Model) -> Result<Model, Error> {
    loose::within(text.len(), MAX_BYTES)?;
    let text = text.to_lowercase();
    let definition = sexpr::parse(&text)?;
    let (_, sections) = sections(&definition, "problem", &PROBLEM_SECTIONS)?;
    if !sections.iter().any(|section| section.key == ":goal") {
        return Err(Error::value("problem", "a :goal", "none"));
    }
    for Section { expr, key, body } in sections {
        match (key, body) {
            (":domain", [name]) if name.name()? != model.domain => {
                return Err(name.expected(&format!("the domain's name, {}", shortened(&model.domain))));
            }
            (":objects", _) => model.declare_objects(body)?,
            (":init", _) => body.iter().try_for_each(|item| Reader::of_problem(&mut model).initial(item))?,
            (":goal", [goal]) => model.goal = Reader::of_problem(&mut model).condition(goal, true)?.conjuncts(),
            (":goal", _) => return Err(expr.expected("one formula after :goal, such as (and ...)")),
            (":metric", [_, measure]) if is_nullary(measure, "total-cost") || is_nullary(measure, "total-time") => {}
            (":metric", _) => return Err(unsupported(expr, "a `:metric` other than total-cost", ":numeric-fluents")),
            _ => {}
        }
    }
    model.close_objects()?;
    Ok(model)
}

/// The name in `(define (KIND name) ...)`, and its sections in the order of `keys`.
fn sections<'e, 'a>(
    definition: &'e Expr<'a>,
    kind: &str,
    keys: &[&str],
) -> Result<(&'a str, Vec<Section<'e, 'a>>), Error> {
    let Some(("define", [header, rest @ ..])) = definition.head() else {
        return Err(definition.expected(&format!("(define ({kind} NAME) ...)")));
    };
    let name = match header.head() {
        Some((own, [name])) if own == kind => name.name()?,
        _ => return Err(header.expected(&format!("({kind} NAME)"))),
    };
    let mut sections = Vec::new();
    let mut seen = BTreeSet::new();
    for expr in rest {
        let (key, body) = expr.head().ok_or_else(|| expr.expected(&format!("a section such as ({} ...)", keys[2])))?;
        if !keys.contains(&key) {
            let unknown = || Error::unknown(expr.place(), "section", key, keys.iter().copied());
            return Err(refusal(expr, key).unwrap_or_else(unknown));
        }
        if !seen.insert(key) && key != ":action" {
            return Err(Error::duplicate(expr.place(), key));
        }
        sections.push(Section { expr, key, body });
    }
    sections.sort_by_key(|section| keys.iter().position(|&key| key == section.key));
    Ok((name, sections))
}

/// Some names, and the types after their dash: none, one, or those of `(either ...)`.
type Group<'e, 'a> = (&'e [Expr<'a>], &'e [Expr<'a>]);

/// The groups of a list such as `a b - block c - (either cup jar) d`.
fn typed<'e, 'a>(mut list: &'e [Expr<'a>]) -> Result<Vec<Group<'e, 'a>>, Error> {
    let mut groups = Vec::new();
    while let Some(dash) = list.iter().position(|item| item.as_word() == Some("-")) {
        let kind = list.get(dash + 1).ok_or_else(|| Error::value(list[dash].place(), "a type after `-`", "none"))?;
        let types = match kind.head() {
            Some(("either", types)) if !types.is_empty() => types,
            _ => std::slice::from_ref(kind),
        };
        groups.push((&list[..dash], types));
        list = &list[dash + 2..];
    }
    groups.push((list, &[]));
    Ok(groups)
}

/// The name that a declaration introduces.
fn new_name<'a>(expr: &Expr<'a>) -> Result<&'a str, Error> {
    let name = expr.name()?;
    if name.len() > MAX_NAME_BYTES {
        return Err(expr.expected(&format!("a name of at most {MAX_NAME_BYTES} bytes")));
    }
    Ok(name)
}

impl Model {
    fn declare_types(&mut self, list: &[Expr]) -> Result<(), Error> {
        let mut parents = vec![BTreeSet::new(); MAX_TYPES];
        let mut declare = |expr: &Expr| {
            let index = self.types.intern(new_name(expr)?, BTreeSet::from([OBJECT]));
            if index < MAX_TYPES { Ok(index) } else { Err(Error::TooLarge { what: "types", limit: MAX_TYPES }) }
        };
        for (names, supertypes) in typed(list)? {
            let supertypes = supertypes.iter().map(&mut declare).collect::<Result<BTreeSet<_>, _>>()?;
            for name in names {
                parents[declare(name)?].extend(supertypes.iter().copied());
            }
        }
        for (own, lineage) in self.types.values.iter_mut().enumerate() {
            let mut pending = vec![own];
            while let Some(kind) = pending.pop() {
                if lineage.insert(kind) {
                    pending.extend(&parents[kind]);
                }
            }
        }
        Ok(())
    }

    /// The declared types that these words name, or `object` if there are none.
    fn types_of(&self, names: &[Expr]) -> Result<Vec<usize>, Error> {
        let index = |expr: &Expr| {
            let name = expr.name()?;
            self.types.get(name).ok_or_else(|| Error::unknown(expr.place(), "type", name, self.types.names()))
        };
        if names.is_empty() {
            return Ok(vec![OBJECT]);
        }
        Ok(names.iter().map(index).collect::<Result<BTreeSet<_>, _>>()?.into_iter().collect())
    }

    /// An object that is declared twice has both types.
    fn declare_objects(&mut self, list: &[Expr]) -> Result<(), Error> {
        for (names, types) in typed(list)? {
            let [kind] = self.types_of(types)?[..] else { return Err(types[0].expected("one type for an object")) };
            for name in names {
                let object = self.objects.intern(new_name(name)?, Vec::new());
                if !self.objects.values[object].contains(&kind) {
                    self.objects.values[object].push(kind);
                }
            }
        }
        Ok(())
    }

    /// Checks that the problem has declared what the actions name, and fills in what each quantifier ranges over.
    fn close_objects(&mut self) -> Result<(), Error> {
        let objects = &self.objects;
        if let Some((object, place)) = self.undeclared.iter().find(|(object, _)| objects.values[*object].is_empty()) {
            let declared = objects.names().zip(&objects.values).filter(|(_, types)| !types.is_empty());
            let place = format!("{place} of the domain");
            return Err(Error::unknown(place, "object", &objects.names[*object], declared.map(|(name, _)| name)));
        }
        let types: usize = self.ranges.values.iter().map(|range| range.types.len()).sum();
        if types.saturating_mul(objects.names.len()) > MAX_RANGED {
            return Err(Error::TooLarge { what: "pairs of an object and a quantified type", limit: MAX_RANGED });
        }
        for range in 0..self.ranges.values.len() {
            self.ranges.values[range].objects = self.objects_of(&self.ranges.values[range].types);
        }
        Ok(())
    }

    /// The parameters of an action, or the variables of a quantifier.
    pub(super) fn distinct_parameters(&self, list: &Expr) -> Result<Vec<Parameter>, Error> {
        let parameters = self.parameters(list.as_list().ok_or_else(|| list.expected("a list of parameters"))?)?;
        let mut names = BTreeSet::new();
        match parameters.iter().find(|parameter| !names.insert(&parameter.name)) {
            Some(repeated) => Err(Error::duplicate(list.place(), &repeated.name)),
            None => Ok(parameters),
        }
    }

    fn parameters(&self, list: &[Expr]) -> Result<Vec<Parameter>, Error> {
        let mut parameters = Vec::new();
        for (names, types) in typed(list)? {
            let types = self.types_of(types)?;
            for name in names {
                if parameters.len() == MAX_PARAMETERS {
                    return Err(name.expected(&format!("at most {MAX_PARAMETERS} parameters")));
                }
                parameters.push(Parameter { name: name.variable()?.to_owned(), types: types.clone() });
            }
        }
        Ok(parameters)
    }

    fn declare_predicate(&mut self, expr: &Expr) -> Result<(), Error> {
        let Some([name, parameters @ ..]) = expr.as_list() else {
            return Err(expr.expected("a predicate such as (on ?x ?y)"));
        };
        let name = new_name(name)?;
        if self.predicates.get(name).is_some() {
            return Err(Error::duplicate(expr.place(), name));
        }
        let arity = self.parameters(parameters)?.len();
        self.predicates.intern(name, arity);
        Ok(())
    }

    fn declare_functions(&mut self, list: &[Expr]) -> Result<(), Error> {
        for (functions, types) in typed(list)? {
            if let Some(kind) = types.iter().find(|kind| kind.as_word() != Some("number")) {
                return Err(unsupported(kind, "a function whose values are no numbers", ":object-fluents"));
            }
            for function in functions.iter().filter(|function| !is_nullary(function, "total-cost")) {
                let Some([name, parameters @ ..]) = function.as_list() else {
                    return Err(function.expected("a function such as (total-cost)"));
                };
                let name = new_name(name)?;
                if self.functions.get(name).is_some() {
                    return Err(Error::duplicate(function.place(), name));
                }
                let arity = self.parameters(parameters)?.len();
                self.functions.intern(name, arity);
            }
        }
        Ok(())
    }

    fn declare_action(&mut self, expr: &Expr, body: &[Expr]) -> Result<(), Error> {
        const KEYS: [&str; 3] = [":parameters", ":precondition", ":effect"];
        let (name, fields) = body.split_first().ok_or_else(|| expr.expected("an action with a name"))?;
        let name = new_name(name)?;
        if self.actions.get(name).is_some() {
            return Err(Error::duplicate(expr.place(), name));
        }
        let mut values = [None; KEYS.len()];
        for field in fields.chunks(2) {
            let key = field[0].as_word().ok_or_else(|| field[0].expected(":parameters, :precondition or :effect"))?;
            let place = field[0].place();
            let slot =
                KEYS.iter().position(|&own| own == key).ok_or_else(|| Error::unknown(&place, "key", key, KEYS))?;
            let value = field.get(1).ok_or_else(|| Error::value(&place, format!("a list after {key}"), "none"))?;
            if values[slot].replace(value).is_some() {
                return Err(Error::duplicate(place, key));
            }
        }
        let [parameters, precondition, effect] = values;
        let parameters = parameters.map_or(Ok(Vec::new()), |list| self.distinct_parameters(list))?;
        let mut reader = Reader::of_action(self, &parameters);
        let precondition = precondition.map(|formula| reader.condition(formula, true)).transpose()?;
        let precondition = precondition.map(|condition| condition.conjuncts()).unwrap_or_default();
        let effect = effect.map_or(Ok(Vec::new()), |formula| reader.effects(formula))?;
        self.actions.intern(name, Action { parameters, precondition, effect });
        Ok(())
    }
}
