//! Imagining: the policy at play inside the world model.

use candle_core::Tensor;
use fused_nn::{Generator, Inputs, Noise, Pass};
use hier_policy::{ActOptions, Policy, Renew, Rollout, Source, Step};
use lang_guide::Vocabulary;
use rand::Rng;
use rssm::{State, Transition, WorldModel};

use super::rewards::{Guidance, nearest_caption, task_rewards};
use crate::agent::Agent;
use crate::goals::GoalRules;
use crate::perception::ImaginedPerception;
use crate::prior::Percept;
use crate::{Error, Result};

/// An imagined rollout.
pub(crate) struct Trajectories {
    pub rollout: Rollout,
    /// v_inv at the end of each caption's span.
    pub(super) reached: Vec<Tensor>,
    /// What the hindsight values read at each step, and the action mask there, if they learn from imagination.
    pub(super) value_inputs: Vec<(Inputs, Option<Tensor>)>,
}

/// Rolls `train.horizon` steps forward from the states `start`, which the real transitions `starts` led to.
///
/// The first goal is the one that was in force there, and later ones are those that the model expects. `visit` is
/// shown each state but the last, with the action there as the model reads it.
pub(crate) fn imagine(
    agent: &Agent,
    start: State,
    starts: &[Transition],
    rng: &mut Generator,
    mut visit: impl FnMut(&State, &Tensor),
) -> Result<Trajectories> {
    let Agent { config, networks, .. } = agent;
    let (Some(model), Some(policy)) = (&networks.model, &networks.policy) else {
        return Err(Error::Config(format!("the {} agent has no world model", config.agent)));
    };
    let horizon = config.train.horizon;
    // One more draw is the goal head's.
    let noise = &Noise::new((horizon + 1) * starts.len() * (model.draws() + policy.draws() + 1), rng, agent.backend())?;
    let mut imagination = Imagination::new(agent, model, policy, starts, noise, rng)?;

    let act = |states: &[State]| imagination.act(states).inspect(|action| visit(&states[states.len() - 1], action));
    let mut states = model.imagine(start, horizon, noise, act)?;
    imagination.act(&states)?;
    states.iter_mut().for_each(|state| state.observation = Inputs::default());

    let Imagination { guidance, steps, recalls, goals, reached, value_inputs, .. } = imagination;
    let outcomes = task_rewards(model, &states, &recalls)?;
    let mut rollout = Rollout::new(Source::Imagined);
    rollout.steps = steps;
    rollout.rewards = outcomes.rewards;
    rollout.continues = outcomes.continues;
    if let Some(guidance) = guidance {
        rollout.guidance = guidance.rewards(&goals[..horizon], &reached, starts)?;
    }
    Ok(Trajectories { rollout, reached, value_inputs })
}

/// The agent's side of one imagined rollout.
struct Imagination<'a> {
    agent: &'a Agent,
    model: &'a WorldModel,
    policy: &'a Policy,
    rules: GoalRules,
    noise: &'a Noise,
    perception: ImaginedPerception<'a>,
    /// For a guided agent.
    guidance: Option<Guidance>,
    /// For each interval, the rows in which the manager is not shown the guide's goal.
    hidden: Vec<Tensor>,
    steps: Vec<Step>,
    /// The steps since each row's goals were set. The manager renews its own with them, as in play.
    ages: Vec<usize>,
    /// For each step so far, if the agent recalls.
    recalls: Vec<Tensor>,
    /// For each step so far, if the agent is guided: v, the embedding of the guide's goal.
    goals: Vec<Tensor>,
    /// v_inv at the end of each caption's span.
    reached: Vec<Tensor>,
    value_inputs: Vec<(Inputs, Option<Tensor>)>,
}

impl<'a> Imagination<'a> {
    fn new(
        agent: &'a Agent,
        model: &'a WorldModel,
        policy: &'a Policy,
        starts: &[Transition],
        noise: &'a Noise,
        rng: &mut Generator,
    ) -> Result<Self> {
        let config = &agent.config;
        let backend = agent.backend();
        let batch = starts.len();
        let rules = GoalRules::of(config).in_imagination_of(agent);
        let hide = |_| agent.column((0..batch).map(|_| rng.random::<f32>() < config.language.hide));
        let first_goals = |vocabulary: &Vocabulary| {
            backend.matrix(starts.iter().flat_map(|start| vocabulary.embedding(start.goal)).copied().collect(), batch)
        };
        let guidance = |vocabulary: &Vocabulary| -> Result<_> {
            let captions = backend.matrix(vocabulary.caption_table(), vocabulary.captions())?;
            Ok(Guidance { rules, captions, regresses: config.model.regress_language, pass: Pass::inference(backend) })
        };
        Ok(Self {
            agent,
            model,
            policy,
            rules,
            noise,
            perception: ImaginedPerception::new(agent, batch),
            guidance: agent.vocabulary().map(guidance).transpose()?,
            hidden: (0..=config.train.horizon / config.train.interval).map(hide).collect::<Result<_>>()?,
            steps: Vec::new(),
            ages: vec![0; batch],
            recalls: model.recall_of(starts.iter().map(|start| start.recall))?.into_iter().collect(),
            goals: agent.vocabulary().map(first_goals).transpose()?.into_iter().collect(),
            reached: Vec::new(),
            value_inputs: Vec::new(),
        })
    }

    /// Takes in the last of `states`, and returns the action there as the model reads it.
    fn act(&mut self, states: &[State]) -> Result<Tensor> {
        let t = states.len() - 1;
        let state = &self.perception.observe(self.model, &states[t], self.steps.last())?;
        if t > 0 {
            self.track_goals(states)?;
        }
        let captions = if self.agent.has_priors() { self.goal_captions()? } else { Vec::new() };
        let percept = self.perception.percept(state, self.recalls.last());
        let mask = self.perception.action_mask(percept)?;
        let percept = Percept { action_mask: mask.as_ref(), ..percept };
        let view = self.agent.worker_view(percept, self.goals.last().cloned(), &captions)?;
        if self.agent.config.imagines_for_values() {
            self.value_inputs.push((self.agent.value_inputs(percept)?, mask));
        }

        let mut options = ActOptions::default();
        options.goal = self.steps.last().and_then(Step::goal);
        options.hide_guide = self.hidden.get(t / self.rules.interval);
        let renewed_rows;
        // The last step closes every segment. Were the open ones dropped, those that end early would be favoured.
        options.renew = if t == self.agent.config.train.horizon || self.ages.iter().all(|&age| age == 0) {
            Renew::All
        } else if self.ages.contains(&0) {
            renewed_rows = self.agent.column(self.ages.iter().map(|&age| age == 0))?;
            Renew::Rows(&renewed_rows)
        } else {
            Renew::Keep
        };
        let step = self.policy.step(&view, options, self.noise)?;
        let action = self.perception.action_inputs(&step)?;
        self.steps.push(step);
        Ok(action)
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
        let replaced: Vec<bool> =
            self.ages.iter().enumerate().map(|(row, &age)| age == 0 && !self.perception.is_asleep(row)).collect();
        if replaced.contains(&true) {
            let context = self.recalls.get(t).map(|after| self.model.context(&self.recalls[t - 1], after));
            let drawn = self.model.goal(&states[t], context.transpose()?.as_ref(), self.noise)?;
            goals = (&goals + (drawn - &goals)?.broadcast_mul(&self.agent.column(replaced.into_iter())?)?)?;
        }
        self.goals.push(goals);
        Ok(())
    }

    /// The caption that each row's latest goal counts as.
    fn goal_captions(&self) -> Result<Vec<u16>> {
        let (Some(guidance), Some(goals)) = (&self.guidance, self.goals.last()) else { return Ok(Vec::new()) };
        Ok(guidance.cosines(goals)?.iter().map(|cosines| nearest_caption(cosines) as u16).collect())
    }

    /// Whether v_inv's latest reading names each row's goal. A regressed reading names none.
    fn reached_goals(&self) -> Result<Vec<bool>> {
        let names_goals = self.rules.ends_when_reached && !self.agent.config.model.regress_language;
        let Some(reached) = self.reached.last().filter(|_| names_goals) else { return Ok(Vec::new()) };
        let deeds = self.agent.spec.deeds.len();
        let is_named = |(reached, goal): (Vec<f32>, u16)| usize::from(goal) < deeds && reached[usize::from(goal)] > 0.5;
        Ok(reached.to_vec2()?.into_iter().zip(self.goal_captions()?).map(is_named).collect())
    }
}

#[cfg(test)]
mod tests {
    use fused_nn::{generator, to_vec};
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
        let steps =
            imagine(&agent, start, &[Transition::first()], &mut generator(0, "imagination"), |_, _| {})?.rollout.steps;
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
