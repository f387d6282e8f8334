//! Other rules than the benchmark's. `scripts/crafter_diff.py` compares play under them with the reference.

use crafter_env::{Achievement, Action, Cell, Config, Game, Item, Material, Rules};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::players::{Scene, default_game, random_actions};

fn rules(text: &str) -> Rules {
    text.parse().unwrap()
}

fn refusal(text: &str) -> String {
    text.parse::<Rules>().unwrap_err().to_string()
}

/// A table with every section, in which only trees can be collected and everything else is free.
fn whole_table() -> Value {
    let entries = |names: &[&str], entry: Value| names.iter().map(|&name| (name, entry.clone())).collect::<Value>();
    let mut place = entries(&["stone", "table", "furnace"], json!({"uses": {}, "where": ["sand"], "type": "material"}));
    place["plant"] = json!({"uses": {}, "where": ["sand"], "type": "object"});
    json!({
        "actions": Action::ALL, "materials": Material::ALL, "achievements": Achievement::ALL,
        "walkable": ["sand", "grass", "path"],
        "items": entries(&Item::ALL.map(Item::name), json!({"max": 9, "initial": 1})),
        "collect": {"tree": {"require": {}, "receive": {"wood": 1}, "leaves": "grass"}},
        "place": place,
        "make": entries(&Item::ALL.map(Item::name)[10..], json!({"uses": {}, "nearby": [], "gives": 1})),
    })
}

#[test]
fn a_table_of_changes_keeps_what_it_leaves_out() {
    assert!(rules("{}").is_usual());
    assert!(rules("\u{feff}# nothing new\r\nplace:\r\n  table: {uses: {wood: 2.0}}\r\nmake:\r\n").is_usual());
    let grass =
        |text| rules(text).collect().iter().find(|rule| rule.from == Material::Grass).map(|rule| rule.probability);
    assert_eq!(grass("collect: {grass: {leaves: sand}}"), Some(0.1));
    assert_eq!(grass("collect: {grass: {require: {}, receive: {sapling: 1}, leaves: grass}}"), Some(1.0));
    assert_eq!([grass("collect: {grass: null}"), grass("collect: {grass: {}}")], [None, None]);
}

#[test]
fn a_whole_table_is_taken_as_it_is() {
    let mut table = whole_table();
    assert_eq!(rules(&table.to_string()).collect().len(), 1);
    table["make"].as_object_mut().unwrap().remove("wood_sword");
    assert!(refusal(&table.to_string()).ends_with("make lacks `wood_sword`"));
}

#[test]
fn a_bad_table_is_refused_with_the_entry_at_fault() {
    for (text, cause) in [
        ("", "the table is empty"),
        ("[1]", "the table is [1], but it must be a mapping"),
        ("make: {a: [}", "line 1"),
        ("make: {}\nmake: {}", r#""make" is given twice"#),
        (&format!("a: &a [{}]\nb: [{}]", "1,".repeat(9000), "*a,".repeat(9000)), "aliases expand too far"),
        ("recipes: {}", r#"the table has the key "recipes""#),
        ("make: {bow: {}}", r#"make has the key "bow""#),
        ("make: {wood_sword: {uses: {wod: 1}}}", r#"make.wood_sword.uses has the key "wod""#),
        ("make: {wood_sword: {uses: {wood: -1}}}", "make.wood_sword.uses.wood is -1, but it must be a whole number"),
        ("make: {wood_sword: {gives: 1.5}}", "make.wood_sword.gives is 1.5"),
        ("make: {wood_sword: {nearby: [table, anvil]}}", r#"make.wood_sword.nearby[1] is "anvil""#),
        ("make: {wood_sword: null}", "make.wood_sword is empty"),
        ("place: {plant: {type: material}}", "must be object"),
        ("collect: {sand: {leaves: path}}", "collect.sand lacks `require`"),
        ("collect: {tree: {receive: {food: 1}}}", r#"collect.tree.receive has the key "food""#),
        ("collect: {tree: {probability: 2}}", "collect.tree.probability is 2"),
        ("items: {wood: {max: 10}}", "items.wood.max is 10, but it must be a whole number from 0 to 9"),
        ("items: {wood: {max: 2, initial: 3}}", "from 0 to 2"),
        ("items: {health: {initial: 0}}", "from 1 to 9"),
        ("walkable: [grass, water]", "walkable cannot be changed"),
        ("actions: [noop]", "actions cannot be changed"),
        ("creatures: {cow: -1}", "creatures.cow is -1"),
        ("creatures: {arrow: 0}", r#"creatures has the key "arrow""#),
        (&"#".repeat(70_000), "over 64 KiB"),
    ] {
        assert!(refusal(text).contains(cause), "{}", refusal(text));
    }
    assert!(!refusal("\"\\e[2J\": 1").contains('\x1b'));
    assert!(refusal(&"[".repeat(2000)).len() < 400);
    assert!(Rules::load("absent.yaml").unwrap_err().to_string().contains("absent.yaml"));
}

#[test]
fn collecting_follows_the_table() {
    let table =
        "{collect: {sand: {require: {wood: 2}, receive: {coal: 7, iron: 1}, leaves: path}}, items: {coal: {max: 5}}}";
    let dig = |wood| {
        let mut game = Scene::new([4, 4]).under(table).holding(Item::Wood, wood).start();
        let step = game.step(Action::Do).unwrap();
        ([Item::Wood, Item::Coal, Item::Iron].map(|item| game.count(item)), game.faced(), step.events.unlocked.len())
    };
    assert_eq!(dig(1), ([1, 0, 0], Cell::Sand, 0));
    assert_eq!(dig(2), ([2, 5, 1], Cell::Path, 2));
}

#[test]
fn placing_and_making_follow_the_table() {
    let table =
        "{place: {furnace: {uses: {wood: 1}, where: [water]}}, make: {wood_sword: {nearby: [furnace], gives: 3}}}";
    let counts = |ground| {
        let mut game = Scene::new([4, 4]).under(table).holding(Item::Wood, 2).ground([4, 5], ground).start();
        game.step(Action::PlaceFurnace).unwrap();
        game.step(Action::MakeWoodSword).unwrap();
        [game.count(Item::Wood), game.count(Item::WoodSword)]
    };
    assert_eq!([counts(Material::Sand), counts(Material::Water)], [[2, 0], [0, 3]]);
}

#[test]
fn every_episode_starts_with_the_table_s_inventory() {
    let mut game = default_game(0);
    game.set_rules(rules("items: {iron_sword: {initial: 1}, health: {max: 5, initial: 4}}"));
    for episode in [1, 2] {
        game.reset();
        assert_eq!((game.episode(), game.count(Item::IronSword), game.count(Item::Health)), (episode, 1, 4));
        assert_eq!(game.step(Action::Noop).unwrap().reward, 0.0);
    }
    assert!(game.describe().contains("health 4/5"));
}

#[test]
fn creatures_come_at_their_rates() {
    let census = |rate: f64, steps| {
        let table = rules(&format!("creatures: {{cow: {rate}, zombie: {rate}, skeleton: {rate}}}"));
        let mut counts = [0; Cell::COUNT];
        for seed in 0..20 {
            let mut game = Game::with_rules(Config::default(), table.clone(), seed).unwrap();
            (0..steps).for_each(|_| _ = game.step_past_end(Action::Noop));
            game.semantic().for_each(|cell| counts[usize::from(cell)] += 1);
        }
        [Cell::Cow, Cell::Zombie, Cell::Skeleton].map(|cell| f64::from(counts[cell.index()]))
    };
    assert_eq!(census(0.0, 250), [0.0; 3]);
    for (usual, tripled) in census(1.0, 0).into_iter().zip(census(3.0, 0)) {
        assert!((2.4..3.6).contains(&(tripled / usual)), "{usual} {tripled}");
    }
}

#[test]
fn unreachable_achievements_are_named() {
    let names = |text| rules(text).unreachable().iter().map(Achievement::name).collect::<Vec<_>>();
    assert_eq!(Rules::default().warning(), None);
    assert_eq!(names("collect: {diamond: {require: {diamond: 1}}}"), ["collect_diamond"]);
    assert!(names("{collect: {diamond: {require: {diamond: 1}}}, items: {diamond: {initial: 1}}}").is_empty());
    assert_eq!(names("collect: {grass: {probability: 0}}"), ["collect_sapling", "eat_plant", "place_plant"]);
    assert_eq!(
        names("items: {stone: {max: 3}}"),
        ["collect_diamond", "make_iron_pickaxe", "make_iron_sword", "place_furnace"]
    );
    assert_eq!(names("creatures: {cow: 0, zombie: 0.01}"), ["eat_cow"]);
}

#[test]
fn a_snapshot_carries_its_rules_in_any_format() {
    let other = Game::with_rules(Config::default(), rules(&whole_table().to_string()), 1).unwrap();
    assert_eq!(Game::from_bytes(&other.to_bytes()).unwrap(), other);
    let games = vec![default_game(0), other, default_game(2)];
    assert_eq!(postcard::from_bytes::<Vec<Game>>(&postcard::to_stdvec(&games).unwrap()).unwrap(), games);
    assert_eq!(serde_json::from_str::<Vec<Game>>(&serde_json::to_string(&games).unwrap()).unwrap(), games);
}

fn any_changes() -> impl Strategy<Value = Value> {
    let amounts = |items: &[Item]| prop::collection::btree_map(prop::sample::select(items.to_vec()), 0..4u8, 0..3);
    let material = || prop::sample::select(Material::ALL.to_vec());
    let materials = || prop::collection::vec(material(), 0..3);
    let collect = (amounts(&Item::ALL), amounts(&Item::ALL[4..10]), 0.0..=1.0, material()).prop_map(
        |(require, receive, odds, leaves)| json!({"require": require, "receive": receive, "probability": odds, "leaves": leaves}),
    );
    let collect = prop::collection::btree_map(material(), prop::option::of(collect), 0..6);
    (collect, amounts(&Item::ALL), materials(), materials(), 0..=99, 0..=9, 0.0..10.0).prop_map(
        |(collect, uses, on, near, gives, wood, rate)| {
            json!({
                "collect": collect,
                "place": {"table": {"uses": uses, "where": on}},
                "make": {"wood_pickaxe": {"nearby": near, "gives": gives}},
                "items": {"wood": {"initial": wood}},
                "creatures": {"cow": rate},
            })
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn any_rules_read_back_and_play_reaches_nothing_called_unreachable(changes in any_changes(), seed: u64) {
        let table = rules(&changes.to_string());
        prop_assert_eq!(&rules(&table.to_string()), &table);
        let unreachable = table.unreachable();
        let mut game = Game::with_rules(Config::default(), table, seed).unwrap();
        for action in random_actions(seed).take(1000) {
            prop_assert!(game.step_past_end(action).events.achieved.iter().all(|each| !unreachable.contains(each)));
        }
        prop_assert_eq!(Game::from_bytes(&game.to_bytes()).unwrap(), game);
    }
}

#[test]
fn a_whole_table_may_have_sections_of_its_own_and_merge_them() {
    let sections: String =
        whole_table().as_object().unwrap().iter().map(|(key, own)| format!("{key}: {own}\n")).collect();
    let own = "notes: {tested: true, 3: .inf, since: 2021-09-14}\nfree: &free {require: {}, leaves: sand}\n";
    assert_eq!(rules(&format!("{own}{sections}")), rules(&sections));
    let merged = sections.replace(r#""require":{}"#, "<<: *free");
    assert!(merged != sections && rules(&format!("{own}{merged}")) == rules(&sections));
    assert!(refusal(&format!("{sections}creature: {{cow: 2}}")).contains("creatures"));
}
