//! The `rules` guide: a planner tuned by hand for Crafter. It knows the recipes, and reads exact vitals and distances.
//! It is not a language model.

use crafter_env::{Creature, Item};
use plan_verify::{Domain, Goal, Name, State, Verifier};

use crate::Scene;

/// A vital at or under this is looked after before any work.
const LOW: u32 = 3;
/// A vital at or under this is topped up when that is convenient.
const MIDDLING: u32 = 6;
/// What lies within this many tiles costs no detour.
const AT_HAND: u32 = 2;
/// Wood for a table and three tools.
const WOOD_RESERVE: u32 = 5;
/// Nobody lies down to sleep with an enemy within this many tiles.
const THREAT: u32 = 5;

/// Why a goal is worth pursuing, most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Motive {
    /// An enemy is at hand.
    Defend,
    /// A vital is low.
    Survive,
    /// A new tool can be made.
    Craft,
    /// A station is all that a new tool lacks.
    Enable,
    /// The player has not slept yet, and a nap would be short and safe.
    Nap,
    /// A diamond is in view, and may never be again.
    Treasure,
    /// Wood is short and a tree is in view. There are none in the mountains, where the next table must stand.
    Provision,
    /// A resource that has not been collected yet is in view, and needs a tool.
    Discover,
    /// Anything else that is new or restores a vital, and costs no detour.
    Seize,
    /// The goals still to reach need more of a resource.
    Supply,
    /// Anything else that is new or restores a vital.
    Detour,
}

/// Chooses goals from a [`Scene`] alone, by working back from the unreached goals through their recipes.
///
/// ```
/// use langoal::{Scene, crafter::rules::Planner};
///
/// let mut scene = Scene::default();
/// scene.vitals = ["health", "food", "drink", "energy"].map(|vital| (vital.to_owned(), 9)).into();
/// scene.inventory = vec![("wood".to_owned(), 3)];
/// scene.nearby = vec![("tree".to_owned(), 2)];
/// assert_eq!(Planner::new().plan(&scene, 2), ["place table", "collect wood"]);
/// ```
#[derive(Clone, Debug)]
pub struct Planner {
    rules: Verifier,
    /// For each goal, the length of the longest chain of goals before it.
    depth: Vec<u32>,
    /// For each goal, whether another goal comes after it.
    leads_on: Vec<bool>,
    early_sleep: bool,
}

impl Default for Planner {
    fn default() -> Self {
        Self::new()
    }
}

impl Planner {
    /// The planner for [`domain`](super::domain).
    pub fn new() -> Self {
        Self::for_rules(Verifier::new(super::domain()))
    }

    /// The planner that believes `rules`, which may differ from the game's.
    pub(super) fn for_rules(rules: Verifier) -> Self {
        fn depth(domain: &Domain, goal: &Goal) -> u32 {
            goal.after
                .iter()
                .filter_map(|name| domain.goal(name))
                .map(|parent| 1 + depth(domain, parent))
                .max()
                .unwrap_or(0)
        }
        let domain = rules.domain();
        let goals = domain.goals();
        let leads_on = goals.iter().map(|goal| goals.iter().any(|later| later.after.contains(&goal.name))).collect();
        Self { depth: goals.iter().map(|goal| depth(domain, goal)).collect(), leads_on, rules, early_sleep: false }
    }

    fn domain(&self) -> &Domain {
        self.rules.domain()
    }

    /// Orders the first sleep as soon as the player is tired at all. Later it would last into the night.
    pub fn with_early_sleep(self, early_sleep: bool) -> Self {
        Self { early_sleep, ..self }
    }

    /// Up to `k` goals, best first, worded like `collect wood`. The verifier accepts each of them in this scene.
    /// There are none if nothing in view is of any use.
    pub fn plan(&self, scene: &Scene, k: usize) -> Vec<String> {
        let view = View::new(self, scene);
        let mut ranked = Vec::new();
        for goal in self.domain().feasible(&view.state) {
            let Some(index) = self.domain().position(&goal.name) else { continue };
            if let Some((motive, tie)) = view.motive(self.depth[index], goal) {
                ranked.push((motive, tie, !self.leads_on[index], index));
            }
        }
        ranked.sort_unstable();
        ranked.into_iter().take(k).map(|(.., index)| self.domain().goals()[index].phrase()).collect()
    }
}

/// One scene, and what follows from it.
struct View<'a> {
    planner: &'a Planner,
    nearby: Vec<(Name, u32)>,
    state: State,
    /// The goals that make a tool which the player lacks.
    crafts: Vec<&'a Goal>,
}

impl<'a> View<'a> {
    fn new(planner: &'a Planner, scene: &Scene) -> Self {
        let state = scene.state();
        let lacks = |goal: &&Goal| goal.recipe.gives.keys().any(|tool| state.count(tool) == 0);
        let crafts =
            planner.domain().goals().iter().filter(|goal| !goal.recipe.uses.is_empty()).filter(lacks).collect();
        let nearby = scene.nearby.iter().map(|(name, distance)| (Name::new(name), *distance)).collect();
        Self { planner, nearby, state, crafts }
    }

    /// Why to pursue a feasible goal, if at all, and its rank among goals with the same motive.
    fn motive(&self, depth: u32, goal: &Goal) -> Option<(Motive, u32)> {
        let recipe = &goal.recipe;
        let new = !self.state.has_achieved(&goal.name);
        let distance = self.distance_to(goal);
        let convenient = if distance <= AT_HAND { Motive::Seize } else { Motive::Detour };
        let deepest_first = u32::MAX - depth;
        let gain = recipe.gives.keys().next().and_then(|item| Item::from_name(item));
        match gain {
            Some(Item::Energy) => {
                let energy = self.state.count(Item::Energy.name());
                let enemies = [Creature::Zombie, Creature::Skeleton].map(|enemy| self.distance(enemy.name()));
                let safe = enemies.into_iter().flatten().all(|distance| distance > THREAT);
                if safe && new && self.planner.early_sleep {
                    return Some((Motive::Nap, 0));
                }
                let motive = if energy <= LOW { Motive::Survive } else { Motive::Detour };
                (safe && (energy <= LOW || new && energy <= MIDDLING)).then_some((motive, MIDDLING + energy))
            }
            Some(vital) if vital.is_vital() => match self.state.count(vital.name()) {
                level if level <= LOW => Some((Motive::Survive, level)),
                level => (new || level <= MIDDLING).then_some((convenient, distance)),
            },
            Some(_) if !recipe.uses.is_empty() => (self.crafts.contains(&goal)
                && self.stations_to_build(goal).is_empty())
            .then_some((Motive::Craft, deepest_first)),
            Some(Item::Diamond) => new.then_some((Motive::Treasure, 0)),
            Some(_) if new && !recipe.tools.is_empty() => Some((Motive::Discover, deepest_first)),
            // A sapling is always at hand and slow to come, so it must not hold up the way to the first tool.
            Some(Item::Sapling) => (self.state.count(Item::Sapling.name()) < self.demand(Item::Sapling.name()))
                .then_some((Motive::Detour, AT_HAND)),
            Some(Item::Wood)
                if self.state.count(Item::Wood.name()) < self.demand(Item::Wood.name()).min(WOOD_RESERVE) =>
            {
                Some((Motive::Provision, distance))
            }
            Some(item) => {
                // Stone is everywhere in the mountains, so it waits for whatever else is in view.
                let rank = if item == Item::Stone { u32::MAX } else { distance };
                (new || self.state.count(item.name()) < self.demand(item.name())).then_some((Motive::Supply, rank))
            }
            None if recipe.builds.is_empty() => match distance <= AT_HAND {
                true => Some((Motive::Defend, distance)),
                false => new.then_some((Motive::Detour, distance)),
            },
            None if self.crafts.iter().any(|craft| self.enables(goal, craft)) => Some((Motive::Enable, depth)),
            None => (new && self.can_spare(goal)).then_some((convenient, distance)),
        }
    }

    fn distance(&self, thing: &str) -> Option<u32> {
        let sightings = self.nearby.iter().filter(|(name, _)| name.as_str() == thing);
        sightings.map(|&(_, distance)| distance.min(u16::MAX.into())).min()
    }

    /// How far the player must walk for a feasible goal.
    fn distance_to(&self, goal: &Goal) -> u32 {
        goal.recipes().flat_map(|recipe| &recipe.near).filter_map(|thing| self.distance(thing)).max().unwrap_or(0)
    }

    /// The goals that build those of a craft's stations which are out of view, or too far from its other stations.
    fn stations_to_build(&self, craft: &Goal) -> Vec<&'a Goal> {
        let stations = &craft.recipe.near;
        let nearest = stations.iter().filter_map(|station| self.distance(station)).min().unwrap_or(0);
        let missing =
            stations.iter().filter(|station| self.distance(station).is_none_or(|tiles| tiles > nearest + AT_HAND));
        let goals = self.planner.domain().goals();
        missing.filter_map(|station| goals.iter().find(|goal| goal.recipe.builds.contains(station))).collect()
    }

    /// Whether `craft` waits for the station that `build` builds, and the player can pay for all that is left.
    fn enables(&self, build: &Goal, craft: &Goal) -> bool {
        if craft.recipe.near.is_disjoint(&build.recipe.builds) {
            return false;
        }
        let mut steps = self.stations_to_build(craft);
        let waits = steps.contains(&build);
        steps.push(craft);
        waits && self.can_afford(&steps)
    }

    /// Whether placing something leaves enough of what it uses for any one tool still to make.
    fn can_spare(&self, goal: &Goal) -> bool {
        let left = |item: &str, craft: &&Goal| self.state.count(item) >= cost(item, &[goal, craft]);
        goal.recipe.uses.keys().all(|item| self.crafts.iter().all(|craft| left(item, craft)))
    }

    fn can_afford(&self, steps: &[&Goal]) -> bool {
        steps.iter().flat_map(|step| step.recipe.uses.keys()).all(|item| self.state.count(item) >= cost(item, steps))
    }

    /// How many of `item` the unreached goals need, up to what can be carried. The stations of the tools still to make
    /// are counted even if they are in view, because the search for ore leaves them behind.
    fn demand(&self, item: &str) -> u32 {
        let wanted = |goal: &&Goal| {
            let builds = &goal.recipe.builds;
            let serves = self.crafts.iter().any(|craft| !craft.recipe.near.is_disjoint(builds));
            !builds.is_empty() && (serves || !self.state.has_achieved(&goal.name))
        };
        let builds: Vec<&Goal> = self.planner.domain().goals().iter().filter(wanted).collect();
        (cost(item, &self.crafts) + cost(item, &builds)).min(Item::MAX.into())
    }
}

/// How many of `item` the steps use up together.
fn cost(item: &str, steps: &[&Goal]) -> u32 {
    steps.iter().filter_map(|step| step.recipe.uses.get(item)).sum()
}
