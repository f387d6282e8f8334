//! PDDL plans as planners, people and language models write them.

use plan_verify::pddl::Task;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::pddl::{PLAN, library};

/// Untyped, with parameters in an order that no sentence has.
fn crates() -> Task {
    let domain = "(define (domain crates) (:predicates (on ?x ?y) (onfloor ?x) (held ?x) (free ?x) (van ?x) (at ?x ?y))
        (:action stack :parameters (?base ?load) :effect (and (on ?load ?base) (not (held ?load)) (not (free ?base))))
        (:action unstack :parameters (?base ?load) :effect (and (not (on ?load ?base)) (held ?load) (free ?base)))
        (:action lift :parameters (?x) :effect (and (not (onfloor ?x)) (held ?x)))
        (:action shift :parameters (?p ?q ?x) :effect (and (on ?x ?p) (not (on ?x ?q)) (free ?q) (not (free ?p))))
        (:action drive :parameters (?p ?v ?q) :precondition (van ?v) :effect (and (at ?v ?p) (not (at ?v ?q))))
        (:action tie :parameters (?x ?y)))";
    Task::parse(domain, "(define (problem p) (:objects a b c v) (:init (van v)) (:goal ()))").unwrap()
}

fn reading(task: &Task, text: &str) -> Result<String, String> {
    let verdict = task.check(text, &task.initial_state());
    verdict.goal.clone().ok_or_else(|| verdict.explain())
}

fn lines(line: impl Fn(usize, &str) -> String) -> String {
    PLAN.iter().enumerate().map(|(index, step)| line(index, step) + "\n").collect()
}

#[test]
fn links_say_which_object_is_which_whatever_their_order() {
    for (task, text, step) in [
        (library(), "move robot1 into the lobby from the study", "(move robot1 study lobby)"),
        (library(), "move robot1 towards the lobby out of the study", "(move robot1 study lobby)"),
        (library(), "move robot1 to lobby in study", "(move robot1 study lobby)"),
        (library(), "move robot1: study -> lobby", "(move robot1 study lobby)"),
        (library(), "move robot1 lobby from study", "(move robot1 study lobby)"),
        (library(), "unlock the archive from the lobby with robot1 and the brass key", PLAN[3]),
        (crates(), "stack a on top of b", "(stack b a)"),
        (crates(), "stack on b the crate a", "(stack b a)"),
        (crates(), "stack load=a, base=b", "(stack b a)"),
        (crates(), "unstack crate a from on top of crate b", "(unstack b a)"),
        (crates(), "lift a from the floor", "(lift a)"),
        (crates(), "shift a on c from b", "(shift c b a)"),
        (crates(), "drive from a to b with van v", "(drive b v a)"),
        (crates(), "tie b to a", "(tie b a)"),
        (crates(), "tie to a from b", "(tie b a)"),
    ] {
        assert_eq!(reading(&task, text).as_deref(), Ok(step), "{text}");
    }
}

#[test]
fn words_without_exactly_one_meaning_are_refused_with_the_form_to_write() {
    for text in [
        "move robot1 from lobby to study and close",
        "move robot1 from lobby to study, close",
        "move robot1 from lobby to study; close",
        "move robot1 lobby study and",
        "move robot1 lobby study locked",
        "move robot1 lobby study twice",
        "move robot1 lobby <- study",
        "move robot1 from lobby from study",
        "move robot1 to lobby and study",
        "move robot1 in the lobby in the study",
        "move robot1 via lobby at study",
    ] {
        let reasons = reading(&library(), text).unwrap_err();
        assert!(reasons.ends_with("write it as (move ?robot ?from ?to)"), "{text}: {reasons}");
    }
    for text in [
        "stack a under b",
        "stack a from b",
        "unstack a onto b",
        "unstack a from b onto the floor",
        "lift a onto the floor",
        "lift a crate",
        "tie with a on b",
        "tie a or b",
    ] {
        assert!(reading(&crates(), text).unwrap_err().contains("write it as ("), "{text}");
    }
    assert!(reading(&library(), "move robot1 lobby study and close").unwrap_err().starts_with("close starts a second"));
    assert_eq!(reading(&library(), "~~(close)~~").unwrap_err(), "says what not to do");
    assert!(reading(&library(), "(close) [1] (close)").is_err());
}

#[test]
fn a_plan_is_found_in_its_wrapping() {
    let bare = lines(|_, step| step.into());
    let numbered = lines(|index, step| format!("{}. **{step}**", index + 1));
    for text in [
        format!("[PLAN]\n```pddl\n{bare}```\n[PLAN END]\n"),
        format!("[QUERY PLAN]\n{bare}[QUERY_PLAN_END]\nGood luck with the atlas."),
        format!("<think>\n(close)\nNo, not that.\n</think>\n<plan>{}</plan>", PLAN.join(", ")),
        format!(
            "Sure! I can help.\n\n### Plan\nHere is how to shelve the atlas:\n\n{numbered}\nThis shelves the atlas."
        ),
        format!("{numbered}\n**Why it works:**\n1. The key lies in the study.\n\nIn short:\n{numbered}"),
        format!("; found by search\r\n\r\n{}; cost = 8\r\n", bare.replace('\n', " ; ok (really)\r\n")),
        format!("```\n# the steps\n{bare}```"),
        format!("(plan\n{bare})"),
        format!("Plan: {}", PLAN.join(" -> ")),
        format!("```json\n{}\n```", serde_json::to_string_pretty(&PLAN).unwrap()),
        serde_json::to_string(&PLAN).unwrap(),
        PLAN.concat(),
        lines(|index, step| format!("({}) {step}", index + 1)),
        lines(|index, step| format!("Step {}:\n- {step}", index + 1)),
        lines(|index, step| format!("{index}.001: {step} [D:1.00; C:0.10]")).replace('\n', " "),
        lines(|_, step| format!("1. {step}")),
    ] {
        let verdict = library().check_plan([&text]);
        let steps: Vec<_> = verdict.steps.iter().map(|step| step.goal.as_deref()).collect();
        assert!(verdict.solved && steps == PLAN.map(Some), "{text}\n{verdict:?}");
        assert_eq!(library().check_plan(text.split_inclusive('\n')), verdict);
    }
}

#[test]
fn a_bad_step_is_never_taken_for_wrapping() {
    let bare = lines(|_, step| step.into());
    let numbered = lines(|index, step| format!("{}. {step}", index + 1));
    for text in [
        format!("{bare}Dust the shelves."),
        format!("Fly to the moon\n{bare}"),
        format!("{bare}(end)"),
        format!("{bare}(close) (dust)"),
        format!("{bare}(close) and dust"),
        format!("{bare}I will move robot1 past the lobby"),
        format!("```\n{bare}The robot sings\n```"),
        format!("```\n{bare}```\n(dust)"),
        format!("```\n{bare}```\nthen move robot1 from study to lobby"),
        format!("[PLAN]\n{bare}[PLAN END]\n[PLAN]\n{bare}[PLAN END]"),
        format!("{numbered}\nNote:\n9. The robot sings"),
        format!("{bare}(close){}(dust)", " ".repeat(1 << 20)),
    ] {
        assert!(!library().check_plan([&text]).solved, "{text:.2000}");
    }
}

#[test]
fn times_and_numbers_must_not_fall() {
    for label in ["N:", "N.5 :", "N.", "Step N:", "[N]", "t=N:"] {
        let plan = lines(|index, step| format!("{} {step}", label.replace('N', &(9 - index).to_string())));
        let verdict = library().check_plan([plan]);
        assert!(!verdict.solved && verdict.steps[1].explain().ends_with("put the steps in order"), "{label}");
    }
}

#[test]
fn steps_at_one_time_must_not_interfere() {
    let second = |plan: &str| library().check_plan([plan]).steps[1].explain();
    assert_eq!(second("0: (move robot1 lobby study)\n0.0: (close)"), "");
    assert_eq!(second("0: (pick-up robot1 atlas lobby)\n1: (move robot1 lobby study)"), "");
    for plan in [
        "0: (pick-up robot1 atlas lobby)\n0: (move robot1 lobby study)",
        "0: (move robot1 lobby study) 0: (move robot1 study lobby)",
    ] {
        assert!(second(plan).starts_with("clashes over (at robot1 "), "{plan}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 4096, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gets_consistent_verdicts(
        text in "(\\(|\\)|\\[|\\]|<|>|```|\n| |1|:|;|#|plan|end|step|close|move|robot1|lobby|to|from|and|é|İ|.){0,24}",
    ) {
        for verdict in library().check_plan([&text]).steps {
            prop_assert_eq!(verdict.feasible, verdict.reasons.is_empty());
            prop_assert!(text.contains(&verdict.text) && (verdict.is_valid() || !verdict.feasible));
        }
    }
}
