//! Crafter as a verifier's domain, derived from the game's rule tables.

use std::sync::LazyLock;

use crafter_env::rules::{Collecting, FIGHT, PLANT_FOOD, Placed};
use crafter_env::{Achievement, Cell, Creature, Item, Material, Rules};
use plan_verify::{Domain, Goal, Recipe};

use super::wording;
use crate::{Error, Result};

/// A scene's name for a plant that cannot be eaten yet. The reference calls both kinds `plant`, so in a state
/// that name counts as ripe.
pub(super) const UNRIPE_PLANT: &str = "unripe_plant";

/// A station that is never in view, which a goal needs if the rules make it unreachable.
const NOWHERE: &str = "nowhere";

/// The vitals that a goal restores, and the level from which that is worth doing. Health recovers by itself.
const LOW: [(Item, u32); 3] = [(Item::Food, 6), (Item::Drink, 6), (Item::Energy, 3)];

/// The 22 achievements as goals, in the order of [`Achievement::ALL`].
///
/// A goal is feasible if walking up to what is in view is all that is left to do. Vitals are items, and whatever
/// can be in view is a station.
pub fn domain() -> Domain {
    static DOMAIN: LazyLock<Domain> =
        LazyLock::new(|| domain_for(&Rules::default()).expect("the usual rules are a sound domain"));
    DOMAIN.clone()
}

/// As [`domain`], under other rules. A goal that they make unreachable is never feasible.
pub fn domain_for(rules: &Rules) -> Result<Domain> {
    let unreachable = rules.unreachable();
    let natural_items = Item::ALL.into_iter().filter(|&item| item.is_vital() || rules.initial(item) > 0);
    let natural_stations = [Material::Stone, Material::Table, Material::Furnace];
    let natural_stations = natural_stations.into_iter().filter(|&material| is_found(material, rules));
    let mut builder = Domain::builder("crafter")
        .items(Item::ALL.map(Item::name))
        .stations(Cell::ALL.map(Cell::name))
        .stations([UNRIPE_PLANT])
        .stations((!unreachable.is_empty()).then_some(NOWHERE))
        // The name of an ore would mark the station.
        .natural(natural_items.map(Item::name).filter(|name| Material::from_name(name).is_none()))
        .natural(natural_stations.map(Material::name))
        .threats([Creature::Zombie.name(), Creature::Skeleton.name()]);
    for (vital, low) in LOW {
        builder = builder.vital(vital.name(), low.min(u32::from(rules.max(vital)) - 1));
    }
    for item in Item::ALL.into_iter().filter(|&item| rules.max(item) > 0) {
        builder = builder.limit(item.name(), rules.max(item).into());
    }
    let goals = Achievement::ALL.map(|achievement| match unreachable.contains(achievement) {
        true => wording::goal(achievement).recipe(Recipe::new().near(NOWHERE)),
        false => goal(achievement, rules),
    });
    for goal in &goals {
        let parents = goals.iter().filter(|parent| supplies(parent, goal, rules));
        builder = builder.goal(parents.fold(goal.clone(), |goal, parent| goal.after(&parent.name)));
    }
    wording::vocabulary(builder).build().map_err(|error| Error::Config(format!("game: {error}")))
}

/// Whether a material can be there without having been placed.
fn is_found(material: Material, rules: &Rules) -> bool {
    let is_left = |rule: &Collecting| rule.leaves == material && rule.from != material;
    !matches!(material, Material::Table | Material::Furnace) || rules.collect().iter().any(is_left)
}

/// Whether every way to `goal` needs something that only `parent` brings about.
fn supplies(parent: &Goal, goal: &Goal, rules: &Rules) -> bool {
    // Getting an item always counts towards the achievement that is named after it, however it was got.
    let given = parent.name.strip_prefix("collect_").or(parent.name.strip_prefix("make_")).and_then(Item::from_name);
    let is_built = |station: &String| {
        parent.recipe.builds.contains(station) && !Material::from_name(station).is_some_and(|it| is_found(it, rules))
    };
    let needs = |recipe: &Recipe| {
        let lacks = |item: Item| {
            recipe.uses.get(item.name()).max(recipe.tools.get(item.name())) > Some(&rules.initial(item).into())
        };
        given.is_some_and(lacks) || recipe.near.iter().any(is_built)
    };
    needs(&goal.recipe) || !goal.alternatives.is_empty() && goal.alternatives.iter().all(needs)
}

/// The names and counts of those `items` whose count is not zero.
fn counts<C: FromIterator<(String, u32)>>(items: &[(Item, u8)]) -> C {
    items.iter().filter(|&&(_, count)| count > 0).map(|&(item, count)| (item.name().into(), count.into())).collect()
}

/// `goal` with a way for each material that yields its item.
fn collecting(goal: Goal, achievement: Achievement, rules: &Rules) -> Goal {
    let yields = |rule: &&Collecting| {
        let can_hold = rule.require.iter().all(|&(item, count)| count <= rules.max(item));
        can_hold && rule.probability > 0.0 && rule.achievements().any(|each| each == achievement)
    };
    let way = |rule: &Collecting| {
        let mut recipe = Recipe::new().near(rule.from.name());
        recipe.tools = counts(&rule.require);
        recipe.gives = counts(&rule.receive);
        recipe
    };
    let mut ways: Vec<_> = rules.collect().iter().filter(yields).map(way).collect();
    if let [only] = &ways[..] {
        return goal.recipe(only.clone());
    }
    // Guides read what a goal gives from its main recipe, so that holds what all the ways give.
    let mut common = Recipe::new();
    for item in Item::ALL.map(Item::name) {
        if let Some(least) = ways.iter().map(|way| way.gives.get(item).copied()).min().flatten() {
            common = common.gives(item, least);
            ways.iter_mut().filter_map(|way| way.gives.get_mut(item)).for_each(|count| *count -= least);
        }
    }
    ways.iter_mut().for_each(|way| way.gives.retain(|_, count| *count > 0));
    ways.into_iter().fold(goal.recipe(common), Goal::alternative)
}

fn goal(achievement: Achievement, rules: &Rules) -> Goal {
    let goal = wording::goal(achievement);
    let mut recipe = Recipe::new();
    if let Some(rule) = rules.make().iter().find(|rule| rule.achievement == achievement) {
        recipe.uses = counts(&rule.uses);
        recipe.gives = counts(&[(rule.item, rule.gives)]);
        goal.recipe(rule.near.iter().fold(recipe, |recipe, station| recipe.near(station.name())))
    } else if let Some(rule) = rules.place().iter().find(|rule| rule.achievement == achievement) {
        recipe.uses = counts(&rule.uses);
        recipe = recipe.builds(rule.puts.name());
        if rule.puts == Placed::Plant {
            recipe = recipe.builds(Cell::RipePlant.name());
        }
        // Stored agents hold the usual domain, whose words come in this order.
        let goal = goal.recipe(recipe).context(rule.grounds().iter().map(|ground| ground.name()));
        // The player stands on walkable ground, so a rule that takes all such ground needs nothing in view.
        if Material::ALL.iter().all(|ground| !ground.is_walkable() || rule.on.contains(ground)) {
            return goal;
        }
        rule.on.iter().fold(goal, |goal, ground| goal.alternative(Recipe::new().near(ground.name())))
    } else if let Some(rule) = FIGHT.iter().find(|rule| rule.achievement == achievement) {
        recipe.gives = counts(&[(Item::Food, rule.food)]);
        goal.recipe(recipe.near(rule.creature.name()))
    } else if achievement == Achievement::EatPlant {
        goal.recipe(recipe.gives(Item::Food.name(), PLANT_FOOD.into()))
            .alternative(Recipe::new().near(Cell::RipePlant.name()))
            .alternative(Recipe::new().near(Cell::Plant.name()))
    } else if achievement == Achievement::WakeUp {
        // Only a tired player falls asleep, and sleeps until rested.
        let energy = Item::Energy.name();
        let full = rules.max(Item::Energy).into();
        goal.recipe(recipe.below(energy, full).gives(energy, full))
    } else {
        collecting(goal, achievement, rules)
    }
}
