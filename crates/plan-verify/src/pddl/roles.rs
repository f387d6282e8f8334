//! Which object of a sentence goes to which parameter.
//!
//! Types decide first, then what the links say: "from" goes with the place that the action leaves, and "to" with the
//! one that it reaches. Word order decides only where English gives it a meaning.

use super::formula::{Condition, Literal, Term};
use super::sentence::{Nouns, changed};
use super::{Action, Model, Parameter};
use crate::english::{self, Class};

const SOURCES: Class = Class("from src source origin");
const TARGETS: Class = Class("to dst dest destination");
/// Predicates whose second argument is where the first is.
const LOCATIVES: Class = Class("on in at inside ontop ontopof isat ison isin located locatedat");
/// A sentence whose objects take more tries than this to place is refused.
const MAX_TRIES: usize = 1_000;

/// What a preposition makes of its object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Link {
    Source,
    Target,
    Place,
    Means,
}

/// An object in a sentence.
pub(super) struct Mention {
    pub(super) object: usize,
    pub(super) link: Option<Link>,
    /// The parameter that the sentence names for it.
    pub(super) parameter: Option<usize>,
}

/// Every list of objects, in the order of the parameters, that the mentions can mean. There is one for each parameter.
pub(super) fn orders(model: &Model, nouns: &Nouns, action: &Action, mentions: &[Mention]) -> Vec<Vec<usize>> {
    let roles = roles(model, action);
    let may_take = |mention: &Mention, parameter: usize| {
        let is_direction = matches!(mention.link, Some(Link::Source | Link::Target));
        let is_same = roles[parameter].is_none_or(|role| mention.link == Some(role));
        let opposes = is_direction && (!is_same || is_placed(model, action, parameter));
        !opposes
            && mention.parameter.is_none_or(|named| named == parameter)
            && has_type(model, nouns, action, parameter, mention.object)
    };
    let row = |mention| (0..roles.len()).map(|parameter| may_take(mention, parameter)).collect();
    let mut search = Search { mentions, roles: &roles, allowed: mentions.iter().map(row).collect(), tries: 0 };
    let mut orders = Vec::new();
    search.extend(&mut Vec::new(), &mut orders);
    orders.sort_unstable();
    orders.dedup();
    if search.tries > MAX_TRIES { Vec::new() } else { orders }
}

struct Search<'a> {
    mentions: &'a [Mention],
    roles: &'a [Option<Link>],
    /// For each mention and parameter, whether the one may be the other.
    allowed: Vec<Vec<bool>>,
    tries: usize,
}

impl Search<'_> {
    /// Adds the orders in which the first mentions have the parameters `taken`.
    fn extend(&mut self, taken: &mut Vec<usize>, orders: &mut Vec<Vec<usize>>) {
        self.tries += 1;
        let next = taken.len();
        if next == self.mentions.len() {
            let mut objects = vec![0; next];
            taken.iter().zip(self.mentions).for_each(|(&parameter, mention)| objects[parameter] = mention.object);
            return orders.push(objects);
        }
        for parameter in 0..self.roles.len() {
            let is_free = self.allowed[next][parameter] && !taken.contains(&parameter);
            let is_crossed = |(earlier, &own): (usize, &usize)| {
                self.allowed[earlier][parameter]
                    && self.allowed[next][own]
                    && self.swaps([earlier, next], [own, parameter])
            };
            if is_free && self.tries <= MAX_TRIES && !taken.iter().enumerate().any(is_crossed) {
                taken.push(parameter);
                self.extend(taken, orders);
                taken.pop();
            }
        }
    }

    /// Whether two mentions, in the order of the sentence, clearly belong to these parameters the other way round.
    fn swaps(&self, mentions: [usize; 2], parameters: [usize; 2]) -> bool {
        let links = mentions.map(|mention| self.mentions[mention].link);
        let roles = parameters.map(|parameter| self.roles[parameter]);
        let agrees = |link: Option<Link>, role: Option<Link>| role.is_some() && link == role;
        let straight = usize::from(agrees(links[0], roles[0])) + usize::from(agrees(links[1], roles[1]));
        let crossed = usize::from(agrees(links[0], roles[1])) + usize::from(agrees(links[1], roles[0]));
        if straight != crossed {
            return crossed > straight;
        }
        let is_reversed = parameters[0] > parameters[1];
        match (links, roles) {
            // "stack a on b": the direct object is the thing, and the other is where it is.
            ([None, Some(Link::Place)], [Some(_), None]) | ([Some(Link::Place), None], [None, Some(_)]) => true,
            // Where the domain says nothing, parameters follow the usual order of a sentence.
            ([None, _] | [Some(Link::Source), Some(Link::Target)], [None, None]) => is_reversed,
            ([Some(Link::Target), Some(Link::Source)], [None, None]) => !is_reversed,
            ([None, None], _) => is_reversed,
            _ => false,
        }
    }
}

/// Whether the object has the parameter's type, also by the predicates that serve as types.
fn has_type(model: &Model, nouns: &Nouns, action: &Action, parameter: usize, object: usize) -> bool {
    let denies = |condition: &Condition| match condition {
        Condition::Literal(Literal { atom, holds: true }) => {
            nouns.is_type[atom.symbol]
                && atom.terms == [Term::Variable(parameter)]
                && !model.init.facts.contains([atom.symbol, object].as_slice())
        }
        _ => false,
    };
    model.fits(object, &action.parameters[parameter].types) && !action.precondition.iter().any(denies)
}

/// For each parameter, whether the action takes something from it or brings something to it.
fn roles(model: &Model, action: &Action) -> Vec<Option<Link>> {
    /// Moves are found by comparing effects in pairs.
    const MOST_EFFECTS: usize = 64;
    let mut effects = changed(&action.effect);
    effects.truncate(MOST_EFFECTS);
    let direction = |literal: &Literal| if literal.holds { Link::Target } else { Link::Source };
    let role = |(index, parameter): (usize, &Parameter)| {
        if is_placed(model, action, index) {
            return None;
        }
        let own = Term::Variable(index);
        let words = || english::words(&parameter.name).map(|part| part.trim_end_matches(|c: char| c.is_ascii_digit()));
        let named = [(SOURCES, Link::Source), (TARGETS, Link::Target)].into_iter();
        let named = named.filter(|(class, _)| words().any(|word| class.has(word))).map(|(_, link)| link);
        let is_place = |literal: &&&Literal| literal.atom.terms.get(1) == Some(&own) && is_locative(model, literal);
        // The action deletes a fact and adds it again with another object in this one's place, or the reverse.
        let moves = |literal: &Literal| effects.iter().any(|other| is_move(literal, other, own));
        let moved = |is_unary: bool| {
            let is_wanted = move |literal: &&&Literal| (literal.atom.terms.len() == 1) == is_unary && moves(literal);
            effects.iter().filter(is_wanted).map(|literal| direction(literal)).collect()
        };
        // `(clear ?x)` moves against the thing that is moved, so facts of one object count least.
        let places = effects.iter().filter(is_place).map(|literal| direction(literal));
        let evidence: [Vec<Link>; 4] = [named.collect(), places.collect(), moved(false), moved(true)];
        let best = evidence.into_iter().find(|links| !links.is_empty())?;
        best.iter().all(|&link| link == best[0]).then_some(best[0])
    };
    action.parameters.iter().enumerate().map(role).collect()
}

/// Whether the action changes where the parameter is, as with `?block` in `(on ?block ?from)`.
fn is_placed(model: &Model, action: &Action, parameter: usize) -> bool {
    let is_first = |literal: &Literal| matches!(literal.atom.terms[..], [Term::Variable(own), _] if own == parameter);
    changed(&action.effect).into_iter().any(|literal| is_first(literal) && is_locative(model, literal))
}

fn is_locative(model: &Model, literal: &Literal) -> bool {
    LOCATIVES.has(&english::words(&model.predicates.names[literal.atom.symbol]).collect::<String>())
}

/// Whether the literals have opposite signs and differ only in that `other` has something else in the place of `term`.
fn is_move(literal: &Literal, other: &Literal, term: Term) -> bool {
    let mut differing = literal.atom.terms.iter().zip(&other.atom.terms).filter(|(own, other)| own != other);
    literal.holds != other.holds
        && literal.atom.symbol == other.atom.symbol
        && differing.next().is_some_and(|(&own, _)| own == term)
        && differing.next().is_none()
}
