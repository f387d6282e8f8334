//! Checking a plan as its text arrives.

use std::collections::HashSet;

use super::evaluate::{Changes, Evaluator};
use super::formula::TOTAL_COST;
use super::layout::{Label, Layout, Written};
use super::step::Call;
use super::{Fact, Model, State, Task};
use crate::{Reason, Verdict};

/// The most facts that a step may leave in a state.
const MAX_FACTS: usize = 2_000_000;

/// Reads a plan as planners, people and language models write it, and judges each step as soon as its line has come.
///
/// Comments, code fences, markers such as `[PLAN]`, headings and remarks get no verdict. Any other line is a step, or
/// several in PDDL's form. Numbers and times must not fall, and steps with the same time must not interfere.
#[derive(Debug)]
pub struct PlanChecker {
    task: Task,
    state: State,
    cost: f64,
    layout: Layout,
    /// The last number or time that a step had.
    label: Option<Label>,
    instant: Instant,
}

/// The facts that the steps at the latest time have touched.
#[derive(Debug, Default)]
struct Instant {
    tested: HashSet<Fact>,
    added: HashSet<Fact>,
    deleted: HashSet<Fact>,
}

impl PlanChecker {
    /// The most bytes in a line.
    pub const MAX_LINE_BYTES: usize = 1 << 20;

    /// Starts in the task's initial state.
    pub fn new(task: &Task) -> Self {
        Self {
            task: task.clone(),
            state: task.initial_state(),
            cost: task.model.values.get([TOTAL_COST].as_slice()).copied().unwrap_or(0.0),
            layout: Layout::default(),
            label: None,
            instant: Instant::default(),
        }
    }

    /// The verdicts on the steps in one or more whole lines. A rejected step changes nothing.
    pub fn read(&mut self, lines: &str) -> Vec<Verdict> {
        let lines = lines.replace("\r\n", "\n");
        let mut verdicts = Vec::new();
        for line in lines.strip_suffix(['\n', '\r']).unwrap_or(&lines).split(['\n', '\r']) {
            if line.len() > Self::MAX_LINE_BYTES {
                verdicts.push(Verdict::new(line, None, vec![Reason::TooLong { limit: Self::MAX_LINE_BYTES }]));
                continue;
            }
            for step in self.layout.steps(&self.task, line) {
                verdicts.push(self.take(step));
            }
        }
        verdicts
    }

    /// What the steps so far have left.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// `total-cost` after the steps so far, if the domain has action costs.
    pub fn cost(&self) -> Option<f64> {
        self.task.model.has_costs.then_some(self.cost)
    }

    fn take(&mut self, step: Written) -> Verdict {
        let outcome = step.call.as_ref().map_err(Vec::clone).and_then(|call| self.apply(call, step.label));
        self.task.model.verdict(step.text, &step.call, outcome)
    }

    fn apply(&mut self, call: &Call, label: Option<Label>) -> Result<(), Vec<Reason>> {
        if let (Some(own), Some(last)) = (label, self.label)
            && own.value < last.value
        {
            return Err(vec![Reason::OutOfOrder { number: own.value, after: last.value }]);
        }
        if label != self.label || label.is_none() {
            self.instant = Instant::default();
        }
        self.label = label.or(self.label);
        let model = &self.task.model;
        let is_timed = label.is_some_and(|label| label.is_time);
        let (changes, tested) = model.attempt(call, &self.state, is_timed)?;
        if is_timed {
            let interference = |fact: Fact| vec![Reason::Interferes { fact: model.spell_fact(&fact) }];
            self.instant.join(&changes, tested).map_err(interference)?;
        }
        self.cost += changes.cost;
        self.state.apply(changes);
        Ok(())
    }
}

impl Instant {
    /// Adds a step, unless it clashes with the others over a fact. Without a clash their order makes no difference.
    /// This is the mutex rule of PDDL 2.1 (Fox and Long, 2003).
    fn join(&mut self, changes: &Changes, tested: Vec<Fact>) -> Result<(), Fact> {
        let clashes = [
            (&tested, [&self.added, &self.deleted]),
            (&changes.added, [&self.tested, &self.deleted]),
            (&changes.deleted, [&self.tested, &self.added]),
        ];
        for (own, others) in clashes {
            if let Some(fact) = own.iter().find(|&fact| others.iter().any(|facts| facts.contains(fact))) {
                return Err(fact.clone());
            }
        }
        self.tested.extend(tested);
        self.added.extend(changes.added.iter().cloned());
        self.deleted.extend(changes.deleted.iter().cloned());
        Ok(())
    }
}

impl State {
    /// What a step both deletes and adds holds afterwards.
    pub(super) fn apply(&mut self, changes: Changes) {
        for fact in &changes.deleted {
            self.facts.remove(fact);
        }
        self.facts.extend(changes.added);
    }
}

impl Model {
    /// What the step would change and, if `with_tested`, the facts that it depends on. Or why it cannot be taken.
    pub(super) fn attempt(
        &self,
        call: &Call,
        state: &State,
        with_tested: bool,
    ) -> Result<(Changes, Vec<Fact>), Vec<Reason>> {
        let action = &self.actions.values[call.action];
        let mut evaluator = Evaluator::new(self, state, call.objects.clone());
        evaluator.tested = with_tested.then(Vec::new);
        let unmet = evaluator.unmet(&action.precondition);
        if !unmet.is_empty() {
            return Err(unmet);
        }
        let mut changes = Changes::default();
        evaluator.collect(&action.effect, &mut changes).map_err(|reason| vec![reason])?;
        if state.facts.len() + changes.added.len() > MAX_FACTS {
            return Err(vec![Reason::TooLarge { what: "facts in a state".into(), limit: MAX_FACTS }]);
        }
        Ok((changes, evaluator.tested.unwrap_or_default()))
    }

    pub(super) fn verdict(
        &self,
        text: &str,
        call: &Result<Call, Vec<Reason>>,
        outcome: Result<(), Vec<Reason>>,
    ) -> Verdict {
        let goal = call.as_ref().ok().map(|call| self.spell_call(call));
        Verdict::new(text, goal, outcome.err().unwrap_or_default())
    }
}
