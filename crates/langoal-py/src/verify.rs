//! The verifier, for domain files and for PDDL.

use std::path::PathBuf;

use plan_verify::{Goal, Reason, State, Verifier, pddl};
use pyo3::prelude::*;

use crate::value_error;

/// The text, the goal that it means, how often, whether it is feasible, and why not.
type Verdict = (String, Option<String>, u32, bool, Vec<String>);

fn messages(reasons: &[Reason]) -> Vec<String> {
    reasons.iter().map(Reason::to_string).collect()
}

fn plain(verdict: plan_verify::Verdict) -> Verdict {
    (verdict.text, verdict.goal, verdict.times, verdict.feasible, messages(&verdict.reasons))
}

/// A task's goals and their recipes. States are JSON, as in a state file.
#[pyclass(frozen, module = "langoal._native")]
pub struct Domain {
    pub verifier: Verifier,
}

impl Domain {
    fn of(domain: Result<plan_verify::Domain, plan_verify::Error>) -> PyResult<Self> {
        Ok(Self { verifier: Verifier::new(domain.map_err(value_error)?) })
    }

    fn state(&self, json: &str) -> PyResult<State> {
        State::from_json(json).and_then(|state| self.verifier.domain().resolve(&state)).map_err(value_error)
    }
}

#[pymethods]
impl Domain {
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        Self::of(plan_verify::Domain::load(path))
    }

    #[staticmethod]
    fn from_toml(text: &str) -> PyResult<Self> {
        Self::of(plan_verify::Domain::from_toml(text))
    }

    #[staticmethod]
    fn crafter() -> PyResult<Self> {
        Self::of(Ok(langoal::crafter::domain()))
    }

    fn goals(&self) -> Vec<String> {
        self.verifier.domain().goals().iter().map(|goal| goal.name.clone()).collect()
    }

    fn check_plan(&self, steps: Vec<String>, state: &str) -> PyResult<Vec<Verdict>> {
        Ok(self.verifier.check_plan(steps, &self.state(state)?).into_iter().map(plain).collect())
    }

    fn feasible(&self, state: &str) -> PyResult<Vec<String>> {
        Ok(self.verifier.domain().feasible(&self.state(state)?).into_iter().map(Goal::phrase).collect())
    }

    fn steps_to(&self, goal: &str, state: &str) -> PyResult<Vec<String>> {
        let goal = self.verifier.recognise(goal).map_err(|reason| value_error(format!("{goal:.80?}: {reason}")))?;
        let steps = self.verifier.domain().steps_to(&goal.name, &self.state(state)?).map_err(value_error)?;
        Ok(steps.iter().map(ToString::to_string).collect())
    }
}

/// A PDDL domain with one of its problems.
#[pyclass(frozen, module = "langoal._native")]
pub struct Pddl {
    task: pddl::Task,
}

#[pymethods]
impl Pddl {
    #[new]
    fn new(domain: PathBuf, problem: PathBuf) -> PyResult<Self> {
        Ok(Self { task: pddl::Task::load(domain, problem).map_err(value_error)? })
    }

    /// The steps' verdicts, what the goal still lacks, whether the plan solves the problem, and its cost.
    fn check_plan(&self, steps: Vec<String>) -> (Vec<Verdict>, Vec<String>, bool, Option<f64>) {
        let plan = self.task.check_plan(steps);
        (plan.steps.into_iter().map(plain).collect(), messages(&plan.unmet), plan.solved, plan.cost)
    }
}

/// The one spelling of a name, as a domain has it.
#[pyfunction]
pub fn name(text: &str) -> String {
    plan_verify::Name::new(text).as_str().into()
}
