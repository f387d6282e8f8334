//! The policy at play inside the world model.

use candle_core::Tensor;
use fused_nn::{Generator, Inputs, Noise, Pass, to_vec};
use hier_policy::maths::guidance_reward;
use hier_policy::{Control, Policy, Renew, Rollout, Step};
use rand::Rng;
use rssm::{State, WorldModel};

use super::replay;
use crate::lane::Row;
use crate::vocabulary::{Vocabulary, dot};
use crate::{Agent, Result};

/// The agent's side of one imagined rollout.
struct Dream<'a> {
    agent: &'a Agent,
    model: &'a WorldModel,
    policy: &'a Policy,
    noise: &'a Noise,
    steps: Vec<Step>,
    /// For each step so far, if the agent recalls.
    recalls: Vec<Tensor>,
    /// For each segment so far, if the agent is guided: the guide's goal, and where the manager is not shown it.
    goals: Vec<Tensor>,
    hidden: Vec<Tensor>,
    /// v_inv at the end of each caption's span.
    reached: Vec<Tensor>,
}

impl Dream<'_> {
    /// Takes in the last of `states`, and acts on it.
    fn act(&mut self, states: &[State]) -> Result<Tensor> {
        let (t, config) = (states.len() - 1, &self.agent.config);
        let (state, span, interval) = (&states[t], config.caption_span(), config.train.interval);
        let renews = t.is_multiple_of(interval);
        if t > 0 && !self.goals.is_empty() {
            if t.is_multiple_of(span) {
                let reached = self.model.reached(&states[t - span], state)?;
                let recall = self.recalls.last().map(|recall| self.agent.remember(recall, &reached)).transpose()?;
                self.recalls.extend(recall);
                self.reached.push(reached);
            }
            if renews {
                let context = self.recalls.get(t).map(|after| self.agent.context(&self.recalls[t - 1], after));
                self.goals.push(self.model.goal(state, context.transpose()?.as_ref(), self.noise)?);
            }
        }
        let view = self.agent.view(&state.observation, Some(state), self.recalls.last(), self.goals.last().cloned())?;
        let mut control = Control::default();
        (control.goal, control.hide_guide) = (self.steps.last().and_then(Step::goal), self.hidden.get(t / interval));
        control.renew = if renews { Renew::All } else { Renew::Keep };
        let step = self.policy.step(&view, control, self.noise)?;
        self.steps.push(step);
        Ok(self.steps[t].action().clone())
    }

    /// r_LLM for every move. A goal that has probably paid is probably spent.
    fn guidance(&self, words: &Vocabulary, rows: &[Row]) -> Result<Vec<f32>> {
        let (config, backend, batch) = (&self.agent.config, self.agent.backend(), rows.len());
        let (span, captions, language) = (config.caption_span(), words.captions(), &config.language);
        let goals = Tensor::cat(&self.goals, 0)?;
        let table = backend.matrix(words.caption_table(), captions)?;
        let cosines = to_vec::<f32>(&Pass::inference(backend).project(&goals, &table)?)?;
        let (goals, reached) = (to_vec::<f32>(&goals)?, to_vec::<f32>(&Tensor::cat(&self.reached, 0)?)?);
        let is_open = |row: &Row, class: usize| row.spent >> class & 1 == 0 && class != usize::from(words.nothing());
        let mut open: Vec<f32> =
            rows.iter().flat_map(|row| (0..captions).map(move |class| f32::from(is_open(row, class)))).collect();
        let mut rewards = vec![0.0; config.train.horizon * batch];
        for (at, reached) in reached.chunks_exact(reached.len() / (self.reached.len() * batch)).enumerate() {
            let (t, row) = ((at / batch + 1) * span - 1, at % batch);
            let goal = t / config.train.interval * batch + row;
            let cosines = &cosines[goal * captions..][..captions];
            let (chance, reward) = if config.model.regress_language {
                let reward = guidance_reward(dot(reached, &goals[goal * words.width()..]), language.threshold);
                (f32::from(reward > 0.0), reward)
            } else {
                let paying = reached.iter().zip(cosines).filter(|(_, cosine)| **cosine > language.threshold);
                paying.fold((0.0, 0.0), |(chance, reward), (p, cosine)| (chance + p, reward + p * cosine))
            };
            let class = (0..captions).max_by(|&a, &b| cosines[a].total_cmp(&cosines[b])).unwrap_or(0);
            let open = &mut open[row * captions + class];
            rewards[t * batch + row] = *open * reward;
            *open *= 1.0 - chance / if language.payouts > 0 { language.payouts as f32 } else { f32::INFINITY };
        }
        Ok(rewards)
    }
}

/// Rolls `train.horizon` steps forward from `start`, whose real moments were `rows`.
///
/// The first segment follows the goal that the guide gave there, and later ones a goal that the model expects.
pub(crate) fn imagine(
    agent: &Agent,
    (model, policy): (&WorldModel, &Policy),
    start: State,
    rows: &[Row],
    rng: &mut Generator,
) -> Result<Rollout> {
    let (config, backend, batch) = (&agent.config, agent.backend(), rows.len());
    let horizon = config.train.horizon;
    let noise = &Noise::new((horizon + 1) * batch * (config.model.latents + policy.draws() + 1), rng, backend)?;
    let mut hide =
        |_| backend.matrix(rows.iter().map(|_| f32::from(rng.random::<f32>() < config.language.hide)).collect(), batch);
    let recalled = || replay::flags(rows.iter().map(|row| row.recall), agent.spec.deeds.len(), agent);
    let mut dream = Dream {
        agent,
        model,
        policy,
        noise,
        steps: Vec::new(),
        recalls: agent.recalls().then(recalled).transpose()?.into_iter().collect(),
        goals: replay::goals(rows, agent)?.into_iter().collect(),
        hidden: (0..=horizon / config.train.interval).map(&mut hide).collect::<Result<_, _>>()?,
        reached: Vec::new(),
    };
    let mut states = model.imagine(start, horizon, noise, |states| dream.act(states))?;
    dream.act(&states)?;

    states.iter_mut().for_each(|state| state.observation = Inputs::default());
    let context = || agent.context(&Tensor::cat(&dream.recalls[..horizon], 0)?, &Tensor::cat(&dream.recalls[1..], 0)?);
    let context = agent.recalls().then(context).transpose()?;
    let outcomes = model.outcomes(&State::stack(&states[1..])?, context.as_ref())?;
    let mut rollout = Rollout::default();
    rollout.guidance =
        agent.senses.words.as_ref().map(|words| dream.guidance(words, rows)).transpose()?.unwrap_or_default();
    (rollout.steps, rollout.rewards, rollout.continues) = (dream.steps, outcomes.rewards, outcomes.continues);
    Ok(rollout)
}
