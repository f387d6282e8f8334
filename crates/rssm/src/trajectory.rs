//! Logged episodes: learning from them, and predicting how one goes on.

use fused_nn::{Generator, Inputs, Noise};

use crate::{
    Action, Error, Frame, Observation, Replay, ReplayConfig, ReplayShape, Result, State, Transition, WorldModel,
};

/// One episode, or its beginning.
#[derive(Clone, Debug)]
pub struct Trajectory {
    steps: Vec<(Transition, Observation)>,
}

impl Trajectory {
    /// An episode that begins with `observation`.
    pub fn new(observation: Observation) -> Self {
        Self { steps: vec![(Transition::first(), observation)] }
    }

    /// Adds an action with its reward, and the observation that followed. `terminal` is false at a time limit.
    pub fn push(&mut self, action: Action, reward: f32, terminal: bool, observation: Observation) {
        self.steps.push((Transition::new(action, reward, terminal), observation));
    }

    /// Each step, checked against `model`.
    fn frames(&self, model: &WorldModel) -> Result<Vec<(Transition, Frame)>> {
        let checked = |at: usize, (transition, observation): &(Transition, Observation)| {
            Error::require(transition.reward.is_finite(), || "the reward is not finite".into())?;
            Error::require(at == 0 || !self.steps[at - 1].0.terminal, || "it follows a terminal step".into())?;
            if let Action::Continuous(numbers) = &transition.action {
                Error::require(numbers.iter().all(|x| x.abs() <= 1.0), || "an action lies outside [-1, 1]".into())?;
            }
            model.action_inputs([&transition.action].into_iter())?;
            Ok((transition.clone(), Frame::pack(&model.space, observation)?))
        };
        let at_step =
            |(at, step)| checked(at, step).map_err(|error: Error| Error::Setting(format!("step {at}: {error}")));
        self.steps.iter().enumerate().map(at_step).collect()
    }
}

impl Replay {
    /// A replay of all of `trajectories`, for batches of `batch` sequences of `length` steps.
    ///
    /// Their rewards are learned in their own units, within the model's [bins](crate::RssmConfig::bin_range).
    pub fn of_trajectories(
        model: &WorldModel,
        trajectories: &[Trajectory],
        batch: usize,
        length: usize,
    ) -> Result<Self> {
        Error::within("length", length, 1, 4096)?;
        let mut steps = Vec::new();
        for (index, trajectory) in trajectories.iter().enumerate() {
            steps.extend(
                trajectory.frames(model).map_err(|error| Error::Setting(format!("trajectory {index}, {error}")))?,
            );
        }
        Error::require(steps.len() > trajectories.len(), || "the trajectories hold no action".into())?;
        let rewards: Vec<f32> = steps.iter().map(|(transition, _)| transition.reward).collect();
        Error::require(model.heads.bins.clipped_share(&rewards) == 0.0, || {
            "a reward lies beyond the model's bins: raise `bin_range`".into()
        })?;
        let config =
            ReplayConfig { capacity: 1 << 39, recent_share: 0.0, reward_share: 0.0, ..ReplayConfig::default() };
        let mut replay = Self::new(&config, ReplayShape::new(1, length, batch, length), model)?;
        // Training replaces this state at the start of each window. The first steps come again, to fill the last window.
        let state = model.initial(&Frame::batch(std::slice::from_ref(&steps[0].1), &model.backend)?)?;
        for (transition, frame) in steps.iter().cycle().take(steps.len().next_multiple_of(length) + 1) {
            replay.push(std::slice::from_ref(transition), std::slice::from_ref(frame), &state)?;
        }
        Ok(replay)
    }
}

/// What the model expects of one step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prediction {
    /// The observation, in the environment's units.
    pub observation: Observation,
    /// The reward.
    pub reward: f32,
    /// The probability that the episode goes on.
    pub continues: f32,
}

impl WorldModel {
    /// The posterior state at the end of `trajectory`.
    pub fn state_after(&self, trajectory: &Trajectory, rng: &mut Generator) -> Result<State> {
        let noise = Noise::endless(rng, &self.backend)?;
        let mut state = None;
        for (transition, frame) in trajectory.frames(self)? {
            let observation = frame.into_inputs(1, &self.backend)?;
            let before = state.map_or_else(|| self.initial(&observation), Ok)?;
            let action = self.action_inputs([&transition.action].into_iter())?;
            state = Some(self.observe(&before, &action, &observation, &[transition.first], &noise)?);
        }
        state.map_or_else(|| self.initial(&Inputs::default()), Ok)
    }

    /// One sample of what follows each of `actions` from the single state `start`, with nothing more observed.
    pub fn open_loop(&self, start: &State, actions: &[Action], rng: &mut Generator) -> Result<Vec<Prediction>> {
        Error::same_shape("the state to predict from", start.deter.dims(), &[1, self.config.deter])?;
        let noise = Noise::endless(rng, &self.backend)?;
        let action = |states: &[State]| self.action_inputs([&actions[states.len() - 1]].into_iter());
        let prediction = |pair: &[State]| {
            let observation = Frame::from_inputs(&self.decode(&pair[1], &pair[0].observation)?)?.unpack(&self.space);
            let outcomes = self.outcomes(&pair[1], None)?;
            Ok(Prediction { observation, reward: outcomes.rewards[0], continues: outcomes.continues[0] })
        };
        self.imagine(start.clone(), actions.len(), &noise, action)?.windows(2).map(prediction).collect()
    }
}
