//! Eq. 2 to 4: whether a goal can be achieved now.

use plan_verify::{Domain, DomainBuilder, Goal, Reason, Recipe, State, Verifier};

use crate::{kitchen, stocked, verifier};

#[test]
fn with_three_eggs_the_second_omelette_fails_in_a_plan_but_not_as_a_candidate() {
    let twice = ["make omelette"; 2];
    assert!(verifier().check_each(twice, &stocked()).iter().all(|verdict| verdict.feasible));
    let plan = verifier().check_plan(twice, &stocked());
    assert!(plan[0].feasible);
    assert_eq!(plan[1].reasons, [Reason::MissingItem { item: "egg".into(), need: 2, have: 1 }]);
}

#[test]
fn every_lack_is_named() {
    let verdict = verifier().check("make omelette", &State::new().with_item("egg", 1).with_item("oil", 1));
    assert_eq!(
        verdict.explain(),
        "need 2 egg, have 1; need pan, have none; need stove nearby; need to light stove first"
    );
    let full = State::new().with_achieved("serve omelette").with_item("hunger", 3);
    assert_eq!(verifier().check("wash dishes", &full).explain(), "need hunger under 3, have 3");
}

#[test]
fn a_step_keeps_tools_and_takes_the_first_alternative_that_is_met() {
    let mut state = stocked().with_item("egg", 4);
    for left in [[2, 0, 1, 1, 1], [0, 0, 0, 1, 2]] {
        assert!(verifier().step("make omelette", &mut state).feasible);
        assert_eq!(["egg", "butter", "oil", "pan", "omelette"].map(|item| state.count(item)), left);
    }
}

#[test]
fn a_rejected_step_changes_nothing() {
    let before = stocked().with_item("pan", 0);
    let mut state = before.clone();
    assert!(!verifier().step("make omelette", &mut state).feasible);
    assert_eq!(state, before);
}

#[test]
fn gains_stop_at_the_limit() {
    let mut state = stocked().with_item("coin", 1).with_nearby("shop");
    verifier().step("buy eggs", &mut state);
    assert_eq!(state.count("egg"), 8);
}

#[test]
fn an_item_or_a_station_implies_the_goals_that_lead_to_it() {
    let feasible = |state| kitchen().feasible(&state).iter().map(|goal| goal.phrase()).collect::<Vec<_>>();
    assert_eq!(feasible(stocked()), ["light stove", "make omelette"]);
    assert_eq!(feasible(State::new().with_item("omelette", 1)), ["light stove", "serve omelette"]);
}

fn tickets(natural: &[&str]) -> Verifier {
    let source = |name| Goal::new(name).after("enter hall").recipe(Recipe::new().gives("ticket", 1));
    let domain = Domain::builder("fair")
        .natural(natural)
        .goal(Goal::new("enter hall"))
        .goal(source("buy ticket"))
        .goal(source("win ticket"))
        .goal(Goal::new("lose ticket").recipe(Recipe::new().uses("ticket", 1)))
        .goal(Goal::new("leave hall").after("enter hall"))
        .goal(Goal::new("tell friends").after("win ticket"));
    Verifier::new(domain.build().unwrap())
}

#[test]
fn an_item_with_two_sources_implies_only_what_they_share_even_once_it_is_spent() {
    let plan =
        tickets(&[]).check_plan(["tell friends", "lose ticket", "leave hall"], &State::new().with_item("ticket", 1));
    assert_eq!(plan.iter().map(|verdict| verdict.feasible).collect::<Vec<_>>(), [false, true, true]);
}

#[test]
fn a_natural_item_implies_nothing() {
    assert!(!tickets(&["ticket"]).check("leave hall", &State::new().with_item("ticket", 1)).feasible);
}

#[test]
fn the_drawing_has_the_order_solid_and_other_item_flow_dashed() {
    let dot = kitchen().to_dot();
    assert!(dot.starts_with("digraph \"kitchen\" {") && dot.ends_with("}\n"));
    assert!(dot.contains(r#""light_stove" -> "make_omelette";"#));
    assert!(dot.contains(r#""buy_eggs" -> "make_omelette" [style=dashed];"#));
    assert!(dot.contains(r#"[label="buy eggs\n1 coin, near shop"]"#));
    assert_eq!(dot.matches("->").count(), 4);
}

#[test]
fn a_thing_that_many_goals_give_and_need_is_drawn_once() {
    let trade = |index| Goal::new(&format!("trade ware{index}")).recipe(Recipe::new().uses("coin", 1).gives("coin", 2));
    let dot = (0..50).map(trade).fold(Domain::builder("market"), DomainBuilder::goal).build().unwrap().to_dot();
    assert_eq!(
        [" -> \"item coin\"", "\"item coin\" -> ", " -> "].map(|arrow| dot.matches(arrow).count()),
        [50, 50, 100]
    );
}
