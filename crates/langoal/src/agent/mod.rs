//! An agent: its networks, and the tables that it has learned beside them.

mod architecture;
mod classifier;
mod memory;
mod networks;
mod reward_scale;
mod stored;
mod summary;
mod textures;
mod view;

use std::sync::Arc;

use fused_nn::{Backend, Inputs, Params};
use grid_world::{Codebook, Navigator, ViewOptions};
use lang_guide::{TextEncoder, Vocabulary};
use plan_verify::Domain;
use rssm::{Frame, Observation, Replay, ReplayShape, Space};

use crate::config::{AgentKind, Config};
use crate::grounded::Grounding;
use crate::guide::GuideKind;
use crate::hindsight::NamePrior;
use crate::knowledge::{Knowledge, Things};
use crate::task::{FunctionNames, Outcome, Spec, Task, TimeStep};
use crate::{Error, Result};
pub(crate) use architecture::{Architecture, ManagerKind, PolicyInput};
pub(crate) use classifier::Classifier;
pub(crate) use memory::GIB;
pub(crate) use networks::Networks;
use reward_scale::RewardScale;
pub(crate) use stored::{DESCRIPTION, Description, WEIGHTS};

/// A trained or training agent. Clones share the weights.
#[derive(Clone)]
pub struct Agent {
    pub(crate) config: Config,
    pub(crate) spec: Spec,
    pub(crate) task_name: Option<String>,
    pub(crate) architecture: Architecture,
    /// For an image that is made of tiles.
    pub(crate) codebook: Option<Codebook>,
    pub(crate) knowledge: Knowledge,
    /// For a grid world, if any of its inputs is on.
    pub(crate) grounding: Option<Grounding>,
    /// For a guided agent, if some of its actions are named like its goals.
    pub(crate) names: Option<NamePrior>,
    pub(crate) networks: Arc<Networks>,
    /// Without one, rewards are learned as they come.
    pub(crate) reward_scale: Option<RewardScale>,
    /// Training has met an action that was not allowed.
    pub(crate) needs_masks: bool,
    /// The checksums of the first two missions that training has met. With two, goals depend on the scene.
    pub(crate) missions_met: Vec<u32>,
    /// The steps of recorded play that its replay began with.
    pub(crate) recorded_steps: u64,
    pub(crate) functions: FunctionNames,
}

impl Agent {
    /// An untrained agent for `task`. A config that is too large for the machine is refused before it allocates.
    pub fn new(task: &Task, config: &Config) -> Result<Self> {
        config.validate()?;
        Self::with_encoder(task, config, task.encoder(config)?.as_deref())
    }

    pub(crate) fn with_encoder(task: &Task, config: &Config, encoder: Option<&dyn TextEncoder>) -> Result<Self> {
        let backend = config.backend()?;
        let counted = Self::counted(task, config, encoder)?;
        counted.refuse_if_too_large()?;
        counted.with_params(Params::new(config.seed, backend))
    }

    /// An untrained agent whose parameters are only counted.
    pub(crate) fn counted(task: &Task, config: &Config, encoder: Option<&dyn TextEncoder>) -> Result<Self> {
        let spec = task.spec()?;
        let codebook = blank_codebook(config, &spec)?;
        let functions = task.function_names()?;
        // Compressed embeddings keep only their cosines with the built-in captions.
        let compress = config.language.compress && !functions.captioner;
        let vocabulary = |encoder| Vocabulary::new(&spec.captions(), encoder, compress);
        let space = codebook.as_ref().map_or_else(|| spec.space.clone(), Codebook::space);
        let mut knowledge =
            Knowledge::new(&spec, encoder.map(vocabulary).transpose()?, task.first_rules(&spec, config)?);
        if config.learns_rules() {
            knowledge = knowledge.for_learning(&spec, task.wording(&spec, config));
        }
        if config.hindsight.prior > 0.0 {
            knowledge.things = Things::new(&spec.deeds, config.hindsight.things);
        }
        let names = encoder.filter(|_| config.hindsight.names > 0.0).map(|encoder| NamePrior::new(&spec, encoder));
        let mut agent = Self {
            config: config.clone(),
            task_name: task.name.clone(),
            architecture: Architecture::new(config, &spec, &space),
            codebook,
            knowledge,
            grounding: None,
            names: names.transpose()?.flatten(),
            reward_scale: Some(RewardScale::default()),
            needs_masks: false,
            missions_met: Vec::new(),
            networks: Arc::new(Networks::empty()),
            recorded_steps: 0,
            functions,
            spec,
        };
        Error::require(agent.domain().is_some() || agent.architecture.manager != ManagerKind::Skills, || {
            format!("the {} agent chooses among a domain's goals: give the task one with `with_domain`", config.agent)
        })?;
        agent.grounding = agent.blank_grounding();
        agent.architecture.mask_head = config.imagines() && !agent.spec.is_continuous() && task.has_masks()?;
        let takes_goals =
            matches!(config.guide.kind, GuideKind::Own | GuideKind::Random) || config.agent == AgentKind::LangoalSkills;
        Error::require(!(agent.follows_missions() && takes_goals), || {
            "on a grid with named cells, goals come from the mission: use the guide nearest, local or openai, and no skill manager".into()
        })?;
        Error::require(!agent.functions.captioner || config.agent.is_guided(), || {
            format!("a captioner needs a guided agent, and the {} agent has no goals to compare with", config.agent)
        })?;
        Error::require(!(agent.functions.captioner && agent.follows_missions()), || {
            "on a grid with named cells, a goal is about one thing, which no caption tells: leave the captioner out"
                .into()
        })?;
        agent.with_params(Params::counting())
    }

    /// This agent with new networks in `params`.
    fn with_params(self, params: Params) -> Result<Self> {
        Ok(Self { networks: Arc::new(Networks::new(&self, params)?), ..self })
    }

    /// Networks of their own, with this agent's weights as they are now.
    pub(crate) fn copy_networks(&self) -> Result<Arc<Networks>> {
        let copy = Networks::new(self, Params::new(0, self.backend().clone()))?;
        copy.params.load(&self.networks.params.tensors())?;
        Ok(Arc::new(copy))
    }

    /// The grounding that the config asks for and the environment allows, before anything is learned.
    fn blank_grounding(&self) -> Option<Grounding> {
        let Config { grounding, agent, .. } = &self.config;
        let guided = agent.is_guided();
        let mut options = ViewOptions::default();
        options.turn = grounding.turn;
        options.pointer = grounding.pointer && guided && self.domain().is_some();
        options.paths = grounding.memory;
        let is_wanted = options.turn || options.pointer || options.paths || (grounding.action_prior > 0.0 && guided);
        let reads_ids = self.architecture.policy_input != PolicyInput::Latents;
        if !is_wanted || !reads_ids || *agent == AgentKind::Random || self.spec.is_continuous() {
            return None;
        }
        let illegible = self.codebook.as_ref().map(|_| Codebook::UNKNOWN);
        let navigator = Navigator::new(&self.space(), &self.spec.action_names, &self.knowledge.objects, illegible)?
            .with_conventions(self.spec.conventions);
        let navigator = navigator.with_cells(&self.spec.cells);
        let navigator = if options.pointer || options.paths { navigator } else { navigator.without_paths() };
        let prior_actions = (grounding.action_prior > 0.0 && guided).then_some(self.spec.actions);
        // Without a heading or named moves, nothing tells which way the view has scrolled.
        navigator.can_follow().then_some(Grounding { navigator, options, prior_actions })
    }

    /// The settings that it was trained with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The environment that it is for.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The [name](Task::with_name) of the task that it was trained on.
    pub fn task_name(&self) -> Option<&str> {
        self.task_name.as_deref()
    }

    /// The number of its parameters.
    pub fn parameters(&self) -> usize {
        self.networks.params.count()
    }

    /// The captions and the goals that a guided agent has met.
    pub fn vocabulary(&self) -> Option<&Vocabulary> {
        self.knowledge.vocabulary.as_ref()
    }

    /// The rules that it believes: those that it was given, or those that it has learned so far.
    pub fn domain(&self) -> Option<&Domain> {
        self.knowledge.domain()
    }

    /// Whether it is guided, and can [play on its own](crate::Player::on_its_own).
    pub fn can_play_alone(&self) -> bool {
        self.architecture.goal_head || self.reads_own_scenes()
    }

    /// Whether its goals come from its v head when it plays on its own, and not from the scenes that it reads.
    pub(crate) fn expects_goals(&self) -> bool {
        self.architecture.goal_head && !(self.config.grounding.pointer && self.reads_own_scenes())
    }

    /// Whether it has learned to read a scene from its grid.
    pub fn reads_own_scenes(&self) -> bool {
        self.architecture.recall && self.grounding.as_ref().is_some_and(|grounding| grounding.navigator.reads_counts())
    }

    /// An empty replay of the configured sizes, or `None` for an agent without a world model.
    pub fn replay(&self) -> Result<Option<Replay>> {
        let Config { train, replay, .. } = &self.config;
        let shape = ReplayShape::new(train.envs, train.rollout, train.batch, train.length);
        Ok(self.networks.model.as_ref().map(|model| Replay::new(replay, shape, model)).transpose()?)
    }

    pub(crate) fn backend(&self) -> &Backend {
        self.networks.params.backend()
    }

    /// The observations as the networks get them.
    pub(crate) fn space(&self) -> Space {
        self.codebook.as_ref().map_or_else(|| self.spec.space.clone(), Codebook::space)
    }

    /// Learns what needs no gradient from a training step of the environment `row`.
    pub(crate) fn take_note(&mut self, row: usize, step: &TimeStep) {
        let outcome = step.outcome.as_ref();
        let intrinsic = f64::from(step.intrinsic.iter().sum::<f32>());
        let learned = outcome.map(|own| Outcome::new(own.reward + intrinsic, own.terminated));
        self.reward_scale.iter_mut().for_each(|seen| seen.observe(row, learned.as_ref(), &self.config));
        self.knowledge.things.observe(row, step);
        self.knowledge.precedence.observe(row, outcome);
        self.needs_masks |= step.allowed.as_ref().is_some_and(|mask| mask.contains(&true) && mask.contains(&false));
        if let Some(scene) = step.scene.as_ref().filter(|_| outcome.is_none() && self.missions_met.len() < 2) {
            self.missions_met.push(crc32fast::hash(scene.mission.as_bytes()));
            self.missions_met.dedup();
        }
    }

    /// An offset and a scale: it learns from `(reward - offset) * scale` of the task's rewards.
    pub(crate) fn reward_units(&self) -> [f32; 2] {
        self.reward_scale.as_ref().map_or([0.0, 1.0], |seen| seen.units(&self.config))
    }

    /// A reward that a network has predicted, in the task's units.
    pub(crate) fn task_reward(&self, predicted: f32) -> f32 {
        let [offset, scale] = self.reward_units();
        predicted / scale + offset
    }

    /// Whether it learns from scenes which cells are its objects.
    pub(crate) fn names_cells(&self) -> bool {
        self.grounding.is_some() && !self.knowledge.objects.is_empty() && self.spec.cells.is_empty()
    }

    /// Whether its goals come from missions about things with attributes.
    pub(crate) fn follows_missions(&self) -> bool {
        !self.spec.cells.is_empty()
            && self.vocabulary().is_some()
            && self.domain().is_some()
            && self.grounding.is_some()
    }

    /// Whether training reads each step's scene.
    pub(crate) fn reads_scenes(&self) -> bool {
        self.vocabulary().is_some()
            || self.names_cells()
            || (self.networks.values.is_some() && self.config.hindsight.things > 0)
    }

    /// One row that a network predicted, in the environment's own fields.
    pub(crate) fn show(&self, inputs: &Inputs) -> Result<Observation> {
        let mut frame = Frame::from_inputs(inputs)?;
        if let Some(codebook) = &self.codebook {
            frame.image = codebook.draw(&std::mem::take(&mut frame.codes));
        }
        Ok(frame.unpack(&self.spec.space))
    }
}

fn blank_codebook(config: &Config, spec: &Spec) -> Result<Option<Codebook>> {
    let tiling = spec.tiling.filter(|_| config.train.tile_codes > 0 && config.agent != AgentKind::Random);
    let codebook = tiling.map(|tiling| Codebook::new(tiling, &spec.space, config.train.tile_codes)).transpose()?;
    // An agent that learns to follow goals must find out what "at least one" of an item allows.
    let learns_goals = config.hindsight.prior + config.hindsight.names > 0.0;
    Ok(codebook.map(|own| if learns_goals { own.with_ordered_gauges() } else { own }))
}
