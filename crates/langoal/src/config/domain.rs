//! Where a guided agent's rules come from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Where a guided agent's rules come from. As text it is `given`, `learned`, or the path of a domain file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
#[non_exhaustive]
pub enum DomainSource {
    /// The [task's own](crate::Task::with_domain).
    #[default]
    Given,
    /// The agent learns them in training, by a [`plan_verify::RuleBelief`].
    Learned,
    /// A domain file, in place of the task's.
    File(PathBuf),
}

impl From<String> for DomainSource {
    fn from(text: String) -> Self {
        match text.trim().to_lowercase().as_str() {
            "given" => Self::Given,
            "learned" => Self::Learned,
            _ => Self::File(text.into()),
        }
    }
}

impl From<DomainSource> for String {
    fn from(source: DomainSource) -> Self {
        match source {
            DomainSource::Given => "given".into(),
            DomainSource::Learned => "learned".into(),
            DomainSource::File(path) => path.display().to_string(),
        }
    }
}
