//! A planner as a guide.

use std::collections::BTreeMap;
use std::sync::Arc;

use plan_verify::Verifier;

use super::counts::{Counts, Source, VerdictCounts, load_state, save_state};
use super::routes::Routes;
use super::{Guide, GuideError, Scene};

const STATE_FORMAT: &str = "rule-based guide, version 1";

/// Gives up to so many goals for a scene.
type Planner = dyn Fn(&Scene, usize) -> Vec<String> + Send + Sync;
/// Makes the planner for a verifier's rules.
pub(super) type MakePlanner = dyn Fn(&Verifier) -> Arc<Planner> + Send + Sync;

/// Its goals are judged like a model's, so that its counts are measured too.
pub(super) struct RuleGuide {
    verifier: Verifier,
    make_planner: Option<Arc<MakePlanner>>,
    /// The task's own planner. Without one, `routes` plans.
    planner: Option<Arc<Planner>>,
    routes: Routes,
    goals: usize,
    counts: Counts,
}

impl RuleGuide {
    pub fn new(verifier: Verifier, make_planner: Option<Arc<MakePlanner>>, goals: usize) -> Self {
        let planner = make_planner.as_ref().map(|make| make(&verifier));
        Self { verifier, make_planner, planner, routes: Routes::default(), goals, counts: Counts::default() }
    }
}

impl Guide for RuleGuide {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        let advise = |scene: &Scene| {
            let mut goals = match &self.planner {
                Some(planner) => planner(scene, self.goals),
                None => self.routes.next_goals(self.verifier.domain(), scene),
            };
            goals.truncate(self.goals);
            if goals.is_empty() {
                self.counts.add(Source::None, VerdictCounts::default());
            } else {
                self.counts.add(Source::Rules, VerdictCounts::of(&[self.verifier.check_each(&goals, &scene.state())]));
            }
            goals
        };
        Ok(scenes.iter().map(advise).collect())
    }

    fn counts(&self) -> BTreeMap<String, f64> {
        self.counts.to_map()
    }

    fn set_verifier(&mut self, verifier: &Verifier) {
        let counts = std::mem::take(&mut self.counts);
        *self = Self { counts, ..Self::new(verifier.clone(), self.make_planner.clone(), self.goals) };
    }

    fn save(&self) -> Vec<u8> {
        save_state(STATE_FORMAT, &self.counts)
    }

    fn restore(&mut self, state: &[u8]) -> Result<(), GuideError> {
        self.counts = load_state(STATE_FORMAT, state)?;
        Ok(())
    }
}
