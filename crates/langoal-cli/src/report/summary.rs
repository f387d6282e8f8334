//! One run in a few kilobytes. Every table and plot is drawn from summaries alone, so saved ones redraw them exactly.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use crafter_env::Achievement;
use langoal::{Agent, Checkpoint, Device, Identity};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::curve::Curve;
use super::episodes::Episodes;
use super::logs::{Final, Metrics, Outcome, versioned};
use super::method::method;
use super::settings::{self, MACHINE_KEYS, count, plain};
use super::training::Training;
use crate::failure::Failure;
use crate::files::{FileError, read_lines};

/// The first field of a saved summary, which tells a file of them from a `stats.jsonl`.
pub const FORMAT: &str = "langoal-results";
const VERSION: u64 = 1;

/// The setting that a run has only if it is not known to be Crafter's. It gives the task's name and achievements.
pub const TASK: &str = "task";
/// The setting of a run that its user has labelled.
pub const LABEL: &str = "label";
/// The setting of a run that a report has given a name, which is shown in place of any [`LABEL`].
pub const SHOWN_AS: &str = "shown_as";
/// The settings of a run with intrinsic rewards, and with a captioner, of its user's.
pub const REWARDS: &str = "intrinsic_rewards";
pub const CAPTIONER: &str = "captioner";
/// The metric, and the setting that is made of it, of a run that also learned from recorded play.
pub const RECORDED: &str = "recorded_steps";
/// What stands for the name of a task that has stored none.
const NAMELESS: &str = "own";
pub const UNKNOWN: &str = "not recorded";
/// The `guide.kind` of a guide that a task makes for itself.
pub const OWN_GUIDE: &str = "own";

/// The settings, the budget, and for a bare run its method.
pub type SettingKey = (BTreeMap<String, String>, u64, Option<String>);
/// The seed, or else the name.
pub type SeedKey = Result<u64, String>;

/// All that a report needs of one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    format: String,
    version: u64,
    /// The end of the run's path, such as `langoal/seed-0`.
    pub name: String,
    pub seed: Option<u64>,
    /// The steps that the run was meant to take.
    pub budget: u64,
    /// The steps that it has taken.
    pub steps: u64,
    pub complete: bool,
    /// Its config, without the seed and the machine's keys. A bare `stats.jsonl` has at most a [`TASK`].
    pub settings: BTreeMap<String, String>,
    pub pooled: Option<Outcome>,
    /// The mean reward of the episodes that ended in the last tenth of their steps.
    pub late_reward: Option<f64>,
    #[serde(rename = "final")]
    pub evaluation: Option<Final>,
    /// The guide's counters at the end.
    pub guide: Metrics,
    pub curves: BTreeMap<String, Curve>,
    /// For a task other than Crafter, whose settings do not tell: the active parts of the grounding, and `named actions`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aids: Vec<String>,
    /// The file or folder that it was read from.
    #[serde(skip)]
    pub source: PathBuf,
}

impl Summary {
    /// A run of which only the episodes are known.
    pub fn of_episodes(episodes: &Episodes, name: String) -> Self {
        let own_task = episodes.achievements().filter(|names| !are_crafter_s(names));
        Self {
            format: FORMAT.into(),
            version: VERSION,
            name,
            seed: None,
            budget: episodes.budget,
            steps: episodes.steps(),
            complete: episodes.fill_budget(),
            settings: own_task.map(|names| (TASK.into(), task_name(None, names))).into_iter().collect(),
            pooled: episodes.pooled(),
            late_reward: episodes.late_reward(),
            evaluation: None,
            guide: Metrics::new(),
            curves: episodes.curves(),
            aids: Vec::new(),
            source: PathBuf::new(),
        }
    }

    /// Reads a file of episodes that comes with nothing else, as the reference's does.
    pub fn of_stats(stats: &Path, name: String, budget: u64, warnings: &mut Vec<String>) -> Result<Self, FileError> {
        Ok(Self::of_episodes(&read_episodes(stats, budget, warnings)?, name))
    }

    /// Reads the folder of a run that `train` wrote.
    pub fn of_run(run: &Path, name: String, warnings: &mut Vec<String>) -> Result<Self, Failure> {
        let mut settings = settings::read(run)?;
        let budget = settings.get("steps").and_then(count);
        let budget =
            budget.ok_or_else(|| FileError::invalid(&run.join("config.toml"), "expected a count in `steps`"))?;
        let episodes = read_episodes(&run.join("stats.jsonl"), budget, warnings)?;
        let mut summary = Self::of_episodes(&episodes, name);
        summary.seed = settings.remove("seed").as_ref().and_then(count);
        settings.retain(|key, _| key != "version" && !MACHINE_KEYS.contains(&key.as_str()));
        summary.settings =
            settings.into_iter().map(|(key, value)| (key.clone(), portable(&key, plain(&value)))).collect();
        summary.describe_task(run, &episodes);
        summary.identify(Identity::read(run)?)?;
        // One from before the budget was raised says nothing about this run's end.
        summary.evaluation = Final::read(run)?.filter(|result| result.step >= budget);

        let metrics = run.join("metrics.jsonl");
        if metrics.exists() {
            let training = Training::read(run, budget)?;
            warnings.extend(training.torn.map(|line| torn(&metrics, line)));
            // The episodes that parallel environments leave unfinished are not in stats.jsonl, so the log decides.
            summary.steps = summary.steps.max(training.step);
            summary.complete = training.step >= budget;
            summary.guide = training.guide;
            summary.settings.extend(training.recorded_steps.map(|steps| (RECORDED.into(), steps.to_string())));
            summary.curves.extend(training.curves.into_iter().filter(|(_, curve)| !curve.is_empty()));
            if let Some(pooled) = &mut summary.pooled {
                pooled.reached_goal = training.reached_goal;
            }
        }
        if let Some(result) = &summary.evaluation {
            summary.steps = summary.steps.max(result.step);
            summary.complete = true;
        }
        Ok(summary)
    }

    /// What tells the run from others with its config counts as settings too.
    fn identify(&mut self, identity: Identity) -> langoal::Result<()> {
        if let Some(domain) = identity.domain()? {
            let checksum = crc32fast::hash(domain.to_toml().as_bytes());
            self.settings.insert("domain.checksum".into(), format!("{checksum:08x}"));
        }
        self.settings.extend(identity.label.map(|label| (LABEL.into(), label)));
        let functions = identity.functions;
        self.settings.extend((!functions.rewards.is_empty()).then(|| (REWARDS.into(), functions.rewards.join(" + "))));
        self.settings.extend(functions.captioner.then(|| (CAPTIONER.into(), "custom".into())));
        self.settings.retain(|key, _| functions.captioner || key != "language.caption_threshold");
        let arguments = identity.arguments.into_iter().flatten();
        self.settings.extend(arguments.map(|(name, value)| (format!("{TASK}.{name}"), value)));
        Ok(())
    }

    /// Every config has keys that describe only Crafter. For another task they give way to what the run has stored.
    fn describe_task(&mut self, run: &Path, episodes: &Episodes) {
        // A run is reported without its checkpoints too, and `train` and `eval` name any damage to them.
        let (task, observation) = match (Checkpoint::task_of(run).ok().flatten(), episodes.achievements()) {
            (Some((_, spec)), _) if spec.is_crafter() => return,
            (Some((Some(name), spec)), _) if spec.deeds.is_empty() => (name, spec.describe_observation()),
            (Some((name, spec)), _) => (task_name(name.as_deref(), spec.deeds.clone()), spec.describe_observation()),
            (None, Some(names)) if are_crafter_s(&names) => return,
            (None, Some(names)) => (task_name(None, names), UNKNOWN.into()),
            (None, None) => (UNKNOWN.into(), UNKNOWN.into()),
        };
        if let Ok(agent) = Agent::load(run, &Device::Cpu) {
            let grounding = agent.describe_grounding();
            let active =
                grounding.split(';').take(1).flat_map(|parts| parts.split(", ")).filter(|&part| part != "none");
            let names = (!agent.spec().action_names.is_empty()).then_some("named actions");
            self.aids = active.chain(names).map(String::from).collect();
        }
        self.settings.insert(TASK.into(), task);
        self.settings.insert("obs".into(), observation);
    }

    /// Reads a file that [`Summary::save`] wrote.
    pub fn load(path: &Path) -> Result<Vec<Self>, FileError> {
        let mut summaries: Vec<Self> = Vec::new();
        if let Some(line) = read_lines(path, |line| versioned(line, VERSION).map(|summary| summaries.push(summary)))? {
            return Err(FileError::invalid(path, format!("the file is cut short in line {line}")));
        }
        for summary in &mut summaries {
            summary.name = name_without_secrets(&summary.name);
        }
        Ok(summaries)
    }

    /// One line of JSON for each run.
    pub fn save<'a>(summaries: impl Iterator<Item = &'a Self>) -> serde_json::Result<String> {
        summaries.map(|summary| Ok(serde_json::to_string(summary)? + "\n")).collect()
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    /// The name that its user has given it.
    pub fn label(&self) -> Option<&str> {
        self.setting(SHOWN_AS).or(self.setting(LABEL))
    }

    /// The budget in short, with any recorded play, as in `1M + 3000 recorded`.
    pub fn steps_label(&self) -> String {
        let budget = super::label::short_count(self.budget);
        match self.setting("recordings") {
            None => budget,
            Some(_) => format!("{budget} + {} recorded", self.setting(RECORDED).unwrap_or("some")),
        }
    }

    /// Whether only the run's episodes are known.
    pub fn is_bare(&self) -> bool {
        self.setting("steps").is_none()
    }

    /// Whether the run is known to be of another task than Crafter.
    pub fn has_own_task(&self) -> bool {
        self.setting(TASK).is_some_and(|task| task != UNKNOWN)
    }

    /// Whether `task` may be this run's, of which only the achievements are known.
    pub fn may_be_of(&self, task: &str) -> bool {
        match self.setting(TASK).and_then(|own| own.strip_prefix(NAMELESS)) {
            Some(" (no achievements)") if !task.contains(" (") => true,
            Some(achievements) => task.ends_with(achievements),
            None => !self.has_own_task(),
        }
    }

    /// What `guide.kind` means for this run.
    pub fn guide_kind(&self) -> Option<&str> {
        self.setting("guide.kind").map(|kind| if kind == "rules" && self.has_own_task() { OWN_GUIDE } else { kind })
    }

    /// What is equal for the seeds of one setting, and for no other runs.
    pub fn setting_key(&self) -> SettingKey {
        (self.settings.clone(), self.budget, self.is_bare().then(|| method(&self.name)))
    }

    /// What tells a run from the other seeds of its setting.
    pub fn seed_key(&self) -> SeedKey {
        self.seed.ok_or_else(|| self.name.clone())
    }

    /// The part of the name that the run's siblings share.
    pub fn folder(&self) -> &str {
        self.name.rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}

pub fn read_episodes(stats: &Path, budget: u64, warnings: &mut Vec<String>) -> Result<Episodes, FileError> {
    let mut episodes = Episodes::new(budget);
    let torn_line = read_lines(stats, |record| episodes.add(record))?;
    warnings.extend(torn_line.map(|line| torn(stats, line)));
    Ok(episodes)
}

fn are_crafter_s(achievements: &[String]) -> bool {
    achievements.len() == Achievement::COUNT && achievements.iter().all(|name| Achievement::from_name(name).is_some())
}

fn task_name(name: Option<&str>, mut achievements: Vec<String>) -> String {
    const SHOWN: usize = 3;
    let name = name.unwrap_or(NAMELESS);
    achievements.sort();
    let list = achievements[..achievements.len().min(SHOWN)].join(", ");
    match achievements.len() {
        0 => format!("{name} (no achievements)"),
        1..=SHOWN => format!("{name} ({list})"),
        // The checksum keeps apart the tasks that differ only in the rest.
        count => format!(
            "{name} ({list} and {} more, {:08x})",
            count - SHOWN,
            crc32fast::hash(achievements.join("\n").as_bytes())
        ),
    }
}

fn torn(path: &Path, line: usize) -> String {
    format!("{}, line {line}: a record that is cut short was left out", path.display())
}

/// Version 0.1.0 named a sweep's folders after whole URLs, with `-` for every sign. This keeps only their checksums.
pub fn name_without_secrets(name: &str) -> String {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)(guide\.url=)[^/\\\s]*_([0-9a-f]{8})\b").expect("the pattern is valid"));
    URL.replace_all(name, "$1$2").into_owned()
}

/// The last `parts` names in a path, joined by slashes on every system.
pub fn tail(path: &Path, parts: usize) -> String {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    let names: Vec<_> = names.map(|part| part.as_os_str().to_string_lossy()).collect();
    names[names.len().saturating_sub(parts)..].join("/")
}

/// Reports get published, so a URL loses its secrets, and an absolute path all but its last two names.
fn portable(key: &str, value: String) -> String {
    if settings::is_url(key, &value) {
        lang_guide::url_without_secrets(&value)
    } else if Path::new(&value).is_absolute() {
        tail(Path::new(&value), 2)
    } else {
        value
    }
}
