//! The policy at play inside the world model.

use candle_core::Tensor;
use fused_nn::{Generator, Inputs, Noise, Pass, to_vec};
use grid_world::EpisodeMap;
use hier_policy::{ActOptions, Policy, Renew, Rollout, Source, Step};
use lang_guide::Vocabulary;
use rand::Rng;
use rssm::{State, Transition, WorldModel};

use crate::agent::{Agent, Percept};
use crate::goals::{ExpectedPayouts, GoalRules, nearest_caption};
use crate::{Action, Error, Result};

/// The agent's side of one imagined rollout.
struct Imagination<'a> {
    agent: &'a Agent,
    model: &'a WorldModel,
    policy: &'a Policy,
    rules: GoalRules,
    noise: &'a Noise,
    /// For each interval, the rows in which the manager is not shown the guide's goal.
    hidden: Vec<Tensor>,
    /// For a guided agent: the captions' embeddings.
    captions: Option<Tensor>,
    steps: Vec<Step>,
    /// The steps since each row's goals were set. The manager renews its own with them, as in play.
    ages: Vec<usize>,
    /// For each step so far, if the agent recalls.
    recalls: Vec<Tensor>,
    /// For each step so far, if the agent is guided: the embedding of the guide's goal.
    goals: Vec<Tensor>,
    /// v_inv at the end of each caption's span.
    reached: Vec<Tensor>,
    /// For a grounded agent. They begin with the first view, as the real episode's map is not replayed.
    maps: Vec<EpisodeMap>,
}

impl Imagination<'_> {
    /// The cosine of each row of `goals` with each caption.
    fn cosines(&self, goals: &Tensor) -> Result<Vec<Vec<f32>>> {
        let Some(captions) = &self.captions else { return Ok(Vec::new()) };
        Ok(Pass::inference(self.agent.backend()).project(goals, captions)?.to_vec2()?)
    }

    /// The caption that each row's latest goal counts as.
    fn goal_captions(&self) -> Result<Vec<u16>> {
        let cosines = self.goals.last().map(|goals| self.cosines(goals)).transpose()?.unwrap_or_default();
        Ok(cosines.iter().map(|cosines| nearest_caption(cosines) as u16).collect())
    }

    /// Whether v_inv's latest reading names each row's goal. A regressed reading names none.
    fn reached_goals(&self) -> Result<Vec<bool>> {
        let names_goals = self.rules.ends_when_reached && !self.agent.config.model.regress_language;
        let Some(reached) = self.reached.last().filter(|_| names_goals) else { return Ok(Vec::new()) };
        let deeds = self.agent.spec.deeds.len();
        let is_named = |(reached, goal): (Vec<f32>, u16)| usize::from(goal) < deeds && reached[usize::from(goal)] > 0.5;
        Ok(reached.to_vec2()?.into_iter().zip(self.goal_captions()?).map(is_named).collect())
    }

    /// Reads v_inv on the way to the last of `states`, advances each row's clock, and draws the goals that are due
    /// from the goal head.
    fn track_goals(&mut self, states: &[State]) -> Result<()> {
        let t = states.len() - 1;
        // Goals end only with a span, so all rows' spans end together.
        if self.rules.ends_span(t) && !(self.goals.is_empty() && self.recalls.is_empty()) {
            let reached = self.model.reached(&states[t - self.rules.span], &states[t])?;
            let recall = self.recalls.last().map(|recall| self.model.remember(recall, &reached)).transpose()?;
            self.recalls.extend(recall);
            self.reached.push(reached);
        }
        let reached = self.reached_goals()?;
        for (row, age) in self.ages.iter_mut().enumerate() {
            *age = if self.rules.ends_goal(*age + 1, reached.get(row) == Some(&true)) { 0 } else { *age + 1 };
        }
        let Some(mut goals) = self.goals.last().cloned() else { return Ok(()) };
        let is_asleep =
            |row: usize| self.agent.grounding.as_ref().is_some_and(|own| own.navigator.is_dormant(&self.maps[row]));
        let replaced: Vec<bool> = self.ages.iter().enumerate().map(|(row, &age)| age == 0 && !is_asleep(row)).collect();
        if replaced.contains(&true) {
            let context = self.recalls.get(t).map(|after| self.model.context(&self.recalls[t - 1], after));
            let drawn = self.model.goal(&states[t], context.transpose()?.as_ref(), self.noise)?;
            goals = (&goals + (drawn - &goals)?.broadcast_mul(&self.agent.column(replaced.into_iter())?)?)?;
        }
        self.goals.push(goals);
        Ok(())
    }

    fn update_maps(&mut self, observation: &Inputs) -> Result<()> {
        let (Some(grounding), Some(codes)) = (&self.agent.grounding, &observation.codes) else { return Ok(()) };
        let actions =
            self.steps.last().map(|step| self.agent.actions(step, &self.maps)).transpose()?.unwrap_or_default();
        let remember = self.agent.config.grounding.memory;
        for (row, (map, codes)) in self.maps.iter_mut().zip(codes.to_vec2::<u8>()?).enumerate() {
            let action = if let Some(Action::Discrete(action)) = actions.get(row) { Some(*action) } else { None };
            grounding.navigator.observe(map, &codes, action, remember)?;
        }
        Ok(())
    }

    /// Takes in the last of `states`, and returns the action there as the model reads it.
    fn act(&mut self, states: &[State]) -> Result<Tensor> {
        let t = states.len() - 1;
        let state = &states[t];
        self.update_maps(&state.observation)?;
        if t > 0 {
            self.track_goals(states)?;
        }
        let percept = Percept {
            observation: &state.observation,
            state: Some(state),
            recall: self.recalls.last(),
            maps: &self.maps,
            bearings: &[],
        };
        let captions = if self.agent.grounding.is_some() { self.goal_captions()? } else { Vec::new() };
        let view = self.agent.view(percept, self.goals.last().cloned(), Some(&captions))?;
        let mut control = ActOptions::default();
        control.goal = self.steps.last().and_then(Step::goal);
        control.hide_guide = self.hidden.get(t / self.rules.interval);
        let mask;
        // The last step closes every segment. Were the open ones dropped, those that end early would be favoured.
        control.renew = if t == self.agent.config.train.horizon || self.ages.iter().all(|&age| age == 0) {
            Renew::All
        } else if self.ages.contains(&0) {
            mask = self.agent.column(self.ages.iter().map(|&age| age == 0))?;
            Renew::Rows(&mask)
        } else {
            Renew::Keep
        };
        let step = self.policy.step(&view, control, self.noise)?;
        let action = self.agent.action_inputs(&step, &self.maps)?;
        self.steps.push(step);
        Ok(action)
    }

    /// The expected r_LLM of every transition, time first.
    fn guidance_rewards(&self, vocabulary: &Vocabulary, starts: &[Transition]) -> Result<Vec<f32>> {
        let batch = starts.len();
        let horizon = self.steps.len() - 1;
        let cosines = self.cosines(&Tensor::cat(&self.goals[..horizon], 0)?)?;
        let reached: Vec<Vec<f32>> = Tensor::cat(&self.reached, 0)?.to_vec2()?;
        let regresses = self.agent.config.model.regress_language;
        let goals: Vec<f32> = if regresses { to_vec(&Tensor::cat(&self.goals[..horizon], 0)?)? } else { Vec::new() };
        let mut payouts: Vec<_> =
            starts.iter().map(|start| ExpectedPayouts::new(start.spent, vocabulary.captions())).collect();
        let mut rewards = vec![0.0; horizon * batch];
        for (index, reached) in reached.iter().enumerate() {
            let row = index % batch;
            let last_of_span = ((index / batch + 1) * self.rules.span - 1) * batch + row;
            let cosines = &cosines[last_of_span];
            rewards[last_of_span] = if regresses {
                let goal = &goals[last_of_span * vocabulary.width()..];
                let cosine = reached.iter().zip(goal).map(|(a, b)| a * b).sum();
                payouts[row].pay(&self.rules, cosines, std::iter::once((1.0, cosine)))
            } else {
                payouts[row].pay(&self.rules, cosines, reached.iter().copied().zip(cosines.iter().copied()))
            };
        }
        Ok(rewards)
    }
}

/// Rolls `train.horizon` steps forward from the states `start`, which the real transitions `starts` led to.
///
/// The first goal is the one that was in force there, and later ones are those that the model expects.
pub(crate) fn imagine(agent: &Agent, start: State, starts: &[Transition], rng: &mut Generator) -> Result<Rollout> {
    imagine_watched(agent, start, starts, rng, |_, _| {})
}

/// As [`imagine`], showing `visit` each state but the last, with the action there as the model reads it.
pub(super) fn imagine_watched(
    agent: &Agent,
    start: State,
    starts: &[Transition],
    rng: &mut Generator,
    mut visit: impl FnMut(&State, &Tensor),
) -> Result<Rollout> {
    let Agent { config, networks, .. } = agent;
    let vocabulary = agent.vocabulary();
    let (Some(model), Some(policy)) = (&networks.model, &networks.policy) else {
        return Err(Error::Config(format!("the {} agent has no world model", config.agent)));
    };
    let backend = agent.backend();
    let batch = starts.len();
    let horizon = config.train.horizon;
    // One more draw is the goal head's.
    let noise = &Noise::new((horizon + 1) * batch * (model.draws() + policy.draws() + 1), rng, backend)?;
    let mut hide = |_| agent.column((0..batch).map(|_| rng.random::<f32>() < config.language.hide));
    let first_goals = |vocabulary: &Vocabulary| {
        backend.matrix(starts.iter().flat_map(|start| vocabulary.embedding(start.goal)).copied().collect(), batch)
    };
    let mut imagination = Imagination {
        agent,
        model,
        policy,
        rules: GoalRules::of(config),
        noise,
        hidden: (0..=horizon / config.train.interval).map(&mut hide).collect::<Result<_>>()?,
        captions: vocabulary.map(|own| backend.matrix(own.caption_table(), own.captions())).transpose()?,
        steps: Vec::new(),
        ages: vec![0; batch],
        recalls: model.recall_of(starts.iter().map(|start| start.recall))?.into_iter().collect(),
        goals: vocabulary.map(first_goals).transpose()?.into_iter().collect(),
        reached: Vec::new(),
        maps: agent.grounding.iter().flat_map(|_| starts).map(|_| EpisodeMap::default()).collect(),
    };
    let act = |states: &[State]| imagination.act(states).inspect(|action| visit(&states[states.len() - 1], action));
    let mut states = model.imagine(start, horizon, noise, act)?;
    imagination.act(&states)?;

    states.iter_mut().for_each(|state| state.observation = Inputs::default());
    let recalls = &imagination.recalls;
    let context = || model.context(&Tensor::cat(&recalls[..horizon], 0)?, &Tensor::cat(&recalls[1..], 0)?);
    let context = (!recalls.is_empty()).then(context).transpose()?;
    let outcomes = model.outcomes(&State::stack(&states[1..])?, context.as_ref())?;
    let mut rollout = Rollout::new(Source::Imagined);
    if let Some(vocabulary) = vocabulary {
        rollout.guidance = imagination.guidance_rewards(vocabulary, starts)?;
    }
    rollout.steps = imagination.steps;
    rollout.rewards = outcomes.rewards;
    rollout.continues = outcomes.continues;
    Ok(rollout)
}

#[cfg(test)]
mod tests {
    use fused_nn::generator;
    use lang_guide::TextEncoder;

    use super::*;
    use crate::config::Config;
    use crate::task::{Env, Outcome, Spec, Task, VecEnv};
    use crate::{Field, Observation, Player, Space};

    /// A world with one deed, in which nothing happens.
    struct Still;

    impl Env for Still {
        fn spec(&self) -> Spec {
            let space = Space::new().with("lamp", Field::Categorical { slots: 1, classes: 2 });
            Spec { deeds: vec!["blink".into()], movement: false, ..Spec::new(space, 2) }
        }

        fn reset(&mut self, _: u64) -> Result<()> {
            Ok(())
        }

        fn step(&mut self, _: usize) -> Result<Outcome> {
            Ok(Outcome::default())
        }

        fn observe(&self) -> Result<Observation> {
            Ok(Observation::new().with_bytes("lamp", &[1], [0]))
        }
    }

    impl TextEncoder for Still {
        fn dim(&self) -> usize {
            2
        }

        fn encode(&self, texts: &[&str]) -> lang_guide::Result<Vec<Vec<f32>>> {
            Ok(texts.iter().map(|&text| vec![f32::from(text == "blink"), f32::from(text != "blink")]).collect())
        }
    }

    /// The imagined steps at which the manager sets a new goal state, if v_inv always or never names the guide's goal.
    fn renewals(is_reached: bool) -> Result<Vec<usize>> {
        let task = Task::new(|| Ok(Still)).with_encoder(Still);
        let agent = Agent::new(&task, &Config::default())?;
        let mut weights = agent.networks.params.tensors();
        for (name, bias) in weights.iter_mut().filter(|(name, bias)| name.ends_with("bias") && bias.dims() == [2]) {
            let is_sure =
                name.starts_with("model.heads.goal") || (is_reached && name.starts_with("model.heads.reached"));
            *bias = Tensor::new(&[if is_sure { 30f32 } else { -30.0 }, 0.0], bias.device())?;
        }
        agent.networks.params.load(&weights)?;
        let mut player = Player::new(&agent, 1, 0);
        player.observe(&VecEnv::for_training(&task, 1, 0)?.reset()?)?;
        player.follow(0, "blink")?;
        let start = player.perception.belief().expect("a world model").state.clone();
        let steps = imagine(&agent, start, &[Transition::first()], &mut generator(0, "imagination"))?.steps;
        let goals = steps.iter().map(|step| to_vec::<f32>(step.goal().expect("a manager")));
        let goals: Vec<_> = goals.collect::<Result<_, _>>()?;
        Ok((1..goals.len()).filter(|&t| goals[t] != goals[t - 1]).collect())
    }

    #[test]
    fn the_manager_renews_its_goal_whenever_the_guide_s_ends_as_it_does_in_play() -> Result<()> {
        assert_eq!(renewals(false)?, [8, 16]);
        assert_eq!(renewals(true)?, Vec::from_iter(1..=16));
        Ok(())
    }
}
