//! `langoal verify`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::program::{fails, langoal, succeeds};

/// A folder to run in, with no model in reach.
struct Desk(TempDir);

impl Desk {
    fn new(state: &str) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("state.json", state);
        desk
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn verify(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Command {
        self.write("stdin", stdin);
        let mut command = langoal();
        command.current_dir(self.0.path()).env("HF_HUB_OFFLINE", "1").env("HF_HUB_CACHE", self.0.path());
        command.arg("verify").args(args);
        if !args.contains(&"--problem") {
            command.args(["--state", "state.json"]);
        }
        command.stdin(File::open(self.0.path().join("stdin")).unwrap());
        command
    }

    fn json(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Vec<Value> {
        let stdout = succeeds(self.verify(args, stdin).arg("--json"));
        stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn column(&self, key: &str, args: &[&str], stdin: impl AsRef<[u8]>) -> Value {
        self.json(args, stdin).iter().map(|line| line[key].clone()).collect()
    }
}

const AT_A_TABLE: &str = r#"{"inventory": {"wood": 1}, "nearby": ["table"]}"#;

#[test]
fn each_goal_gets_its_match_its_feasibility_and_its_reasons() {
    let lines =
        Desk::new(AT_A_TABLE).json(&["--domain", "crafter"], "craft a wooden pickaxe\n\nbuild a table\neat zombie");
    assert_eq!(
        lines[0],
        json!({"text": "craft a wooden pickaxe", "goal": "make_wood_pickaxe", "feasible": true, "reasons": []})
    );
    let lack = json!({"kind": "missing_item", "item": "wood", "need": 2, "have": 1, "message": "need 2 wood, have 1"});
    assert_eq!(lines[1], json!({"text": "build a table", "goal": "place_table", "feasible": false, "reasons": [lack]}));
    assert_eq!((&lines[2]["goal"], &lines[2]["feasible"], lines.len()), (&json!(null), &json!(false), 3));
}

#[test]
fn plain_output_reads_as_sentences_and_escapes_control_characters() {
    assert_eq!(
        succeeds(&mut Desk::new(AT_A_TABLE).verify(&[], "make wood sword\nchop tree\n\x1b[2Jnever sleep\n")),
        "ok          make wood sword -> make_wood_sword\n\
         infeasible  chop tree -> collect_wood: need tree nearby\n\
         invalid     \\u{1b}[2Jnever sleep: no such goal (unknown: 2jnever)\n"
    );
}

#[test]
fn text_that_changes_direction_stays_text() {
    let desk = Desk::new("{}");
    let text = "sleep \u{202e}won";
    for args in [&[][..], &["--json"]] {
        let stdout = succeeds(&mut desk.verify(args, text));
        assert!(stdout.is_ascii() && stdout.contains("202e"), "{stdout}");
    }
    assert_eq!(desk.column("text", &[], text), json!([text]));
}

#[test]
fn a_pddl_plan_gets_a_line_for_each_step_and_then_whether_it_is_solved() {
    let desk = Desk::new("{}");
    desk.write(
        "lamps.pddl",
        "(define (domain lamps) (:predicates (plugged ?l) (lit ?l))
            (:action plug :parameters (?l) :effect (plugged ?l))
            (:action light :parameters (?l) :precondition (plugged ?l) :effect (lit ?l)))",
    );
    desk.write("evening.pddl", "(define (problem evening) (:domain lamps) (:objects desk) (:goal (lit desk)))");
    let task = ["--domain", "lamps.pddl", "--problem", "evening.pddl"];
    let plan = [&task[..], &["--plan"]].concat();

    assert_eq!(
        desk.json(&plan, "plug the desk lamp\n(light desk)\n; cost = 2\n"),
        [
            json!({"text": "plug the desk lamp", "goal": "(plug desk)", "feasible": true, "reasons": []}),
            json!({"text": "(light desk)", "goal": "(light desk)", "feasible": true, "reasons": []}),
            json!({"solved": true, "rejected": 0, "unmet": []}),
        ]
    );
    assert_eq!(
        succeeds(&mut desk.verify(&plan, "(light desk)\n")),
        "infeasible  (light desk) -> (light desk): need (plugged desk)\nunsolved    steps rejected: 1; need (lit desk)\n"
    );
    assert_eq!(desk.json(&plan, "(light desk)\n(plug desk)\n(light desk)")[3]["solved"], false);
    assert_eq!(desk.column("feasible", &task, "(plug desk)\n(light desk)"), json!([true, false]));
    assert_eq!(succeeds(desk.verify(&task, "").arg("--feasible")), "(plug desk)\n");
}

#[test]
fn a_pddl_plan_is_found_in_a_reply_and_its_cost_is_told() {
    let desk = Desk::new("{}");
    desk.write("domain.pddl", include_str!("../../../plan-verify/examples/greenhouse.pddl"));
    desk.write("problem.pddl", include_str!("../../../plan-verify/examples/frost.pddl"));
    let plan = ["--domain", "domain.pddl", "--problem", "problem.pddl", "--plan"];
    let steps = "(walk shed porch) (take fern porch) (walk porch hothouse) (set-down fern hothouse) (heat hothouse)";
    let reply = format!("Here is the plan:\r\n```\r\n{}{steps}\r\n```\r\nStay warm!\r\n", "(wait) ".repeat(200));
    assert_eq!(desk.json(&plan, &reply)[205], json!({"solved": true, "rejected": 0, "unmet": [], "cost": 9.5}));
    assert!(succeeds(&mut desk.verify(&plan, steps)).ends_with("\nsolved      cost 9.5\n"));
}

#[test]
fn a_plan_spends_what_candidates_share() {
    let desk = Desk::new(AT_A_TABLE);
    let goals = "make wood pickaxe\nmake wood sword\n";
    assert_eq!(desk.column("feasible", &[], goals), json!([true, true]));
    assert_eq!(desk.column("feasible", &["--plan"], goals), json!([true, false]));
}

#[test]
fn a_quantity_is_shown_and_counts_in_a_plan() {
    let desk = Desk::new(r#"{"nearby": ["tree"]}"#);
    let plan = "collect 3 wood\nplace a table\n";
    assert_eq!(desk.column("times", &["--plan"], plan), json!([3, null]));
    assert_eq!(
        succeeds(&mut desk.verify(&["--plan"], plan)),
        "ok          collect 3 wood -> collect_wood x3\nok          place a table -> place_table\n"
    );
}

#[test]
fn the_steps_to_a_goal_pass_as_a_plan() {
    let desk = Desk::new(r#"{"nearby": ["Trees", "stone", "coal", "iron", "diamond"]}"#);
    assert_eq!(succeeds(&mut desk.verify(&["--feasible"], "")), "collect wood\nwake up\n");
    let steps = succeeds(&mut desk.verify(&["--steps-to", "mine a diamond"], ""));
    assert_eq!(steps.lines().last(), Some("collect diamond"));
    // 5 wood, 5 stone, coal, iron, 2 stations, 3 pickaxes and the diamond.
    assert_eq!(desk.column("feasible", &["--plan"], steps), json!(vec![true; 18]));
}

#[test]
fn the_exported_domain_is_a_domain_file() {
    let desk = Desk::new(AT_A_TABLE);
    desk.write("game.toml", succeeds(&mut desk.verify(&["--toml"], "")));
    let goals = "forge a wooden blade\nmine iron\ndrink lava\n";
    assert_eq!(desk.json(&["--domain", "game.toml"], goals), desk.json(&[], goals));
    assert!(succeeds(&mut desk.verify(&["--dot"], "")).contains(r#""collect_wood" -> "place_table";"#));
}

#[test]
fn windows_text_and_overlong_lines_keep_one_verdict_a_goal() {
    let desk = Desk::new("\u{feff}{}\r\n");
    assert_eq!(desk.column("text", &[], "\u{feff}sleep\r\nchop tree\r\n"), json!(["sleep", "chop tree"]));
    assert!(fails(&mut desk.verify(&[], b"\xff\xc0sleep\n"), 2).contains("UTF-8"));
    let broken = ["木".repeat(1 << 18), "\nsleep".into(), " ".repeat(1 << 20), "never\nsleep".into()].concat();
    assert_eq!(desk.column("goal", &[], broken), json!([null, null, "wake_up"]));
}

#[test]
fn bad_input_exits_2_and_names_its_cause() {
    let desk = Desk::new("{}");
    desk.write("loop.json", r#"{"goals": [{"name": "a", "after": "b"}, {"name": "b", "after": "a"}]}"#);
    for (args, cause) in [
        (&["--domain", "loop.json"][..], "loop.json: goals wait for each other in a cycle: a -> b -> a"),
        (&["--domain", "crafer"], "takes `crafter`, a file or a run"),
        (&["--steps-to", "make a pickaxe"], "could mean make iron pickaxe or"),
        (&["--cosine", "60"], "from -1 to 1"),
        (&["--embeddings"], "all-MiniLM-L6-v2"),
        (&["--encoder", "folder"], "--embeddings"),
        (&["--dot", "--plan"], "cannot be used with"),
        (&["--domain", "tasks.pddl"], "needs --problem"),
        (&["--problem", "task.pddl"], "--domain"),
        (&["--domain", "tasks.pddl", "--problem", "task.pddl", "--steps-to", "x"], "cannot be used with"),
        (&["--domain", "loop.json", "--problem", "task.pddl"], "loop.json: not valid PDDL at line 1"),
    ] {
        let stderr = fails(&mut desk.verify(args, "sleep"), 2);
        assert!(stderr.contains(cause), "{stderr}");
    }
    let stderr = fails(&mut Desk::new(r#"{"inventory": {"wod": 1}}"#).verify(&[], ""), 2);
    assert!(stderr.contains(r#"state.json: inventory: unknown item "wod" (did you mean "wood"?)"#), "{stderr}");
}

#[test]
fn it_answers_line_by_line_and_stops_when_nobody_reads() {
    let mut child = langoal().arg("verify").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut answer = String::new();
    writeln!(stdin, "sleep").unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut answer).unwrap();
    assert!(answer.contains("wake_up"));
    while writeln!(stdin, "sleep").is_ok() {}
    assert!(child.wait().unwrap().success());
}
