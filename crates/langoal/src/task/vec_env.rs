//! Several environments that step side by side.

use std::mem::take;
use std::sync::Arc;

use fused_nn::{Generator, generator};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::functions::Functions;
use super::{Env, Episode, Outcome, Rendering, Shown, Spec, Step, Task, TimeStep};
use crate::config::Config;
use crate::{Action, Error, Observation, Result};

/// An episode that has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ended {
    pub episode: Episode,
    /// How many episodes began before it.
    pub number: u64,
    /// The count of all slots' steps at its end.
    pub step: u64,
}

/// The episode under way in one environment: enough to play it again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub running: bool,
    /// How many episodes began before it.
    pub number: u64,
    pub seed: u64,
    pub actions: Vec<Action>,
    pub reward: f64,
    pub deeds: Vec<u32>,
    /// Of the latest observation. Format 1 has none.
    pub checksum: Option<u32>,
}

/// All of a [`VecEnv`] but its environments.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct VecEnvState {
    pub slots: Vec<Slot>,
    pub steps: u64,
    pub begun: u64,
    pub seeds: Generator,
    pub ended: Vec<Ended>,
    /// The state of each of the task's functions after the latest whole rollout.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    functions: Vec<ciborium::Value>,
}

/// A vector environment, which steps on the current rayon pool.
///
/// The step after an episode's last one ignores its action, and resets that slot with the next seed.
pub struct VecEnv {
    task: Task,
    spec: Arc<Spec>,
    envs: Vec<Box<dyn Env>>,
    /// Only training has any.
    functions: Functions,
    /// How many episodes may begin.
    most_episodes: u64,
    /// An episode is cut after so many steps, and no further one begins.
    pub(crate) most_steps: usize,
    /// How many were cut.
    pub(crate) cut: usize,
    /// Whether each step comes with its scene.
    pub(crate) scenes: bool,
    pub(crate) state: VecEnvState,
    /// The environments are ahead of `state`, and must replay their episodes before the next step.
    is_ahead: bool,
}

fn checksum(spec: &Spec, observation: &Observation) -> Result<u32> {
    let frame = spec.pack(observation)?;
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&frame.codes);
    hasher.update(&frame.image);
    frame.dense.iter().for_each(|value| hasher.update(&value.to_le_bytes()));
    Ok(hasher.finalize())
}

fn apply(env: &mut dyn Env, action: &Action) -> Result<Outcome> {
    match action {
        Action::Continuous(values) => env.step_continuous(values),
        Action::Discrete(index) => env.step(*index),
        other => Err(Error::Action(format!("{other:?} is of an unknown kind"))),
    }
}

impl Slot {
    fn episode(&self) -> Episode {
        // Rounding drops the error of summing, so that ten tenths are written as 1.0.
        let reward = (self.reward * 1e6).round() / 1e6 + 0.0;
        Episode { length: self.actions.len() as u64, reward, deeds: self.deeds.clone() }
    }

    fn step(&mut self, env: &mut dyn Env, spec: &Spec, action: &Action) -> Result<Outcome> {
        let outcome = apply(env, action)?;
        spec.deed_bits(&outcome)?;
        outcome.deeds.iter().for_each(|&deed| self.deeds[deed] += 1);
        self.actions.push(action.clone());
        self.reward += outcome.reward;
        self.running = !outcome.is_last();
        Ok(outcome)
    }

    /// Brings `env` to this slot's step by playing the episode again. If it goes otherwise, the episode is dropped.
    fn replay(&mut self, env: &mut dyn Env, spec: &Spec) -> Result<()> {
        if !self.running {
            return Ok(());
        }
        env.reset(self.seed)?;
        let mut reward = 0.0;
        for action in &self.actions {
            let outcome = apply(env, action)?;
            reward += outcome.reward;
            if outcome.is_last() {
                self.running = false;
                return Ok(());
            }
        }
        let found = checksum(spec, &env.observe()?)?;
        self.running = reward == self.reward && self.checksum.is_none_or(|expected| expected == found);
        Ok(())
    }
}

impl VecEnv {
    fn new(task: &Task, slots: usize, most_episodes: u64, seeds: Generator) -> Result<Self> {
        Ok(Self {
            task: task.clone(),
            spec: Arc::new(task.spec()?),
            envs: (0..slots).map(|_| task.env()).collect::<Result<_>>()?,
            functions: Functions::default(),
            most_episodes,
            most_steps: usize::MAX,
            cut: 0,
            scenes: true,
            state: VecEnvState {
                slots: vec![Slot::default(); slots],
                steps: 0,
                begun: 0,
                seeds,
                ended: Vec::new(),
                functions: Vec::new(),
            },
            is_ahead: false,
        })
    }

    /// `slots` environments that play the training worlds of `seed` without end, with the task's intrinsic rewards and
    /// captioner.
    pub fn for_training(task: &Task, slots: usize, seed: u64) -> Result<Self> {
        let envs = Self::new(task, slots, u64::MAX, generator(seed, "train worlds"))?;
        let mut envs = Self { functions: Functions::of(task), ..envs };
        envs.save_functions().map(|()| envs)
    }

    /// Takes the functions' state into `state`.
    pub(crate) fn save_functions(&mut self) -> Result<()> {
        self.state.functions = self.functions.save()?;
        Ok(())
    }

    /// `slots` environments that play the first `episodes` of the held-out worlds of `seed`, and then fall idle.
    ///
    /// Every episode that begins is played to its end: counting the first to end would favour early deaths. One that
    /// lasts for the default `eval.max_steps` is cut there, and no further one begins.
    pub fn for_evaluation(task: &Task, slots: usize, episodes: u64, seed: u64) -> Result<Self> {
        let envs = Self::new(task, slots, episodes, generator(seed, "test worlds"))?;
        Ok(Self { most_steps: Config::default().eval.max_steps, ..envs })
    }

    /// The number of slots.
    pub fn slots(&self) -> usize {
        self.envs.len()
    }

    /// The [info](Env::info) of the environment in `slot`.
    pub(crate) fn info(&self, slot: usize) -> Result<Observation> {
        self.envs[slot].info()
    }

    /// The [picture](Env::render) of the environment in `slot`.
    pub(crate) fn render(&self, slot: usize) -> Result<Option<Rendering>> {
        self.envs[slot].render()
    }

    /// The steps of all slots so far. A reset is no step.
    pub fn steps(&self) -> u64 {
        self.state.steps
    }

    /// Whether no episode is under way and none may begin.
    pub fn is_done(&self) -> bool {
        self.state.begun >= self.most_episodes && !self.state.slots.iter().any(|slot| slot.running)
    }

    /// Begins a new episode in every slot.
    pub fn reset(&mut self) -> Result<Vec<Option<TimeStep>>> {
        self.state.slots.iter_mut().for_each(|slot| slot.running = false);
        self.step(&vec![Action::default(); self.slots()])
    }

    /// Takes an action in each slot, or resets it. An idle slot gives `None`. If any action is refused, no slot moves.
    pub fn step(&mut self, actions: &[Action]) -> Result<Vec<Option<TimeStep>>> {
        if self.is_ahead {
            self.restore(self.state.clone())?;
        }
        let Self { spec, envs, most_episodes, state, .. } = self;
        if actions.len() != envs.len() {
            return Err(Error::Action(format!("{} actions were given to {} environments", actions.len(), envs.len())));
        }
        let mut running = state.slots.iter().zip(actions).filter(|(slot, _)| slot.running);
        running.try_for_each(|(_, action)| spec.check_action(action))?;
        let mut begins = vec![false; envs.len()];
        for (slot, begins) in state.slots.iter_mut().zip(&mut begins) {
            if !slot.running && state.begun < *most_episodes {
                let seed = state.seeds.random::<u64>() >> 1;
                let deeds = vec![0; spec.deeds.len()];
                *slot = Slot { running: true, number: state.begun, seed, deeds, ..Slot::default() };
                *begins = true;
                state.begun += 1;
            }
        }
        let scenes = self.scenes;
        let inputs = actions.iter().cloned().zip(begins);
        let has_functions = !self.functions.is_empty();
        let steps = self.map_slots(inputs, move |slot, env, spec, (action, begins)| {
            let before = (has_functions && !begins && slot.running).then(|| Shown::of(env)).transpose()?;
            let outcome = match (*begins, slot.running) {
                (true, _) => env.reset(slot.seed).map(|()| None)?,
                (false, true) => Some(slot.step(env, spec, action)?),
                (false, false) => return Ok((None, None)),
            };
            let observation = env.observe()?;
            slot.checksum = Some(checksum(spec, &observation)?);
            let in_full = |(before, outcome)| {
                Shown::of(env).map(|after| Step { episode: slot.seed, before, action: action.clone(), outcome, after })
            };
            let in_full = before.and_then(|before| Some((before, outcome.clone()?))).map(in_full).transpose()?;
            let scene = scenes.then(|| env.scene());
            Ok((Some(TimeStep { scene, allowed: env.allowed(), ..TimeStep::new(observation, outcome) }), in_full))
        })?;
        let (mut steps, in_full): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
        self.functions.apply(&Vec::from_iter(in_full.into_iter().flatten()), &mut steps)?;
        let state = &mut self.state;
        for (slot, step) in state.slots.iter_mut().zip(&mut steps) {
            let Some(TimeStep { outcome: Some(outcome), .. }) = step else { continue };
            state.steps += 1;
            if slot.running && slot.actions.len() >= self.most_steps {
                outcome.truncated = true;
                slot.running = false;
                self.most_episodes = state.begun;
                self.cut += 1;
            }
            if outcome.is_last() {
                state.ended.push(Ended { episode: slot.episode(), number: slot.number, step: state.steps });
            }
        }
        Ok(steps)
    }

    /// Does `work` in each slot, with that slot's entry of `inputs`.
    fn map_slots<I: Send + 'static, T: Send + 'static>(
        &mut self,
        inputs: impl Iterator<Item = I>,
        work: impl Fn(&mut Slot, &mut dyn Env, &Spec, &I) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let spec = self.spec.clone();
        let mut jobs: Vec<_> = take(&mut self.state.slots).into_iter().zip(take(&mut self.envs)).zip(inputs).collect();
        let results = self.task.map_envs(&mut jobs, move |((slot, env), input)| work(slot, &mut **env, &spec, input));
        (self.state.slots, self.envs) = jobs.into_iter().map(|(job, _)| job).unzip();
        results
    }

    /// Hands over the episodes that have ended, in the order in which they began.
    pub fn take_episodes(&mut self) -> Vec<Episode> {
        self.state.ended.sort_by_key(|ended| ended.number);
        self.state.ended.drain(..).map(|ended| ended.episode).collect()
    }

    /// Goes back to `state` without calling the environments, which may just have failed.
    pub(crate) fn rewind(&mut self, state: VecEnvState) {
        self.state = state;
        self.is_ahead = true;
    }

    /// Goes back to `state` by playing each slot's episode again. It returns how many went otherwise and were dropped.
    pub(crate) fn restore(&mut self, state: VecEnvState) -> Result<usize> {
        let running = |state: &VecEnvState| state.slots.iter().filter(|slot| slot.running).count();
        let before = running(&state);
        self.state = state.clone();
        let replayed = self.map_slots(std::iter::repeat(()), |slot, env, spec, ()| slot.replay(env, spec));
        replayed.and_then(|_| self.functions.restore(&state.functions)).inspect_err(|_| self.rewind(state))?;
        self.is_ahead = false;
        Ok(before - running(&self.state))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU8, Ordering};

    use super::*;
    use crate::{Field, Space};

    /// Shows its step and a number from outside, rewards its action, and ends after three steps.
    struct Clock {
        step: u8,
        outside: Arc<AtomicU8>,
    }

    impl Env for Clock {
        fn spec(&self) -> Spec {
            Spec::continuous(Space::new().with("shown", Field::Categorical { slots: 2, classes: 9 }), &[[0.0, 2.0]])
        }

        fn reset(&mut self, _: u64) -> Result<()> {
            self.step = 0;
            Ok(())
        }

        fn step_continuous(&mut self, action: &[f32]) -> Result<Outcome> {
            self.step += 1;
            Ok(Outcome::new(action[0].into(), self.step == 3))
        }

        fn observe(&self) -> Result<Observation> {
            Ok(Observation::new().with_bytes("shown", &[2], [self.step, self.outside.load(Ordering::Relaxed)]))
        }
    }

    fn clocks(episodes: u64) -> Result<(VecEnv, Arc<AtomicU8>)> {
        let outside = Arc::<AtomicU8>::default();
        let shared = outside.clone();
        let task = Task::new(move || Ok(Clock { step: 0, outside: shared.clone() }));
        let mut envs = VecEnv::for_evaluation(&task, 2, episodes, 0)?;
        envs.reset()?;
        Ok((envs, outside))
    }

    fn both(value: f32) -> [Action; 2] {
        [1.0, value].map(|value| Action::Continuous([value].into()))
    }

    #[test]
    fn a_slot_resets_on_the_step_after_its_end_until_the_episodes_are_used_up() -> Result<()> {
        let (mut envs, _) = clocks(3)?;
        let mut kinds = String::new();
        while !envs.is_done() {
            let kind = |step: &Option<TimeStep>| {
                step.as_ref().map_or('-', |step| if step.outcome.is_some() { 's' } else { 'r' })
            };
            kinds.extend(envs.step(&both(2.0))?.iter().map(kind));
        }
        assert_eq!(kinds, "ssssssr-s-s-s-");
        assert_eq!(envs.steps(), 9);
        assert_eq!(envs.take_episodes().iter().map(|episode| episode.reward).collect::<Vec<_>>(), [3.0, 6.0, 3.0]);
        Ok(())
    }

    #[test]
    fn a_bad_action_is_named_and_moves_no_slot() -> Result<()> {
        let (mut envs, _) = clocks(2)?;
        let cases = [
            (both(2.5), "dimension 0 is 2.5, not 0 to 2"),
            (both(f32::NAN), "dimension 0 is NaN"),
            ([Action::Discrete(0), Action::Discrete(0)], "takes 1 continuous numbers"),
        ];
        for (actions, expected) in cases {
            let error = envs.step(&actions).expect_err("a refusal");
            assert!(matches!(error, Error::Action(_)) && error.to_string().contains(expected), "{error}");
        }
        assert_eq!(envs.state.slots[0].actions, []);
        Ok(())
    }

    #[test]
    fn an_episode_that_replays_with_the_same_rewards_but_another_observation_is_dropped() -> Result<()> {
        let (mut envs, outside) = clocks(9)?;
        envs.step(&both(1.0))?;
        envs.restore(envs.state.clone())?;
        assert!(envs.state.slots.iter().all(|slot| slot.running));
        outside.store(1, Ordering::Relaxed);
        envs.restore(envs.state.clone())?;
        assert!(envs.step(&both(1.0))?.iter().flatten().all(|step| step.outcome.is_none()));
        Ok(())
    }
}
