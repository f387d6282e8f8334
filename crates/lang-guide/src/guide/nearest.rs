//! The control that a language model has to beat: the nearest useful goal, new ones first.

use std::collections::BTreeMap;

use plan_verify::{Domain, Goal, State, Verifier};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::routes::Routes;
use super::{Guide, GuideError, Scene, mission};

const STATE_VERSION: u32 = 1;
/// The terms of a goal's priority, where being new is worth one. They were chosen on Crafter.
const COST_PER_STEP: f32 = 0.3;
/// For a tool that an unreached goal lacks.
const TOOL_BONUS: f32 = 1.0;
/// For a vital at zero. It falls with the square of the way up to where the vital is no longer low.
const VITAL_URGENCY: f32 = 7.5;
/// For a threat within so many steps.
const THREAT_URGENCY: f32 = 2.0;
const THREAT_STEPS: u32 = 2;
/// Without noise, a goal that cannot be reached would be chosen for ever.
const NOISE: f32 = 0.3;

/// Ranks the goals that are [useful](Domain::useful) by [`priority`] plus Gumbel noise. A mission that the word rules
/// can read comes first.
pub(super) struct NearestGuide {
    verifier: Verifier,
    routes: Routes,
    goals: usize,
    state: NearestState,
}

#[derive(Serialize, Deserialize)]
struct NearestState {
    version: u32,
    rng: Pcg64,
    counts: Counts,
}

/// One for a goal that is unreached, less the way there, plus a bonus for a missing tool and the urgency of a low vital
/// or a threat at hand.
fn priority(domain: &Domain, goal: &Goal, scene: &Scene, state: &State) -> f32 {
    let distance = scene.distance_to(goal);
    let restored = domain.vitals().filter(|(vital, _)| goal.recipes().any(|recipe| recipe.gives.contains_key(*vital)));
    let lack = restored.map(|(vital, low)| 1.0 - state.count(vital) as f32 / (low as f32 + 1.0)).fold(0.0, f32::max);
    let is_fight = domain.threats().any(|threat| goal.recipes().any(|recipe| recipe.near.contains(threat)));
    let unreached = domain.goals().iter().filter(|other| !state.has_achieved(&other.name));
    let mut missing =
        unreached.flat_map(|other| &other.recipe.tools).filter(|&(tool, &count)| state.count(tool) < count);
    let is_tool = missing.any(|(tool, _)| goal.recipes().any(|recipe| recipe.gives.contains_key(tool)));
    f32::from(!state.has_achieved(&goal.name)) - COST_PER_STEP * distance as f32
        + if is_tool { TOOL_BONUS } else { 0.0 }
        + VITAL_URGENCY * lack * lack
        + if is_fight && distance <= THREAT_STEPS { THREAT_URGENCY } else { 0.0 }
}

impl NearestGuide {
    pub fn new(verifier: Verifier, goals: usize, seed: u64) -> Self {
        let state = NearestState { version: STATE_VERSION, rng: Pcg64::seed_from_u64(seed), counts: Counts::default() };
        Self { verifier, routes: Routes::default(), goals, state }
    }
}

impl Guide for NearestGuide {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        let domain = self.verifier.domain();
        let advise = |scene: &Scene| {
            if let Some(step) = mission::next_step(&self.verifier, &mut self.routes, scene, |_| Ok(None))? {
                self.state.counts.add_useful(1);
                return Ok(vec![step]);
            }
            let state = scene.state();
            let mut ranked = Vec::new();
            for goal in domain.useful(&state) {
                let gumbel = -(-self.state.rng.random_range(f32::MIN_POSITIVE..1.0).ln()).ln();
                ranked.push((priority(domain, goal, scene, &state) + NOISE * gumbel, goal));
            }
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            let goals: Vec<String> = ranked.iter().take(self.goals).map(|(_, goal)| goal.phrase()).collect();
            self.state.counts.add_useful(goals.len());
            Ok(goals)
        };
        scenes.iter().map(advise).collect()
    }

    fn counts(&self) -> BTreeMap<String, f64> {
        self.state.counts.to_map_as("source_nearest")
    }

    fn set_verifier(&mut self, verifier: &Verifier) {
        self.verifier = verifier.clone();
        self.routes = Routes::default();
    }

    fn save(&self) -> Vec<u8> {
        serde_json::to_vec(&self.state).expect("a guide's state is plain data")
    }

    fn restore(&mut self, state: &[u8]) -> Result<(), GuideError> {
        let state = serde_json::from_slice(state).ok().filter(|state: &NearestState| state.version == STATE_VERSION);
        self.state = state.ok_or_else(|| GuideError::State("the saved state is not that of a nearest guide".into()))?;
        Ok(())
    }
}
