//! Crafter as a verifier's domain, derived from the game's rule tables.

use std::sync::LazyLock;

use crafter_env::rules::{COLLECT, FIGHT, MAKE, PLACE, PLANT_FOOD, Placed};
use crafter_env::{Achievement, Cell, Creature, Item, Material};
use plan_verify::{Domain, Goal, Recipe};

use super::wording;

/// A scene's name for a plant that cannot be eaten yet. The reference calls both kinds `plant`, so in a state
/// that name counts as ripe.
pub(super) const UNRIPE_PLANT: &str = "unripe_plant";

/// The vitals that a goal restores, and the level from which that is worth doing. Health recovers by itself.
const LOW: [(Item, u32); 3] = [(Item::Food, 6), (Item::Drink, 6), (Item::Energy, 3)];

/// The 22 achievements as goals, in the order of [`Achievement::ALL`].
///
/// A goal is feasible if walking up to what is in view is all that is left to do. Vitals are items, and whatever
/// can be in view is a station.
pub fn domain() -> Domain {
    static DOMAIN: LazyLock<Domain> = LazyLock::new(derive);
    DOMAIN.clone()
}

fn derive() -> Domain {
    let vitals = Item::ALL.into_iter().filter(|item| item.is_vital());
    let mut builder = Domain::builder("crafter")
        .items(Item::ALL.map(Item::name))
        .stations(Cell::ALL.map(Cell::name))
        .stations([UNRIPE_PLANT])
        .natural(vitals.map(Item::name))
        .natural([Material::Stone.name()])
        .threats([Creature::Zombie.name(), Creature::Skeleton.name()]);
    for (vital, low) in LOW {
        builder = builder.vital(vital.name(), low);
    }
    for item in Item::ALL {
        builder = builder.limit(item.name(), Item::MAX.into());
    }
    let goals = Achievement::ALL.map(goal);
    for goal in &goals {
        let parents = goals.iter().filter(|parent| supplies(parent, goal));
        builder = builder.goal(parents.fold(goal.clone(), |goal, parent| goal.after(&parent.name)));
    }
    wording::vocabulary(builder).build().expect("the game's rules are a sound domain")
}

/// Whether `goal` needs something that only `parent` brings about.
fn supplies(parent: &Goal, goal: &Goal) -> bool {
    let builds = |station: &String| station != Material::Stone.name() && parent.recipe.builds.contains(station);
    goal.alternatives.iter().chain([&goal.recipe]).any(|recipe| {
        let mut items = recipe.uses.keys().chain(recipe.tools.keys());
        items.any(|item| parent.recipe.gives.contains_key(item)) || recipe.near.iter().any(builds)
    })
}

fn goal(achievement: Achievement) -> Goal {
    let goal = wording::goal(achievement);
    let using = |items: &[(Item, u8)]| {
        items.iter().fold(Recipe::new(), |recipe, &(item, count)| recipe.uses(item.name(), count.into()))
    };
    if let Some(rule) = COLLECT.iter().find(|rule| rule.achievement == achievement) {
        let recipe = Recipe::new().near(rule.from.name()).gives(rule.gives.name(), 1);
        goal.recipe(rule.tool.iter().fold(recipe, |recipe, tool| recipe.tool(tool.name())))
    } else if let Some(rule) = MAKE.iter().find(|rule| rule.achievement == achievement) {
        let recipe = using(rule.uses).gives(rule.gives.name(), 1);
        goal.recipe(rule.near.iter().fold(recipe, |recipe, station| recipe.near(station.name())))
    } else if let Some(rule) = PLACE.iter().find(|rule| rule.achievement == achievement) {
        let mut recipe = using(rule.uses).builds(rule.puts.name());
        if rule.puts == Placed::Plant {
            recipe = recipe.builds(Cell::RipePlant.name());
        }
        let goal = goal.recipe(recipe).context(rule.on.iter().map(|ground| ground.name()));
        // The player stands on walkable ground, so a rule that takes all such ground needs nothing in view.
        if Material::ALL.iter().all(|ground| !ground.is_walkable() || rule.on.contains(ground)) {
            return goal;
        }
        rule.on.iter().fold(goal, |goal, ground| goal.alternative(Recipe::new().near(ground.name())))
    } else if let Some(rule) = FIGHT.iter().find(|rule| rule.achievement == achievement) {
        let recipe = Recipe::new().near(rule.creature.name());
        goal.recipe(if rule.food > 0 { recipe.gives(Item::Food.name(), rule.food.into()) } else { recipe })
    } else if achievement == Achievement::EatPlant {
        goal.recipe(Recipe::new().gives(Item::Food.name(), PLANT_FOOD.into()))
            .alternative(Recipe::new().near(Cell::RipePlant.name()))
            .alternative(Recipe::new().near(Cell::Plant.name()))
    } else {
        // Waking up: only a tired player falls asleep, and sleeps until rested.
        let energy = Item::Energy.name();
        let full = Item::MAX.into();
        goal.recipe(Recipe::new().below(energy, full).gives(energy, full))
    }
}
