//! The task and the settings that `audit` and `prompt` are about.

use std::path::PathBuf;

use langoal::guide::{GuideBuilder, GuideConfig};
use langoal::{Settings, crafter};
use plan_verify::{Domain, Verifier};

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Subject {
    /// The task's domain: crafter, or a TOML or JSON file
    #[arg(long, value_name = "D", default_value = "crafter")]
    domain: PathBuf,
    /// A TOML file of settings, such as a run's config.toml, of which the guide's are used
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Any of the guide's keys, such as guide.exact=true
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Subject {
    /// The domain's file, unless the task is Crafter.
    pub fn file(&self) -> Option<&PathBuf> {
        Some(&self.domain).filter(|domain| !domain.as_os_str().eq_ignore_ascii_case("crafter"))
    }

    pub fn guides(&self) -> Result<GuideBuilder, Failure> {
        let Some(path) = self.file() else { return Ok(crafter::guides()) };
        Ok(GuideBuilder::new(Verifier::new(Domain::load(path).map_err(Failure::input)?)))
    }

    /// The guide's settings: those of `--config`, then `flags`, then `--set`.
    pub fn config(&self, flags: &[(&str, Option<String>)]) -> Result<GuideConfig, Failure> {
        // No agent plays, so the settings are checked as those of one that takes any number of goals.
        let defaults = Settings::new().with("agent", "llmv-age").with("guide.goals", 1);
        let mut settings = self.config.iter().try_fold(defaults, Settings::with_file)?;
        for (key, value) in flags {
            settings = value.iter().fold(settings, |settings, value| settings.with(&format!("guide.{key}"), value));
        }
        for text in &self.set {
            let is_guides = |(key, _): &(&str, &str)| key.trim().to_lowercase().starts_with("guide.");
            let Some((key, value)) = text.split_once('=').filter(is_guides) else {
                return Err(Failure::input(format!("--set takes guide.KEY=VALUE, not {text:?}")));
            };
            settings = settings.with(key, value);
        }
        Ok(settings.config()?.guide)
    }
}
