//! `langoal verify --problem`: steps and plans for a task in PDDL.

use std::path::Path;

use plan_verify::Reason;
use plan_verify::pddl::{PlanChecker, Task};

use super::lines::{MAX_LINE_BYTES, answer_each, explained, json};
use super::{Args, list};
use crate::failure::Failure;

pub fn run(problem: &Path, args: &Args) -> Result<(), Failure> {
    let task = Task::load(&args.domain, problem).map_err(Failure::input)?;
    let state = task.initial_state();
    if args.query.feasible {
        let steps = task.feasible(&state).map_err(Failure::other)?.into_iter();
        return list(steps.map(|step| if args.json { json(&serde_json::json!({"goal": step})) } else { step }));
    }
    if !args.plan {
        let is_step = |text: &str| !text.is_empty() && !text.starts_with(';');
        return answer_each(args.json, MAX_LINE_BYTES, |text| Ok(is_step(text).then(|| task.check(text, &state))));
    }

    let mut checker = PlanChecker::new(&task);
    let mut rejected = 0;
    answer_each(args.json, 2 * PlanChecker::MAX_LINE_BYTES, |line| {
        let verdicts = checker.read(line);
        rejected += verdicts.iter().filter(|verdict| !verdict.feasible).count();
        Ok(verdicts)
    })?;
    list([conclusion(rejected, &task.unmet(checker.state()), checker.cost(), args.json)])
}

/// The line after a plan's last step.
fn conclusion(rejected: usize, unmet: &[Reason], cost: Option<f64>, as_json: bool) -> String {
    let solved = rejected == 0 && unmet.is_empty();
    if as_json {
        let mut line = serde_json::json!({"solved": solved, "rejected": rejected, "unmet": explained(unmet)});
        if let Some(cost) = cost {
            line["cost"] = cost.into();
        }
        return json(&line);
    }
    let causes = (rejected > 0).then(|| format!("steps rejected: {rejected}"));
    let causes: Vec<String> = causes.into_iter().chain(unmet.iter().map(Reason::to_string)).collect();
    match cost {
        _ if !solved => format!("unsolved    {}", causes.join("; ")),
        Some(cost) => format!("solved      cost {cost}"),
        None => "solved".to_owned(),
    }
}
