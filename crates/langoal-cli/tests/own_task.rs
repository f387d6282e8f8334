//! A user's own program, from training to its report.
//!
//! `sweep` starts its own executable again, so this one turns into the example when an environment variable says so.

#[path = "../examples/corridor.rs"]
mod corridor;

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use langoal::guide::{Guide, GuideError};
use langoal::{Env, Field, Observation, Outcome, Run, Scene, Settings, Space, Spec, Task};
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;
use tempfile::tempdir;

const BE_THE_PROGRAM: &str = "OWN_TASK_TEST_IS_CORRIDOR";

fn main() -> ExitCode {
    if std::env::var_os(BE_THE_PROGRAM).is_some() {
        return corridor::main();
    }
    let tests: [(&str, fn()); 5] = [
        ("langoal_names_a_task_that_it_cannot_play", langoal_names_a_task_that_it_cannot_play),
        ("a_program_trains_plays_and_watches_its_own_task", a_program_trains_plays_and_watches_its_own_task),
        ("its_sweep_is_reported_with_its_own_achievements", its_sweep_is_reported_with_its_own_achievements),
        ("a_task_without_achievements_has_no_score", a_task_without_achievements_has_no_score),
        ("a_task_s_own_guide_is_not_called_rules", a_task_s_own_guide_is_not_called_rules),
    ];
    let trial = |(name, test): (&str, fn())| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    libtest_mimic::run(&Arguments::from_args(), tests.map(trial).into()).exit_code()
}

/// Runs a command in `dir` that must exit with `code`, and returns its stdout and then its stderr.
#[track_caller]
fn output(mut command: Command, dir: &Path, arguments: &str, code: i32) -> [String; 2] {
    let output = command.current_dir(dir).args(arguments.split(' ')).output().unwrap();
    let printed = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{arguments}: {}", printed[1]);
    printed
}

fn program() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(BE_THE_PROGRAM, "1");
    command
}

/// The groups of `langoal report` on `dir`, and all that it prints and writes besides.
#[track_caller]
fn report(dir: &Path) -> (Vec<Value>, String) {
    let print = |arguments| output(Command::new(env!("CARGO_BIN_EXE_langoal")), dir, arguments, 0)[0].clone();
    let json: Value = serde_json::from_str(&print("report . --json")).unwrap();
    let tables = print("report . --html .page.html --save .kept.jsonl");
    assert_eq!(print("report .kept.jsonl"), tables);
    let all = tables + &fs::read_to_string(dir.join(".page.html")).unwrap();
    (json["groups"].as_array().unwrap().clone(), all)
}

#[track_caller]
fn assert_nothing_of_crafter(text: &str) {
    for word in ["Crafter", "pixels", "guide rules", "rules (", "collect_wood", "NaN"] {
        assert!(!text.contains(word), "{word} is in {text}");
    }
}

fn a_program_trains_plays_and_watches_its_own_task() {
    let dir = tempdir().unwrap();
    let run = |arguments, code| output(program(), dir.path(), arguments, code);
    let trained = run("train --out run --threads 1", 0).concat();
    assert!(trained.contains("own task, agent ppo, observation ids 7 + counts 1, guide none"), "{trained}");
    assert_nothing_of_crafter(&trained);

    let [evaluation, _] = run("eval run --json", 0);
    assert_eq!(evaluation, fs::read_to_string(dir.path().join("run/final.json")).unwrap());
    let evaluation: Value = serde_json::from_str(&evaluation).unwrap();
    assert!(evaluation["plain"]["success"]["open_door"].as_f64() > Some(90.0), "{evaluation}");

    run("watch run --out run.gif", 0);
    let gif = gif::DecodeOptions::new().read_info(fs::File::open(dir.path().join("run.gif")).unwrap()).unwrap();
    assert!(gif.into_iter().count() > 7);

    // The program's defaults would make this run a `ppo` one of 20,000 steps.
    run("train --out other --agent random --steps 1", 0);
    assert!(run("train --out other", 0)[0].contains("agent random"));
    assert!(run("train --out third --obs symbolic", 2)[1].contains("this option is for Crafter"));
}

fn its_sweep_is_reported_with_its_own_achievements() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("study.toml"), "steps = 2000\nagents = ['random']\nseeds = [0, 1]").unwrap();
    assert!(output(program(), dir.path(), "sweep study.toml", 0)[1].contains("corridor report runs"));
    assert!(output(program(), dir.path(), "sweep study.toml", 0)[1].contains("2 of 2 runs are finished"));
    let runs = dir.path().join("runs/study/random");
    let stats = fs::read_to_string(runs.join("seed-0/stats.jsonl")).unwrap();
    let percent = |name: &str| {
        100.0 * stats.matches(&format!("\"achievement_{name}\": 1")).count() as f64 / stats.lines().count() as f64
    };
    let score = ((1.0 + percent("take_key")) * (1.0 + percent("open_door"))).sqrt() - 1.0;

    // A seed whose checkpoints are gone still belongs with the other.
    fs::remove_dir_all(runs.join("seed-1/checkpoints")).unwrap();
    let (groups, text) = report(dir.path());
    let [group] = &groups[..] else { panic!("{groups:?}") };
    assert_eq!([&group["task"], &group["obs"]], ["corridor (open_door, take_key)", "ids 7 + counts 1"]);
    assert_eq!(group["pooled"]["score"]["n"], 2);
    assert!(score > 0.0 && (group["runs"][0]["pooled"]["score"].as_f64().unwrap() - score).abs() < 1e-9, "{group}");
    assert!(text.contains("| open_door ") && text.contains("take key"), "{text}");
    assert_nothing_of_crafter(&text);
}

/// Episodes of one step, whose reward is the action.
struct Bandit {
    deeds: Vec<String>,
}

impl Env for Bandit {
    fn spec(&self) -> Spec {
        let mut spec = Spec::new(Space::new().with("nothing", Field::Vector { size: 1 }), 2);
        spec.deeds = self.deeds.clone();
        spec
    }

    fn reset(&mut self, _: u64) -> langoal::Result<()> {
        Ok(())
    }

    fn step(&mut self, action: usize) -> langoal::Result<Outcome> {
        Ok(Outcome::new(action as f64, true))
    }

    fn observe(&self) -> langoal::Result<Observation> {
        Ok(Observation::new().with_numbers("nothing", [0.0]))
    }
}

/// Trains through the library alone, and returns the setting in words.
fn train(dir: &Path, task: &Task, agent: &str) -> String {
    let config = Settings::new().with("agent", agent).with("steps", 500).with("threads", 1).config().unwrap();
    Run::open(dir, task, &config).unwrap().train(|_| {}).unwrap().setting
}

fn a_task_without_achievements_has_no_score() {
    let dir = tempdir().unwrap();
    train(dir.path(), &Task::new(|| Ok(Bandit { deeds: Vec::new() })), "random");
    let (groups, text) = report(dir.path());
    for protocol in ["pooled", "final"] {
        assert!(groups[0][protocol]["score"].is_null() && groups[0]["runs"][0][protocol]["score"].is_null());
        assert!((0.3..0.7).contains(&groups[0][protocol]["reward"]["mean"].as_f64().unwrap()), "{groups:?}");
    }
    assert!(
        text.contains("Task: own (no achievements). Observation: vector 1.") && !text.contains("Score %"),
        "{text}"
    );
    assert_nothing_of_crafter(&text);
}

fn langoal_names_a_task_that_it_cannot_play() {
    let dir = tempdir().unwrap();
    for name in ["Left-v0", "Right-v0"] {
        train(&dir.path().join(name), &Task::new(|| Ok(Bandit { deeds: Vec::new() })).with_name(name), "random");
    }
    let (groups, text) = report(dir.path());
    assert_eq!([&groups[0]["task"], &groups[1]["task"]], ["Left-v0", "Right-v0"]);
    assert!(text.contains("Final reward"), "{text}");
    for command in ["eval Left-v0", "diagnose Left-v0", "watch Left-v0 --out left.gif"] {
        let [_, error] = output(Command::new(env!("CARGO_BIN_EXE_langoal")), dir.path(), command, 2);
        assert!(error.contains("the task \"Left-v0\"") && error.contains("langoal.evaluate(DIR, env="), "{error}");
    }
}

struct Insistent;

impl Guide for Insistent {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        Ok(vec![vec!["pull lever".into()]; scenes.len()])
    }
}

fn a_task_s_own_guide_is_not_called_rules() {
    let dir = tempdir().unwrap();
    let task = Task::new(|| Ok(Bandit { deeds: vec!["pull_lever".into()] })).with_guide(|_| Ok(Box::new(Insistent)));
    let setting = train(dir.path(), &task, "ellm");
    assert!(setting.contains("observation vector 1, guide the task's own"), "{setting}");
    let (groups, text) = report(dir.path());
    assert_eq!(groups[0]["guide"], "the task's own");
    assert_nothing_of_crafter(&(setting + &text));
}
