//! An agent on disk: `agent.json` and `weights.safetensors`.

use std::path::Path;
use std::sync::Arc;

use candle_core::{DType, Device};
use fused_nn::{Backend, NamedTensors, Params};
use grid_world::{Codebook, Terrain};
use lang_guide::Vocabulary;
use plan_verify::{Domain, Verifier};
use serde::{Deserialize, Serialize};

use super::{Agent, Architecture, Networks, RewardScale};
use crate::config::{Config, DomainSource, GroundingConfig};
use crate::hindsight::NamePrior;
use crate::knowledge::{Knowledge, Precedence, Skill, Things};
use crate::task::{FunctionNames, Spec, Task};
use crate::{Error, Result, files, migrate};

/// The version of `agent.json`.
const VERSION: u32 = 2;
pub(crate) const DESCRIPTION: &str = "agent.json";
pub(crate) const WEIGHTS: &str = "weights.safetensors";

/// `agent.json`: all of an agent but its weights.
#[derive(Serialize, Deserialize)]
pub(crate) struct Description {
    pub version: u32,
    pub config: Config,
    pub spec: Spec,
    #[serde(default)]
    pub task_name: Option<String>,
    pub architecture: Architecture,
    pub codebook: Option<Codebook>,
    pub vocabulary: Option<Vocabulary>,
    pub terrain: Option<Terrain>,
    #[serde(rename = "meanings")]
    pub skills: Vec<Skill>,
    /// The text of a domain file.
    pub domain: Option<String>,
    /// The same, with no rules: the synonyms of an agent that learns its own.
    #[serde(default)]
    pub wording: Option<String>,
    #[serde(default)]
    pub recorded_steps: u64,
    #[serde(default)]
    names: Option<NamePrior>,
    #[serde(default)]
    reward_scale: Option<RewardScale>,
    #[serde(default)]
    needs_masks: bool,
    #[serde(default)]
    missions_met: Vec<u32>,
    #[serde(default)]
    things: Things,
    #[serde(default)]
    precedence: Precedence,
    #[serde(default, skip_serializing_if = "FunctionNames::is_empty")]
    functions: FunctionNames,
}

impl Description {
    /// Reads the description in `folder`, of any released version.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(DESCRIPTION);
        Self::parse(files::read_json(&path, VERSION)?).map_err(|error| Error::damaged(&path, error))
    }

    fn parse(stored: serde_json::Value) -> serde_json::Result<Self> {
        serde_json::from_value(migrate::agent(stored))
    }

    /// The agent, with its parameters only counted.
    fn into_agent(self) -> Result<Agent> {
        let Self {
            mut config,
            spec,
            task_name,
            architecture,
            codebook,
            vocabulary,
            terrain,
            skills,
            domain,
            wording,
            recorded_steps,
            names,
            reward_scale,
            needs_masks,
            missions_met,
            things,
            precedence,
            functions,
            ..
        } = self;
        config.guide.url_is_stored = config.guide.url.is_some();
        config.validate()?;
        spec.check()?;
        let codebook_fits = match (&codebook, super::blank_codebook(&config, &spec)?) {
            (Some(own), Some(blank)) => own.fits(&blank),
            (own, blank) => own.is_none() && blank.is_none(),
        };
        let vocabulary_fits = vocabulary.as_ref().map(|own| own.fits(&spec.captions()));
        Error::require(codebook_fits && vocabulary_fits == config.agent.is_guided().then_some(true), || {
            "its codebook or vocabulary does not fit its settings".into()
        })?;
        let parse =
            |text: String| Domain::from_toml(&text).map_err(|error| Error::Config(format!("its domain: {error}")));
        let mut knowledge = Knowledge::new(&spec, vocabulary, domain.map(parse).transpose()?.map(Verifier::new));
        knowledge.wording = wording.map(parse).transpose()?.map(Arc::new);
        knowledge.things = things;
        knowledge.precedence = precedence;
        if let Some(terrain) = &terrain {
            knowledge = knowledge.with_stored(&spec, terrain.objects(), skills)?;
        }
        let networks = Arc::new(Networks::empty());
        let mut agent = Agent {
            config,
            spec,
            task_name,
            architecture,
            codebook,
            knowledge,
            grounding: None,
            networks,
            recorded_steps,
            names,
            reward_scale,
            needs_masks,
            missions_met,
            functions,
        };
        agent.grounding = agent.blank_grounding();
        Error::require(agent.grounding.is_some() == terrain.is_some(), || {
            "its terrain does not fit its settings".into()
        })?;
        if let (Some(grounding), Some(terrain)) = (&mut agent.grounding, terrain) {
            grounding.navigator = grounding.navigator.clone().with_terrain(terrain)?;
        }
        agent.with_params(Params::counting())
    }
}

fn first_not_finite(weights: &NamedTensors) -> candle_core::Result<Option<&String>> {
    for (name, tensor) in weights {
        if !tensor.sum_all()?.to_dtype(DType::F32)?.to_scalar::<f32>()?.is_finite() {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

impl Agent {
    /// Exports the agent to a folder, as `agent.json` and `weights.safetensors`.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        std::fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        self.files()?.iter().try_for_each(|(name, bytes)| files::write(&folder.join(name), bytes))
    }

    /// Loads the contents of the two files that [`save`](Self::save) wrote, such as ones built into a program.
    pub fn from_bytes(description: &[u8], weights: &[u8], device: &Device) -> Result<Self> {
        let description = files::parse_json(description, Path::new(DESCRIPTION), VERSION)?;
        let description =
            Description::parse(description).map_err(|error| Error::damaged(Path::new(DESCRIPTION), error))?;
        let weights = files::parse_tensors(weights, Path::new(WEIGHTS))?;
        Self::assemble(description, &weights, Path::new(""), Backend::for_device(device.clone()))
    }

    pub(crate) fn read(folder: &Path, backend: Backend) -> Result<Self> {
        let description = Description::read(folder)?;
        let path = folder.join(WEIGHTS);
        let weights = files::parse_tensors(&files::read(&path, files::MOST_STORED)?, &path)?;
        Self::assemble(description, &weights, folder, backend)
    }

    fn assemble(description: Description, weights: &NamedTensors, folder: &Path, backend: Backend) -> Result<Self> {
        // Counting first keeps a wrong size in the settings from being allocated.
        let counted = description.into_agent().map_err(|error| Error::damaged(&folder.join(DESCRIPTION), error))?;
        let path = folder.join(WEIGHTS);
        let wanted = counted.parameters();
        let found: usize = weights.values().map(|tensor| tensor.elem_count()).sum();
        if found != wanted {
            return Err(Error::damaged(&path, format!("it holds {found} parameters, and the agent has {wanted}")));
        }
        if let Some(name) = first_not_finite(weights).map_err(|error| Error::damaged(&path, error))? {
            return Err(Error::damaged(&path, format!("{name} holds NaN or an infinity")));
        }
        let agent = counted.with_params(Params::new(0, backend))?;
        agent.networks.params.load(weights).map_err(|error| match error {
            fused_nn::Error::Missing(_) | fused_nn::Error::Shape { .. } => Error::damaged(&path, error),
            of_the_device => of_the_device.into(),
        })?;
        Ok(agent)
    }

    /// This stored agent under `config`, which may differ only in keys that a run can change, and under the rules
    /// of `task`, which its guide has too.
    pub(crate) fn reconfigured(mut self, task: &Task, config: &Config) -> Result<Self> {
        // config.toml may have been edited since, and weights mean nothing under other sizes.
        self.config.allows(config)?;
        self.spec.require_same(task.spec()?)?;
        // An agent from before its task had a domain can use that for orders, unless its inputs would change.
        let takes_rules = self.domain().is_some() || config.grounding == GroundingConfig::default();
        if let Some(rules) = task.verifier.clone().filter(|_| takes_rules && config.takes_task_rules()) {
            self.knowledge.set_rules(&self.spec, rules);
        }
        Ok(Self { config: config.clone(), ..self })
    }

    /// As [`reconfigured`](Self::reconfigured), to be trained further. The task's name, domain and functions must be
    /// the same.
    pub(crate) fn resumed(mut self, task: &Task, config: &Config) -> Result<Self> {
        if let (Some(was), Some(now)) = (&self.task_name, &task.name) {
            Error::require(was == now, || {
                format!("the run was trained on the task {was:?}, not on {now:?}; train in another folder")
            })?;
        }
        self.functions.require_same(&task.function_names()?)?;
        // The agent holds a copy of its domain file, so the file itself may be gone.
        let is_fixed = config.takes_task_rules() || matches!(&config.domain, DomainSource::File(path) if path.exists());
        let rules = if is_fixed { task.first_rules(&self.spec, config)? } else { None };
        if let (Some(was), Some(now)) = (self.domain(), &rules)
            && let Some(part) = was.first_difference(now.domain())
        {
            return Err(Error::Config(format!(
                "a run that has begun cannot change its domain, and this one differs in {part}; train in another \
                 folder, or use the domain that the checkpoint's {DESCRIPTION} holds"
            )));
        }
        self.task_name = self.task_name.or_else(|| task.name.clone());
        self.reconfigured(task, config)
    }

    /// The name and content of each file. An agent that has diverged is refused.
    pub(crate) fn files(&self) -> Result<[(&'static str, Vec<u8>); 2]> {
        let weights = self.networks.params.tensors();
        if let Some(name) = first_not_finite(&weights)? {
            return Err(Error::Diverged(name.clone()));
        }
        let description = Description {
            version: VERSION,
            config: self.config.without_secrets(),
            spec: self.spec.clone(),
            task_name: self.task_name.clone(),
            architecture: self.architecture,
            codebook: self.codebook.clone(),
            vocabulary: self.vocabulary().cloned(),
            terrain: self.grounding.as_ref().map(|grounding| grounding.navigator.terrain().clone()),
            skills: self.knowledge.skills.clone(),
            domain: self.domain().map(Domain::to_toml),
            wording: self.knowledge.wording.as_deref().map(Domain::to_toml),
            recorded_steps: self.recorded_steps,
            names: self.names.clone(),
            reward_scale: self.reward_scale.clone(),
            needs_masks: self.needs_masks,
            missions_met: self.missions_met.clone(),
            things: self.knowledge.things.clone(),
            precedence: self.knowledge.precedence.clone(),
            functions: self.functions.clone(),
        };
        Ok([(WEIGHTS, files::tensor_bytes(&weights)?), (DESCRIPTION, files::json(&description)?)])
    }
}
