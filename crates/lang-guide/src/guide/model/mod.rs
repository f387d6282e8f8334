//! The guide that asks a language model, has the verifier correct it, and keeps to a budget.

mod choice;
mod dialogue;
mod progress;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use candle_core::Device;
use plan_verify::{State, Verifier};

use super::counts::{Source, VerdictCounts};
use super::memory::{Answer, Key};
use super::prompts::Prompter;
use super::routes::Routes;
use super::wording::{LOW, PromptScene, SceneDescriber, spoken};
use super::{Exchange, FreeFormGoal, Guide, GuideConfig, GuideError, Round, Scene};
use crate::{Cached, ChatModel};
use dialogue::{Dialogue, Failure};
use progress::{Conditions, Progress};

const MOST_EXCHANGES: usize = 4096;
/// After outages in a row the model rests for 16, 32, .. calls of `advise`, up to this many.
const LONGEST_REST: u32 = 4096;

/// A language model as a guide, in any domain.
///
/// A scene is made coarse, unless [`GuideConfig::exact`] is set, and its goals come from the first of these that has any:
///
/// 1. this run's earlier answer to the same scene;
/// 2. while the budget lasts, the model or its cache file, with corrections and then ranking, or
///    [by its choice](GuideConfig::choose) among the useful goals;
/// 3. past the budget, the nearest answered scene whose goals the verifier accepts here;
/// 4. the fallback, if there is one.
///
/// With [`GuideConfig::verify`] every goal, whatever its source, is valid and feasible in the exact scene.
pub struct ModelGuide {
    config: GuideConfig,
    verifier: Verifier,
    routes: Routes,
    viewer: SceneDescriber,
    prompter: Prompter,
    model: Cached,
    fallback: Option<Box<dyn Guide>>,
    conditions: Conditions,
    progress: Progress,
    /// How many requests in a row have got no answer.
    failures: u32,
    /// A warning for the first failure of each kind.
    warnings: Vec<(Failure, String)>,
    step: Option<u64>,
    exchanges: VecDeque<Exchange>,
}

/// A scene, in each form that is needed.
struct Question {
    state: State,
    view: PromptScene,
    key: Key,
}

/// The goals for one scene, and how they came about.
struct Advice {
    goals: Vec<String>,
    source: Source,
    judged: VerdictCounts,
}

impl ModelGuide {
    /// A guide with the back end that `config` describes. `setting` tells the model what the game is, in a sentence
    /// or two; `seed` is for sampling.
    pub fn new(
        verifier: Verifier,
        setting: &str,
        config: &GuideConfig,
        seed: u64,
        device: &Device,
    ) -> Result<Self, GuideError> {
        Self::assemble(verifier.clone(), setting, config, |prompter| {
            config.back_end(prompter, Some(verifier.domain()), seed, device)
        })
    }

    /// A guide with a model of your own, behind `config`'s cache. It is asked to rank only if `kind` is `local`.
    pub fn with_model(
        verifier: Verifier,
        setting: &str,
        config: &GuideConfig,
        model: Box<dyn ChatModel>,
    ) -> Result<Self, GuideError> {
        Self::assemble(verifier, setting, config, |_| {
            let cache = config.open_cache()?;
            Ok(if config.replay_only { Cached::replay(model.identity(), cache) } else { Cached::new(model, cache) })
        })
    }

    fn assemble(
        verifier: Verifier,
        setting: &str,
        config: &GuideConfig,
        model: impl FnOnce(&Prompter) -> Result<Cached, GuideError>,
    ) -> Result<Self, GuideError> {
        config.validate()?;
        let prompter = Prompter::new(config, setting, verifier.domain().goals())?;
        let model = model(&prompter)?;
        Ok(Self {
            config: config.clone(),
            viewer: SceneDescriber::new(verifier.domain(), config.exact, Some(LOW)),
            verifier,
            routes: Routes::default(),
            prompter,
            conditions: Conditions::new(config, setting, model.identity()),
            model,
            fallback: None,
            progress: Progress::default(),
            failures: 0,
            warnings: Vec::new(),
            step: None,
            exchanges: VecDeque::new(),
        })
    }

    /// Calls a vital low at or under `level` or, with `None`, at the domain's bound for it. At first it is 3.
    pub fn with_low_vitals(mut self, level: Option<u32>) -> Self {
        self.viewer.low = level;
        self
    }

    /// Asks `fallback` when the model is out of reach or gave no goal. Without one an outage is an error.
    pub fn with_fallback(mut self, fallback: Box<dyn Guide>) -> Self {
        self.fallback = Some(fallback);
        self
    }

    fn question(&self, scene: &Scene) -> Question {
        let state = scene.state();
        let view = self.viewer.view(self.verifier.domain(), scene, &state);
        Question { key: self.progress.memory.key(&view.facts()), state, view }
    }

    fn budget_left(&self) -> u64 {
        self.config.budget.saturating_sub(self.progress.counts.budget_used)
    }

    fn accepts(&self, question: &Question, goal: &str) -> bool {
        !self.config.verify || question.view.feasible.iter().any(|feasible| feasible == goal)
    }

    fn accepted(&self, question: &Question, answer: &Answer) -> Vec<String> {
        answer.goals.iter().filter(|goal| self.accepts(question, goal)).cloned().collect()
    }

    fn neighbour(&self, question: &Question) -> Option<(u32, &Answer)> {
        self.progress.memory.nearest(&question.key, &question.view.unreached, |goal| self.accepts(question, goal))
    }

    /// `waiting` questions of this call are to be asked already.
    fn is_worth_asking(&self, question: &Question, waiting: usize) -> bool {
        let left = self.budget_left();
        let is_hopeless = self.config.verify && question.view.feasible.is_empty();
        if left == 0 || is_hopeless || self.progress.memory.get(&question.key).is_some() {
            return false;
        }
        if self.config.choose && self.config.ration {
            return self.is_within_pace(waiting) || self.neighbour(question).is_none();
        }
        // Each halving of what is left lets a neighbour one fact farther away stand in.
        let reach = if self.config.ration { (self.config.budget / left).ilog2() } else { 0 };
        reach == 0 || self.neighbour(question).is_none_or(|(distance, _)| distance > reach)
    }

    /// A dialogue for each distinct question that is worth a request.
    fn open(&self, questions: &[Question]) -> Result<Vec<Dialogue>, GuideError> {
        let mut dialogues: Vec<Dialogue> = Vec::new();
        for (index, question) in questions.iter().enumerate() {
            let is_repeat = dialogues.iter().any(|dialogue| questions[dialogue.question].view == question.view);
            if !is_repeat
                && (dialogues.len() as u64) < self.budget_left()
                && self.is_worth_asking(question, dialogues.len())
            {
                dialogues.push(self.begin(index, question)?);
            }
        }
        Ok(dialogues)
    }

    /// Without a rest, each step of a long outage would sit through all the retries.
    fn count_rest(&mut self, dialogues: &[Dialogue]) {
        let progress = &mut self.progress;
        if dialogues.is_empty() {
            progress.resting = progress.resting.saturating_sub(1);
            return;
        }
        let is_down = dialogues.iter().all(Dialogue::met_outage);
        progress.last_rest = if is_down { progress.last_rest.saturating_mul(2).clamp(16, LONGEST_REST) } else { 0 };
        progress.resting = progress.last_rest;
    }

    /// The goals that the run's answers hold for a question. `is_fresh` tells that the model has just given them.
    fn recall(&self, question: &Question, is_fresh: bool, outage: bool) -> Advice {
        let own = self.progress.memory.get(&question.key);
        let judged = own.map(|answer| answer.judged).unwrap_or_default();
        let goals = own.map(|answer| self.accepted(question, answer)).unwrap_or_default();
        if !goals.is_empty() {
            let unranked = if is_fresh { Source::Model } else { Source::Cache };
            let source = if own.is_some_and(|answer| answer.ranked) { Source::Ranked } else { unranked };
            return Advice { goals, source, judged };
        }
        let was_spared = self.budget_left() == 0 || (own.is_none() && !outage);
        match was_spared.then(|| self.neighbour(question)).flatten() {
            Some((_, answer)) => Advice { goals: self.accepted(question, answer), source: Source::Neighbour, judged },
            None => Advice { goals: Vec::new(), source: Source::None, judged },
        }
    }

    /// Asks the fallback about the scenes that have no goal yet.
    fn fall_back(&mut self, scenes: &[Scene], advice: &mut [Advice]) -> Result<(), GuideError> {
        let lacking: Vec<usize> = (0..scenes.len()).filter(|&i| advice[i].goals.is_empty()).collect();
        let Some(fallback) = self.fallback.as_mut().filter(|_| !lacking.is_empty()) else { return Ok(()) };
        let answers = fallback.advise(&lacking.iter().map(|&i| scenes[i].clone()).collect::<Vec<_>>())?;
        for (i, mut goals) in lacking.into_iter().zip(answers) {
            if self.config.verify {
                let verdicts = self.verifier.check_each(&goals, &scenes[i].state()).into_iter();
                goals = verdicts
                    .filter(|verdict| verdict.feasible)
                    .filter_map(|verdict| Some(spoken(&verdict.goal?)))
                    .collect();
            }
            goals.truncate(self.config.goals);
            if !goals.is_empty() {
                advice[i].goals = goals;
                advice[i].source = Source::Fallback;
            }
        }
        Ok(())
    }

    fn transcribe(&mut self, requests: u64, rounds: Vec<Round>, advice: &Advice) {
        // Whether the model or its cache file answered depends on earlier runs, and the transcript must not.
        let source = if advice.source == Source::Cache { Source::Model } else { advice.source };
        if self.exchanges.len() == MOST_EXCHANGES {
            self.exchanges.pop_front();
        }
        self.exchanges.push_back(Exchange {
            version: Exchange::VERSION,
            step: self.step,
            requests,
            rounds,
            followed: advice.goals.clone(),
            source: source.name().into(),
        });
    }

    /// The goals for scenes that no mission decides.
    fn ask_about(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        let mut questions: Vec<Question> = scenes.iter().map(|scene| self.question(scene)).collect();
        let resting = self.progress.resting > 0 && self.fallback.is_some();
        let mut dialogues = if resting { Vec::new() } else { self.open(&questions)? };
        self.converse(&mut dialogues, &questions)?;
        self.count_rest(&dialogues);

        let mut requests = self.progress.counts.budget_used;
        let mut is_fresh = vec![false; scenes.len()];
        for dialogue in &dialogues {
            is_fresh[dialogue.question] = dialogue.is_fresh;
            self.conclude(dialogue, &questions[dialogue.question]);
        }
        if !dialogues.is_empty() {
            questions.iter_mut().for_each(|question| question.key = self.progress.memory.key(&question.view.facts()));
        }
        let outage = resting || dialogues.iter().any(Dialogue::met_outage);
        let mut advice: Vec<Advice> = questions
            .iter()
            .zip(is_fresh)
            .map(|(question, is_fresh)| self.recall(question, is_fresh, outage))
            .collect();
        self.fall_back(scenes, &mut advice)?;

        for dialogue in dialogues.into_iter().filter(|dialogue| dialogue.requests() > 0) {
            requests += dialogue.requests();
            self.transcribe(requests, dialogue.rounds, &advice[dialogue.question]);
        }
        advice.iter().for_each(|advice| self.progress.counts.add(advice.source, advice.judged));
        Ok(advice.into_iter().map(|advice| advice.goals).collect())
    }
}

impl Guide for ModelGuide {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        let steps = scenes.iter().map(|scene| self.mission_step(scene)).collect::<Result<Vec<_>, _>>()?;
        let others = scenes.iter().zip(&steps).filter(|(_, step)| step.is_none()).map(|(scene, _)| scene.clone());
        let mut answers = self.ask_about(&others.collect::<Vec<_>>())?.into_iter();
        steps.iter().flatten().for_each(|_| self.progress.counts.add_useful(1));
        Ok(steps
            .into_iter()
            .map(|step| step.map(|step| vec![step]).or_else(|| answers.next()).unwrap_or_default())
            .collect())
    }

    fn read(&mut self, request: FreeFormGoal) -> Result<Option<usize>, GuideError> {
        self.read_free_form(request)
    }

    fn counts(&self) -> BTreeMap<String, f64> {
        let mut counts = self.progress.counts.to_map();
        if self.progress.unanswered > 0 {
            counts.insert("unanswered".into(), self.progress.unanswered as f64);
        }
        counts
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.iter().map(|(_, warning)| warning.clone()).collect()
    }

    fn save(&self) -> Vec<u8> {
        self.progress.save(&self.conditions, self.fallback.as_ref().map(|fallback| fallback.save()))
    }

    fn restore(&mut self, state: &[u8]) -> Result<(), GuideError> {
        let (progress, fallback_state) = Progress::load(state, &self.conditions)?;
        // A fallback may be added or dropped between two parts of a run.
        if let (Some(fallback), Some(state)) = (&mut self.fallback, fallback_state) {
            fallback.restore(&state)?;
        }
        self.exchanges.retain(|exchange| exchange.requests <= progress.counts.budget_used);
        self.progress = progress;
        Ok(())
    }

    fn stop_on(&mut self, flag: Arc<AtomicBool>) {
        if let Some(fallback) = &mut self.fallback {
            fallback.stop_on(flag.clone());
        }
        self.model.stop_on(flag);
    }

    fn set_verifier(&mut self, verifier: &Verifier) {
        self.fallback.iter_mut().for_each(|fallback| fallback.set_verifier(verifier));
        self.viewer = SceneDescriber::new(verifier.domain(), self.config.exact, self.viewer.low);
        self.verifier = verifier.clone();
        self.routes = Routes::default();
    }

    fn set_step(&mut self, step: u64) {
        self.step = Some(step);
    }

    fn take_exchanges(&mut self) -> Vec<Exchange> {
        self.exchanges.drain(..).collect()
    }
}
