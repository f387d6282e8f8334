//! The missing steps to a goal.

use plan_verify::{Domain, Error, Goal, Recipe, State, Step, Verifier};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{kitchen, stocked};

fn route(domain: &Domain, goal: &str, state: &State) -> String {
    domain.steps_to(goal, state).unwrap().iter().map(Step::to_string).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_route_holds_only_what_is_missing() {
    assert_eq!(route(&kitchen(), "make omelette", &stocked()), "make omelette");
    assert_eq!(
        route(&kitchen(), "wash dishes", &State::new().with_item("oil", 1).with_item("coin", 1).with_item("hunger", 5)),
        "light stove, (obtain 1 pan), (find shop), buy eggs, make omelette, serve omelette, (let hunger fall under 3), \
         wash dishes"
    );
}

#[test]
fn reversible_recipes_neither_loop_nor_spend_what_is_set_aside() {
    let domain = Domain::builder("ice")
        .goal(Goal::new("melt ice").recipe(Recipe::new().uses("ice", 1).gives("water", 1)))
        .goal(Goal::new("freeze water").recipe(Recipe::new().uses("water", 1).gives("ice", 1)))
        .goal(Goal::new("mix drink").recipe(Recipe::new().uses("water", 1).uses("ice", 1)))
        .build()
        .unwrap();
    assert_eq!(route(&domain, "mix drink", &State::new().with_item("ice", 2)), "melt ice, mix drink");
    assert_eq!(route(&domain, "mix drink", &State::new().with_item("ice", 1)), "(obtain 1 water), mix drink");
}

#[test]
fn an_unknown_target_and_an_endless_route_are_errors() {
    let error = kitchen().steps_to("make omlette", &stocked()).unwrap_err();
    assert_eq!(error.to_string(), r#"target: unknown goal "make omlette" (did you mean "make_omelette"?)"#);
    let domain = Domain::builder("sand")
        .goal(Goal::new("fetch grain").recipe(Recipe::new().gives("grain", 1)))
        .goal(Goal::new("make beach").recipe(Recipe::new().uses("grain", u32::MAX)));
    assert!(matches!(domain.build().unwrap().steps_to("make beach", &State::new()), Err(Error::NoRoute { .. })));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

    #[test]
    fn every_route_passes_as_a_plan(
        goals in prop::collection::vec((0..4usize, 1..3u32, 0..4usize, 0..4usize, 1..4u32, any::<bool>()), 1..7),
    ) {
        let items = ["ash", "bone", "clay", "dew"];
        let mut builder = Domain::builder("random").items(items);
        for (i, &(used, count, tool, made, gain, waits)) in goals.iter().enumerate() {
            let recipe = Recipe::new().uses(items[used], count).tool(items[tool]).gives(items[made], gain);
            let goal = Goal::new(&format!("do job{i}")).recipe(recipe);
            builder = builder.goal(if waits && i > 0 { goal.after(&format!("do job{}", i - 1)) } else { goal });
        }
        let verifier = Verifier::new(builder.build().unwrap());
        let target = format!("do_job{}", goals.len() - 1);
        let steps = verifier.domain().steps_to(&target, &State::new()).unwrap();
        prop_assert_eq!(steps.last(), Some(&Step::Achieve { goal: target }));
        let mut state = State::new();
        for step in steps {
            match step {
                Step::Achieve { goal } => prop_assert!(verifier.step(&goal, &mut state).feasible),
                Step::Obtain { item, count } => state = state.clone().with_item(&item, state.count(&item) + count),
                other => prop_assert!(false, "{other}"),
            }
        }
    }
}
