//! Checks many plans for one PDDL problem. `scripts/plan_speed.py` times it.
//!
//! `cargo run --release --example check_plans DOMAIN PROBLEM < PLANS`
//!
//! A line of input is a plan, as a JSON list of steps. A line of output has the index of the plan's first step that
//! cannot be taken, whether the plan solves the problem, and its cost if the domain has action costs.

use std::error::Error;
use std::io::{self, BufWriter, Write};

use plan_verify::pddl::Task;

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let [domain, problem] = &paths[..] else { return Err("usage: check_plans DOMAIN PROBLEM < PLANS".into()) };
    let task = Task::load(domain, problem).map_err(|error| error.to_string())?;
    let mut out = BufWriter::new(io::stdout().lock());
    for line in io::stdin().lines() {
        let plan: Vec<String> = serde_json::from_str(&line?)?;
        let verdict = task.check_plan(&plan);
        let first_bad = verdict.steps.iter().position(|step| !step.feasible);
        writeln!(
            out,
            "{}",
            serde_json::json!({"first_bad": first_bad, "solved": verdict.solved, "cost": verdict.cost})
        )?;
    }
    Ok(out.flush()?)
}
