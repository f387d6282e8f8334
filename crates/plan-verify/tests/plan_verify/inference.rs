//! Recipes from recorded play.

use plan_verify::{Attempt, Domain, Goal, Recipe, State, Verifier};

fn truth() -> Domain {
    let smelt = Recipe::new().uses("ore", 2).tool("tongs").near("forge").gives("ingot", 1);
    Domain::builder("smithy")
        .items(["ore", "tongs", "gloves", "heat"])
        .stations(["well"])
        .limit("ore", 4)
        .goal(Goal::new("build forge").recipe(Recipe::new().uses("ore", 1).builds("forge")))
        .goal(Goal::new("dig ore").recipe(Recipe::new().below("heat", 3).gives("ore", 3)))
        .goal(Goal::new("smelt ore").recipe(smelt))
        .build()
        .unwrap()
}

/// Tries each goal in every state. Tongs never come without gloves, and one feasible try in `luck` works.
fn play(luck: usize) -> Vec<Attempt> {
    let verifier = Verifier::new(truth());
    let mut attempts = Vec::new();
    for n in 0..5 * 3 * 4 * 4 * 7 {
        let ore = n % 5;
        let kit = n / 5 % 3;
        let heat = n / 15 % 4;
        let sights = n / 60 % 4;
        let round = n as usize / 240;
        let mut before = State::new().with_item("ore", ore).with_item("heat", heat);
        before = before.with_item("gloves", kit.min(1)).with_item("tongs", kit / 2);
        for station in [["forge"].as_slice(), &["well"], &["forge", "well"], &[]][sights as usize] {
            before = before.with_nearby(station);
        }
        for goal in verifier.domain().goals() {
            let mut after = before.clone();
            attempts.push(match verifier.step(&goal.name, &mut after).feasible && round.is_multiple_of(luck) {
                true => Attempt::success(&goal.name, before.clone(), after),
                false => Attempt::failure(&goal.name, before.clone()),
            });
        }
    }
    attempts
}

#[test]
fn recipes_are_recovered_despite_bystanders_limits_and_bad_luck() {
    for luck in [1, 7] {
        assert_eq!(Domain::infer("smithy", &play(luck)).build().unwrap().goals(), truth().goals(), "1 in {luck}");
    }
}

#[test]
fn a_coincidence_is_no_requirement_and_a_goal_that_never_worked_is_left_out() {
    let lucky = State::new().with_item("charm", 1);
    let attempts = [
        Attempt::success("catch fish", lucky.clone(), lucky),
        Attempt::failure("catch fish", State::new()),
        Attempt::failure("catch whale", State::new()),
    ];
    assert_eq!(Domain::infer("lake", &attempts).build().unwrap().goals(), [Goal::new("catch fish")]);
}

#[test]
fn an_attempt_is_a_line_of_json() {
    let line = r#"{"goal": "dig ore", "before": {}, "after": {"inventory": {"ore": 3}}}"#;
    let attempt = Attempt::success("dig ore", State::new(), State::new().with_item("ore", 3));
    assert_eq!(serde_json::from_str::<Attempt>(line).unwrap(), attempt);
    assert_eq!(serde_json::from_str::<Attempt>(&serde_json::to_string(&attempt).unwrap()).unwrap(), attempt);
}
