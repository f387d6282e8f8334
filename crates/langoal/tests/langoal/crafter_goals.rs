//! Crafter's domain, its scenes and the `rules` guide.

use crafter_env::{Achievement, AchievementSet, Action, Config, Game};
use langoal::Scene;
use langoal::crafter::rules::Planner;
use langoal::crafter::{self, ScriptedPlayer};
use plan_verify::{State, Verifier};

/// Shows `look` each scene of scripted play and what the next step achieved.
fn play(episodes: u32, mut look: impl FnMut(&Scene, AchievementSet)) {
    let player = ScriptedPlayer::new();
    let mut game = Game::new(Config::default(), 0).unwrap();
    for _ in 0..episodes {
        game.reset();
        while !game.is_over() && game.steps() < 400 {
            let scene = crafter::scene(&game);
            look(&scene, game.step(player.act(&game)).unwrap().events.achieved);
        }
    }
}

/// A scene from lists like `wood 2, stone pickaxe 1`. Vitals that `held` leaves out are full.
fn scene(held: &str, nearby: &str, achieved: &str) -> Scene {
    let counted = |list: &str| {
        let entries = list.split(", ").filter_map(|entry| entry.rsplit_once(' '));
        entries.map(|(name, count)| (name.to_owned(), count.parse().unwrap())).collect()
    };
    let mut scene = Scene::default();
    scene.vitals = counted("health 9, food 9, drink 9, energy 9");
    scene.inventory = counted(held);
    scene.nearby = counted(nearby);
    scene.achieved = achieved.split(", ").map(str::to_owned).collect();
    scene
}

#[test]
fn every_labelled_phrase_is_read_as_labelled() {
    let verifier = Verifier::new(crafter::domain());
    let rows: Vec<_> = include_str!("../data/phrases.tsv").lines().filter_map(|line| line.split_once('\t')).collect();
    assert!(rows.len() > 200);
    for (phrase, label) in rows {
        assert_eq!(verifier.recognise(phrase).map_or("-", |goal| &goal.name), label, "{phrase}");
    }
}

#[test]
fn nine_in_ten_unseen_phrases_are_read_and_none_is_misread() {
    let verifier = Verifier::new(crafter::domain());
    for file in [include_str!("../data/unseen_phrases.tsv"), include_str!("../data/replied_phrases.tsv")] {
        let rows: Vec<_> = file.lines().filter_map(|line| line.split_once('\t')).collect();
        let mut missed = Vec::new();
        for &(phrase, label) in &rows {
            match verifier.recognise(phrase) {
                Ok(goal) => assert_eq!(goal.name, label, "{phrase}"),
                Err(_) if label == "-" => {}
                Err(_) => missed.push(phrase),
            }
        }
        assert!(10 * missed.len() < rows.len(), "{missed:?}");
    }
}

#[test]
fn the_wood_that_a_step_asks_for_is_there_for_the_next() {
    let verifier = Verifier::new(crafter::domain());
    let last = |first| verifier.check_plan([first, "place a table"], &State::new().with_nearby("tree"))[1].explain();
    assert_eq!(last("collect 3 wood"), "");
    assert_eq!(last("chop two trees"), "");
    assert_eq!(last("chop the tree 3 steps north"), "need 2 wood, have 1");
}

#[test]
fn of_all_pairings_of_the_games_verbs_and_nouns_only_those_that_make_sense_are_valid() {
    let verifier = Verifier::new(crafter::domain());
    let names = Achievement::ALL.map(|goal| goal.name().split_once('_').unwrap());
    let pairings = names.iter().flat_map(|(verb, _)| names.iter().map(move |(_, noun)| format!("{verb} {noun}")));
    let mut extra: Vec<_> = pairings.filter(|text| verifier.domain().goal(text).is_none()).collect();
    extra.retain(|text| verifier.recognise(text).is_ok());
    extra.sort();
    extra.dedup();
    assert_eq!(extra, ["defeat cow", "make furnace", "make table", "place sapling"]);
}

#[test]
fn goals_are_the_achievements_in_order_with_the_games_tree() {
    let domain = crafter::domain();
    assert!(domain.goals().iter().map(|goal| goal.name.as_str()).eq(Achievement::ALL.map(Achievement::name)));
    let after = |goal| domain.goal(goal).unwrap().after.join(" ");
    assert_eq!(after("collect stone"), "make_wood_pickaxe");
    assert_eq!(after("eat plant"), "place_plant");
    assert_eq!(after("make iron sword"), "collect_coal collect_iron collect_wood place_furnace place_table");
}

#[test]
fn a_goal_is_feasible_if_only_the_walk_is_left() {
    let verifier = Verifier::new(crafter::domain());
    for (goal, held, nearby, reasons) in [
        ("place table", "wood 2", "", ""),
        ("place plant", "sapling 1", "sand 1", "need grass nearby"),
        ("collect iron", "stone pickaxe 1", "iron 5", ""),
        ("collect stone", "wood pickaxe 1", "tree 1", "need stone nearby"),
        ("make iron sword", "wood 1, coal 1, iron 1", "table 1, furnace 3", ""),
        ("eat plant", "", "ripe plant 2", ""),
        ("eat plant", "", "unripe plant 2", "need ripe plant nearby; need to place plant first"),
        ("wake up", "", "", "need energy under 9, have 9"),
        ("wake up", "energy 8", "", ""),
    ] {
        assert_eq!(verifier.check(goal, &scene(held, nearby, "").state()).explain(), reasons, "{goal}");
    }
    // Stone in view was not placed, so it says nothing of the pickaxe that placing it would take.
    let verdict = verifier.check("collect stone", &State::new().with_nearby("stone"));
    assert_eq!(verdict.explain(), "need wood pickaxe, have none; need to make wood pickaxe first");
}

#[test]
fn a_reached_goal_is_useful_again_only_for_a_reason() {
    let domain = crafter::domain();
    let done =
        "collect wood, place table, collect drink, eat cow, wake up, defeat zombie, collect sapling, place plant";
    for (held, nearby, useful) in [
        ("", "grass 1, water 2, cow 3", ""),
        ("sapling 1, energy 4, food 7, drink 7", "grass 1, water 2, cow 3", ""),
        ("energy 3, food 6, drink 6", "water 2, cow 3", "collect drink, eat cow, wake up"),
        ("", "zombie 4", "defeat zombie"),
        ("wood 7", "tree 1", "collect wood, place table"),
        ("wood 8", "tree 1, table 2", "make wood pickaxe, make wood sword"),
        ("wood 2, wood pickaxe 1, wood sword 1", "grass 1", ""),
    ] {
        let goals = domain.useful(&scene(held, nearby, done).state());
        assert_eq!(goals.iter().map(|goal| goal.phrase()).collect::<Vec<_>>().join(", "), useful, "{held}");
    }
}

#[test]
fn the_needs_are_those_of_the_tools_and_stations_that_are_left() {
    let domain = crafter::domain();
    let needed = |state: &State| {
        let needed = domain.still_needed(state);
        needed.iter().map(|(item, count)| format!("{item} {count}")).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(
        needed(&State::new()),
        "coal 2, iron 2, iron_pickaxe 1, sapling 1, stone 7, stone_pickaxe 1, wood 8, wood_pickaxe 1"
    );
    let others = Achievement::ALL.into_iter().filter(|&goal| goal != Achievement::MakeIronSword);
    let state = others.fold(State::new(), |state, goal| state.with_achieved(goal.name()));
    let state = state.with_item("wood pickaxe", 1).with_item("stone pickaxe", 1);
    assert_eq!(needed(&state), "coal 1, iron 1, stone 4, stone_pickaxe 1, wood 3, wood_pickaxe 1");
    assert_eq!(needed(&state.with_achieved("make iron sword")), "");
}

#[test]
fn a_scene_shows_the_screen_and_the_goals() {
    let mut game = Game::new(Config::default(), 0).unwrap();
    let first = crafter::scene(&game);
    assert_eq!(first.vitals, scene("", "", "").vitals);
    assert_eq!((first.inventory.len(), first.achieved.len(), first.unreached.len()), (0, 0, 22));
    assert_eq!(first.nearby[0], ("grass".to_owned(), 1));
    while game.achievements()[Achievement::CollectSapling.index()] == 0 {
        game.step(Action::Do).unwrap();
    }
    assert_eq!(crafter::scene(&game).inventory, [("sapling".to_owned(), 1)]);
    game.step(Action::PlacePlant).unwrap();
    let last = crafter::scene(&game);
    assert_eq!(last.achieved, ["collect sapling", "place plant"]);
    assert!(last.nearby.contains(&("unripe plant".to_owned(), 1)));
}

#[test]
fn in_real_play_the_plans_pass_the_verifier_agree_with_the_game_and_lead_to_a_diamond() {
    let verifier = Verifier::new(crafter::domain());
    let planner = Planner::new();
    let mut reached = AchievementSet::default();
    play(4, |scene, achieved| {
        let state = scene.state();
        let plan = planner.plan(scene, 3);
        assert!(verifier.check_each(&plan, &state).iter().all(|verdict| verdict.feasible), "{plan:?} in {scene:?}");
        assert!(plan.starts_with(&planner.plan(scene, 1)));
        for goal in achieved.iter() {
            reached.insert(goal);
            // Waking comes a step after the energy is full.
            assert!(goal == Achievement::WakeUp || verifier.check(goal.name(), &state).feasible, "{goal} in {scene:?}");
        }
    });
    assert!(
        reached.contains(Achievement::MakeIronSword) && reached.contains(Achievement::CollectDiamond),
        "{reached:?}"
    );
}

#[test]
fn the_planner_puts_first_what_presses_most() {
    let tools = "wood pickaxe 1, wood sword 1, stone pickaxe 1, stone sword 1";
    let done = "collect wood, collect stone, collect coal, collect iron, place table, place stone, place furnace";
    let forging = format!("{tools}, wood 3, stone 4, coal 1, iron 1");
    for (held, nearby, first) in [
        ("wood 1, drink 2", "zombie 1, water 1, table 1", "defeat zombie"),
        ("wood 1, drink 2", "zombie 6, water 4, table 1", "collect drink"),
        ("wood 1, energy 2", "table 1", "wake up"),
        ("wood 1, energy 2", "table 1, zombie 4", "make wood pickaxe"),
        ("wood 2", "tree 4", "collect wood"),
        ("wood 3", "tree 1", "place table"),
        ("wood pickaxe 1, wood 1", "stone 1, tree 5", "collect wood"),
        (&format!("{tools}, wood 1"), "stone 1, iron 5", "collect iron"),
        (&forging, "stone 1", "place table"),
        (&forging, "table 1", "place furnace"),
        (&forging, "table 1, furnace 6", "place furnace"),
        (&forging, "table 1, furnace 2", "make iron pickaxe"),
        (&format!("{tools}, iron pickaxe 1"), "coal 1, diamond 6, tree 7", "collect diamond"),
    ] {
        assert_eq!(Planner::new().plan(&scene(held, nearby, done), 1), [first], "{held} near {nearby}");
    }
    assert!(Planner::new().plan(&scene("", "sand 1", ""), 3).is_empty());
}
