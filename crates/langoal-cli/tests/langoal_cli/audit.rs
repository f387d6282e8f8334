//! `langoal audit`, against a chat server on the loopback interface.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::program::{fails, langoal, succeeds};

/// The URL of a server that gives a status and a reply for the last message of each request.
fn server(respond: fn(&str) -> (u16, &str)) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let length = |line: String| line.to_lowercase().strip_prefix("content-length: ")?.parse::<usize>().ok();
            let mut body = vec![0; head.filter_map(length).sum()];
            reader.read_exact(&mut body).unwrap();
            let request: Value = serde_json::from_slice(&body).unwrap();
            let (status, text) =
                respond(request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap());
            let reply = json!({"choices": [{"message": {"content": text}}], "usage": {"prompt_tokens": 10}});
            write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{reply}").unwrap();
        }
    });
    url
}

/// Hallucinates until it is offered goals, and then takes the first.
fn corrigible(question: &str) -> (u16, &str) {
    (200, question.split_once("Possible goals: ").map_or("eat zombie", |(_, goals)| goals))
}

fn audit(options: &str) -> Command {
    let mut command = langoal();
    command.args(["audit", "--states", "10"]).args(options.split_whitespace()).env_remove("OPENAI_API_KEY");
    command
}

fn asking(url: &str, options: &str) -> Command {
    audit(&format!("--guide openai --llm-model mock --llm-url {url} --retries 0 {options}"))
}

fn report(command: &mut Command) -> Value {
    serde_json::from_str(&succeeds(command.arg("--json"))).unwrap()
}

#[test]
fn the_rules_guide_is_always_feasible_and_is_called_no_language_model() {
    assert!(succeeds(&mut audit("")).starts_with("guide: rules (a planner, not a language model)"));
    let report = report(&mut audit(""));
    assert_eq!((&report["before"]["feasible"], &report["counts"]["calls"]), (&json!(10), &json!(0)));
}

#[test]
fn the_rates_show_what_the_model_itself_corrected() {
    let url = server(corrigible);
    let corrected = report(&mut asking(&url, ""));
    let counts = &corrected["counts"];
    assert_eq!([&corrected["before"]["valid"], &corrected["after"]["feasible"], &counts["corrected"]], [0, 10, 10]);
    assert_eq!(counts["prompt_tokens"], 10 * counts["calls"].as_u64().unwrap());

    let stubborn = report(&mut asking(&url, "--cues reasons --fallback rules"));
    assert_eq!([&stubborn["after"]["valid"], &stubborn["counts"]["corrected"]], [0, 0]);
    assert_eq!([&stubborn["delivered"]["feasible"], &stubborn["counts"]["source_fallback"]], [10, 10]);
}

#[test]
fn saved_states_and_answers_repeat_an_audit_with_no_server() {
    let folder = tempfile::tempdir().unwrap();
    let url = server(corrigible);
    let down = server(|_| (500, ""));
    let first = report(asking(&url, "--seed 3 --cache answers --save-states states").current_dir(&folder));
    let again = report(asking(&down, "--cache answers --replay-only --load-states states").current_dir(&folder));
    assert_eq!([&again["before"], &again["after"]], [&first["before"], &first["after"]]);
    assert_eq!(again["counts"]["calls"], 0);

    assert!(fails(asking(&down, "--cache answers --replay-only").current_dir(&folder), 2).contains("holds no answer"));
    assert!(fails(audit("--save-states states").current_dir(&folder), 2).contains("exists"));
}

#[test]
fn a_reply_that_is_cut_short_is_counted_and_the_rest_go_on() {
    let url = server(|question| {
        if question.contains("Inventory: wood pickaxe\n") {
            (400, "output limit was reached")
        } else {
            corrigible(question)
        }
    });
    let report = report(&mut asking(&url, ""));
    let [unanswered, delivered] =
        [&report["counts"]["unanswered"], &report["delivered"]["feasible"]].map(|count| count.as_u64().unwrap());
    assert!(unanswered > 0 && (1..10).contains(&delivered), "{report}");
    assert_eq!(report["before"]["goals"], 10);
}

#[test]
fn a_domain_and_its_states_come_from_files_and_the_prompts_can_be_printed_and_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write(
        "cellar.toml",
        "stations = ['key', 'door']\ngoals = [{ name = 'take key', near = ['key'], gives = { key = 1 } }, { name = 'open door', near = ['door'], uses = { key = 1 } }]",
    );
    write(
        "states.json",
        r#"{"states": [{"nearby": ["key"], "mission": "Get out."}, // before the key is taken
            {"inventory": {"key": 1}, "nearby": {"door": 3}},]}"#,
    );
    let run = |options: &str| succeeds(langoal().args(options.split_whitespace()).current_dir(&folder));
    let task = "--domain cellar.toml --load-states states.json";

    let example = run(&format!("prompt --example {task}"));
    assert!(
        example.contains("[question]\nMission: Get out.\n") && example.contains("You cannot open door"),
        "{example}"
    );
    write("prompts.toml", &run("prompt"));
    assert_eq!(run(&format!("prompt --example {task} --config prompts.toml")), example);
    write("prompts.toml", &run("prompt").replace("Nearby:", "In sight:"));

    let url = server(corrigible);
    let guide = format!("--guide openai --llm-model mock --llm-url {url} --config prompts.toml --transcript said");
    let report: Value = serde_json::from_str(&run(&format!("audit {task} {guide} --json"))).unwrap();
    assert_eq!([&report["states"], &report["after"]["feasible"], &report["states_with_new_goal"]], [2, 2, 2]);
    assert_eq!(report["asked"], "openai (mock, verified, own prompts)");
    assert_eq!(fs::read_to_string(folder.path().join("said")).unwrap().matches("In sight: door").count(), 2);

    assert!(fails(audit("--domain cellar.toml").current_dir(&folder), 2).contains("--load-states"));
    assert!(fails(&mut audit("--set guide.prompts.system={{health}}"), 2).contains("guide.prompts.system, line 1"));
}

#[test]
fn an_outage_exits_1_unless_there_is_a_fallback() {
    let url = server(|_| (500, ""));
    assert!(fails(&mut asking(&url, ""), 1).contains("status 500"));
    let report = report(&mut asking(&url, "--fallback rules"));
    assert_eq!([&report["before"]["goals"], &report["counts"]["source_fallback"]], [0, 10]);
}

#[test]
fn a_model_that_is_neither_cached_nor_in_reach_is_named_with_the_way_out() {
    let cache = tempfile::tempdir().unwrap();
    let error = fails(audit("--guide local").env("HF_HUB_CACHE", cache.path()).env("HF_HUB_OFFLINE", "1"), 2);
    assert!(error.contains("SmolLM2-135M-Instruct is missing") && error.contains("Give a folder"), "{error}");
}

#[test]
fn bad_input_exits_2_and_names_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let states = |state: Value| json!({"version": 1, "states": vec![state; 10]});
    for (options, file, cause) in [
        ("--guide openai", Value::Null, "--llm-model"),
        ("--llm-model gpt", Value::Null, "uses no model"),
        ("--goals 0", Value::Null, "from 1 to 32"),
        ("--load-states file", json!({"version": 2, "states": []}), "version 2"),
        ("--load-states file", json!({"version": 1, "states": [{}]}), "it has 1, and --states asks for 10"),
        ("--load-states file", states(json!({"inventory": [["gold", 1]]})), "gold"),
        ("--load-states file", states(json!({"items": []})), "items"),
    ] {
        fs::write(folder.path().join("file"), file.to_string()).unwrap();
        let error = fails(audit(options).current_dir(&folder), 2);
        assert!(error.contains(cause), "{error}");
    }
}

/// A change to a prompt or a cue fails this test. Then run the audits of `docs/results.md` again.
#[test]
fn the_published_audits_replay_from_their_answers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for (size, states) in [("135M", 200), ("360M", 200), ("1.7B", 30)] {
        for cues in ["reasons", "options"] {
            let options = format!(
                "audit --guide local --llm-model HuggingFaceTB/SmolLM2-{size}-Instruct --cues {cues} --states {states} \
                 --load-states results/audit/states.json --cache results/audit/answers.jsonl --replay-only"
            );
            let published = root.join(format!("results/audit/smollm2-{}-{cues}.json", size.to_lowercase()));
            let published: Value = serde_json::from_slice(&fs::read(published).unwrap()).unwrap();
            assert_eq!(report(langoal().args(options.split_whitespace()).current_dir(&root)), published);
        }
    }
}

#[test]
fn several_goals_can_be_asked_for() {
    let url = server(|_| (200, "Goals: collect wood, eat cow"));
    let report: Value = serde_json::from_str(&succeeds(&mut asking(&url, "--goals 2 --rounds 0 --json"))).unwrap();
    assert_eq!(report["before"]["valid"], 20);
}
