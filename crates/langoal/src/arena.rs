//! An agent playing several environments side by side, under its guide.

use fused_nn::{Generator, generator, to_vec};
use hier_policy::Step;
use rand::Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::agent::{Mind, Orders, Senses};
use crate::captioner::{Captioner, Happened};
use crate::codebook::Reading;
use crate::env::Adviser;
use crate::guide::GuideError;
use crate::lane::Lane;
use crate::observation::Frame;
use crate::{Agent, Env, Episode, Observation, Result, Task};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// Goals change on one clock for all lanes, so that a rollout holds whole segments.
    Train,
    /// Only so many episodes begin, the codebook stays as it is, and each lane has its own clock.
    Test { episodes: u64, techniques: bool },
}

/// How the guide's goals ended.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct GoalCounts {
    pub set: u64,
    /// The goal itself happened.
    pub reached: u64,
    /// The caption was like it.
    pub similar: u64,
}

/// An episode that has ended.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ended {
    pub episode: Episode,
    /// How many episodes began before it.
    pub number: u64,
    /// The count of all lanes' steps at its end.
    pub step: u64,
}

/// All of an arena but its environments and its tensors.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Play {
    pub lanes: Vec<Lane>,
    pub senses: Senses,
    /// The steps of all lanes. A reset is no step.
    pub step: u64,
    pub goals: GoalCounts,
    pub ended: Vec<Ended>,
    captioner: Captioner,
    ticks: u64,
    begun: u64,
    seeds: Generator,
    rng: Generator,
}

pub(crate) struct Arena {
    envs: Vec<Box<dyn Env>>,
    mode: Mode,
    pub play: Play,
    pub mind: Mind,
}

/// What a lane did in a tick, before the parts that lanes share have seen it.
struct Turn {
    /// Nothing for a reset.
    happened: Option<Happened>,
    frame: Frame,
    reading: Option<Reading>,
}

impl Arena {
    /// Training and tests draw their worlds from separate streams of `seed`.
    pub fn new(task: &Task, agent: &Agent, lanes: usize, mode: Mode, seed: u64) -> Result<Self> {
        let stream = |name| generator(seed, &format!("{} {name}", if mode == Mode::Train { "train" } else { "test" }));
        let play = Play {
            lanes: vec![Lane::idle(); lanes],
            senses: agent.senses.clone(),
            step: 0,
            goals: GoalCounts::default(),
            ended: Vec::new(),
            captioner: Captioner::new(agent.spec.deeds.len()),
            ticks: 0,
            begun: 0,
            seeds: stream("worlds"),
            rng: stream("actions"),
        };
        Ok(Self { envs: (0..lanes).map(|_| task.env()).collect::<Result<_>>()?, mode, play, mind: Mind::default() })
    }

    pub fn restore(&mut self, play: Play, mind: Mind) -> Result<()> {
        (self.play, self.mind) = (play, mind);
        self.play.lanes.par_iter_mut().zip(&mut self.envs).try_for_each(|(lane, env)| lane.restore(&mut **env))
    }

    /// What the first environment shows.
    pub fn observe(&self) -> Result<Observation> {
        self.envs[0].observe()
    }

    /// Begins the first episodes, unless that has been done.
    pub fn begin(&mut self, agent: &Agent, adviser: Option<&mut Adviser>) -> Result<()> {
        if self.play.ticks == 0 { self.take(agent, adviser, &vec![0; self.envs.len()]) } else { Ok(()) }
    }

    /// What the policy would do now, if there is one.
    pub fn decide(&mut self, agent: &Agent) -> Result<Option<Step>> {
        let (Some(policy), Play { lanes, senses, rng, .. }) = (&agent.policy, &mut self.play) else { return Ok(None) };
        let goals = senses.words.as_ref().map(|words| lanes.iter().flat_map(|lane| words.summary(&lane.pursuit.goals)));
        let orders = Orders {
            goal: goals.map(|goals| agent.backend().matrix(goals.collect(), lanes.len())).transpose()?,
            renew: &lanes.iter().map(|lane| lane.renew).collect::<Vec<_>>(),
            guidance_scale: if self.mode.has_techniques() { agent.config.eval.guidance_scale } else { 0.0 },
        };
        self.mind.decide(agent, policy, orders, rng).map(Some)
    }

    /// Moves every lane on by one step, or by a reset if its episode is over.
    pub fn tick(&mut self, agent: &Agent, adviser: Option<&mut Adviser>) -> Result<Option<Step>> {
        let step = self.decide(agent)?;
        let actions = match &step {
            Some(step) => self.mind.commit(step)?,
            None => self.envs.iter().map(|_| self.play.rng.random_range(0..agent.spec.actions as u32)).collect(),
        };
        self.take(agent, adviser, &actions).map(|()| step)
    }

    fn take(&mut self, agent: &Agent, adviser: Option<&mut Adviser>, actions: &[u32]) -> Result<()> {
        let turns = self.step_envs(agent, actions)?;
        for (lane, turn) in turns.into_iter().enumerate() {
            turn.into_iter().for_each(|turn| self.play.record(lane, turn, agent, self.mode));
        }
        if agent.policy.is_some() {
            self.perceive(agent)?;
            self.set_goals(agent, adviser)?;
        }
        self.play.ticks += 1;
        Ok(())
    }

    fn step_envs(&mut self, agent: &Agent, actions: &[u32]) -> Result<Vec<Option<Turn>>> {
        let Play { lanes, senses, begun, seeds, .. } = &mut self.play;
        let most = if let Mode::Test { episodes, .. } = self.mode { episodes } else { u64::MAX };
        let mut start = |lane: &Lane| {
            let starts = lane.row.last && *begun < most;
            *begun += u64::from(starts);
            starts.then(|| (*begun - 1, seeds.random::<u64>() >> 1))
        };
        let starts: Vec<_> = lanes.iter().map(&mut start).collect();
        let (spec, keeps_frames) = (&agent.spec, agent.policy.is_some());
        let turns =
            lanes.par_iter_mut().zip(&mut self.envs).zip(starts).zip(actions).map(|(((lane, env), start), action)| {
                let happened = match start {
                    Some((number, seed)) => lane.reset(&mut **env, spec, number, seed).map(|()| None)?,
                    None if lane.row.last => return Ok(None),
                    None => Some(lane.step(&mut **env, *action as u16)?),
                };
                let frame = Frame::pack(&spec.space, env.observe()?)?;
                let reading = senses.codebook.as_ref().map(|codebook| codebook.read(&frame.image));
                Ok(Some(Turn { happened, frame: if keeps_frames { frame } else { Frame::default() }, reading }))
            });
        turns.collect()
    }

    fn perceive(&mut self, agent: &Agent) -> Result<()> {
        let (lanes, mut frames) = (&mut self.play.lanes, Frame::default());
        lanes.iter().for_each(|lane| frames.append(&lane.frame));
        let first: Vec<bool> = lanes.iter().map(|lane| lane.row.first).collect();
        self.mind.perceive(agent, frames.into_inputs(lanes.len(), agent.backend())?, &first, &mut self.play.rng)?;
        if let Some(recall) = &self.mind.recall {
            for (lane, recall) in lanes.iter_mut().zip(to_vec::<f32>(recall)?.chunks(agent.spec.deeds.len())) {
                lane.row.recall = recall.iter().rev().fold(0, |mask, &named| mask << 1 | u64::from(named > 0.0));
            }
        }
        Ok(())
    }

    /// Decides which lanes begin a segment, and asks the guide for their goals in one call.
    fn set_goals(&mut self, agent: &Agent, adviser: Option<&mut Adviser>) -> Result<()> {
        let (config, Play { lanes, senses, captioner, goals: counts, ticks, .. }) = (&agent.config, &mut self.play);
        for lane in lanes.iter_mut() {
            let Lane { pursuit, row, .. } = lane;
            let closeness = || senses.words.as_ref().map_or(0.0, |words| pursuit.closeness(captioner, words));
            lane.renew = match self.mode {
                _ if row.first => true,
                Mode::Train => ticks.is_multiple_of(config.train.interval as u64),
                Mode::Test { techniques, .. } => {
                    pursuit.age >= config.train.interval || techniques && closeness() > config.eval.reset_threshold
                }
            };
            if lane.renew || row.last {
                if let Some(words) = senses.words.as_ref().filter(|_| pursuit.age > 0 && !pursuit.goals.is_empty()) {
                    counts.set += 1;
                    counts.reached += u64::from(pursuit.reached(words));
                    counts.similar += u64::from(closeness() > config.language.threshold);
                }
                let goals = std::mem::take(&mut pursuit.goals);
                pursuit.set_goals(goals);
            }
        }
        let (Some(Adviser { guide, encoder }), Some(words)) = (adviser, &mut senses.words) else { return Ok(()) };
        let asks = |lane: &Lane| lane.renew && !lane.row.last;
        let asking = lanes.iter().zip(&self.envs).filter(|(lane, _)| asks(lane));
        let scenes: Vec<_> = asking.map(|(_, env)| env.scene()).collect();
        let answers = if scenes.is_empty() { Vec::new() } else { guide.advise(&scenes)? };
        if answers.len() != scenes.len() {
            let problem = format!("the guide gave {} answers to {} scenes", answers.len(), scenes.len());
            return Err(GuideError::Other(problem.into()).into());
        }
        for (lane, texts) in lanes.iter_mut().filter(|lane| asks(lane)).zip(answers) {
            let goals = texts.iter().take(config.guide.goals).map(|text| words.intern(text, &**encoder));
            lane.pursuit.set_goals(goals.collect::<Result<_>>()?);
        }
        for Lane { row, pursuit, .. } in lanes {
            row.goal = pursuit.goals.first().copied().unwrap_or(words.nothing());
            row.spent = pursuit.spent(config.language.payouts);
        }
        Ok(())
    }
}

impl Mode {
    fn has_techniques(self) -> bool {
        matches!(self, Self::Test { techniques: true, .. })
    }
}

impl Play {
    fn record(&mut self, lane: usize, Turn { happened, mut frame, reading }: Turn, agent: &Agent, mode: Mode) {
        let (lane, span) = (&mut self.lanes[lane], agent.config.caption_span());
        if let (Some(codebook), Some(reading)) = (&mut self.senses.codebook, reading) {
            let before = happened.map(|_| &lane.frame.codes[..]);
            let codes = if mode == Mode::Train { codebook.learn(&frame.image, reading, before) } else { reading.codes };
            frame = Frame { codes, ..Frame::default() };
        }
        lane.frame = frame;
        let Some(happened) = happened else { return };
        self.step += 1;
        self.captioner.count(happened);
        lane.row.caption = self.captioner.caption(lane.pursuit.advance(happened, span));
        // Captions are paid for end to end, since a sliding window would pay for one deed many times.
        if let Some(words) = self.senses.words.as_ref().filter(|_| self.ticks.is_multiple_of(span as u64)) {
            lane.row.guidance = lane.pursuit.pay(lane.row.caption, words, &agent.config.language);
        }
        if lane.row.last {
            self.ended.push(Ended { episode: lane.episode(), number: lane.number, step: self.step });
        }
    }
}
