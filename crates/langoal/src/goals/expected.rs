//! The goals that an agent expects of its guide, for play without one.

use super::{GoalSource, Orders, Request, Situation};
use crate::Result;

/// For each row, the caption that v finds likeliest. It is empty without that head, or before the first observation.
pub(super) fn likeliest_goals(now: &Situation) -> Result<Vec<u16>> {
    let rows = now.perception.inputs.rows();
    let Some(head) = now.agent.networks.goal_head.as_ref().filter(|_| rows > 0) else { return Ok(Vec::new()) };
    let all = head.probabilities(&now.agent.head_inputs(now.perception.percept())?)?;
    let likeliest = |own: &[f32]| (0..).zip(own).max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(goal, _)| goal);
    Ok(all.chunks(all.len() / rows).map(likeliest).collect())
}

/// Takes each goal from v, the head that has learned the guide's choices from the percept. It is asked at every step,
/// so a goal ends in time even if v_inv has missed its deed.
pub(crate) fn expected_goals(orders: &Orders) -> impl GoalSource {
    |_: &mut Vec<Request>, now: &mut Situation| -> Result<()> {
        let Some(nothing) = now.agent.vocabulary().map(|vocabulary| vocabulary.nothing()) else { return Ok(()) };
        for (row, goal) in likeliest_goals(now)?.into_iter().enumerate() {
            let is_free = now.steps[row].is_some() && orders.in_force(row).is_none();
            if is_free && goal != now.tracker.first_goal(row) && !now.perception.is_asleep(now.agent, row) {
                now.tracker.set_goals(row, Vec::from_iter((goal != nothing).then_some(goal)));
            }
        }
        Ok(())
    }
}
