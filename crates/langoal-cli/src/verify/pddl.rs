//! `langoal verify --problem`: steps and plans for a task in PDDL.

use std::path::Path;

use plan_verify::Reason;
use plan_verify::pddl::Task;

use super::lines::{answer_each, explained, json};
use super::{Args, list};
use crate::failure::Failure;

pub fn run(problem: &Path, args: &Args) -> Result<(), Failure> {
    let task = Task::load(&args.domain, problem).map_err(Failure::input)?;
    let mut state = task.initial_state();
    if args.query.feasible {
        let steps = task.feasible(&state).map_err(Failure::other)?.into_iter();
        return list(steps.map(|step| if args.json { json(&serde_json::json!({"goal": step})) } else { step }));
    }

    let mut rejected = 0_u64;
    answer_each(args.json, |text| {
        // Planners add comments to a plan, such as its cost.
        if text.starts_with(';') {
            return None;
        }
        let verdict = if args.plan { task.step(text, &mut state) } else { task.check(text, &state) };
        rejected += u64::from(!verdict.feasible);
        Some(verdict)
    })?;
    if args.plan { list([conclusion(rejected, &task.unmet(&state), args.json)]) } else { Ok(()) }
}

/// The line after a plan's last step.
fn conclusion(rejected: u64, unmet: &[Reason], as_json: bool) -> String {
    let solved = rejected == 0 && unmet.is_empty();
    if as_json {
        return json(&serde_json::json!({"solved": solved, "rejected": rejected, "unmet": explained(unmet)}));
    }
    let causes = (rejected > 0).then(|| format!("steps rejected: {rejected}"));
    let causes: Vec<String> = causes.into_iter().chain(unmet.iter().map(Reason::to_string)).collect();
    if solved { "solved".to_owned() } else { format!("unsolved    {}", causes.join("; ")) }
}
