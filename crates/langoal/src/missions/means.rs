//! Means-ends reasoning on an episode's map: the next goal on the way to an instruction.

use grid_world::{Cell, EpisodeMap, Navigator, Place, Route};

use super::instruction::{Description, GO};
use super::methods::Method;
use super::{Hand, Instruction, Methods};

/// The most goals in a chain of one for the sake of another.
const DEPTH: u32 = 6;
const SIDES: [Place; 4] = [(-1, 0), (1, 0), (0, -1), (0, 1)];

/// A goal with the one thing that it is about.
#[derive(Clone)]
pub(crate) struct Subgoal {
    /// Such as "open red locked door".
    pub text: String,
    pub route: Route,
    /// Without one, the goal is to face the end of the route.
    pub deed: Option<usize>,
    /// The deed's, if it is known.
    pub action: Option<usize>,
    /// The deed has never been done.
    pub is_experiment: bool,
    /// The class that it is about. Without one, the goal is to explore.
    pub class: Option<u8>,
    /// It is the instruction itself, and no step on the way.
    pub ends_instruction: bool,
}

/// What one row knows.
pub(crate) struct Means<'a> {
    pub cells: &'a [Cell],
    pub methods: &'a Methods,
    pub navigator: &'a Navigator,
    pub map: &'a EpisodeMap,
    /// What a deed that was never done is tried with.
    pub hypothesis: &'a Hand,
    /// The classes at which such a deed has been tried long enough.
    pub given_up: &'a [u8],
}

type IsEnd<'a> = &'a dyn Fn(Place, Option<u8>) -> bool;

impl<'a> Means<'a> {
    /// The next goal for `instruction`. While no way to it is known, that is a search.
    pub fn towards(&self, instruction: &Instruction) -> Option<Subgoal> {
        let Instruction { verb, thing, beside } = instruction;
        let subgoal = match beside {
            Some(beside) if self.carried().is_some_and(|cell| thing.fits(cell)) => {
                let is_beside = |(x, y): Place| SIDES.into_iter().any(|(dx, dy)| self.is_at(beside, (x + dx, y + dy)));
                self.put_down(&is_beside, DEPTH)
            }
            // It is not worth carrying the thing while looking for the other.
            Some(beside)
                if self.navigator.route(self.map, |place, _| self.is_at(beside, place), |_| true).is_none() =>
            {
                None
            }
            Some(_) => self.do_to(thing, &|method| method.takes, DEPTH - 1),
            None if verb == GO => self.reach(&|place, _| self.is_at(thing, place), &|_| None, DEPTH),
            None => self.do_to(thing, &|method| method.verb == *verb, DEPTH),
        };
        subgoal.or_else(|| self.search(|cell| thing.fits(cell)))
    }

    /// Without a mission: the nearest goal that has not been `reached`, by its deed and its class.
    pub fn nearest_new(&self, reached: &[(Option<usize>, u8)]) -> Option<Subgoal> {
        let is_thing = |class: u8| !self.cell(class).attribute.is_empty();
        let new_deed = |class: u8| self.method_at(class, |method| !reached.contains(&(Some(method.deed), class)));
        let is_new = |class: u8| is_thing(class) && !reached.contains(&(None, class));
        let is_portable = |class: u8| new_deed(class).is_some_and(|method| method.takes);
        let is_end = |_, class: Option<u8>| class.is_some_and(|class| is_new(class) || is_portable(class));
        let subgoal = self.reach(&is_end, &|class| new_deed(class).filter(|_| !is_new(class)), DEPTH - 1);
        subgoal.or_else(|| self.search(|_| false))
    }

    fn cell(&self, class: u8) -> &'a Cell {
        &self.cells[usize::from(class)]
    }

    /// The first deed that is done to `class`, of those that are `wanted`.
    fn method_at(&self, class: u8, wanted: impl Fn(&Method) -> bool) -> Option<&'a Method> {
        let is_worth_trying = |method: &Method| method.hand.is_some() || !self.given_up.contains(&class);
        let mut methods = self.methods.0.iter().filter(|method| !method.puts_down && method.is_at(self.cell(class)));
        methods.find(|method| is_worth_trying(method) && wanted(method))
    }

    fn carried(&self) -> Option<&'a Cell> {
        Some(self.cell(self.navigator.carried(self.map)?))
    }

    fn is_at(&self, thing: &Description, place: Place) -> bool {
        let class = self.navigator.class_at(self.map, place);
        class.is_some_and(|class| thing.fits(self.cell(class))) && thing.may_lie_at(self.map.relative_to_start(place))
    }

    /// Whether carrying `carried` meets the need of `hand` at the thing `faced`.
    fn suits(hand: &Hand, carried: Option<&Cell>, faced: &Cell) -> bool {
        match (hand, carried) {
            (Hand::Anything, _) | (Hand::Free, None) => true,
            (Hand::Holding(kind), Some(own)) => own.kind == *kind,
            (Hand::Matching(kind), Some(own)) => {
                own.attribute == faced.attribute && kind.as_ref().is_none_or(|kind| own.kind == *kind)
            }
            _ => false,
        }
    }

    /// The goal of facing the nearest cell that `is_end` accepts and doing its deed, or else the goal that must come first.
    fn reach(&self, is_end: IsEnd, method: &dyn Fn(u8) -> Option<&'a Method>, depth: u32) -> Option<Subgoal> {
        let next = depth.checked_sub(1)?;
        let clearing = |class: u8| self.method_at(class, |_| true);
        let mut blocked = Vec::new();
        loop {
            let route = self
                .navigator
                .route(self.map, is_end, |class| clearing(class).is_some() && !blocked.contains(&class))?;
            let Some(obstacle) = route.obstacle else { return self.arrive(route, method, depth) };
            let class = self.navigator.class_at(self.map, obstacle)?;
            match self.reach(&|place, _| place == obstacle, &clearing, next) {
                None => blocked.push(class),
                subgoal => return subgoal,
            }
        }
    }

    /// As [`reach`](Self::reach), along a `route` that is clear.
    fn arrive(&self, route: Route, method: &dyn Fn(u8) -> Option<&'a Method>, depth: u32) -> Option<Subgoal> {
        let class = self.navigator.class_at(self.map, route.end);
        let mut subgoal = Subgoal {
            text: "explore".into(),
            route,
            deed: None,
            action: None,
            is_experiment: false,
            class,
            ends_instruction: depth == DEPTH,
        };
        let Some(class) = class else { return Some(subgoal) };
        let faced = self.cell(class);
        let Some(method) = method(class) else {
            return Some(Subgoal { text: format!("{GO} {} {}", faced.attribute, faced.kind), ..subgoal });
        };
        let hand = method.hand.as_ref().unwrap_or(self.hypothesis);
        if !method.puts_down && !Self::suits(hand, self.carried(), faced) {
            let first = match hand {
                Hand::Free => self.free_the_hand(depth - 1),
                _ => self.fetch(&|place, cell| place != route.end && Self::suits(hand, Some(cell), faced), depth - 1),
            };
            // A hypothesis waits for its thing, once the agent knows how to take any.
            let can_wait = *hand != Hand::Free && self.methods.0.iter().any(|method| method.takes);
            if first.is_some() || method.hand.is_some() || can_wait {
                return first;
            }
        }
        subgoal.class = if method.puts_down { self.navigator.carried(self.map) } else { Some(class) };
        let thing = self.cell(subgoal.class?);
        Some(Subgoal {
            text: format!("{} {} {}", method.verb, thing.attribute, thing.kind),
            deed: Some(method.deed),
            action: method.action,
            is_experiment: method.hand.is_none(),
            ..subgoal
        })
    }

    fn do_to(&self, thing: &Description, wanted: &dyn Fn(&Method) -> bool, depth: u32) -> Option<Subgoal> {
        let method = |class: u8| self.method_at(class, wanted);
        self.reach(&|place, class| class.and_then(method).is_some() && self.is_at(thing, place), &method, depth)
    }

    fn fetch(&self, wanted: &dyn Fn(Place, &Cell) -> bool, depth: u32) -> Option<Subgoal> {
        let method = |class: u8| self.method_at(class, |method| method.takes);
        let is_end = |place, class: Option<u8>| {
            class.is_some_and(|class| method(class).is_some() && wanted(place, self.cell(class)))
        };
        self.reach(&is_end, &method, depth)
    }

    /// Puts what is carried on a cell that `is_place` accepts. Nothing in the way can be moved meanwhile.
    fn put_down(&self, is_place: &dyn Fn(Place) -> bool, depth: u32) -> Option<Subgoal> {
        let carried = self.carried()?;
        let method = self.methods.0.iter().find(|method| method.puts_down && method.kind == carried.kind)?;
        let is_end =
            |place, class: Option<u8>| class.is_some_and(|class| method.is_at(self.cell(class))) && is_place(place);
        let clearing = |class: u8| self.method_at(class, |_| true).filter(|method| !method.takes);
        let route = self.navigator.route(self.map, is_end, |class| clearing(class).is_some())?;
        match route.obstacle {
            Some(obstacle) => self.reach(&|place, _| place == obstacle, &clearing, depth.checked_sub(1)?),
            None => self.arrive(route, &|_| Some(method), depth),
        }
    }

    /// Puts what is carried out of the way, if there is room for that.
    fn free_the_hand(&self, depth: u32) -> Option<Subgoal> {
        let is_thing =
            |place| self.navigator.class_at(self.map, place).is_none_or(|class| !self.cell(class).attribute.is_empty());
        let is_clear =
            |(x, y): Place| !SIDES.into_iter().any(|(dx, dy)| (x + dx, y + dy) != (0, 0) && is_thing((x + dx, y + dy)));
        let is_passable = |place| self.navigator.can_be_passed(self.map, place);
        let near = |subgoal: &Subgoal| {
            subgoal.route.end.0.abs() + subgoal.route.end.1.abs() <= 3
                && subgoal.class == self.navigator.carried(self.map)
        };
        let aside = self.put_down(&|place| is_clear(place) && is_passable(place), depth).filter(near);
        aside.or_else(|| self.put_down(&is_passable, depth)).or_else(|| self.put_down(&|_| true, depth))
    }

    /// Explores, and then opens whatever may hide something, other than what `is_sought`. That may also be in the hand.
    fn search(&self, is_sought: impl Fn(&Cell) -> bool) -> Option<Subgoal> {
        let opening = |class: u8| {
            let cell = self.cell(class);
            self.method_at(class, |method| !method.takes && matches!(method.hand, None | Some(Hand::Anything)))
                .filter(|_| !is_sought(cell))
        };
        self.reach(&|_, class| class.is_none(), &|_| None, DEPTH - 1)
            .or_else(|| self.reach(&|_, class| class.and_then(opening).is_some(), &opening, DEPTH - 1))
            .or_else(|| self.free_the_hand(DEPTH - 1))
    }
}
