//! `identity.json`: what tells a run from others that have the same settings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use plan_verify::Domain;
use serde::{Deserialize, Serialize};

use super::folder::IDENTITY;
use crate::agent::Agent;
use crate::config::Config;
use crate::task::{FunctionNames, Spec, Task};
use crate::{Error, Result, files};

const VERSION: u32 = 1;
const LONGEST_LABEL: usize = 80;

/// What tells a run from others that have the same settings, and the same name for their task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// The user's name for the run's setting, of up to 80 characters.
    pub label: Option<String>,
    /// The arguments that the environment was made with, if they are known. They must hold no secret.
    pub arguments: Option<BTreeMap<String, String>>,
    /// The user's functions that the run trains with. They are taken from its task.
    #[serde(default, skip_serializing_if = "FunctionNames::is_empty")]
    pub functions: FunctionNames,
    /// The rules that the agent was given, as the text of a domain file.
    domain: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    identity: Identity,
}

/// Learned rules are a result, and Crafter's own follow from the settings.
fn settings_leave_rules_open(config: &Config, spec: &Spec) -> bool {
    if config.takes_task_rules() { !spec.is_crafter() } else { !config.learns_rules() }
}

impl Identity {
    /// The identity to [open](crate::Run::open_as) a run with. What is `None` is kept as the run has it.
    pub fn new(label: Option<String>, arguments: Option<BTreeMap<String, String>>) -> Self {
        Self { label, arguments, ..Self::default() }
    }

    /// That of the run in `folder`. One that has stored none is known by the domain in its checkpoint.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self> {
        let path = folder.as_ref().join(IDENTITY);
        if path.exists() {
            return Ok(files::read_json::<Stored>(&path, VERSION)?.identity);
        }
        // Whatever plays the checkpoint names any damage to it.
        let agent = super::checkpoint::newest_description(folder.as_ref()).ok().flatten();
        let agent = agent.filter(|agent| settings_leave_rules_open(&agent.config, &agent.spec));
        Ok(Self { domain: agent.and_then(|agent| agent.domain), ..Self::default() })
    }

    /// The rules that the agent was given, unless they are Crafter's own.
    pub fn domain(&self) -> Result<Option<Domain>> {
        let domain = self.domain.as_deref().map(Domain::from_toml).transpose();
        domain.map_err(|error| Error::damaged(Path::new(IDENTITY), error))
    }

    /// Whether a new run on `task` would be given other rules than this one was.
    pub fn has_other_domain(&self, task: &Task, config: &Config) -> Result<bool> {
        let Some(was) = self.domain()? else { return Ok(false) };
        let rules = task.first_rules(&task.spec()?, config)?;
        Ok(rules.is_some_and(|now| was.first_difference(now.domain()).is_some()))
    }

    /// This identity with the rest of `stored`. It is refused if the two differ in anything that both have.
    pub(super) fn resuming(&self, stored: Self) -> Result<Self> {
        if let Some(label) = &self.label {
            Error::require(!label.trim().is_empty() && label.chars().count() <= LONGEST_LABEL, || {
                format!("a label must have 1 to {LONGEST_LABEL} characters")
            })?;
            if let Some(was) = stored.label.as_ref().filter(|was| *was != label) {
                let reason = format!("the run has the label {was:?}, not {label:?}; train in another folder");
                return Err(Error::Config(reason));
            }
        }
        if let (Some(was), Some(now)) = (&stored.arguments, &self.arguments) {
            let names: BTreeSet<_> = was.keys().chain(now.keys()).collect();
            let change = |name: &String| {
                let [was, now] = [was, now].map(|values| values.get(name).map_or("the default", String::as_str));
                (was != now).then(|| format!("{name} (was {was}, now {now})"))
            };
            let changes: Vec<_> = names.into_iter().filter_map(change).collect();
            Error::require(changes.is_empty(), || {
                format!(
                    "the run was trained on a task with another {}; train in another folder, or if the task is the \
                     same, remove `arguments` from the run's {IDENTITY}",
                    changes.join(", ")
                )
            })?;
        }
        Ok(Self::new(self.label.clone().or(stored.label), self.arguments.clone().or(stored.arguments)))
    }

    /// Writes the identity with the rules and the functions of `agent`. A run that its settings describe in full needs no file.
    pub(super) fn store(mut self, run: &Path, agent: &Agent) -> Result<()> {
        let domain = agent.domain().filter(|_| settings_leave_rules_open(agent.config(), agent.spec()));
        self.domain = domain.map(Domain::to_toml);
        self.functions = agent.functions.clone();
        let path = run.join(IDENTITY);
        if self == Self::default() && !path.exists() {
            return Ok(());
        }
        files::write(&path, &files::json(&Stored { version: VERSION, identity: self })?)
    }
}
