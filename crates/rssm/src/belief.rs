//! What an agent carries from one real step to the next.

use candle_core::{DType, Tensor};
use fused_nn::{Generator, Inputs, Noise, Pass, to_vec};

use crate::{Result, State, WorldModel};

/// The input gain of the count of new events, which is one input among hundreds. Stored weights depend on it.
const NEW_EVENT_GAIN: f64 = 4.0;

/// The posterior state of a batch of episodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Belief {
    /// The state after the latest observation.
    pub state: State,
    /// For a model with [recall](crate::Language::with_recall): one for each event that v_inv has named this episode.
    pub recall: Option<Tensor>,
    /// With recall: one for each event that v_inv names in the latest step.
    events: Option<Tensor>,
}

impl Belief {
    /// A belief from its parts.
    pub fn new(state: State, recall: Option<Tensor>) -> Self {
        Self { state, recall, events: None }
    }

    /// This belief, with `other`'s in the `rows` that are marked.
    pub fn with_rows_of(self, other: &Self, rows: &[bool]) -> Result<Self> {
        let source = |(row, &is_other): (usize, &bool)| (if is_other { rows.len() + row } else { row }) as u32;
        let sources: Vec<u32> = rows.iter().enumerate().map(source).collect();
        let index = Tensor::new(&sources[..], self.state.deter.device())?;
        let mix = |(own, other): (&Tensor, &Tensor)| Tensor::cat(&[own, other], 0)?.index_select(&index, 0);
        let recall = self.recall.as_ref().zip(other.recall.as_ref()).map(mix).transpose()?;
        Ok(Self { state: State::stack(&[self.state, other.state.clone()])?.select(&sources)?, recall, ..self })
    }

    /// Each row's recall as bits, for [`Transition::recall`](crate::Transition::recall).
    pub fn recall_bits(&self) -> Result<Vec<u64>> {
        self.bits(self.recall.as_ref())
    }

    /// For each row, a bit for each event that v_inv names in the latest step. Only a model with recall names any.
    pub fn event_bits(&self) -> Result<Vec<u64>> {
        self.bits(self.events.as_ref())
    }

    fn bits(&self, flags: Option<&Tensor>) -> Result<Vec<u64>> {
        let Some(flags) = flags else { return Ok(vec![0; self.state.deter.dim(0)?]) };
        let bits = |row: &[f32]| row.iter().rev().fold(0, |bits, &named| bits << 1 | u64::from(named > 0.0));
        Ok(to_vec::<f32>(flags)?.chunks(flags.dim(1)?).map(bits).collect())
    }
}

impl WorldModel {
    /// The belief after `action` led to `observation`. Rows marked `first` begin an episode and forget the past.
    ///
    /// Before the first observation there is no belief and no action.
    pub fn perceive(
        &self,
        belief: Option<&Belief>,
        action: Option<&Tensor>,
        observation: &Inputs,
        first: &[bool],
        rng: &mut Generator,
    ) -> Result<Belief> {
        let rows = first.len();
        let zeros = |width| Tensor::zeros((rows, width), DType::F32, self.backend.device());
        let before = belief.map_or_else(|| self.initial(observation), |belief| Ok(belief.state.clone()))?;
        let action = action.cloned().map_or_else(|| zeros(self.actions), Ok)?;
        let noise = Noise::new(rows * self.config.latents, rng, &self.backend)?;
        let state = self.observe(&before, &action, observation, first, &noise)?;
        if self.recall == 0 {
            return Ok(Belief::new(state, None));
        }
        let recall = belief.and_then(|belief| belief.recall.clone()).map_or_else(|| zeros(self.recall), Ok)?;
        let events = self.named_events(&self.reached(&before, &state)?)?;
        let keep = self.backend.matrix(first.iter().map(|first| f32::from(!first)).collect(), rows)?;
        let recall = Pass::inference(&self.backend).scale_rows(&events.maximum(&recall)?, &keep)?;
        Ok(Belief { state, recall: Some(recall), events: Some(events) })
    }

    /// The recall of [`Transition::recall`](crate::Transition::recall)'s `bits`, if the model has recall.
    pub fn recall_of(&self, bits: impl ExactSizeIterator<Item = u64>) -> Result<Option<Tensor>> {
        let rows = bits.len();
        let flags = bits.flat_map(|bits| (0..self.recall).map(move |bit| (bits >> bit & 1) as f32));
        (self.recall > 0).then(|| self.backend.matrix(flags.collect(), rows)).transpose()
    }

    /// `recall` with the events added that v_inv's `reached` finds more likely than not.
    pub fn remember(&self, recall: &Tensor, reached: &Tensor) -> Result<Tensor> {
        Ok(self.named_events(reached)?.maximum(recall)?)
    }

    fn named_events(&self, reached: &Tensor) -> Result<Tensor> {
        // A comparison with a number would move that number to the device on every step of a scan.
        Ok(reached.narrow(1, 0, self.recall)?.affine(1.0, -0.5)?.sign()?.relu()?)
    }

    /// The heads' context for a step that took the recall from `before` to `after`: `before`, and the number of new
    /// events. With that count, the reward head need not learn each event's first time apart.
    pub fn context(&self, before: &Tensor, after: &Tensor) -> Result<Tensor> {
        let new = ((after - before)?.sum_keepdim(1)? * NEW_EVENT_GAIN)?;
        Pass::inference(&self.backend).concat(&[before, &new])
    }
}
