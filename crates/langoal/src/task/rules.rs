//! The rules that a run begins with, from wherever its config says.

use plan_verify::{Domain, RuleBelief, Verifier};

use super::{Spec, Task};
use crate::config::{Config, DomainSource};
use crate::{Error, Result};

pub(crate) fn unlearnable(error: plan_verify::Error) -> Error {
    Error::Config(format!("the task's rules cannot be learned: {error}"))
}

impl Spec {
    /// The belief about the rules before any play. It holds only the names of the deeds and the actions.
    pub(crate) fn blank_belief(&self) -> Result<RuleBelief> {
        Error::require(!self.deeds.is_empty(), || {
            "rules are learned for deeds, and the environment names none".into()
        })?;
        RuleBelief::new("learned", &self.deeds, &self.action_names).map_err(unlearnable)
    }
}

impl Task {
    /// The rules of an untrained agent.
    pub(crate) fn first_rules(&self, spec: &Spec, config: &Config) -> Result<Option<Verifier>> {
        let domain = match &config.domain {
            _ if config.takes_task_rules() => return Ok(self.verifier.clone()),
            DomainSource::File(path) => Domain::load(path).map_err(|error| {
                let hint = if path.exists() { "" } else { "; it takes given, learned or a domain file" };
                Error::Config(format!("domain: {error}{hint}"))
            })?,
            _ => spec.blank_belief()?.settled().map_err(unlearnable)?.domain,
        };
        Ok(Some(Verifier::new(domain)))
    }

    /// The rules to build a guide with. A player with rules of its own gives it those.
    pub(super) fn rules_for_guide(&self, config: &Config) -> Result<Option<Verifier>> {
        if config.takes_task_rules() {
            return Ok(self.verifier.clone());
        }
        Ok(Some(Verifier::new(self.spec()?.blank_belief()?.settled().map_err(unlearnable)?.domain)))
    }

    /// The belief that training begins with: the blank one, with a language model's hints if the config asks for them.
    pub(crate) fn first_belief(&self, spec: &Spec, config: &Config) -> Result<RuleBelief> {
        let belief = spec.blank_belief()?;
        if !config.language.hints {
            return Ok(belief);
        }
        let guides = (self.guides)(Verifier::new(belief.settled().map_err(unlearnable)?.domain), config);
        Ok(belief.with_hints(&guides.hints(&config.guide, &config.open_device()?)?))
    }

    /// The synonyms of the task's domain without its rules, by which an agent that learns its own reads orders.
    pub(crate) fn wording(&self, spec: &Spec, config: &Config) -> Option<Domain> {
        let given = self.verifier.as_ref().filter(|_| config.learns_rules())?;
        spec.blank_belief().ok()?.settled().ok()?.domain.with_words_of(given.domain()).ok()
    }
}
