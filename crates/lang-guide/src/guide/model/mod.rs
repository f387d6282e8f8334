//! The guide that asks a language model, has the verifier correct it, and keeps to a budget.

mod choice;
mod dialogue;
mod pace;
mod progress;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use candle_core::Device;
use plan_verify::{State, Verifier};

use super::counts::{Source, VerdictCounts};
use super::memory::{self, Key};
use super::prompts::Prompter;
use super::routes::Routes;
use super::student::Choice;
use super::wording::{LOW, PromptScene, SceneDescriber, spoken};
use super::{Exchange, FreeFormGoal, Guide, GuideConfig, GuideError, Offer, Scene};
use crate::{Cached, ChatModel, Usage};
pub(super) use choice::options;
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
/// 2. the model or its cache file, with corrections and then ranking, or [by its choice](GuideConfig::choose) among
///    the useful goals, if the scene is [worth a request](GuideConfig::ration);
/// 3. a student, which has learned from every answer so far;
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
    choice: Choice,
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
        let options = if self.config.choose {
            options(self.verifier.domain(), &state, &view, self.config.verify)
        } else if self.config.verify {
            view.feasible.clone()
        } else {
            self.progress.student.given().cloned().collect()
        };
        let choice = Choice::new(self.verifier.domain(), scene, &state, options);
        Question { key: memory::key(view.facts()), state, view, choice }
    }

    fn accepts(&self, question: &Question, goal: &str) -> bool {
        !self.config.verify || question.view.feasible.iter().any(|feasible| feasible == goal)
    }

    /// The indices of the options that the student may give. Of free answers, it repeats only what the model has said.
    fn own_options(&self, question: &Question) -> Vec<usize> {
        let student = &self.progress.student;
        let options = &question.choice.options;
        let is_allowed = |goal: &String| self.config.choose || student.given().any(|given| given == goal);
        (0..options.len()).filter(|&option| student.taught > 0 && is_allowed(&options[option].0)).collect()
    }

    /// A dialogue for each distinct question that is worth a request.
    fn open(&self, questions: &[Question]) -> Result<Vec<Dialogue>, GuideError> {
        let mut dialogues: Vec<Dialogue> = Vec::new();
        for (index, question) in questions.iter().enumerate() {
            let is_repeat = dialogues.iter().any(|dialogue| questions[dialogue.question].view == question.view);
            if !is_repeat && self.is_worth_asking(question, dialogues.len()) {
                dialogues.push(self.begin(index, question, self.is_spot_check(dialogues.len()))?);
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

    /// Teaches the student the run's answer to `question`, unless it has learned from that already.
    fn teach(&mut self, question: &mut Question, scene: &Scene) {
        let Some(answer) = self.progress.memory.get_mut(&question.key).filter(|own| !own.is_taught) else { return };
        answer.is_taught = true;
        let Some(goal) = answer.goals.first() else { return };
        let mut options: Vec<String> = question.choice.options.iter().map(|(option, _)| option.clone()).collect();
        let position = options.iter().position(|option| option == goal).unwrap_or(options.len());
        if position == options.len() {
            options.push(goal.clone());
            question.choice = Choice::new(self.verifier.domain(), scene, &question.state, options);
        }
        self.progress.student.learn(&question.choice, position);
    }

    /// The goals for the scene at `index` of this call, from the run's answers or the student. `is_fresh` tells that
    /// the model has just given them.
    fn recall(&self, index: usize, question: &Question, is_fresh: bool, outage: bool) -> Advice {
        let own = self.progress.memory.get(&question.key);
        let judged = own.map(|answer| answer.judged).unwrap_or_default();
        let given = own.iter().flat_map(|answer| &answer.goals);
        let goals: Vec<String> = given.filter(|goal| self.accepts(question, goal)).cloned().collect();
        if !goals.is_empty() {
            let unranked = if is_fresh { Source::Model } else { Source::Cache };
            let source = if own.is_some_and(|answer| answer.ranked) { Source::Ranked } else { unranked };
            return Advice { goals, source, judged };
        }
        if let Some(goal) = self.only_option(question) {
            return Advice { goals: vec![goal.clone()], source: Source::Rules, judged };
        }
        let was_spared = self.budget_left() == 0 || (own.is_none() && !outage);
        let allowed = if was_spared { self.own_options(question) } else { Vec::new() };
        let seed = self.progress.counts.questions() + index as u64;
        let order = self.progress.student.opinion(&question.choice).draw(seed).into_iter();
        let drawn = order.filter(|option| allowed.contains(option)).take(self.config.goals);
        let goals: Vec<String> = drawn.map(|option| question.choice.options[option].0.clone()).collect();
        Advice { source: if goals.is_empty() { Source::None } else { Source::Student }, goals, judged }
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

    fn transcribe(&mut self, requests: u64, dialogue: Dialogue, question: &Question, advice: &Advice) {
        // Whether the model or its cache file answered depends on earlier runs, and the transcript must not.
        let source = if advice.source == Source::Cache { Source::Model } else { advice.source };
        if self.exchanges.len() == MOST_EXCHANGES {
            self.exchanges.pop_front();
        }
        let offer = |(option, (&student, (goal, _))): (usize, (&f32, &(String, u32)))| Offer {
            goal: goal.clone(),
            score: dialogue.scores.get(option).copied(),
            student,
        };
        let options = dialogue.expected.probabilities.iter().zip(&question.choice.options).enumerate();
        self.exchanges.push_back(Exchange {
            options: options.filter(|_| self.config.choose).map(offer).collect(),
            version: Exchange::VERSION,
            step: self.step,
            requests,
            rounds: dialogue.rounds,
            followed: advice.goals.clone(),
            source: source.name().into(),
        });
    }

    /// The goals for scenes that no mission decides.
    fn ask_about(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        let mut questions: Vec<Question> = scenes.iter().map(|scene| self.question(scene)).collect();
        let resting = self.progress.resting > 0 && self.fallback.is_some();
        let mut dialogues = if resting { Vec::new() } else { self.open(&questions)? };
        self.model.served = Usage::default();
        self.converse(&mut dialogues, &questions)?;
        self.progress.cost += self.model.served;
        self.count_rest(&dialogues);

        let mut requests = self.progress.counts.budget_used;
        let mut is_fresh = vec![false; scenes.len()];
        for dialogue in &dialogues {
            is_fresh[dialogue.question] = dialogue.is_fresh;
            self.conclude(dialogue, &questions[dialogue.question]);
        }
        questions.iter_mut().zip(scenes).for_each(|(question, scene)| self.teach(question, scene));
        let outage = resting || dialogues.iter().any(Dialogue::met_outage);
        let recall = |index: usize| self.recall(index, &questions[index], is_fresh[index], outage);
        let mut advice: Vec<Advice> = (0..scenes.len()).map(recall).collect();
        self.fall_back(scenes, &mut advice)?;

        for dialogue in dialogues.into_iter().filter(|dialogue| dialogue.requests() > 0) {
            requests += dialogue.requests();
            let index = dialogue.question;
            self.transcribe(requests, dialogue, &questions[index], &advice[index]);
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
        let Progress { spot_checks, agreed, cost, .. } = self.progress;
        let own = [
            ("spot_checks", spot_checks),
            ("student_agreed", agreed),
            ("budget_prompt_tokens", cost.prompt_tokens),
            ("budget_completion_tokens", cost.completion_tokens),
        ];
        counts.extend(own.map(|(name, count)| (name.into(), count as f64)));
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
