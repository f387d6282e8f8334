//! The action priors that need no grid: hindsight values, and the actions' names.

use fused_nn::Pass;
use hier_policy::View;
use hier_policy::hindsight::Hindsight;
use lang_guide::{TextEncoder, cosines};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::prior::{ActionPrior, Query, one_hot};
use crate::task::Spec;

/// Of the way from the mean cosine between goals and actions up to one, a name must be this far to count.
const LEAST_LIKENESS: f32 = 0.15;
/// An action may stand for several goals, if their cosines with it are within this of the best.
const TIE: f32 = 0.1;

/// The values' first goals are the deeds.
pub(crate) struct ValuePrior {
    pub network: Hindsight,
    pub deeds: usize,
}

impl ActionPrior for ValuePrior {
    /// A row wants its goal, and the things that that is done at. One whose goal is no deed wants any deed that its episode still lacks.
    fn advise(
        &self,
        Query { percept, goals, value_inputs, knowledge, backend }: &Query,
        view: &mut View,
    ) -> Result<()> {
        let Some(inputs) = value_inputs else { return Ok(()) };
        let recall: Vec<Vec<f32>> = percept.recall.map(|recall| recall.to_vec2()).transpose()?.unwrap_or_default();
        let is_done = |row: usize, deed: usize| match recall.get(row) {
            Some(recall) => recall[deed] > 0.0,
            None => percept.reported.get(row).is_some_and(|done| done >> deed & 1 == 1),
        };
        let wanted = |row: usize| match goals.get(row).map(|&goal| usize::from(goal)) {
            Some(goal) if goal < self.deeds => [goal].into_iter().chain(knowledge.things.on_the_way_to(goal)).collect(),
            _ => (0..self.deeds).filter(|&deed| !is_done(row, deed)).collect(),
        };
        let wanted: Vec<Vec<usize>> = (0..inputs.rows()).map(wanted).collect();
        let advice = self.network.evaluate(inputs, percept.action_mask)?.advise(&wanted)?;
        view.observation = view.observation.with(&[&advice.inputs], &Pass::inference(backend))?;
        view.action_priors.push(advice.prior);
        Ok(())
    }
}

/// For each deed, the action that has its name, if one does. A goal that was never reached can then be tried.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NamePrior {
    actions: usize,
    named: Vec<Option<usize>>,
}

impl NamePrior {
    /// A deed and an action match if each is the other's nearest by the sentence encoder. It is `None` if none do.
    pub fn new(spec: &Spec, encoder: &dyn TextEncoder) -> Result<Option<Self>> {
        if spec.action_names.is_empty() {
            return Ok(None);
        }
        let spoken = |names: &[String]| names.iter().map(|name| name.replace('_', " ")).collect::<Vec<_>>();
        let actions = spoken(&spec.action_names);
        let cosines = cosines(encoder, &spoken(&spec.captions()), &actions)?;
        let mean = cosines.iter().flatten().sum::<f32>() / (cosines.len() * actions.len()) as f32;
        let nearest = |own: &Vec<f32>| {
            let action = (0..own.len()).max_by(|&a, &b| own[a].total_cmp(&own[b]))?;
            let rival = cosines.iter().map(|other| other[action]).fold(f32::MIN, f32::max);
            (own[action] >= rival - TIE && own[action] > mean + LEAST_LIKENESS * (1.0 - mean)).then_some(action)
        };
        let named: Vec<Option<usize>> = cosines[..spec.deeds.len()].iter().map(nearest).collect();
        Ok(named.iter().any(Option::is_some).then_some(Self { actions: actions.len(), named }))
    }
}

impl ActionPrior for NamePrior {
    fn advise(&self, Query { goals, backend, .. }: &Query, view: &mut View) -> Result<()> {
        let named = goals.iter().map(|&goal| *self.named.get(usize::from(goal))?);
        view.action_priors.push(one_hot(backend, named, self.actions)?);
        Ok(())
    }
}
