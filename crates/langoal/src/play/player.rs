//! An agent at play in a batch of episodes. Training, evaluation, `watch` and [`Actor`](crate::Actor) all act through it.

use std::sync::Arc;

use candle_core::Device;
use fused_nn::{Generator, generator};
use lang_guide::TextEncoder;
use plan_verify::{Domain, Name, Trial, Verifier};
use rand::Rng;
use rssm::{Belief, Transition};

use super::acting::LastAct;
use super::sources::Sources;
use super::trials::TrialLog;
use crate::agent::Agent;
use crate::goals::{AdaptiveReset, Experiments, GoalRules, GoalTracker, Protocol, SharedGuide, Situation};
use crate::grounded::Shaping;
use crate::guide::{Guide, GuideBuilder, GuideConfig, GuideKind};
use crate::knowledge::Goal;
use crate::perception::Perception;
use crate::task::TimeStep;
use crate::{Action, Error, Result};

/// An [`Agent`] with its memory of a batch of episodes, and optionally a guide.
///
/// Call [`observe`](Self::observe) and [`act`](Self::act) in turn. Clones share the weights and the guide.
#[derive(Clone)]
pub struct Player {
    pub(crate) agent: Agent,
    pub(crate) protocol: Protocol,
    pub(crate) perception: Perception,
    pub(crate) tracker: GoalTracker,
    pub(crate) sources: Sources,
    pub(crate) shaping: Shaping,
    pub(super) trials: TrialLog,
    pub(crate) last: LastAct,
    pub(crate) transitions: Vec<Transition>,
    pub(crate) rng: Generator,
}

/// How much is held of what a deed gives.
struct Stock {
    deed: usize,
    count: u32,
    is_full: bool,
}

impl Player {
    /// A player of `rows` episodes under the plain protocol. Its actions are drawn as an evaluation's with `seed`.
    pub fn new(agent: &Agent, rows: usize, seed: u64) -> Self {
        Self::build(agent.clone(), rows, generator(seed, "test actions"), false)
    }

    /// A player of the config's `train.envs` episodes, whose [agent](Self::agent) learns its codebook, terrain and
    /// vocabulary from them, and whose rewards are shaped.
    pub fn for_training(agent: Agent) -> Self {
        let rows = agent.config.train.envs;
        let rng = generator(agent.config.seed, "train actions");
        Self::build(agent, rows, rng, true)
    }

    pub(super) fn build(agent: Agent, rows: usize, rng: Generator, trains: bool) -> Self {
        let config = &agent.config;
        let mut rules = GoalRules::of(config);
        // On one clock, the guide gets its questions in large batches.
        rules.shared_clock = trains && !rules.ends_when_reached;
        let has_trials = trains && config.learns_rules() && !agent.follows_missions();
        Self {
            protocol: Protocol { trains, greedy: config.eval.greedy && !trains, ..Protocol::default() },
            perception: Perception::new(&agent, rows, trains),
            tracker: GoalTracker::new(&agent.spec, rules, rows),
            sources: Sources::new(&agent, rows),
            shaping: Shaping::new(if trains { config.grounding.clone() } else { Default::default() }, rows),
            trials: TrialLog::new(if has_trials { rows } else { 0 }),
            last: LastAct { actions: vec![Action::default(); rows], manager_goal: None, step: None },
            transitions: vec![Transition::default(); rows],
            rng,
            agent,
        }
    }

    /// Lets `guide` set the goals, from each step's scene. A goal that the agent has never met needs the `encoder`.
    pub fn with_guide(self, guide: Box<dyn Guide>, encoder: Option<Arc<dyn TextEncoder>>) -> Self {
        self.with_shared_guide(Some(SharedGuide::new(guide, encoder)))
    }

    /// Lets `encoder` read the missions that are in other words than the task's, if no guide's does.
    pub fn with_encoder(mut self, encoder: Arc<dyn TextEncoder>) -> Self {
        self.sources.encoder = Some(encoder);
        self
    }

    pub(crate) fn with_shared_guide(mut self, guide: Option<SharedGuide>) -> Self {
        let own_rules = self.agent.knowledge.rules().filter(|_| !self.agent.config.takes_task_rules());
        if let (Some(guide), Some(rules)) = (&guide, own_rules) {
            guide.lock().set_verifier(rules);
        }
        self.sources.guide = guide;
        self
    }

    /// Turns on LanGoal's test-time techniques: adaptive goal reset, and classifier-free guidance for a manager.
    pub fn with_test_time_techniques(mut self) -> Self {
        self.sources.reset = Some(AdaptiveReset::new(self.agent.config.eval.reset_threshold));
        self.protocol.guidance_scale = self.agent.config.eval.guidance_scale;
        self
    }

    /// Lets the agent judge its goals by the deeds that its own v_inv names, so that steps need report none.
    /// An agent without the recall of deeds (`language.recall`) names none, and is left as it is.
    pub fn with_own_judgement(mut self) -> Self {
        self.protocol.own_deeds = self.agent.architecture.recall;
        self
    }

    /// Lets the agent play with no guide, scenes or deeds from outside. It ends a goal when its v_inv names it.
    ///
    /// An agent that finds paths on a grid builds each scene from its percept, and takes the nearest goal that is
    /// useful under the rules that it believes. Any other takes the goals that its v head expects of the guide.
    pub fn on_its_own(mut self) -> Result<Self> {
        Error::require(self.agent.can_play_alone(), || {
            "this agent cannot play from observations alone: that takes a guided agent that has learned in training \
             to expect its guide's goals, or to read its scenes"
                .into()
        })?;
        self.protocol.own_scenes = true;
        let Some(rules) = self.agent.knowledge.rules().filter(|_| !self.agent.expects_goals()) else {
            self.sources.guide = None;
            return Ok(self.with_own_judgement());
        };
        let config = GuideConfig { kind: GuideKind::Nearest, ..GuideConfig::default() };
        let guide = GuideBuilder::new(rules.clone()).build(&config, self.rng.clone().random(), &Device::Cpu)?;
        let encoder = self.guide().and_then(|guide| guide.encoder.clone());
        Ok(self.with_own_judgement().with_guide(guide, encoder))
    }

    /// The agent.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    pub(crate) fn guide(&self) -> Option<&SharedGuide> {
        self.sources.guide.as_ref()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.transitions.len()
    }

    pub(crate) fn require_row(&self, row: usize) -> Result<()> {
        Error::require(row < self.rows(), || format!("there is no row {row} among {}", self.rows()))
    }

    /// What led to each row's latest observation. In training the rewards are shaped.
    pub fn transitions(&self) -> &[Transition] {
        &self.transitions
    }

    /// Whether its steps must come with scenes.
    pub(crate) fn needs_scenes(&self) -> bool {
        self.guide().is_some() && !self.protocol.own_scenes
    }

    /// The goals in force in `row`, best first.
    pub fn goals(&self, row: usize) -> Vec<&str> {
        let Some(vocabulary) = self.agent.vocabulary().filter(|_| row < self.rows()) else { return Vec::new() };
        self.tracker.goals(row).iter().map(|&goal| vocabulary.text(goal)).collect()
    }

    /// Takes in each row's step, or `None` for a row that is idle, and renews the goals that are due.
    pub fn observe(&mut self, steps: &[Option<TimeStep>]) -> Result<()> {
        self.observe_with(steps, &self.shaping.potentials_of(&self.agent.knowledge, steps))
    }

    /// As [`observe`](Self::observe), with each row's shaping potential given, where it is known.
    pub(crate) fn observe_with(&mut self, steps: &[Option<TimeStep>], potentials: &[Option<f32>]) -> Result<()> {
        let actions = self.last.actions.clone();
        self.trials.begin(&self.agent, &self.perception, &actions);
        let stocks: Vec<_> = (0..self.rows()).map(|row| self.ordered_stock(row)).collect();
        self.perception.observe(&mut self.agent, steps, &actions, &mut self.rng)?;
        self.trials.end(&self.agent, &self.perception, steps);
        self.shaping.observe(steps, potentials, &self.perception.maps);

        let belief = self.perception.belief();
        let recall = belief.map(Belief::recall_bits).transpose()?;
        let mut perceived = belief.filter(|_| self.protocol.own_deeds).map(Belief::event_bits).transpose()?;
        // v_inv cannot tell whether a deed that works by chance has worked, but the inventory can.
        for (row, (deeds, before)) in perceived.iter_mut().flatten().zip(stocks).enumerate() {
            if let Some((before, after)) = before.filter(|stock| !stock.is_full).zip(self.ordered_stock(row)) {
                *deeds = *deeds & !(1 << after.deed) | u64::from(after.count > before.count) << after.deed;
            }
        }
        let texts = self.read_captions(steps)?;
        // A mission's goal is about one thing, which a caption does not tell.
        let vocabulary = self.agent.vocabulary().filter(|_| !self.agent.follows_missions());
        self.tracker.advance_captioned(steps, perceived.as_deref(), vocabulary, &texts)?;
        let (sources, mut now) = self.situation(steps);
        sources.renew_goals(&actions, &mut now)?;

        for (row, step) in Situation::live_rows(steps) {
            let mut transition = Transition::first();
            if let Some(outcome) = &step.outcome {
                transition =
                    Transition::new(actions[row].clone(), self.shaping.rewards[row].total(), outcome.terminated);
                transition.last = outcome.is_last();
                transition.events = self.tracker.latest[row].deeds;
                transition.caption = self.tracker.latest[row].caption as u8;
                transition.free_caption = self.tracker.latest[row].text;
            }
            transition.goal = self.tracker.first_goal(row);
            transition.spent = self.tracker.exhausted(row);
            transition.recall = recall.as_ref().map_or(0, |recall| recall[row]);
            self.transitions[row] = transition;
        }
        Ok(())
    }

    /// The id of each step's caption in free text, which is embedded if it is new, and the caption that it counts as.
    fn read_captions(&mut self, steps: &[Option<TimeStep>]) -> Result<Vec<Option<[u16; 2]>>> {
        let encoder = self.sources.guide.as_ref().and_then(|guide| guide.encoder.as_deref());
        let knowledge = &mut self.agent.knowledge;
        let mut read = |text: &str| {
            let id = knowledge.goal(text, encoder)?.id;
            Ok([id, knowledge.caption_of(id, self.tracker.rules.caption_threshold)])
        };
        steps
            .iter()
            .map(|step| step.as_ref().and_then(|step| step.caption.as_deref()).map(&mut read).transpose())
            .collect()
    }

    /// What the agent reads in `row` of the item that only its order's deed gives, if there is one.
    fn ordered_stock(&self, row: usize) -> Option<Stock> {
        let deed = self.order(row)?.deed.filter(|_| self.agent.reads_own_scenes())?;
        let domain = self.agent.domain()?;
        let goal = domain.goal(&self.agent.spec.deeds[deed])?;
        let sources = |item: &String| {
            domain.goals().iter().filter(|goal| goal.recipes().any(|own| own.gives.contains_key(item))).count()
        };
        let [_, held] = self.agent.grounding.as_ref()?.navigator.counts(&self.perception.maps[row]);
        let read = |item| Some((item, held.iter().find(|(name, _)| Name::new(name).is(item))?.1));
        let (item, count) =
            goal.recipe.gives.keys().filter(|item| sources(item) == 1).find_map(|item| read(item.as_str()))?;
        Some(Stock { deed, count, is_full: count >= domain.limit(item) })
    }

    /// The sources of goals, and what they see of this player after `steps`.
    pub(crate) fn situation<'a>(&'a mut self, steps: &'a [Option<TimeStep>]) -> (&'a mut Sources, Situation<'a>) {
        let Self { agent, protocol, perception, tracker, sources, rng, .. } = self;
        (sources, Situation { agent, perception, tracker, steps, protocol: *protocol, rng })
    }

    /// Orders `row` to pursue `goal` in place of the guide's, until [`release`](Self::release) or the episode's end.
    /// The order is read as by [`Actor::follow`](crate::Actor::follow).
    pub fn follow(&mut self, row: usize, goal: &str) -> Result<()> {
        self.require_row(row)?;
        let goal = self.read_order(goal, None)?;
        self.give_orders(row, vec![goal], true)
    }

    /// The order in force in `row`, with the count that is left of it.
    pub fn order(&self, row: usize) -> Option<&Goal> {
        self.sources.orders.in_force(row)
    }

    /// Lifts the order in `row`, so that the guide sets the next goal.
    pub fn release(&mut self, row: usize) {
        self.sources.orders.release(row);
    }

    pub(crate) fn read_order(&mut self, order: &str, encoder: Option<&dyn TextEncoder>) -> Result<Goal> {
        self.sources.read_order(order, &mut self.agent, encoder)
    }

    /// Has `row` pursue each of `goals` until it is reached, or the first for good if it `stands`.
    pub(crate) fn give_orders(&mut self, row: usize, goals: Vec<Goal>, stands: bool) -> Result<()> {
        let (sources, mut now) = self.situation(&[]);
        sources.orders.give(row, goals, stands, &mut now)
    }

    /// Gives the agent and its guide other rules.
    pub(crate) fn set_rules(&mut self, rules: Verifier) {
        self.guide().iter().for_each(|guide| guide.lock().set_verifier(&rules));
        self.agent.knowledge.set_rules(&self.agent.spec, rules);
        // The step from one potential to another's is no progress, and is not rewarded.
        self.shaping.potentials.fill(None);
    }

    /// As [`set_rules`](Self::set_rules), for rules that have been learned, with the `actions` of their goals, and the
    /// goals that are `guesses`.
    pub(crate) fn set_learned_rules(&mut self, domain: Domain, actions: &[Option<usize>], guesses: &[usize]) {
        let navigator = self.agent.grounding.as_ref().map(|grounding| &grounding.navigator);
        let moves = navigator.and_then(|navigator| navigator.moves());
        if let Some(navigator) = navigator {
            self.agent.knowledge.objects = navigator.terrain().objects().into();
        }
        self.set_rules(Verifier::new(domain));
        self.sources.experiments = Experiments::new(guesses);
        for (skill, action) in self.agent.knowledge.skills.iter_mut().zip(actions) {
            // Which move leads to a thing depends on where it lies.
            skill.named_action = action.filter(|action| !moves.is_some_and(|moves| moves.contains(action)));
        }
        for (row, state) in self.trials.rows.iter().enumerate() {
            let state = || Some(state.scene.as_ref()?.state());
            self.shaping.potentials[row] = self.shaping.potential(&self.agent.knowledge, state);
        }
    }

    /// The trials of the rules since the last call.
    pub(crate) fn take_trials(&mut self) -> Vec<Trial> {
        self.trials.ended.drain(..).chain(self.sources.missions.trials.drain(..)).collect()
    }
}
