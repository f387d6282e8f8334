//! Learning a domain while playing, from names alone.

mod experiment;
mod infer;
mod method;
mod situation;
mod world;
mod written;

use std::collections::BTreeMap;

use rand::RngCore;
use serde::{Deserialize, Serialize};

use crate::name::key;
use crate::{Domain, Error, State};
use experiment::{Experiment, Prior};
pub use infer::Attempt;
use method::Method;
use situation::{Condition, Situation, Tries, has, members, set_of};
use world::World;

const MOST_GOALS: usize = u64::BITS as usize;
/// A rule that works more seldom than this was learned from a coincidence, and its goal counts as unsolved.
const LEAST_CHANCE: f64 = 0.01;

/// One action and what came of it. It is an attempt at every goal that the action might achieve.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// An index into the actions of the [`RuleBelief`].
    pub action: usize,
    /// What was held, within reach and achieved when it was taken.
    pub before: State,
    /// What was held and within reach when it was over.
    pub after: State,
    /// The things that were in view, each with its distance. A goal may need one of them, though it need not be within reach.
    pub distances: Vec<(String, u32)>,
    /// The thing that it was aimed at, if that is known.
    pub faced: Option<String>,
    /// The thing in that place afterwards.
    pub faced_after: Option<String>,
    /// The goals that it achieved, by their indices.
    pub achieved: Vec<usize>,
    /// It lasted for many steps, as sleep does.
    pub is_slow: bool,
    /// It is a step of continuous control, in which no action stands for a goal. `action` is then 0, and `before` also
    /// has near the things that the step arrived at. A goal that fails after it was achieved in the episode says nothing,
    /// since the agent is just still there.
    pub is_continuous: bool,
}

impl Trial {
    /// A quick trial that was aimed at nothing.
    pub fn new(action: usize, before: State, after: State, achieved: Vec<usize>) -> Self {
        Self { action, before, after, achieved, ..Self::default() }
    }
}

/// What a [`RuleBelief`] gives to act on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LearnedRules {
    /// A goal with no known way to achieve it needs the thing [`UNKNOWN`](Self::UNKNOWN).
    pub domain: Domain,
    /// Each goal's action, if it is known or guessed.
    pub actions: Vec<Option<usize>>,
    /// The goals that were never achieved and whose rules are guesses, by their indices.
    pub guesses: Vec<usize>,
}

impl LearnedRules {
    /// What a goal needs to be near if no way to achieve it is known.
    pub const UNKNOWN: &str = "unknown";
}

/// How a goal is achieved, with items and things by their indices.
#[derive(Default)]
struct Rule {
    action: usize,
    is_slow: bool,
    conditions: Vec<Condition>,
    uses: Vec<(usize, u32)>,
    gives: Vec<(usize, u32)>,
    builds: u64,
}

impl Rule {
    fn items(&self) -> u64 {
        let tool = |condition: &Condition| if let Condition::Holds(item, _) = condition { Some(*item) } else { None };
        set_of(self.conditions.iter().filter_map(tool).chain(self.uses.iter().map(|(item, _)| *item)))
    }

    fn things(&self) -> u64 {
        let things = |condition: &Condition| match *condition {
            Condition::Near(thing) | Condition::Within(thing) => 1 << thing,
            Condition::Faces(things) => things,
            _ => 0,
        };
        self.conditions.iter().map(things).fold(0, |all, things| all | things)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Evidence {
    name: String,
    hint: Vec<String>,
    named_action: Option<usize>,
    methods: Vec<Method>,
    /// The goals that were first achieved before it. It may come after only these, so the order has no cycle.
    earlier: u64,
    experiment: Experiment,
}

impl Evidence {
    fn method(&self) -> Option<&Method> {
        self.methods.iter().max_by(|a, b| a.merit().total_cmp(&b.merit()))
    }
}

/// An online belief about each goal's conditions and effects, which begins with the names of the goals and actions.
///
/// A success shows what a goal uses, gives and builds, and rules out the conditions that it lacked. A failure counts
/// against every rule that would have allowed it, by that rule's own chance of success. Limits, vitals and threats are
/// read from how the counts change. It takes up to 64 each of goals, items and things, and gives no rules once it has met
/// more.
///
/// ```
/// use plan_verify::{RuleBelief, State, Trial};
///
/// let mut belief = RuleBelief::new("kitchen", &["boil egg"], &["wait", "boil egg"])?;
/// let egg = State::new().with_item("egg", 1);
/// for _ in 0..5 {
///     belief.observe(&Trial::new(1, egg.clone(), egg.clone(), vec![]));
///     belief.observe(&Trial::new(1, egg.clone().with_nearby("stove"), State::new(), vec![0]));
/// }
/// let recipe = belief.settled()?.domain.goals()[0].recipe.clone();
/// assert_eq!(recipe, plan_verify::Recipe::new().uses("egg", 1).near("stove"));
/// # Ok::<(), plan_verify::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleBelief {
    name: String,
    goals: Vec<Evidence>,
    world: World,
    /// By action. To keep them few, the situations leave out the order of goals, and things that need no building.
    tries: BTreeMap<usize, Tries>,
    /// The things that exist only once a goal has built them.
    stations: u64,
}

impl RuleBelief {
    /// The belief before any trial. A goal is taken to be achieved by the action of the same name, if there is one.
    pub fn new(name: &str, goals: &[impl AsRef<str>], actions: &[impl AsRef<str>]) -> Result<Self, Error> {
        if goals.len() > MOST_GOALS {
            return Err(Error::TooLarge { what: "goals whose rules are learned", limit: MOST_GOALS });
        }
        let belief = Self::blank(name, goals, actions);
        belief.settled().map(|_| belief)
    }

    fn blank(name: &str, goals: &[impl AsRef<str>], actions: &[impl AsRef<str>]) -> Self {
        let evidence = |goal: &str| Evidence {
            name: key(goal).into(),
            hint: Vec::new(),
            named_action: actions.iter().position(|action| key(action.as_ref()) == key(goal)),
            methods: Vec::new(),
            earlier: 0,
            experiment: Experiment::default(),
        };
        let goals = goals.iter().map(|goal| evidence(goal.as_ref())).collect();
        Self { name: name.into(), goals, world: World::default(), tries: BTreeMap::new(), stations: 0 }
    }

    /// Gives each goal a text on what it needs, such as a language model's. The items and things that it mentions are
    /// tried first, as are those in the goal's own name. Trials overrule both.
    pub fn with_hints(mut self, hints: &[impl AsRef<str>]) -> Self {
        for (goal, hint) in self.goals.iter_mut().zip(hints) {
            goal.hint = key(hint.as_ref()).split('_').take(256).map(String::from).collect();
        }
        self
    }

    /// Learns from `trial`.
    pub fn observe(&mut self, trial: &Trial) {
        let goals = 0..self.goals.len();
        let done = set_of(goals.filter(|&goal| trial.before.achieved.contains(&self.goals[goal].name)));
        let change = self.world.observe(trial, done);
        let world = &self.world;
        let solved = set_of((0..self.goals.len()).filter(|&goal| !self.goals[goal].methods.is_empty()));
        let kept = if world.has_faces { self.stations } else { u64::MAX };
        let tries = self.tries.entry(trial.action).or_default();
        for (place, goal) in self.goals.iter_mut().enumerate() {
            if !trial.achieved.contains(&place) {
                if trial.is_continuous && has(done, place) {
                    continue;
                }
                for method in goal.methods.iter_mut().filter(|method| method.action == trial.action) {
                    let situation = Situation { within: method.within(&change), ..change.situation };
                    method.fail(&situation, |item| change.before[item], 1, world);
                }
                continue;
            }
            let is_same = |method: &&mut Method| (method.action, method.is_slow) == (trial.action, trial.is_slow);
            if let Some(method) = goal.methods.iter_mut().find(is_same) {
                method.succeed(&change, world);
                continue;
            }
            if goal.methods.is_empty() {
                goal.earlier = solved;
            }
            // What the tries leave out must explain none of them.
            let completed = |own: Situation| Situation {
                near: own.near | !kept,
                done: u64::MAX,
                short: u64::MAX,
                within: u64::MAX,
                ..own
            };
            let earlier = tries.iter().map(|(situation, times)| (completed(situation), times)).collect();
            goal.methods.push(Method::new(trial.action, trial.is_slow, &change, world, earlier));
        }
        let steady = [!world.drifting(); situation::LEVELS.len()];
        tries.add(change.situation.and(&Situation { held: steady, near: kept, ..Situation::default() }), 1);
        if !trial.achieved.is_empty() {
            self.stations = self.find_stations();
        }
    }

    fn find_stations(&self) -> u64 {
        let methods = self.goals.iter().enumerate().filter_map(|(goal, own)| Some((goal, own.method()?)));
        let built = methods.flat_map(|(goal, method)| {
            members(method.builds(goal, &self.world))
                .filter(move |&thing| has(self.world.things[thing].only_after, goal))
        });
        set_of(built)
    }

    /// The rule of `goal`, if it is solved.
    fn rule(&self, goal: usize, rng: Option<&mut dyn RngCore>) -> Option<Rule> {
        let method = self.goals[goal].method()?;
        let (conditions, chance) = method.conditions(&self.world, self.stations, self.goals[goal].earlier, rng);
        (chance >= LEAST_CHANCE).then(|| Rule {
            action: method.action,
            is_slow: method.is_slow,
            conditions,
            uses: method.uses(&self.world).collect(),
            gives: method.gives(&self.world).collect(),
            builds: method.builds(goal, &self.world),
        })
    }

    /// What has been learned, with no guesses.
    pub fn settled(&self) -> Result<LearnedRules, Error> {
        self.written(&(0..self.goals.len()).map(|goal| self.rule(goal, None)).collect::<Vec<_>>())
    }

    /// Rules to act on for a few dozen steps. They are drawn from the posterior, so that acting on them tests what is in
    /// doubt. A goal that was never achieved may get a guess, which it keeps for some draws or until that has failed.
    pub fn draw(&mut self, rng: &mut dyn RngCore) -> Result<LearnedRules, Error> {
        let mut rules: Vec<Option<Rule>> = (0..self.goals.len()).map(|goal| self.rule(goal, Some(rng))).collect();
        let is_free = |action: &usize| self.goals.iter().all(|goal| goal.named_action != Some(*action));
        let free_actions: Vec<usize> = self.tries.keys().copied().filter(is_free).collect();
        let names: Vec<String> = self.goals.iter().map(|goal| goal.name.clone()).collect();
        let solved: Vec<(&str, &Rule)> =
            names.iter().zip(&rules).filter_map(|(name, rule)| Some((name.as_str(), rule.as_ref()?))).collect();
        for (goal, _) in self.goals.iter_mut().zip(&rules).filter(|(_, rule)| rule.is_none()) {
            let prior = Prior {
                world: &self.world,
                name: &goal.name,
                hint: &goal.hint,
                named_action: goal.named_action,
                free_actions: &free_actions,
                solved: &solved,
                unsolved: rules.len() - solved.len(),
                stations: self.stations,
            };
            goal.experiment.renew(&prior, &self.tries, rng);
        }
        let mut guesses = Vec::new();
        for (goal, rule) in rules.iter_mut().enumerate().filter(|(_, rule)| rule.is_none()) {
            if let Some((action, conditions)) = self.goals[goal].experiment.guess.clone() {
                *rule = Some(Rule { action, conditions, ..Rule::default() });
                guesses.push(goal);
            }
        }
        Ok(LearnedRules { guesses, ..self.written(&rules)? })
    }
}
