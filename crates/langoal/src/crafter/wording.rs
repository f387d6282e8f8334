//! The ways in which people and language models word Crafter's goals.

use crafter_env::Achievement::{self, *};
use plan_verify::{DomainBuilder, Goal};

const MINE: &str = "mine, dig, dig up, dig out, dig for, dig through, mine for, mine out, quarry, excavate, extract, \
    unearth, uncover, prospect for, break, break up, break down, smash, crack, chip, chip away at, hit, strike";
const MINING: &str =
    "wood pickaxe, stone pickaxe, iron pickaxe, tool, cave, mountain, ground, wall, tunnel, rock, mine";
const KILL: &str = "kill, slay, attack, hit, hunt, hunt down, hunt for, fight, strike, strike down, cut down, slash, \
    stab, punch, take down, take out, bring down, finish, finish off";
const WEAPONS: &str = "wood sword, stone sword, iron sword, weapon, hand, bare hand, fist";
const BUILD: &str = "build, craft, make, create, construct, assemble, erect, install, establish, prepare";

fn list(words: &str) -> impl Iterator<Item = &str> {
    words.split(", ").filter(|word| !word.is_empty())
}

/// Adds the synonyms that hold for every goal.
pub(super) fn vocabulary(builder: DomainBuilder) -> DomainBuilder {
    let collect = "gather, gather up, get, find, obtain, acquire, harvest, pick up, grab, take, fetch, gain, retrieve, \
        stock up on, stockpile, accumulate, amass, secure, procure, scavenge, scavenge for, farm, search for, look for, \
        seek, seek out, locate, replenish, restock, refill";
    let defeat = "beat, destroy, eliminate, vanquish, battle, combat, engage, dispatch, fight off, fend off, \
        get rid of, confront, take on, deal with, overcome, conquer, neutralize, neutralise, clear, clear out, \
        defend against, fight against, fight back against";
    let make = "craft, create, build, construct, forge, smith, carve, whittle, assemble, put together, produce, \
        manufacture, fabricate, fashion, prepare, get, obtain, acquire, upgrade to";
    let mut builder = builder
        .ignore(list("block, blocks, resource, resources, item, items, material, materials, supply, supplies, raw, fresh, fully"))
        .verb("collect", list(collect))
        .verb("defeat", list(KILL).chain(list(defeat)))
        .verb("eat", list("consume, devour, feed on, feast on, dine on, snack on, munch, munch on, eat up"))
        .verb("make", list(make))
        .verb("place", list("put, put down, place down, set, set down, set up, lay, lay down, position, deploy"))
        .noun("wood", list("log, wood log, wooden log, tree log, lumber, timber, firewood"))
        .noun("tree", list("oak tree"))
        .noun("stone", list("rock, cobblestone, cobble, boulder, stone deposit"))
        .noun("coal", list("coal ore, coal deposit, coal vein, lump of coal"))
        .noun("iron", list("iron ore, iron deposit, iron vein, iron ingot"))
        .noun("diamond", list("diamond ore, diamond deposit, diamond vein, diamond gem"))
        .noun("water", list("drinking water, lake, river, pond, stream, pool, water source"))
        .noun("sapling", list("seed, seedling, tree sapling"))
        .noun("cow", list("cattle"))
        .noun("zombie", list("zombie enemy, hostile zombie, approaching zombie, attacking zombie"))
        .noun("skeleton", list("skeleton archer, skeleton enemy, hostile skeleton"))
        .noun("ripe_plant", list("plant ripe, grown plant, mature plant"))
        .noun(
            "table",
            list("crafting table, craft table, workbench, work bench, crafting bench, work table, worktable, crafting station"),
        )
        .noun("furnace", list("stone furnace, forge, smelter, smelting furnace"));
    for (material, adjectives) in [("wood", "wood, wooden"), ("stone", "stone, cobblestone"), ("iron", "iron")] {
        for (tool, names) in [("pickaxe", "pickaxe, pick, pick axe, pickax"), ("sword", "sword, blade")] {
            let wordings =
                list(adjectives).flat_map(|adjective| list(names).map(move |name| format!("{adjective} {name}")));
            builder = builder.noun(&format!("{material}_{tool}"), wordings);
        }
    }
    builder
}

/// The achievement as a goal with its own wordings, and no recipe yet.
pub(super) fn goal(achievement: Achievement) -> Goal {
    let goal = Goal::new(achievement.name());
    match achievement {
        CollectCoal | CollectDiamond | CollectIron | CollectStone => goal.verbs(list(MINE)).context(list(MINING)),
        CollectWood => goal
            .verbs(list("chop, chop down, chop up, cut, cut down, fell, punch, mine, break, hit, hack, knock down"))
            .verbs(list("hack down, hack at, break down, take down, split"))
            .nouns(list("tree, oak tree"))
            .context(list("forest, hand, bare hand, fist")),
        CollectDrink => goal
            .verbs(list("drink, sip, gulp, gulp down, swallow, consume, have, drink from, drink up, take a sip of"))
            .nouns(list("water, drinking water"))
            .synonyms(list("drink, hydrate, rehydrate, stay hydrated, quench thirst, satisfy thirst, take a sip"))
            .synonyms(list("get something to drink, find something to drink, drink something, relieve thirst"))
            .synonyms(["restore", "replenish", "refill"].into_iter().flat_map(|verb| {
                list("drink, drink level, water level, hydration, thirst").map(move |what| format!("{verb} {what}"))
            })),
        CollectSapling => goal
            .verbs(list("pick, pluck, pull up, dig up, forage, forage for"))
            .synonyms(list("chop grass, cut grass, hit grass, harvest grass, search grass"))
            .context(list("ground, tree")),
        DefeatSkeleton => goal.context(list(WEAPONS)).context(list("cave, tunnel")),
        DefeatZombie => goal.context(list(WEAPONS)),
        EatCow => goal
            .verbs(list(KILL).chain(list("slaughter, butcher, defeat, beat")))
            .nouns(list("beef, meat, steak, cow meat"))
            .synonyms(list("get beef, get meat, collect beef, collect meat, get food from cow, collect food from cow"))
            .context(list(WEAPONS)),
        EatPlant => goal
            .verbs(list("harvest"))
            .nouns(list("ripe plant, grown plant, mature plant, fruit, ripe fruit, plant fruit, crop, ripe crop"))
            .synonyms(list("pick fruit")),
        PlaceFurnace => goal.verbs(list(BUILD)).context(list("ground, table")),
        PlaceTable => goal.verbs(list(BUILD)).nouns(list("wood table, wooden table")).context(list("ground")),
        PlacePlant => goal
            .verbs(list("plant, sow, grow, cultivate, replant"))
            .nouns(list("sapling, seed, seedling, tree sapling"))
            .synonyms(list("plant tree, grow tree, plant crop, grow crop"))
            .context(list("ground, soil")),
        PlaceStone => goal.context(list("ground")),
        WakeUp => goal
            .synonyms(list("wake, awaken, get up, sleep, go to sleep, go to bed, fall asleep, get some sleep, nap"))
            .synonyms(list("take a nap, rest, rest up, take a rest, get some rest, have a rest, have a nap"))
            .synonyms(list("lie down, get to sleep, doze, doze off, snooze, sleep through the night, sleep the night"))
            .synonyms(list("recover, restore energy, recover energy, regain energy, replenish energy"))
            .context(list("sleep, night, morning, shelter, safe place")),
        MakeIronPickaxe | MakeIronSword | MakeStonePickaxe | MakeStoneSword | MakeWoodPickaxe | MakeWoodSword => goal,
    }
}
