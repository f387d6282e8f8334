//! The missing steps to a goal.

use std::collections::HashSet;

use plan_verify::{Domain, DomainBuilder, Error, Goal, Recipe, State, Step, Verifier};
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
    let error = domain.build().unwrap().steps_to("make beach", &State::new()).unwrap_err();
    assert_eq!(error.to_string(), "the search for steps to make_beach reached its limit of 1000 steps");
}

/// Crates in piles, as items: a crate is `bare`, `grounded`, `lifted` or on another, and the crane is `idle`.
fn crane(crates: &[&str]) -> Domain {
    let mut builder = Domain::builder("crane");
    let mut both_ways = |forth: String, back: String, before: &[String], after: &[String]| {
        for (name, uses, gives) in [(forth, before, after), (back, after, before)] {
            let recipe = uses.iter().fold(Recipe::new(), |recipe, item| recipe.uses(item, 1));
            let recipe = gives.iter().fold(recipe, |recipe, item| recipe.gives(item, 1));
            builder = builder.clone().goal(Goal::new(&name).recipe(recipe));
        }
    };
    for top in crates {
        let free = |place: String| [format!("bare {top}"), "idle".to_owned(), place];
        let lifted = format!("lifted {top}");
        both_ways(
            format!("lift {top}"),
            format!("lower {top}"),
            &free(format!("grounded {top}")),
            std::slice::from_ref(&lifted),
        );
        for base in crates.iter().filter(|base| *base != top) {
            let after = [lifted.clone(), format!("bare {base}")];
            both_ways(
                format!("take {top} off {base}"),
                format!("set {top} on {base}"),
                &free(format!("{top} on {base}")),
                &after,
            );
        }
    }
    builder.build().unwrap()
}

#[test]
fn a_route_is_found_where_one_need_undoes_another() {
    let holding = |items: &[&str]| items.iter().fold(State::new(), |state, item| state.with_item(item, 1));
    let state = holding(&["idle", "bare tea", "tea on rice", "grounded rice"]);
    assert_eq!(route(&crane(&["tea", "rice", "salt"]), "lift rice", &state), "take tea off rice, lower tea, lift rice");

    let verifier = Verifier::new(crane(&["tea", "rice", "salt", "oats", "figs"]));
    let state =
        holding(&["idle", "bare tea", "tea on rice", "rice on salt", "salt on oats", "oats on figs", "grounded figs"]);
    let steps = route(verifier.domain(), "set figs on tea", &state);
    assert!(verifier.check_plan(steps.split(", "), &state).iter().all(|verdict| verdict.feasible), "{steps}");
}

#[test]
fn a_chain_is_followed_up_to_the_limit_whatever_links_it() {
    type Link = fn(Goal, usize) -> Goal;
    let links: [Link; 3] = [
        |goal, i| goal.after(&format!("forge link{}", i - 1)),
        |goal, i| goal.recipe(Recipe::new().uses(&format!("link{}", i - 1), 1).gives(&format!("link{i}"), 1)),
        |goal, i| goal.recipe(Recipe::new().tool(&format!("link{}", i - 1)).gives(&format!("link{i}"), 1)),
    ];
    for link in links {
        let first = Goal::new("forge link0").recipe(Recipe::new().near("anvil").gives("link0", 1));
        let builder = Domain::builder("chain").stations(["anvil"]).goal(first);
        let goals = (1..=1_000).map(|i| link(Goal::new(&format!("forge link{i}")), i));
        let domain = goals.fold(builder, DomainBuilder::goal).build().unwrap();
        let at_the_anvil = State::new().with_nearby("anvil");
        assert_eq!(domain.steps_to("forge link999", &at_the_anvil).unwrap().len(), 1_000);
        let error = domain.steps_to("forge link1000", &at_the_anvil).unwrap_err();
        assert!(matches!(error, Error::SearchLimit { what: "steps", limit: 1_000, .. }), "{error}");
        let steps = domain.steps_to("forge link150", &State::new()).unwrap();
        assert_eq!((steps.len(), steps[0].to_string().as_str()), (152, "(find anvil)"));
    }
}

#[test]
fn a_goal_that_contradicts_itself_has_no_route() {
    let goal = Goal::new("juggle balls").recipe(Recipe::new().uses("ball", 3).below("ball", 2));
    let domain = Domain::builder("circus").items(["ball"]).goal(goal).build().unwrap();
    assert!(matches!(domain.steps_to("juggle balls", &State::new()), Err(Error::NoRoute { .. })));
}

/// Whether the domain's own goals lead to `target`, by trying them all in every state that they reach.
fn is_reachable(verifier: &Verifier, target: &str, start: &State) -> bool {
    let mut seen = HashSet::from([start.clone()]);
    let mut pending = vec![start.clone()];
    while let Some(state) = pending.pop() {
        for goal in verifier.domain().feasible(&state) {
            if goal.name == target {
                return true;
            }
            let mut next = state.clone();
            verifier.step(&goal.name, &mut next);
            if seen.insert(next.clone()) {
                pending.push(next);
            }
        }
    }
    false
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

    #[test]
    fn a_route_of_goals_alone_is_found_exactly_when_there_is_one(
        goals in prop::collection::vec((prop::array::uniform5(0..4usize), 1..3u32, 1..4u32, 0..4u8), 2..7),
        counts in prop::array::uniform4(0..3u32),
    ) {
        let items = ["ash", "bone", "clay", "dew"];
        let mut builder = items.iter().fold(Domain::builder("random").items(items), |builder, item| builder.limit(item, 4));
        for (i, &(picks, count, gain, twist)) in goals.iter().enumerate() {
            let [used, made, bounded, first, second] = picks.map(|pick| items[pick]);
            let recipe = Recipe::new().uses(used, count).gives(made, gain);
            let goal = Goal::new(&format!("do job{i}"));
            builder = builder.goal(match twist {
                0 if i > 0 => goal.recipe(recipe).after(&format!("do job{}", i - 1)),
                1 => goal.recipe(recipe.below(bounded, 2)),
                2 => goal.recipe(recipe).alternative(Recipe::new().uses(first, 1)).alternative(Recipe::new().tool(second)),
                _ => goal.recipe(recipe),
            });
        }
        let verifier = Verifier::new(builder.build().unwrap());
        let state = items.iter().zip(counts).fold(State::new(), |state, (item, count)| state.with_item(item, count));
        let target = format!("do_job{}", goals.len() - 1);
        let steps = verifier.domain().steps_to(&target, &state).unwrap_or_default();
        let is_own = !steps.is_empty() && steps.iter().all(|step| matches!(step, Step::Achieve { .. }));
        prop_assert_eq!(is_own, is_reachable(&verifier, &target, &state));
        let plan = verifier.check_plan(steps.iter().map(Step::to_string), &state);
        prop_assert!(!is_own || plan.iter().all(|verdict| verdict.feasible));
    }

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
