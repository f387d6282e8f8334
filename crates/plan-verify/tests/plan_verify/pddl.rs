//! Plans for tasks in PDDL.

use std::convert::Infallible;

use plan_verify::pddl::Task;
use plan_verify::{CorrectionConfig, Error, Outcome, Reason};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const DOMAIN: &str = include_str!("../../examples/library.pddl");
const PROBLEM: &str = include_str!("../../examples/atlas.pddl");
pub const PLAN: [&str; 8] = [
    "(move robot1 lobby study)",
    "(pick-up robot1 brass-key study)",
    "(move robot1 study lobby)",
    "(unlock-room robot1 brass-key lobby archive)",
    "(put-down robot1 brass-key lobby)",
    "(pick-up robot1 atlas lobby)",
    "(move robot1 lobby archive)",
    "(shelve robot1 atlas archive)",
];

pub fn library() -> Task {
    Task::parse(DOMAIN, PROBLEM).unwrap()
}

pub fn edited(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "{old}");
    text.replacen(old, new, 1)
}

#[test]
fn a_plan_solves_the_problem_only_if_every_step_can_be_taken_and_the_goal_holds() {
    let task = library();
    assert!(task.check_plan(PLAN).solved);

    let short = task.check_plan(&PLAN[..7]);
    assert!(!short.solved && short.steps.iter().all(|step| step.feasible));
    let unmet: Vec<String> = short.unmet.iter().map(Reason::to_string).collect();
    assert_eq!(unmet, ["need (shelved atlas archive)", "need (not (busy robot1))"]);

    let stumbling = task.check_plan([PLAN[6]].iter().chain(&PLAN));
    assert!(!stumbling.solved && stumbling.unmet.is_empty());
    assert_eq!(stumbling.steps.iter().filter(|step| !step.feasible).count(), 1);
}

#[test]
fn a_verdict_names_each_fact_that_fails_or_the_word_that_is_wrong() {
    let task = library();
    for (step, is_valid, reasons) in [
        (
            "(move robot1 study archive)",
            true,
            "need (at robot1 study); need (adjoins study archive); need (not (locked archive))",
        ),
        ("(shelve robot1 atlas lobby)", true, "need (holding robot1 atlas); need (not (= lobby lobby))"),
        ("(shelve robot1 brass-key study)", false, "brass-key is not of type book"),
        ("(pick-up atlas robot1 lobby)", false, "atlas is not of type robot"),
        ("(move robot1 study)", false, "move takes 3 objects, not 2"),
        ("(move robot1 lobby stdy)", false, "no such object: stdy, closest is study"),
        ("(move a robot1 lobby study)", false, "no such object: a"),
        ("(mve robot1 lobby study)", false, "no such action: mve, closest is move"),
        ("move robot1 past the lobby to the study", false, "no such object: past; write it as (move ?robot ?from ?to)"),
        ("(close) (close)", false, "no such object: close"),
        ("do not close", false, "says what not to do"),
        ("()", false, "names no goal"),
        (&"close ".repeat(100), false, "longer than 500 bytes"),
    ] {
        let verdict = task.check(step, &task.initial_state());
        assert_eq!((verdict.is_valid(), verdict.explain().as_str()), (is_valid, reasons), "{step}");
    }
}

#[test]
fn a_step_may_be_written_as_planners_or_as_people_do() {
    let task = library();
    for (text, step) in [
        ("( MOVE Robot1 lobby  study )", PLAN[0]),
        ("0.000: (move robot1 lobby study) [1.000]", PLAN[0]),
        ("3) `(move robot1 lobby study)` ", PLAN[0]),
        ("(move robot1 lobby study) ; to the key", PLAN[0]),
        ("move(robot1, lobby, study)", PLAN[0]),
        ("Step 1: Move robot 1 from the lobby to the study.", PLAN[0]),
        ("move robot1 to the study from the lobby", PLAN[0]),
        ("pick up the brass key with robot1 in the study", PLAN[1]),
        ("pickup robot1 brass_key study", PLAN[1]),
        ("unlock with robot1 and the brass key from the lobby into the archive", PLAN[3]),
        ("then put the brass key down in the lobby using robot1", PLAN[4]),
        ("Shelve the book atlas in room archive with robot1", PLAN[7]),
        ("close", "(close)"),
    ] {
        let verdict = task.check(text, &task.initial_state());
        assert_eq!(verdict.goal.as_deref(), Some(step), "{text}: {}", verdict.explain());
    }
}

#[test]
fn a_parameter_takes_the_subtypes_of_any_of_its_types() {
    let domain = edited(DOMAIN, ":parameters ()", ":parameters (?by - (either robot item))");
    let task = Task::parse(&domain, PROBLEM).unwrap();
    let reasons =
        ["robot1", "diary", "study"].map(|by| task.check(&format!("(close {by})"), &task.initial_state()).explain());
    assert_eq!(reasons, ["", "", "study is not of type item or robot"]);
}

#[test]
fn words_that_fit_two_actions_are_ambiguous() {
    let domain = "(define (domain d) (:types car bike) (:action ride-car :parameters (?x)) (:action ride-bike :parameters (?x)))";
    let task = Task::parse(domain, "(define (problem p) (:objects it) (:goal ()))").unwrap();
    assert_eq!(
        task.check("ride it", &task.initial_state()).explain(),
        "could mean (ride-car it) or (ride-bike it); write it as (ride-car ?x)"
    );
}

#[test]
fn a_fact_that_a_step_both_deletes_and_adds_holds_afterwards() {
    let task = Task::parse(DOMAIN, &edited(PROBLEM, "(:init", "(:init (adjoins lobby lobby)")).unwrap();
    let mut state = task.initial_state();
    assert!(task.step("(move robot1 lobby lobby)", &mut state).feasible);
    assert!(task.facts(&state).contains(&"(at robot1 lobby)".to_owned()));
    assert_eq!(state, task.initial_state());
}

#[test]
fn a_task_reads_the_same_however_it_is_typed() {
    let spellings: [fn(&str) -> String; 5] = [
        str::to_uppercase,
        |text| text.replace('\n', "\r\n"),
        |text| text.replace(") (", ")(").replace(" ?", "?").replace(" - ", " -"),
        |text| text.replace(" (", " ; why (not\n\t( "),
        |text| text.replace(":parameters ()", "").replace("(:requirements :strips :typing", "(:requirements :adl"),
    ];
    for spelling in spellings {
        let task = Task::parse(&spelling(DOMAIN), &spelling(PROBLEM)).unwrap();
        assert_eq!(task.check_plan(PLAN), library().check_plan(PLAN));
    }
}

#[test]
fn what_is_beyond_adl_is_refused_by_name() {
    let with_close = |formula: &str| edited(DOMAIN, ":effect (closed)", &format!(":effect {formula}"));
    let with_section = |section: &str| edited(DOMAIN, "(:action move", &format!("{section} (:action move"));
    for (domain, feature) in [
        (with_close("(oneof (closed) (and))"), "`oneof` (:non-deterministic"),
        (with_section("(:constraints (always (closed)))"), ":constraints"),
        (with_section("(:derived (closed) (locked lobby))"), ":derived-predicates"),
        (with_section("(:durative-action wait :duration (= ?duration 1.5))"), ":durative-actions"),
    ] {
        let error = Task::parse(&domain, PROBLEM).unwrap_err();
        assert!(matches!(error, Error::Unsupported { .. }) && error.to_string().contains(feature), "{error}");
    }
    let error = Task::parse(DOMAIN, &edited(PROBLEM, "(:init", "(:init (at 5 (closed))")).unwrap_err();
    assert_eq!(error.to_string(), "line 8: `at` with a time (:timed-initial-literals) is not supported");
}

#[test]
fn a_mistake_is_refused_with_its_line_and_cause() {
    let in_domain = |old, new| Task::parse(&edited(DOMAIN, old, new), PROBLEM);
    let in_problem = |old, new| Task::parse(DOMAIN, &edited(PROBLEM, old, new));
    for (result, message) in [
        (in_domain("(locked ?to)", "(lockd ?to)"), r#"line 19: unknown predicate "lockd" (did you mean "locked"?)"#),
        (in_domain("(locked ?to)", "(locked ?too)"), r#"line 19: unknown parameter "?too""#),
        (in_domain("(locked ?to)", "(locked)"), "line 19: expected 1 arguments for locked, found 0"),
        (in_domain("?to - room", "?to - rom"), r#"line 18: unknown type "rom""#),
        (in_domain("?from ?to - room", "?to ?to - room"), r#""?to" is given twice"#),
        (in_domain(":effect (closed)", ":efect (closed)"), r#"unknown key ":efect" (did you mean ":effect"?)"#),
        (in_domain(":effect (closed)", ":effect (= lobby lobby)"), "`=` only in a precondition or a goal"),
        (in_domain("(:action close", "(:action move"), r#""move" is given twice"#),
        (in_domain("(closed)))\n", "(closed)\n"), "the text ends where a `)`"),
        (in_problem("(:init", "(:init))"), "line 8: text outside"),
        (in_problem("(at atlas", "(at globe"), r#"line 8: unknown object "globe""#),
        (in_problem("(:domain library)", "(:domain zoo)"), r#"expected the domain's name, library, found "zoo""#),
        (in_problem("(:goal", "(:length"), "expected a :goal, found none"),
        (Task::parse(PROBLEM, DOMAIN), r#"expected (domain NAME), found "(problem ...)""#),
        (Task::parse("", PROBLEM), "not valid PDDL at line 1"),
        (Task::parse(&"(".repeat(100_000), PROBLEM), "lists nest more than 64 deep"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_task_too_large_to_ground_still_has_its_plans_checked() {
    let domain = "(define (domain wide) (:predicates (tied ?a ?b ?c ?d ?e))
        (:action tie :parameters (?a ?b ?c ?d ?e) :effect (tied ?a ?b ?c ?d ?e)))";
    let objects: String = (0..1_000).map(|i| format!("o{i} ")).collect();
    let problem = format!("(define (problem p) (:objects {objects}) (:goal (tied o1 o2 o3 o4 o999)))");
    let task = Task::parse(domain, &problem).unwrap();
    assert!(task.check_plan(["(tie o1 o2 o3 o4 o999)"]).solved);
    let error = task.feasible(&task.initial_state()).unwrap_err();
    assert_eq!(error.to_string(), "more than 1000000 bindings to try in grounding");
}

#[test]
fn a_proposer_is_corrected_with_the_missing_fact() {
    let task = library();
    let corrector = task.corrector(&task.initial_state(), &CorrectionConfig::default()).unwrap();
    let Ok(correction) = corrector.run(|cue| {
        assert_eq!(cue.feasible, [PLAN[0], PLAN[5], "(close)"]);
        let is_locked = cue.rejected.iter().any(|verdict| verdict.explain() == "need (not (locked archive))");
        let room = if is_locked { "study" } else { "archive" };
        Ok::<_, Infallible>(vec![format!("move robot1 from the lobby to the {room}")])
    });
    assert_eq!((correction.outcome, correction.goals), (Outcome::Corrected, vec![PLAN[0].to_owned()]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn the_listed_steps_are_exactly_those_that_pass(walk in prop::collection::vec(any::<prop::sample::Index>(), 0..12)) {
        let task = library();
        let mut state = task.initial_state();
        for choice in walk {
            let step = choice.get(&task.feasible(&state).unwrap()).clone();
            prop_assert!(task.step(&step, &mut state).feasible);
        }
        let listed = task.feasible(&state).unwrap();
        for action in ["move", "pick-up", "put-down", "shelve"] {
            for thing in ["lobby", "study", "archive", "atlas", "diary", "brass-key"] {
                for room in ["lobby", "study", "archive"] {
                    let step = format!("({action} robot1 {thing} {room})");
                    prop_assert_eq!(task.check(&step, &state).feasible, listed.contains(&step));
                }
            }
        }
    }

    #[test]
    fn a_damaged_domain_is_refused_or_gives_consistent_verdicts(
        at in any::<prop::sample::Index>(),
        cut in 0..12usize,
        junk in "[()?:;= a-z-]{0,3}|.",
        step in "(\\(|\\)|move|pick|up|robot1|lobby|to|from|-|.| ){0,12}",
    ) {
        let mut domain = DOMAIN.to_owned();
        let at = at.index(domain.len() - cut);
        domain.replace_range(at..at + cut, &junk);
        let task = Task::parse(&domain, PROBLEM).unwrap_or_else(|_| library());
        for verdict in task.check_plan(PLAN.into_iter().chain([step.as_str()])).steps {
            prop_assert_eq!(verdict.feasible, verdict.reasons.is_empty());
            prop_assert!(verdict.is_valid() || !verdict.feasible);
        }
    }
}
