use lang_guide::{Prompt, parse_goals};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn one_goal_is_found_in_replies_of_every_shape() {
    for reply in [
        "collect wood",
        "goal collect wood",
        "Goal: collect wood.",
        "GOAL - collect wood, then place table",
        "\u{feff}**Goal:** `collect wood`\r\n",
        "Goal:\ncollect wood",
        "Goal: 1. collect wood",
        "Goal: Goal: \"collect wood\" (there is a tree)",
        "Sure! Here is my choice:\n\ngoal: collect wood because a table needs it",
        "Sure, collect wood.",
        "The next goal is to collect wood. It is near.",
        "Reached goals: eat cow\nGoal: collect wood",
        "Goal: collect wood\nInventory: [\"stone\"]",
        "You could:\n1) collect wood - it is near\n2) eat cow",
        "```\ncollect wood\n```",
        "```json\n{\"a_reason\": \"a tree, near\", \"goal\": \"collect wood\"}\n```",
        "Here you are: [{\"name\": \"collect wood\", \"cost\": 1}]",
        "<think>Goal: eat cow</think>\nGoal: collect wood",
    ] {
        assert_eq!(parse_goals(reply, 1), ["collect wood"], "{reply:?}");
    }
}

#[test]
fn several_goals_keep_their_order_and_lose_their_repeats() {
    for reply in [
        "Goals: eat cow, Eat Cow; place_table, and do not sleep, wake up",
        "Goal 1: eat cow\nGoal 2: place_table\nGoal 3: do not sleep",
        "Goals:\n- eat cow\n* place_table\n• do not sleep\nGood luck!",
        "Goals: 1. eat cow, 2. place_table, 3. do not sleep",
        r#"{"goals": ["eat cow", null, "place_table", "do not sleep"]}"#,
    ] {
        assert_eq!(parse_goals(reply, 3), ["eat cow", "place_table", "do not sleep"], "{reply:?}");
    }
}

#[test]
fn a_reply_with_no_answer_has_no_goal() {
    for reply in ["", " \n", "Goal:", "```\n```", "[]", "{\"goal\": null}", "<think>Goal: eat cow", "42", "Goals: ..."]
    {
        assert_eq!(parse_goals(reply, 3), [""; 0], "{reply:?}");
    }
}

#[test]
fn ten_megabytes_of_anything_give_short_goals() {
    for unit in ["[", "goal", "goal ", "é", "a,", "\n", "{\"goal\":"] {
        let goals = parse_goals(unit.repeat(10_000_000 / unit.len()), 3);
        assert!(goals.len() <= 3 && goals.iter().all(|goal| goal.chars().count() <= 80), "{unit}");
    }
    assert_eq!(parse_goals("hm ".repeat(4_000_000) + "</think>eat cow", 1), ["eat cow"]);
}

fn fragments() -> impl Strategy<Value = Vec<u8>> {
    let syntax = [
        "Goal", "goals:", "\n", "```", "{", "}", "[", "]", "\"", ",", ":", "1.", "- ", "</think>", "İ", "\x1b", " is ",
    ];
    let piece = prop_oneof![
        prop::sample::select(syntax.to_vec()).prop_map(Vec::from),
        prop::collection::vec(any::<u8>(), 0..4),
        "[a-z ]{0,30}|\\PC{0,3}".prop_map(String::into_bytes),
    ];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_bytes_give_few_short_printable_goals(reply in fragments(), limit in 0..5usize) {
        let goals = parse_goals(reply, limit);
        prop_assert!(goals.len() <= limit);
        for goal in goals {
            prop_assert!((1..=80).contains(&goal.chars().count()) && !goal.contains(char::is_control), "{goal:?}");
        }
    }

    #[test]
    fn goals_survive_each_way_of_writing_them(goals in prop::collection::btree_set("(eat|make) [m-r]{3,9}", 1..5)) {
        let goals = Vec::from_iter(goals);
        let json = serde_json::json!({"goals": goals}).to_string();
        let list: String = goals.iter().enumerate().map(|(i, goal)| format!("{i}. {goal}\r\n")).collect();
        for reply in [Prompt::new("", &goals, 5).reply(&goals), format!("```json\n{json}\n```"), json, list] {
            prop_assert_eq!(&parse_goals(reply, 5), &goals);
        }
    }
}
