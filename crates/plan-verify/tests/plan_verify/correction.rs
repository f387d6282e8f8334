//! The loop of §2.3.

use std::convert::Infallible;

use plan_verify::{Correction, CorrectionConfig, Corrector, Cue, Domain, Goal, Outcome, Recipe, State, Verifier};

use crate::{stocked, verifier};

/// Gives the answers in turn and then the last again. Returns the cues that it got, too.
fn run(config: &CorrectionConfig, answers: &[&[&str]]) -> (Correction, Vec<Cue>) {
    let mut cues = Vec::new();
    let Ok(correction) = verifier().correct(&stocked(), config, |cue| {
        cues.push(cue.clone());
        Ok::<_, Infallible>(answers[cue.round.min(answers.len() - 1)].iter().map(|&text| text.to_owned()).collect())
    });
    (correction, cues)
}

#[test]
fn a_good_first_answer_ends_the_loop() {
    let (correction, cues) = run(&CorrectionConfig::default(), &[&["cook an omelet", "light stove"]]);
    assert_eq!((correction.outcome, cues.len()), (Outcome::Accepted, 1));
    assert_eq!(correction.goals, ["make_omelette"]);
}

#[test]
fn the_cue_remembers_each_rejected_goal_once_with_its_reasons() {
    let answers: &[&[&str]] = &[&["buy eggs", "fly"], &["Buy an egg.", "FLY!"], &["light stove"]];
    let (correction, cues) = run(&CorrectionConfig::default(), answers);
    assert_eq!(correction.outcome, Outcome::Corrected);
    assert_eq!(correction.transcript.iter().map(Vec::len).collect::<Vec<_>>(), [2, 2, 1]);
    assert!(cues[0].rejected.is_empty());
    assert_eq!(cues[2].rejected.iter().map(|verdict| verdict.text.as_str()).collect::<Vec<_>>(), ["buy eggs", "fly"]);
    assert_eq!(cues[2].rejected[0].explain(), "need 1 coin, have 0; need shop nearby");
    assert_eq!(cues[2].feasible, ["light_stove", "make_omelette"]);
}

#[test]
fn a_stubborn_or_silent_proposer_is_given_up_on() {
    for (corrections, answer) in [(0, &["buy eggs"][..]), (3, &["buy eggs"]), (2, &[])] {
        let config = CorrectionConfig { corrections, ..CorrectionConfig::default() };
        let (correction, cues) = run(&config, &[answer]);
        assert_eq!((correction.outcome, correction.goals.len(), cues.len()), (Outcome::GaveUp, 0, corrections + 1));
    }
}

#[test]
fn k_goals_are_distinct_and_no_more_are_sought_than_are_feasible() {
    let config = CorrectionConfig { goals: 3, enough: 3, ..CorrectionConfig::default() };
    let (correction, cues) = run(&config, &[&["make omelette", "cook omelet"], &["make omelette", "light stove"]]);
    assert_eq!(correction.goals, ["make_omelette", "light_stove"]);
    assert_eq!((correction.outcome, cues.len(), cues[1].wanted), (Outcome::Corrected, 2, 2));
    assert_eq!(cues[1].feasible, ["light_stove"]);
}

#[test]
fn no_correction_is_asked_for_when_nothing_is_feasible() {
    let domain =
        Domain::builder("locked").items(["key"]).goal(Goal::new("open door").recipe(Recipe::new().tool("key")));
    let mut corrector =
        Corrector::new(&Verifier::new(domain.build().unwrap()), &State::new(), &CorrectionConfig::default());
    corrector.answer(["open door"]);
    assert_eq!(corrector.cue(), None);
    corrector.answer(["open door"]);
    let correction = corrector.finish();
    assert_eq!((correction.outcome, correction.transcript.len()), (Outcome::NothingFeasible, 1));
}

#[test]
fn an_endless_answer_is_cut_short() {
    let mut corrector = Corrector::new(&verifier(), &stocked(), &CorrectionConfig::default());
    corrector.answer(std::iter::repeat("fly"));
    assert_eq!(corrector.finish().transcript[0].len(), 64);
}

#[test]
fn the_proposers_error_comes_back() {
    assert_eq!(verifier().correct(&stocked(), &CorrectionConfig::default(), |_| Err("offline")), Err("offline"));
}
