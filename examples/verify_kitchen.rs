//! The verifier alone, in a kitchen: it checks a plan, finds the missing steps and corrects a proposer.
//!
//! `cargo run --release --example verify_kitchen`

use std::convert::Infallible;

use plan_verify::{CorrectionConfig, Domain, Error, State, Verdict, Verifier};

fn show(verdict: &Verdict) {
    println!("  {:<28}{}", verdict.text, if verdict.feasible { "ok".to_owned() } else { verdict.explain() });
}

fn main() -> Result<(), Error> {
    let verifier = Verifier::new(Domain::from_toml(include_str!("kitchen.toml"))?);
    let state = State::from_json(
        r#"{"inventory": {"egg": 3, "butter": 1, "oil": 1, "bread": 1, "pan": 1, "coin": 1}, "nearby": ["stove"]}"#,
    )?;

    println!("A plan, step by step:");
    let plan = ["Warm up the pan", "cook an omelet", "cook another omelet", "fry the toaster", "toast some bread"];
    verifier.check_plan(plan, &state).iter().for_each(show);

    println!("The way to breakfast:");
    for step in verifier.domain().steps_to("serve breakfast", &state)? {
        println!("  {step}");
    }

    // A language model would be shown the cue. This proposer goes down a list.
    println!("Correction:");
    let mut ideas = ["bake a cake", "serve breakfast", "heat the pan"].into_iter();
    let propose = |_cue: &_| Ok::<_, Infallible>(ideas.next().map(str::to_owned).into_iter().collect());
    let Ok(correction) = verifier.correct(&state, &CorrectionConfig::default(), propose);
    correction.transcript.iter().flatten().for_each(show);
    println!("  {:?}: {}", correction.outcome, correction.goals.join(", "));
    Ok(())
}
