//! The ways in which people and language models word Crafter's goals.

use crafter_env::Achievement::{self, *};
use plan_verify::{DomainBuilder, Goal};

const MINE: &str =
    "mine, dig, dig up, dig out, dig for, mine for, mine out, quarry, excavate, extract, break, smash, hit";
const MINING: &str =
    "wood pickaxe, stone pickaxe, iron pickaxe, tool, cave, mountain, ground, wall, tunnel, rock, mine";
const KILL: &str = "kill, slay, attack, hit, hunt, hunt down, fight, strike, punch, take down, take out, finish off";
const WEAPONS: &str = "wood sword, stone sword, iron sword, weapon, hand, bare hand, fist";
const BUILD: &str = "build, craft, make, create, construct, assemble, erect, install";

fn list(words: &str) -> impl Iterator<Item = &str> {
    words.split(", ").filter(|word| !word.is_empty())
}

/// Adds the synonyms that hold for every goal.
pub(super) fn vocabulary(builder: DomainBuilder) -> DomainBuilder {
    let collect =
        "gather, get, find, obtain, acquire, harvest, pick up, grab, take, fetch, gain, retrieve, stock up on";
    let defeat =
        "beat, destroy, eliminate, vanquish, battle, combat, engage, dispatch, fight off, fend off, get rid of";
    let mut builder = builder
        .ignore(list("block, blocks, resource, resources, item, items, material, materials, raw, fresh"))
        .verb("collect", list(collect))
        .verb("defeat", list(KILL).chain(list(defeat)))
        .verb("eat", list("consume, devour, feed on"))
        .verb(
            "make",
            list("craft, create, build, construct, forge, assemble, produce, fashion, get, obtain, upgrade to"),
        )
        .verb("place", list("put, put down, place down, set, set down, set up, lay, lay down, position, deploy"))
        .noun("wood", list("log, wood log, wooden log, lumber, timber, firewood"))
        .noun("tree", list("oak tree"))
        .noun("stone", list("rock, cobblestone, cobble"))
        .noun("coal", list("coal ore, coal deposit, coal vein, lump of coal"))
        .noun("iron", list("iron ore, iron deposit, iron vein"))
        .noun("diamond", list("diamond ore, diamond deposit, diamond vein, diamond gem"))
        .noun("water", list("drinking water, lake, river, pond, water source"))
        .noun("sapling", list("seed, seedling, tree sapling"))
        .noun("cow", list("cattle"))
        .noun("zombie", list("zombie enemy, hostile zombie, approaching zombie, attacking zombie"))
        .noun("skeleton", list("skeleton archer, skeleton enemy, hostile skeleton"))
        .noun("ripe_plant", list("plant ripe, grown plant, mature plant"))
        .noun(
            "table",
            list("crafting table, craft table, workbench, work bench, crafting bench, work table, worktable"),
        )
        .noun("furnace", list("stone furnace, smelter, smelting furnace"));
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
            .nouns(list("tree, oak tree"))
            .context(list("forest, hand, bare hand, fist")),
        CollectDrink => goal
            .verbs(list("drink, sip, consume, have, drink from"))
            .nouns(list("water, drinking water"))
            .synonyms(list("drink, hydrate, rehydrate, stay hydrated, quench thirst, satisfy thirst, take a sip")),
        CollectSapling => goal.verbs(list("pick, forage, forage for")).context(list("ground, tree")),
        DefeatSkeleton => goal.context(list(WEAPONS)).context(list("cave, tunnel")),
        DefeatZombie => goal.context(list(WEAPONS)),
        EatCow => goal
            .verbs(list(KILL).chain(list("slaughter, butcher")))
            .nouns(list("beef, meat, steak, cow meat"))
            .synonyms(list("get beef, get meat, collect beef, collect meat, get food from cow, collect food from cow"))
            .context(list(WEAPONS)),
        EatPlant => goal
            .nouns(list("ripe plant, grown plant, mature plant, fruit, ripe fruit, plant fruit, crop, ripe crop"))
            .synonyms(list("harvest plant, harvest ripe plant, harvest fruit, harvest crop, pick fruit")),
        PlaceFurnace => goal.verbs(list(BUILD)).context(list("ground, table")),
        PlaceTable => goal.verbs(list(BUILD)).nouns(list("wood table, wooden table")).context(list("ground")),
        PlacePlant => goal
            .verbs(list("plant, sow, grow"))
            .nouns(list("sapling, seed, seedling, tree sapling"))
            .synonyms(list("plant tree, grow tree, plant crop, grow crop"))
            .context(list("ground, soil")),
        PlaceStone => goal.context(list("ground")),
        WakeUp => goal
            .synonyms(list("wake, awaken, get up, sleep, go to sleep, go to bed, fall asleep, get some sleep, nap"))
            .synonyms(list("take a nap, rest, rest up, take a rest, get some rest, have a rest, have a nap"))
            .synonyms(list("restore energy, recover energy, regain energy, replenish energy"))
            .context(list("sleep, night, morning, shelter, safe place")),
        MakeIronPickaxe | MakeIronSword | MakeStonePickaxe | MakeStoneSword | MakeWoodPickaxe | MakeWoodSword => goal,
    }
}
