//! Numbers in a phrase.

use plan_verify::{Reason, State, Verdict, Verifier};

use crate::{stocked, verifier};

#[test]
fn a_number_counts_only_if_it_is_that_of_the_goals_object_or_of_repetitions() {
    let verifier = verifier();
    for (text, times) in [
        ("make 3 omelettes", 3),
        ("whip two omelettes up", 2),
        ("cook at least twelve omelettes", 12),
        ("cook a couple of omelettes", 2),
        ("make omelette x4", 4),
        ("make omelette ×4", 4),
        ("make omelette (5)", 5),
        ("3x make omelette", 3),
        ("cook an omelette twice", 2),
        ("turn on the stove 3 times", 3),
        ("2. cook 3 omelettes with 6 eggs", 3),
        ("buy 6 eggs", 1),
        ("buy 7 eggs", 2),
        ("Step 2: make an omelette", 1),
        ("use 2 eggs to make an omelette", 1),
        ("make an omelette from 2 eggs", 1),
        ("light the stove 3 steps north", 1),
        ("make omelette: breakfast takes 2 omelettes", 1),
    ] {
        let verdict = verifier.check(text, &stocked());
        assert_eq!((verdict.is_valid(), verdict.times), (true, times), "{text}");
    }
}

#[test]
fn a_step_with_a_quantity_is_taken_that_often() {
    let mut state = stocked().with_item("egg", 5);
    assert!(verifier().step("make 2 omelettes", &mut state).feasible);
    assert_eq!(["egg", "butter", "oil", "omelette"].map(|item| state.count(item)), [1, 0, 0, 2]);
}

#[test]
fn a_step_that_runs_out_says_when_and_changes_nothing() {
    let mut state = stocked();
    assert_eq!(
        verifier().step("make 2 omelettes", &mut state).explain(),
        "only 1 of 2 can be done; need 2 egg, have 1"
    );
    assert_eq!(state, stocked());
}

#[test]
fn repetitions_have_a_limit() {
    assert!(verifier().check("light the stove 1000 times", &State::new()).feasible);
    let verdict = verifier().check("light the stove 99999999999 times", &State::new());
    assert_eq!(verdict.reasons, [Reason::TooOften { limit: Verifier::MAX_TIMES }]);
}

#[test]
fn a_stored_verdict_without_a_quantity_means_once() {
    let stored = r#"{"text":"light stove","goal":"light_stove","feasible":true,"reasons":[]}"#;
    let verdict = verifier().check("light stove", &State::new());
    assert_eq!(serde_json::from_str::<Verdict>(stored).unwrap(), verdict);
    assert_eq!(serde_json::to_string(&verdict).unwrap(), stored);
}
