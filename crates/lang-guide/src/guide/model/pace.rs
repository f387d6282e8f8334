//! Which scenes the budget is spent on.

use super::{ModelGuide, Question};

/// Half of the budget is spent after a third of this many scenes for each of its requests, and the rest never quite.
const PACE: f64 = 12.0;
/// A scene is asked about if the student's doubt, times the requests that the pace has left unspent, reaches this.
/// So requests pile up until the scenes with the most doubt take them.
const PRICE: f64 = 6.0;
/// However sure the student is, a budget that is large enough asks about everything.
const LEAST_DOUBT: f32 = 0.02;
/// One in so many requests goes to the next scene, whatever the doubt. Those measure the student's agreement without
/// bias, and find where it is sure and wrong.
const SPOT_CHECK: u64 = 6;

impl ModelGuide {
    pub(super) fn budget_left(&self) -> u64 {
        self.config.budget.saturating_sub(self.progress.counts.budget_used)
    }

    /// Whether the next request is a spot check, after `waiting` others of this call.
    pub(super) fn is_spot_check(&self, waiting: usize) -> bool {
        (self.progress.student.taught + waiting as u64 + 1).is_multiple_of(SPOT_CHECK)
    }

    /// The pace goes by the scenes met and not by the run's length, so extending a run changes nothing before its end.
    pub(super) fn is_worth_asking(&self, question: &Question, waiting: usize) -> bool {
        let is_hopeless = self.config.verify && question.view.feasible.is_empty();
        let is_answered = self.progress.memory.contains_key(&question.key);
        if self.budget_left() <= waiting as u64 || is_hopeless || is_answered || self.only_option(question).is_some() {
            return false;
        }
        if !self.config.ration || self.progress.student.taught == 0 || self.own_options(question).is_empty() {
            return true;
        }
        let counts = &self.progress.counts;
        let scenes = (counts.questions() + 1) as f64;
        let budget = self.config.budget as f64;
        let unspent =
            budget * (scenes / (scenes + PACE * budget)).sqrt() - (counts.budget_used + waiting as u64) as f64;
        let doubt = || f64::from(self.progress.student.opinion(&question.choice).doubt.max(LEAST_DOUBT));
        unspent >= 1.0 && (self.is_spot_check(waiting) || unspent * doubt() >= PRICE)
    }
}
