//! Eq. 1: which goal a phrase means.

use plan_verify::{Domain, Goal, Reason, SimilarityError, State, Verifier};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{stocked, verifier};

fn meaning(verifier: &Verifier, text: &str) -> Option<String> {
    verifier.check(text, &State::new()).goal
}

/// Finds "frittata" like "omelette", some verbs like "cook", and everything about omelettes like making one.
fn similarity(text: &str, candidates: &[String]) -> Result<Vec<f32>, SimilarityError> {
    let alike = |candidate: &String| match candidate.as_str() {
        "omelette" => text == "frittata",
        "cook" => ["cooked", "made", "poach"].contains(&text),
        "make omelette" => text.contains("omelette"),
        _ => false,
    };
    Ok(candidates.iter().map(|candidate| if alike(candidate) { 0.8 } else { 0.1 }).collect())
}

#[test]
fn wordings_of_a_goal_mean_it() {
    let verifier = verifier();
    for text in [
        "MAKE_OMELETTE",
        "2) **Goal:** Cook an omelet!",
        "you should whip two omelettes up",
        "cooking omelettes with the pan on the stove",
        "go to the stove and cook an omelete, because we are hungry",
        "make omelette: there is no bread left, and it is quick",
        "cook an omelette → one more dish",
        "whipup an omelette efficiently",
        "use the MakeOmelette action",
        "cook an omelette 2 steps north with the eggs I bought",
        "cook an omelette by walking to the stove",
    ] {
        assert_eq!(meaning(&verifier, text).as_deref(), Some("make_omelette"), "{text}");
    }
    assert_eq!(meaning(&verifier, "buy an egg").as_deref(), Some("buy_eggs"));
    assert_eq!(meaning(&verifier, "turn the stove on").as_deref(), Some("light_stove"));
}

#[test]
fn each_kind_of_invalid_phrase_has_its_reason() {
    let verifier = verifier();
    let names = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
    for (text, reason) in [
        (" - ", Reason::Empty),
        ("don't make an omelette", Reason::Negated),
        ("buy 0 eggs", Reason::Negated),
        ("throw eggs", Reason::NoSuchGoal { unknown_words: names(&["throw"]), closest: names(&["buy_eggs"]) }),
        ("cook the dishes", Reason::NoSuchGoal { unknown_words: vec![], closest: names(&["wash_dishes"]) }),
        ("make an omelette and serve it", Reason::SeveralGoals { goals: names(&["make_omelette", "serve_omelette"]) }),
        (&"buy eggs ".repeat(100), Reason::TooLong { limit: Verifier::MAX_PHRASE_BYTES }),
    ] {
        let verdict = verifier.check(text, &stocked());
        assert_eq!((verdict.goal, verdict.feasible, verdict.reasons), (None, false, vec![reason]), "{text}");
    }
    assert_eq!(meaning(&verifier, "make an omelette from coins"), None);
}

#[test]
fn a_means_is_not_the_object_and_a_remark_may_take_the_goal_back() {
    for text in [
        "use the stove to light",
        "go to the omelette to cook",
        "make omelette: not possible",
        "make omelette - done",
        "make omelette -> serve omelette",
        "make omelette: you should buy eggs",
        "cook the omelette I wanted and wash the dishes",
        "hardly cook an omelette",
    ] {
        assert_eq!(meaning(&verifier(), text), None, "{text}");
    }
}

#[test]
fn a_wording_that_two_goals_share_is_ambiguous() {
    let goals = [Goal::new("open red door").nouns(["door"]), Goal::new("open blue door").nouns(["door"])];
    let domain = goals.into_iter().fold(Domain::builder("doors"), |builder, goal| builder.goal(goal)).build().unwrap();
    let verdict = Verifier::new(domain).check("open the door", &State::new());
    assert_eq!(verdict.explain(), "could mean open red door or open blue door");
}

#[test]
fn names_may_hold_numbers_negations_and_other_languages() {
    let names = ["open_door_1", "open_door_2", "stop_engine", "start_engine", "käse_reiben", "take_first_exit"];
    let domain = names.iter().fold(Domain::builder("any"), |builder, name| builder.goal(Goal::new(name)));
    let verifier = Verifier::new(domain.build().unwrap());
    for (text, goal) in [
        ("Open door 2.", Some("open_door_2")),
        ("open door 3", None),
        ("Stop the engine!", Some("stop_engine")),
        ("stop starting the engine", None),
        ("KÄSE reiben.", Some("käse_reiben")),
        ("Ka\u{308}se reiben.", Some("käse_reiben")),
        ("take the second exit", None),
    ] {
        assert_eq!(meaning(&verifier, text).as_deref(), goal, "{text}");
    }
}

#[test]
fn similarity_settles_unknown_words_only() {
    let settling = verifier().with_similarity(similarity, 0.7);
    assert_eq!(meaning(&verifier(), "cook a frittata"), None);
    assert_eq!(meaning(&settling, "cook a frittata").as_deref(), Some("make_omelette"));
    assert_eq!(meaning(&verifier().with_similarity(similarity, 0.9), "cook a frittata"), None);
    assert_eq!(meaning(&settling, "poach an omelette").as_deref(), Some("make_omelette"));
    for text in
        ["I cooked an omelette", "I made an omelette", "never cook a frittata", "wash a frittata", "light the omelette"]
    {
        assert_eq!(meaning(&settling, text), None, "{text}");
    }
}

#[test]
fn the_cosine_rule_takes_whatever_reaches_mu() {
    let text = "do not make an omelette";
    assert_eq!(meaning(&verifier().with_cosine_rule(similarity, 0.8), text).as_deref(), Some("make_omelette"));
    let verdict = verifier().with_cosine_rule(similarity, 0.9).check(text, &stocked());
    assert_eq!(verdict.explain(), "similarity to make omelette is 0.80, under 0.90");
}

#[test]
fn a_broken_similarity_measure_accepts_nothing() {
    for scores in [None, Some(vec![]), Some(vec![1.0]), Some(vec![f32::NAN; 5])] {
        let broken = move |_: &str, _: &[String]| scores.clone().ok_or_else(|| SimilarityError::from("offline"));
        let verdict = verifier().with_cosine_rule(broken, 0.0).check("light stove", &stocked());
        assert!(matches!(verdict.reasons[..], [Reason::SimilarityFailed { .. }]), "{verdict:?}");
    }
}

const WORDS: &str = "(make|cook|whip|up|serve|omelette|eggs|buy|it|the|and|to|from|with|by|go|then|on|,|\\.|:|\\?)";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gets_a_consistent_verdict(
        text in prop_oneof![".{0,300}", proptest::string::string_regex(&format!("({WORDS} ){{0,12}}")).unwrap()],
    ) {
        let verdict = verifier().check(&text, &stocked());
        prop_assert_eq!(verdict.feasible, verdict.reasons.is_empty());
        prop_assert!(verdict.is_valid() || !verdict.feasible);
        prop_assert!(text.starts_with(&verdict.text));
    }

    #[test]
    fn a_negated_goal_is_never_valid(
        text in "(Goal: |you |please )?(do not|don't|never|avoid|no need to|can’t) (ever |now )?(make|cook) (an )?omelette\\.?",
    ) {
        prop_assert_eq!(meaning(&verifier(), &text), None);
    }
}
