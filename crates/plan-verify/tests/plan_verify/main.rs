//! The library, used as its README describes.

#[cfg(feature = "pddl")]
mod adl;
mod correction;
mod feasibility;
mod files;
mod inference;
mod learning;
mod meaning;
#[cfg(feature = "pddl")]
mod pddl;
#[cfg(feature = "pddl")]
mod plan_text;
mod quantities;
mod routes;
mod useful;

use plan_verify::{Domain, Goal, Recipe, State, Verifier};

fn kitchen() -> Domain {
    let omelette = Recipe::new().uses("egg", 2).tool("pan").near("stove").gives("omelette", 1);
    Domain::builder("kitchen")
        .items(["butter", "oil", "pan", "coin", "hunger"])
        .stations(["shop"])
        .limit("egg", 8)
        .natural(["egg"])
        .verb("make", ["cook", "whip up"])
        .noun("omelette", ["omelet"])
        .goal(Goal::new("buy eggs").recipe(Recipe::new().uses("coin", 1).near("shop").gives("egg", 6)))
        .goal(Goal::new("light stove").synonyms(["turn on the stove"]).recipe(Recipe::new().builds("stove")))
        .goal(
            Goal::new("make omelette")
                .after("light stove")
                .recipe(omelette)
                .alternative(Recipe::new().uses("butter", 1))
                .alternative(Recipe::new().uses("oil", 1)),
        )
        .goal(Goal::new("serve omelette").after("make omelette").recipe(Recipe::new().uses("omelette", 1)))
        .goal(Goal::new("wash dishes").after("serve omelette").recipe(Recipe::new().below("hunger", 3)))
        .build()
        .unwrap()
}

fn verifier() -> Verifier {
    Verifier::new(kitchen())
}

/// Ready to cook, with three eggs.
fn stocked() -> State {
    State::new().with_item("egg", 3).with_item("butter", 1).with_item("oil", 1).with_item("pan", 1).with_nearby("stove")
}
