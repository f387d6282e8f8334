//! The user's orders, which come before any other source's goals.

use std::collections::VecDeque;

use plan_verify::Step;

use super::expected::likeliest_goals;
use super::{GoalSource, Request, Situation};
use crate::Result;
use crate::knowledge::Goal;

/// The orders of one episode. The first is in force.
#[derive(Clone, Default)]
struct Queue {
    goals: VecDeque<Goal>,
    /// The order in force stays so when it has been reached.
    stands: bool,
}

/// The orders of each row.
#[derive(Clone)]
pub(crate) struct Orders(Vec<Queue>);

impl Orders {
    pub fn new(rows: usize) -> Self {
        Self(vec![Queue::default(); rows])
    }

    /// Sets the goals of the rows that have an order, and leaves the others to `inner`.
    pub fn around(&self, mut inner: impl GoalSource) -> impl GoalSource {
        move |requests: &mut Vec<Request>, now: &mut Situation| {
            let ordered: Vec<_> = requests.extract_if(.., |request| self.in_force(request.row).is_some()).collect();
            for (row, _) in Situation::live_rows(now.steps) {
                // Without a domain, only v tells that a step on the way is done.
                let is_due = ordered.iter().any(|request| request.row == row && !request.keeps_goal);
                if is_due || (now.agent.domain().is_none() && now.agent.architecture.goal_head) {
                    self.enforce(row, now)?;
                }
            }
            inner.set_goals(requests, now)
        }
    }

    pub fn in_force(&self, row: usize) -> Option<&Goal> {
        self.0.get(row)?.goals.front()
    }

    /// Has `row` pursue each of `goals` until it is reached, or the first for good if it `stands`.
    pub fn give(&mut self, row: usize, goals: Vec<Goal>, stands: bool, now: &mut Situation) -> Result<()> {
        self.0[row] = Queue { goals: goals.into(), stands };
        self.enforce(row, now)
    }

    pub fn release(&mut self, row: usize) {
        if let Some(queue) = self.0.get_mut(row) {
            *queue = Queue::default();
        }
    }

    /// Counts the order in `row` as done.
    pub fn finish(&mut self, row: usize) {
        let Queue { goals, stands } = &mut self.0[row];
        goals.front_mut().into_iter().for_each(|order| order.count = 0);
        if !*stands {
            goals.pop_front();
        }
    }

    /// Counts the latest steps towards the orders, and goes on to the next where one is reached.
    pub fn advance(&mut self, now: &mut Situation) -> Result<()> {
        for (row, step) in Situation::live_rows(now.steps) {
            if step.outcome.is_none() {
                self.release(row);
            }
            let Queue { goals, stands } = &mut self.0[row];
            let Some(goal) = goals.front_mut() else { continue };
            goal.advance(now.tracker.latest[row].deeds);
            if goal.is_reached() && !*stands {
                goals.pop_front();
                self.enforce(row, now)?;
            }
        }
        Ok(())
    }

    /// Sets the goal of `row` to the first step on the way to its order, or else to the order itself.
    fn enforce(&self, row: usize, now: &mut Situation) -> Result<()> {
        let Some(order) = self.in_force(row).filter(|_| !now.agent.follows_missions()) else { return Ok(()) };
        let first =
            if now.agent.domain().is_some() { first_step(row, order, now) } else { expected_step(row, order, now)? };
        let id = first.map_or(order.id, |deed| deed as u16);
        if now.tracker.goals(row) != [id] {
            now.tracker.set_goals(row, vec![id]);
        }
        Ok(())
    }
}

/// The goal that v expects most, if that has always been done before `order` was.
fn expected_step(row: usize, order: &Goal, now: &Situation) -> Result<Option<usize>> {
    let expected = likeliest_goals(now)?.get(row).map(|&goal| usize::from(goal));
    Ok(expected
        .filter(|&first| order.deed.is_some_and(|deed| now.agent.knowledge.precedence.comes_before(first, deed))))
}

/// The deed that the verifier's route puts before `order`, if there is one.
fn first_step(row: usize, order: &Goal, now: &Situation) -> Option<usize> {
    let knowledge = &now.agent.knowledge;
    let steps = knowledge.domain()?.steps_to(&now.agent.spec.deeds[order.deed?], &now.scene(row)?.state()).ok()?;
    let first = steps.iter().find_map(|step| if let Step::Achieve { goal } = step { Some(goal) } else { None })?;
    knowledge.deed(first).filter(|&deed| Some(deed) != order.deed)
}
