use lang_guide::parse_goals;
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
        for reply in [format!("Goals: {}", goals.join(", ")), format!("```json\n{json}\n```"), json, list] {
            prop_assert_eq!(&parse_goals(reply, 5), &goals);
        }
    }
}

/// Checks each reply against the goals that it must give, which are separated by commas.
#[track_caller]
fn assert_read(cases: &[(&str, &str)]) {
    let read = |(reply, goals): &(&str, &str)| {
        let found = parse_goals(reply, goals.split(", ").count()).join(", ").to_lowercase();
        (found != *goals).then(|| format!("{reply:?} gave {found:?}"))
    };
    let wrong: Vec<String> = cases.iter().filter_map(read).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn reasoning_is_skipped_whatever_marks_it() {
    let musing = "Goal: boil egg would need water. There is none.";
    for (start, end) in [
        ("<Reasoning>", "</Reasoning>"),
        ("<scratchpad type=\"private\">", "</scratchpad>"),
        ("[THOUGHT]", "[/THOUGHT]"),
        ("◁think▷", "◁/think▷"),
        ("<seed:think>", "</seed:think>"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>"),
        ("<|channel>thought\n", "<channel|>"),
        ("<pondering>", "</pondering>"),
        ("<think>", "</thinking>"),
        ("```thinking\n", "\n```\n"),
    ] {
        assert_read(&[(&format!("{start}{musing}{end}toast bread"), "toast bread"), (&format!("{start}{musing}"), "")]);
        assert_read(&[(&format!("{start}{musing}{end}"), "")]);
    }
    assert_read(&[
        (&format!("{musing}</analysis>\nGoal: toast bread"), "toast bread"),
        (&format!("analysis{musing}assistantfinalGoal: toast bread"), "toast bread"),
        ("<think>I could say <answer>boil egg</answer></think><answer>toast bread</answer>", "toast bread"),
        ("Goal: toast bread\n<reason>Goal: boil egg is out</reason>", "toast bread"),
        ("<goal>toast bread</goal><why>The egg is too dear to use today.</why>", "toast bread"),
        ("Thought: my goal is to boil egg. Fill pot first.\nAction: fill pot", "fill pot"),
        ("Reasoning: Fill pot soon. Boil egg later.", ""),
        ("## Analysis\n- boil egg\n- fry egg\n\n## Answer\ntoast bread", "toast bread"),
        ("**Reasoning:**\n1. Goal: boil egg is hard\n2. Bread is here\n\n**Final answer:** toast bread", "toast bread"),
    ]);
}

#[test]
fn an_answer_is_found_in_tags_and_ends_with_the_turn() {
    assert_read(&[
        ("We have bread, so <answer>toast bread</answer> it is.", "toast bread"),
        ("<answer>Goal: toast bread</answer>", "toast bread"),
        ("<response>I pick these. <goal>toast bread</goal><goal>boil egg</goal></response>", "toast bread, boil egg"),
        ("[GOAL] toast bread", "toast bread"),
        ("<pick>toast bread</pick>", "toast bread"),
        ("Goal: <toast bread>", "toast bread"),
        ("Goal: [toast bread]", "toast bread"),
        ("Goal: <b>toast bread</b>", "toast bread"),
        ("[toast_bread]", "toast_bread"),
        ("<|begin_of_box|>toast bread<|end_of_box|>", "toast bread"),
        ("So the answer is $\\boxed{\\text{toast bread}}$.", "toast bread"),
        ("toast bread</s>", "toast bread"),
        ("Goal: toast bread<end_of_turn>", "toast bread"),
        ("<|im_start|>assistant\ntoast bread<|im_end|>\n<|im_start|>user\nGoal: boil egg", "toast bread"),
        ("toast bread<｜end▁of▁sentence｜>", "toast bread"),
    ]);
}

#[test]
fn the_most_explicit_label_wins() {
    assert_read(&[
        ("Next action: toast bread", "toast bread"),
        ("Subgoal = toast bread", "toast bread"),
        ("The pan is cold. Decision: heat pan.", "heat pan"),
        ("Long-term goal: bake cake\nNext goal: crack egg", "crack egg"),
        ("Previous goal: crack egg\nPossible goals: bake cake, fry egg\nChoice: fry egg", "fry egg"),
        ("Goal: bake cake\nFinal goal: crack egg", "crack egg"),
        ("Goal: bake cake? No flour.\nGoal: crack egg", "crack egg"),
        ("Goal: bake cake\nWait, there is no flour.\nGoal: crack egg", "crack egg"),
        ("Goal: bake cake\nWait, there is no flour.", ""),
        ("Plan: bake cake, then serve it\nAction: crack egg", "crack egg"),
        ("Goal: crack egg\nAction: walk to the fridge", "crack egg"),
        ("Given the inventory, the best goal is: crack egg", "crack egg"),
        ("### Goal\n\n**Crack egg**\n\nIt is at hand.", "crack egg"),
        ("{'reason': 'hungry', 'goal': 'crack egg'}", "crack egg"),
        (r#"{"goal_reasoning": "bake cake is out", "next_goal": "crack egg"}"#, "crack egg"),
        (r#"{"name": "set_goal", "arguments": {"task": "crack egg"}}"#, "crack egg"),
        ("Inventory: [\"egg\"]\nGoal: crack egg", "crack egg"),
        ("Goals: [\"crack egg\", \"fry egg\"]", "crack egg, fry egg"),
    ]);
}

#[test]
fn prose_gives_only_what_it_concludes() {
    assert_read(&[
        ("To bake cake you need flour, and there is none.\n\nCrack egg", "crack egg"),
        ("The goal is to bake cake in the end. An egg is here.\nCrack egg.", "crack egg"),
        ("Fridge nearby.\n\nCrack egg", "crack egg"),
        ("Options:\n1. bake cake\n2. crack egg\n\ncrack egg", "crack egg"),
        ("Crack egg\n\nIt is needed to bake cake.", "crack egg"),
        ("An egg is at hand. Crack egg.", "crack egg"),
        ("There is no flour, so the cook should crack egg.", "crack egg"),
        ("I recommend **crack egg** because it is quick.", "crack egg"),
        ("You could bake cake, but there is no flour. The best move is to crack egg.", "crack egg"),
        ("Maybe the goal is to bake cake. There is no flour, though", ""),
        ("The goal is to bake cake. However, there is no flour.", ""),
        ("I don't think you should bake cake. There is no flour.", ""),
        ("Options:\n1. bake cake\n2. crack egg", ""),
        ("Should I bake cake?", ""),
    ]);
}

#[test]
fn explanations_are_cut_off_and_joined_goals_are_parted() {
    assert_read(&[
        ("Goal: crack egg: the pan is hot", "crack egg"),
        ("Goal: crack egg–the pan is hot", "crack egg"),
        ("Goal: crack egg since the pan is hot", "crack egg"),
        ("1. **Crack egg:** it is here\n2. **Fry egg** - the pan is hot", "crack egg, fry egg"),
        ("1. Crack egg\n   - It is here.\n2. Fry egg\n   - The pan is hot.\nThat is all.", "crack egg, fry egg"),
        ("Goals: crack egg (it is here, whole), fry egg (hot pan)", "crack egg, fry egg"),
        ("Goals: crack egg, heat pan and fry egg", "crack egg, heat pan, fry egg"),
        ("Crack egg and then fry egg.", "crack egg, fry egg"),
        ("Goals: crack egg -> fry egg", "crack egg, fry egg"),
        ("Goals: fry egg and sleep", "fry egg, sleep"),
        ("Goal: wash and slice bread", "wash and slice bread"),
    ]);
}
