//! PDDL beyond STRIPS: disjunctions, quantifiers, conditional effects and action costs.

use plan_verify::Reason;
use plan_verify::pddl::Task;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::pddl::edited;

const DOMAIN: &str = include_str!("../../examples/greenhouse.pddl");
const PROBLEM: &str = include_str!("../../examples/frost.pddl");
const PLAN: &str = include_str!("../../examples/frost.plan");

fn greenhouse() -> Task {
    Task::parse(DOMAIN, PROBLEM).unwrap()
}

#[test]
fn a_plan_has_the_cost_of_the_steps_that_can_be_taken() {
    let verdict = greenhouse().check_plan([PLAN]);
    assert_eq!((verdict.solved, verdict.cost), (true, Some(9.5)));
    assert_eq!(greenhouse().check_plan(["(walk shed porch)", "(walk shed porch)"]).cost, Some(3.0));
    let indebted = Task::parse(DOMAIN, &edited(PROBLEM, "(total-cost) 0", "(total-cost) 10")).unwrap();
    assert_eq!(indebted.check_plan([PLAN]).cost, Some(19.5));
}

#[test]
fn a_step_whose_cost_has_no_value_cannot_be_taken_and_is_not_listed() {
    let task = greenhouse();
    let start = task.initial_state();
    assert_eq!(task.check("(walk shed hothouse)", &start).explain(), "its cost (distance shed hothouse) has no value");
    assert_eq!(task.feasible(&start).unwrap(), ["(walk shed porch)", "(wait)"]);
}

#[test]
fn a_verdict_names_the_instances_of_a_quantifier_that_fail() {
    let verdict = greenhouse().check_plan(["(walk shed porch) (take fern porch) (take ivy porch)"]);
    assert_eq!(verdict.steps[2].explain(), "need (not (carried fern))");
    let unmet: Vec<String> = verdict.unmet.iter().map(Reason::to_string).collect();
    assert_eq!(unmet, ["need (or (hardy fern) (safe fern))", "need (or (hardy lemon) (safe lemon))"]);
    let some = Task::parse(DOMAIN, &edited(&edited(PROBLEM, "forall", "exists"), "(or", "(and")).unwrap();
    let unmet = some.unmet(&some.initial_state());
    assert_eq!(unmet[0].to_string(), "need (exists (?plant - plant) (and (hardy ?plant) (safe ?plant)))");
}

#[test]
fn conditional_effects_all_see_the_state_before_the_step() {
    let domain = "(define (domain d) (:functions) (:predicates (lit ?x)) (:action flip
        :effect (forall (?x) (and (when (lit ?x) (not (lit ?x))) (when (not (lit ?x)) (lit ?x))))))";
    let task = Task::parse(domain, "(define (problem p) (:objects a b) (:init (lit a)) (:goal (lit b)))").unwrap();
    let mut state = task.initial_state();
    task.step("flip", &mut state);
    assert_eq!(task.facts(&state), ["(lit b)"]);
    assert_eq!(task.check_plan(["flip"]).cost, None);
}

#[test]
fn an_action_may_name_an_object_that_only_the_problem_declares() {
    let with = |room: &str| Task::parse(&edited(DOMAIN, "(has-stove ?room))", &format!("(= ?room {room}))")), PROBLEM);
    assert!(with("hothouse").unwrap().check_plan([PLAN]).solved);
    assert!(!with("shed").unwrap().check_plan([PLAN]).solved);
    let error = with("hothose").unwrap_err().to_string();
    assert_eq!(error, r#"line 31 of the domain: unknown object "hothose" (did you mean "hothouse"?)"#);
}

#[test]
fn numbers_other_than_costs_are_refused_by_name() {
    let in_domain = |old, new| Task::parse(&edited(DOMAIN, old, new), PROBLEM);
    let in_problem = |old, new| Task::parse(DOMAIN, &edited(PROBLEM, old, new));
    for (result, message) in [
        (in_domain("(total-cost) 2.5", "(distance ?room ?room) 1"), "`increase` (:numeric-fluents)"),
        (in_domain("2.5", "(* 2 (distance ?room ?room))"), "`*` (:numeric-fluents)"),
        (in_domain("2.5", "(total-cost)"), "`total-cost` in a cost (:numeric-fluents)"),
        (in_domain("(has-stove ?room))", "(< (total-cost) 9))"), "`<` (:numeric-fluents)"),
        (in_domain("(has-stove ?room))", "(= (total-cost) 9))"), "`=` of a function (:numeric-fluents)"),
        (in_domain("room) - number", "room) - room"), ":object-fluents"),
        (in_domain("2.5", "nan"), "a number from 0 to 1e15"),
        (in_problem("porch) 3", "porch) -3"), "not negative"),
        (in_problem("(distance porch shed) 3", "(distance shed porch) 4"), "one value for a function"),
        (in_problem("minimize (total-cost)", "minimize (distance shed porch)"), "`:metric` other than total-cost"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_quantifier_or_a_list_that_is_too_large_is_refused_with_the_limit() {
    let variables: String = (0..18).map(|index| format!("?v{index} ")).collect();
    let problem = |objects: &str| format!("(define (problem p) (:objects {objects}) (:goal (done)))");
    let domain =
        |action: &str| format!("(define (domain d) (:predicates (done)) (:action go {action} :effect (done)))");
    let deep = Task::parse(&domain(&format!(":precondition (forall ({variables}) ())")), &problem("a b c")).unwrap();
    assert_eq!(deep.check_plan(["(go)"]).steps[0].explain(), "more than 20000000 terms to evaluate");
    let long_names = format!("{0}a {0}b", "x".repeat(100));
    let wide = Task::parse(&domain(&format!(":parameters ({variables})")), &problem(&long_names)).unwrap();
    assert_eq!(
        wide.feasible(&wide.initial_state()).unwrap_err().to_string(),
        "more than 67108864 bytes of feasible steps"
    );
}

/// A formula with `?x` free, and its truth for each of the eight sets `p` of three objects and each value of `?x`.
fn formula() -> impl Strategy<Value = (String, [[bool; 3]; 8])> {
    fn table(truth: impl Fn(usize, usize) -> bool) -> [[bool; 3]; 8] {
        std::array::from_fn(|set| std::array::from_fn(|x| truth(set, x)))
    }
    let atom = prop_oneof![
        Just(("(p ?x)".to_owned(), table(|set, x| set >> x & 1 == 1))),
        Just(("(p o1)".to_owned(), table(|set, _| set & 2 != 0))),
        Just(("(= ?x o0)".to_owned(), table(|_, x| x == 0))),
    ];
    atom.prop_recursive(5, 32, 2, |inner| {
        (0..6, inner.clone(), inner).prop_map(|(kind, (a, own), (b, other))| match kind {
            0 => (format!("(not {a})"), table(|set, x| !own[set][x])),
            1 => (format!("(and {a} {b})"), table(|set, x| own[set][x] && other[set][x])),
            2 => (format!("(or {a} {b})"), table(|set, x| own[set][x] || other[set][x])),
            3 => (format!("(imply {a} {b})"), table(|set, x| !own[set][x] || other[set][x])),
            4 => (format!("(forall (?x) {a})"), table(|set, _| !own[set].contains(&false))),
            _ => (format!("(exists (?x) {a})"), table(|set, _| own[set].contains(&true))),
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn a_condition_holds_as_its_truth_table_says((text, truth) in formula(), set in 0..8usize) {
        let domain = format!("(define (domain d) (:predicates (p ?x) (done))
            (:action guarded :parameters (?x) :precondition {text})
            (:action hoping :parameters (?x) :effect (when {text} (done))))");
        let init: String = (0..3).filter(|x| set >> x & 1 == 1).map(|x| format!("(p o{x})")).collect();
        let task = Task::parse(&domain, &format!("(define (problem q) (:objects o0 o1 o2) (:init {init}) (:goal (done)))"))?;
        let listed = task.feasible(&task.initial_state())?;
        for (x, &holds) in truth[set].iter().enumerate() {
            let step = format!("(guarded o{x})");
            prop_assert_eq!(task.check(&step, &task.initial_state()).feasible, holds);
            prop_assert_eq!(listed.contains(&step), holds);
            prop_assert_eq!(task.check_plan([format!("(hoping o{x})")]).solved, holds);
        }
    }
}
