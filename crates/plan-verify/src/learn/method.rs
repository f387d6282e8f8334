//! The rule of a goal that has been achieved: its effects, and the fewest conditions that explain its failures.

use rand::{Rng, RngCore};
use serde::{Deserialize, Serialize};

use super::situation::{Condition, Situation, Tries, has, members, set_of};
use super::world::{Change, World};

/// A condition is believed if it raises the log-likelihood of the trials by more than its cost, which is minus its
/// prior log-odds.
const USUAL_COST: f64 = 2.0;
const FACING_COST: f64 = 2.5;
/// The least cost for recorded attempts, about that of a p-value of 0.001. No later trial can correct a coincidence there.
const RECORDED_COST: f64 = 7.0;
/// For a bound on an item that may be no vital. A habit, such as hunting only when hungry, looks like one.
const BOUND_COST: f64 = 20.0;
/// For the order of goals, and for nearness to what no goal builds. Both often hold by chance.
const UNUSUAL_COST: f64 = 5.0;
/// An unusual condition must also explain this share of the failures that are left. One that only goes with success, as open
/// ground does with an unbroken sleep, is no rule.
const UNUSUAL_SHARE: f64 = 0.8;
/// For each success that a thing was not near. That does not rule it out, as the thing may have been overlooked.
const OVERSIGHT_COST: f64 = 4.0;
/// It is ruled out once it was not near more than so many successes, and more than half.
const MOST_OVERSIGHTS: u64 = 2;
/// A gain is an effect if it follows one success in so many.
const RAREST_GAIN: u64 = 10;
/// The same for a faced thing, since that may be misread.
const RAREST_FACED: u64 = 30;

/// What the successes did to one item.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Effect {
    least_loss: u32,
    most_gain: u32,
    gains: u64,
    /// The successes that left it as it was, although more had been held before.
    misses: u64,
    /// The highest count at which a success did not raise it.
    stuck_at: u32,
}

/// The trials of one goal by one action, from its first success on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Method {
    pub action: usize,
    pub is_slow: bool,
    successes: u64,
    /// With the failures, whatever their cause.
    trials: u64,
    /// What held at every success, and the things that are not ruled out.
    always: Situation,
    /// For each thing, the successes that it was near, those that faced it, and those after which it had appeared.
    near: Vec<u64>,
    faced: Vec<u64>,
    appeared: Vec<u64>,
    /// For each thing, the greatest distance that it had at a success.
    #[serde(default)]
    reach: Vec<u32>,
    effects: Vec<Effect>,
    /// Reduced to what `always` has. Those that lacked an ingredient are left out.
    failures: Tries,
}

/// The log-likelihood of the trials at the best chance of success.
fn log_likelihood(successes: u64, failures: u64) -> f64 {
    let trials = (successes + failures) as f64;
    let term = |count: u64| if count == 0 { 0.0 } else { count as f64 * (count as f64 / trials).ln() };
    term(successes) + term(failures)
}

fn is_unusual(condition: Condition, world: &World, stations: u64) -> bool {
    match condition {
        Condition::Near(thing) => world.has_faces && !has(stations, thing),
        Condition::After(_) => true,
        _ => false,
    }
}

impl Method {
    /// The method of a first success, with the `earlier` failures of its action.
    pub fn new(action: usize, is_slow: bool, change: &Change, world: &World, earlier: Vec<(Situation, u64)>) -> Self {
        let loss =
            |(before, after): (&u32, &u32)| Effect { least_loss: before.saturating_sub(*after), ..Effect::default() };
        let mut always = change.situation;
        always.held[1..].fill(0);
        always.near = u64::MAX;
        always.within = u64::MAX;
        let mut method = Self {
            action,
            is_slow,
            successes: 0,
            trials: 0,
            always,
            near: Vec::new(),
            faced: Vec::new(),
            appeared: Vec::new(),
            reach: Vec::new(),
            effects: change.before.iter().zip(&change.after).map(loss).collect(),
            failures: Tries::default(),
        };
        method.succeed(change, world);
        for (situation, times) in earlier {
            method.fail(&situation, |item| situation.count(item), times, world);
        }
        method
    }

    pub fn succeed(&mut self, change: &Change, world: &World) {
        self.successes += 1;
        self.trials += 1;
        self.near.resize(world.things.len(), 0);
        members(change.situation.near).for_each(|thing| self.near[thing] += 1);
        let most_oversights = MOST_OVERSIGHTS.max(self.successes / 2);
        let near = set_of((0..self.near.len()).filter(|&thing| self.successes - self.near[thing] <= most_oversights));
        let within = set_of(change.distances.iter().map(|(thing, _)| *thing));
        let always = self.always.and(&Situation { near, within, ..change.situation });
        // A thing whose reach grows may have been within it at the earlier failures.
        let grown = always.within & !self.within(change);
        self.reach.resize(world.things.len(), 0);
        change.distances.iter().for_each(|&(thing, distance)| self.reach[thing] = self.reach[thing].max(distance));
        if always != self.always || grown != 0 {
            let reduced = |own: Situation| Situation { within: own.within | grown, ..own }.and(&always);
            let reduced = self.failures.iter().map(|(situation, times)| (reduced(situation), times));
            self.failures = reduced.collect::<Vec<_>>().into();
            self.always = always;
        }
        self.faced.resize(world.things.len(), 0);
        self.appeared.resize(world.things.len(), 0);
        change.situation.faced.into_iter().for_each(|thing| self.faced[thing] += 1);
        members(change.appeared).for_each(|thing| self.appeared[thing] += 1);
        self.effects.resize_with(world.items.len(), Effect::default);
        for (item, effect) in self.effects.iter_mut().enumerate() {
            let before = change.before[item];
            let after = change.after[item];
            effect.least_loss = effect.least_loss.min(before.saturating_sub(after));
            effect.most_gain = effect.most_gain.max(after.saturating_sub(before));
            if after > before {
                effect.gains += 1;
            } else {
                effect.misses += u64::from(has(change.situation.short, item));
                effect.stuck_at = effect.stuck_at.max(before);
            }
        }
    }

    /// The things that are no further away than they were at some success.
    pub fn within(&self, change: &Change) -> u64 {
        let is_within = |(thing, distance): &&(usize, u32)| self.reach.get(*thing).is_some_and(|most| distance <= most);
        set_of(change.distances.iter().filter(is_within).map(|(thing, _)| *thing))
    }

    /// Adds failures in `situation`, where each item had its `count`.
    pub fn fail(&mut self, situation: &Situation, count: impl Fn(usize) -> u32, times: u64, world: &World) {
        self.trials += times;
        if self.uses(world).all(|(item, needed)| count(item) >= needed) {
            self.failures.add(situation.and(&self.always), times);
        }
    }

    /// The successes times their share of the trials. It is small for an action that merely coincided with them.
    pub fn merit(&self) -> f64 {
        (self.successes as f64).powi(2) / self.trials as f64
    }

    pub fn uses(&self, world: &World) -> impl Iterator<Item = (usize, u32)> {
        let losses = self.effects.iter().map(|effect| effect.least_loss).enumerate();
        losses.filter(|&(item, loss)| loss > 0 && !world.items[item].drifts())
    }

    pub fn gives(&self, world: &World) -> impl Iterator<Item = (usize, u32)> {
        let is_given = |(item, effect): &(usize, &Effect)| {
            RAREST_GAIN * effect.gains > effect.gains + effect.misses && !world.items[*item].recovers()
        };
        self.effects.iter().enumerate().filter(is_given).map(|(item, effect)| (item, effect.most_gain))
    }

    /// The items that it always gives, except at their highest count. That is their limit.
    pub fn limited(&self, world: &World) -> impl Iterator<Item = usize> {
        let is_limited =
            |&item: &usize| self.effects[item].misses == 0 && self.effects[item].stuck_at == world.items[item].highest;
        self.gives(world).map(|(item, _)| item).filter(is_limited)
    }

    /// What `goal` leaves near. The ground that is left where something was taken away does not count.
    pub fn builds(&self, goal: usize, world: &World) -> u64 {
        let costs_items = self.uses(world).next().is_some();
        let is_built = |&thing: &usize| {
            if world.is_recorded {
                return 2 * self.appeared[thing] > self.successes - self.near[thing];
            }
            2 * self.appeared[thing] > self.successes && (costs_items || has(world.things[thing].only_after, goal))
        };
        set_of((0..self.appeared.len()).filter(is_built))
    }

    /// What held at every success and is no ingredient, with its cost. `stations` are the things that must be built,
    /// and `earlier` the goals that may have to come first.
    fn candidates(&self, world: &World, stations: u64, earlier: u64) -> Vec<(Condition, f64)> {
        let ingredients = set_of(self.uses(world).map(|(item, _)| item));
        let products = set_of(self.gives(world).map(|(item, _)| item));
        let tools = self.always.held[0] & !ingredients & !products & !world.drifting();
        let faced = set_of((0..self.faced.len()).filter(|&thing| RAREST_FACED * self.faced[thing] >= self.successes));
        let near_cost = |thing: usize| {
            let cost = if is_unusual(Condition::Near(thing), world, stations) { UNUSUAL_COST } else { USUAL_COST };
            cost + OVERSIGHT_COST * (self.successes - self.near[thing]) as f64
        };
        let near = members(self.always.near).filter(|&thing| self.near.get(thing).is_some_and(|&count| count > 0));
        let mut candidates: Vec<_> = members(tools).map(|item| (Condition::Holds(item, 0), USUAL_COST)).collect();
        let (bounded, cost) = match world.is_recorded {
            true => (u64::MAX, BOUND_COST),
            false => (products & world.drifting(), USUAL_COST),
        };
        candidates.extend(members(self.always.short & bounded).map(|item| (Condition::Short(item), cost)));
        candidates.extend(near.map(|thing| (Condition::Near(thing), near_cost(thing))));
        candidates.extend(members(self.always.done & earlier).map(|goal| (Condition::After(goal), UNUSUAL_COST)));
        candidates.extend((faced != 0).then_some((Condition::Faces(faced), FACING_COST)));
        if world.is_recorded {
            candidates.iter_mut().for_each(|(_, cost)| *cost = cost.max(RECORDED_COST));
        }
        candidates
    }

    /// The conditions besides the ingredients, chosen greedily, and the chance of success where they are met.
    ///
    /// Conditions that the trials cannot tell apart are all kept. With `rng` each cost gets logistic noise instead, so
    /// that a doubtful condition is sometimes left out, and so put to the test.
    pub fn conditions(
        &self,
        world: &World,
        stations: u64,
        earlier: u64,
        rng: Option<&mut dyn RngCore>,
    ) -> (Vec<Condition>, f64) {
        let mut candidates = self.candidates(world, stations, earlier);
        if let Some(rng) = rng {
            for (_, cost) in &mut candidates {
                let uniform: f64 = rng.random_range(0.01..0.99);
                *cost = (*cost + (uniform / (1.0 - uniform)).ln()).max(0.1);
            }
        }
        let mut conditions = Vec::new();
        self.explain(&mut conditions, &candidates, world, stations);
        // Where a goal is done at one thing, the distances of all others go with success too.
        let has_place =
            conditions.iter().any(|condition| matches!(condition, Condition::Near(_) | Condition::Faces(_)));
        let distant = members(self.always.within).filter(|&thing| !has_place || world.things[thing].is_remote);
        let distant: Vec<_> = distant.map(|thing| (Condition::Within(thing), UNUSUAL_COST)).collect();
        self.explain(&mut conditions, &distant, world, stations);
        let chance = self.successes as f64 / (self.successes + self.failures.meeting(&conditions)) as f64;
        (conditions, chance)
    }

    /// Adds to `conditions` the `candidates` that are worth their costs.
    fn explain(&self, conditions: &mut Vec<Condition>, candidates: &[(Condition, f64)], world: &World, stations: u64) {
        loop {
            let unexplained = self.failures.meeting(conditions);
            let now = log_likelihood(self.successes, unexplained);
            let score = |&(candidate, cost): &(Condition, f64)| {
                let left = self.failures.meeting(&[&conditions[..], &[candidate]].concat());
                let is_weak = ((unexplained - left) as f64) < UNUSUAL_SHARE * unexplained as f64;
                let is_faced_long_ago = self.is_slow && matches!(candidate, Condition::Faces(_));
                if is_weak && (is_faced_long_ago || is_unusual(candidate, world, stations)) {
                    return 0.0;
                }
                log_likelihood(self.successes, left) - now - cost
            };
            let scores: Vec<f64> = candidates.iter().map(score).collect();
            let best = scores.iter().copied().fold(0.0, f64::max);
            if best <= 0.0 {
                return;
            }
            let chosen = candidates.iter().zip(scores).filter(|&(_, score)| score == best);
            conditions.extend(chosen.map(|((condition, _), _)| *condition));
        }
    }
}
