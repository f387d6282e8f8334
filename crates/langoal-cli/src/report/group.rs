//! Gathers the seeds of each setting, and takes means across them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use langoal::AgentKind;
use serde::Serialize;

use super::curve::Spread;
use super::label::{differing, labels};
use super::logs::Outcome;
use super::summary::{CAPTIONER, OWN_GUIDE, REWARDS, SHOWN_AS, Summary, TASK, UNKNOWN};
use crate::failure::Failure;

const LONGEST_LABEL: usize = 80;

/// Runs that differ only in their seed.
#[derive(Debug)]
pub struct Group {
    pub label: String,
    /// Never empty.
    pub runs: Vec<Summary>,
}

/// A way to score a run.
#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    /// All training episodes that ended within the budget.
    Pooled,
    /// The finished policy on fresh worlds.
    Final,
    /// The same, with the test-time techniques.
    TestTime,
}

/// An [`Outcome`] across seeds.
#[derive(Serialize)]
pub struct Scores {
    pub seeds: Vec<Option<u64>>,
    pub episodes: Spread,
    pub score: Option<Spread>,
    pub reward: Spread,
    pub length: Spread,
    pub reached_goal: Option<Spread>,
    pub success: BTreeMap<String, Spread>,
}

impl Protocol {
    pub fn outcome(self, run: &Summary) -> Option<&Outcome> {
        match self {
            Self::Pooled => run.pooled.as_ref(),
            Self::Final => Some(&run.evaluation.as_ref()?.plain),
            Self::TestTime => run.evaluation.as_ref()?.test_time.as_ref(),
        }
    }
}

/// As [`gather`], under `labels`: pairs of a group's own label or a path that holds runs, and the name to show.
pub fn gather_labelled(
    mut runs: Vec<Summary>,
    labels: &[String],
    warnings: &mut Vec<String>,
) -> Result<Vec<Group>, Failure> {
    let (pairs, []) = labels.as_chunks() else { return Err(Failure::input("each label needs a setting and a name")) };
    if pairs.iter().any(|[_, name]| name.trim().is_empty() || name.chars().count() > LONGEST_LABEL) {
        return Err(Failure::input(format!("a label must have 1 to {LONGEST_LABEL} characters")));
    }
    fill_in_tasks(&mut runs);
    // Paths may tell apart runs of the same settings and seed, so no run is dropped before it has its name.
    let unlabelled = gather(runs.clone(), &mut Vec::new());
    let keys: Vec<_> = runs.iter().map(Summary::setting_key).collect();
    for [which, name] in pairs {
        let group = unlabelled.iter().find(|group| group.label == *which).map(|group| group.runs[0].setting_key());
        let path = Path::new(which).canonicalize().ok().filter(|_| group.is_none());
        let is_inside =
            |run: &Summary| path.iter().any(|path| run.source.canonicalize().is_ok_and(|own| own.starts_with(path)));
        let mut named =
            runs.iter_mut().zip(&keys).filter(|(run, key)| group.as_ref() == Some(key) || is_inside(run)).peekable();
        if named.peek().is_none() {
            let known: Vec<_> = unlabelled.iter().map(|group| format!("{:?}", group.label)).collect();
            return Err(Failure::input(format!(
                "cannot label {which:?}: it is no path of these runs, and none of the settings {}",
                known.join(", ")
            )));
        }
        named.for_each(|(run, _)| _ = run.settings.insert(SHOWN_AS.into(), name.clone()));
    }
    Ok(gather(runs, warnings))
}

/// Sorts runs into groups, in the order in which they come.
fn gather(runs: Vec<Summary>, warnings: &mut Vec<String>) -> Vec<Group> {
    let mut places = BTreeMap::new();
    let mut groups: Vec<Vec<Summary>> = Vec::new();
    let mut seeds = BTreeMap::new();
    for run in runs {
        let place = *places.entry(run.setting_key()).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        match seeds.entry((place, run.seed_key())) {
            Entry::Vacant(seed) => {
                seed.insert(groups[place].len());
                groups[place].push(run);
            }
            // A seed counted twice would shrink the spread.
            Entry::Occupied(seed) => {
                let twin = &mut groups[place][*seed.get()];
                let ahead = (run.steps, run.evaluation.is_some()) > (twin.steps, twin.evaluation.is_some());
                let dropped = if ahead { std::mem::replace(twin, run) } else { run };
                warnings.push(format!("{} has the settings and seed of {} and was left out", dropped.name, twin.name));
            }
        }
    }
    groups.iter_mut().for_each(|runs| runs.sort_by_key(|run| run.seed));
    let labels = labels(&groups.iter().map(|runs| &runs[0]).collect::<Vec<_>>());
    labels.into_iter().zip(groups).map(|(label, runs)| Group { label, runs }).collect()
}

/// A run without a checkpoint has stored less of its task. It takes the rest from a seed beside it.
fn fill_in_tasks(runs: &mut [Summary]) {
    let place = |run: &Summary| {
        let mut settings = run.settings.clone();
        settings.retain(|key, _| key != TASK && key != "obs");
        (run.folder().to_owned(), settings)
    };
    let is_vague = |run: &Summary| run.setting("obs") == Some(UNKNOWN);
    if !runs.iter().any(is_vague) {
        return;
    }
    let mut known: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for run in runs.iter().filter(|run| !is_vague(run)) {
        known.entry(place(run)).or_default().insert(run.settings.clone());
    }
    for run in runs.iter_mut().filter(|run| is_vague(run)) {
        if let Some(candidates) = known.get(&place(run))
            && let (Some(settings), 1) = (candidates.first(), candidates.len())
            && run.may_be_of(settings.get(TASK).map_or("", String::as_str))
        {
            run.settings = settings.clone();
        }
    }
}

/// The settings that are not the same in all groups that have any.
pub fn differing_settings(groups: &[Group]) -> Vec<&str> {
    differing(&groups.iter().map(|group| &group.runs[0]).filter(|run| !run.is_bare()).collect::<Vec<_>>())
}

/// The conditions that all groups share, and each group's others.
pub fn conditions(groups: &[Group]) -> (String, Vec<String>) {
    let all: Vec<_> = groups.iter().map(Group::conditions).collect();
    let joined = |parts: &Vec<String>, shared: bool| {
        let parts = parts.iter().filter(|part| all.iter().all(|other| other.contains(part)) == shared);
        parts.cloned().collect::<Vec<_>>().join(" · ")
    };
    (
        all.first().map(|parts| joined(parts, true)).unwrap_or_default(),
        all.iter().map(|parts| joined(parts, false)).collect(),
    )
}

impl Group {
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.runs[0].setting(key)
    }

    pub fn budget(&self) -> u64 {
        self.runs[0].budget
    }

    /// Whether the means are of complete runs.
    pub fn complete(&self) -> bool {
        self.runs.iter().any(|run| run.complete)
    }

    /// The runs in the means: the complete ones, or all while none is complete.
    pub fn counted(&self) -> impl Iterator<Item = &Summary> {
        let complete = self.complete();
        self.runs.iter().filter(move |run| run.complete == complete)
    }

    /// The label, flagged if the figures are of incomplete runs.
    pub fn title(&self) -> String {
        format!("{}{}", self.label, if self.complete() { "" } else { " (incomplete)" })
    }

    pub fn spread(&self, figure: impl Fn(&Summary) -> Option<f64>) -> Option<Spread> {
        Spread::of(self.counted().filter_map(figure))
    }

    pub fn scores(&self, protocol: Protocol) -> Option<Scores> {
        let over = |figure: &dyn Fn(&Outcome) -> Option<f64>| self.spread(|run| figure(protocol.outcome(run)?));
        let names = self.counted().filter_map(|run| protocol.outcome(run)).flat_map(|outcome| outcome.success.keys());
        let success = |name: &String| Some((name.clone(), over(&|outcome| outcome.success.get(name).copied())?));
        Some(Scores {
            seeds: self.counted().filter(|run| protocol.outcome(run).is_some()).map(|run| run.seed).collect(),
            episodes: over(&|outcome| Some(outcome.episodes as f64))?,
            score: over(&|outcome| outcome.score),
            reward: over(&|outcome| Some(outcome.reward))?,
            length: over(&|outcome| Some(outcome.length))?,
            reached_goal: over(&|outcome| outcome.reached_goal),
            success: names.collect::<BTreeSet<_>>().into_iter().filter_map(success).collect(),
        })
    }

    /// A curve across seeds, by step.
    pub fn curve(&self, key: &str) -> Vec<(u64, Spread)> {
        let mut values: BTreeMap<u64, Vec<f64>> = BTreeMap::new();
        for (step, value) in self.counted().filter_map(|run| run.curves.get(key)).flat_map(|c| c.points(self.budget()))
        {
            values.entry(step).or_default().push(value);
        }
        values.into_iter().filter_map(|(step, values)| Some((step, Spread::of(values)?))).collect()
    }

    /// One of the guide's counters at the end of training.
    pub fn guide_total(&self, counter: &str) -> Option<Spread> {
        self.spread(|run| run.guide.get(counter).copied())
    }

    /// One of the guide's counters as a share of another.
    pub fn guide_rate(&self, counter: &str, of: &str) -> Option<Spread> {
        self.spread(|run| Some(run.guide.get(counter)? / run.guide.get(of).filter(|count| **count > 0.0)?))
    }

    /// Whether one of the guide's counters ever moved.
    pub fn has_counted(&self, counter: &str) -> bool {
        self.guide_total(counter).is_some_and(|total| total.mean > 0.0)
    }

    pub fn observation(&self) -> String {
        match (self.setting("obs"), self.setting("textures")) {
            (Some("pixels"), None) => "pixels (own tiles)".into(),
            (Some("pixels"), Some(folder)) => format!("pixels ({folder})"),
            (Some(other), _) => other.into(),
            (None, _) => UNKNOWN.into(),
        }
    }

    pub fn task(&self) -> &str {
        self.setting(TASK).unwrap_or("Crafter")
    }

    /// The kind of guide, if the agent uses one.
    fn guide_kind(&self) -> Option<&str> {
        let guided =
            self.has_counted("questions") || self.setting("agent")?.parse().ok().is_none_or(AgentKind::is_guided);
        self.runs[0].guide_kind().filter(|_| guided)
    }

    pub fn guide(&self) -> String {
        let source = match self.guide_kind() {
            None if self.setting("agent").is_none() => return UNKNOWN.into(),
            None => return "none".into(),
            Some("rules") if self.task() == UNKNOWN => return UNKNOWN.into(),
            Some(OWN_GUIDE) => return "the task's own".into(),
            Some(kind @ ("local" | "openai")) => {
                format!("{kind} {}", self.setting("guide.model").unwrap_or("(the default model)"))
            }
            Some(kind) => format!("{kind} (not an LLM)"),
        };
        let fallback = if self.has_counted("source_fallback") { ", at times rules" } else { "" };
        source + fallback + if self.setting("guide.verify") == Some("false") { ", unverified" } else { "" }
    }

    /// Whether the test-time techniques left every run's results just as they were.
    pub fn ignores_techniques(&self) -> bool {
        let mut results = self.counted().filter_map(|run| run.evaluation.as_ref()).peekable();
        results.peek().is_some() && results.all(|result| result.test_time.as_ref() == Some(&result.plain))
    }

    /// The user's own functions that it was trained with.
    pub fn functions(&self) -> Vec<String> {
        let rewards = self.setting(REWARDS).map(|names| format!("the intrinsic reward {names}"));
        rewards.into_iter().chain(self.setting(CAPTIONER).map(|_| "a custom captioner".into())).collect()
    }

    /// What the agent or its guide was given besides observations and rewards.
    pub fn outside_knowledge(&self) -> Vec<String> {
        let is_crafter = self.setting(TASK).is_none();
        let is_active = |part: &str| is_crafter || self.runs.iter().flat_map(|run| &run.aids).any(|own| own == part);
        let guide = self.guide_kind();
        let source = self.setting("domain").unwrap_or("given");
        let has_planner =
            is_crafter && source == "given" && (guide == Some("rules") || self.has_counted("source_fallback"));
        let has_model = matches!(guide, Some("local" | "openai"));
        let has_rules = is_crafter || self.setting("domain.checksum").is_some();
        let has_verifier =
            has_rules && guide.is_some() && !(has_model && self.setting("guide.verify") == Some("false"));
        let has_tiles = self.setting("train.tile_codes").is_some_and(|codes| codes != "0");
        let is_on = |key| self.setting(key).is_some_and(|value| !["0", "false"].contains(&value));
        let is_shaped = guide.is_some()
            && is_active("shaping")
            && (is_on("grounding.item_reward") || is_on("grounding.vital_reward"));
        let has_world_model =
            self.setting("agent").is_some_and(|name| name.parse().is_ok_and(AgentKind::has_world_model));
        let has_deeds =
            is_crafter || self.runs.iter().any(|run| run.pooled.as_ref().is_some_and(|own| own.score.is_some()));
        let models_deeds = has_world_model && (is_on("replay.deed_share") || is_on("language.recall"));
        let given = [
            (has_planner, "a hand-tuned planner"),
            (has_model || is_on("language.hints"), "a language model"),
            (source != "learned" && (has_planner || has_verifier || is_shaped), "the recipes"),
            (guide.is_some(), if is_crafter { "the game's state" } else { "the task's scenes" }),
            (is_crafter && guide.is_none() && is_on("grounding.memory"), "the names of what is in view"),
            (
                guide.is_some() && is_on("grounding.action_prior") && is_active("action prior"),
                "a scripted action prior",
            ),
            (!is_crafter && is_active("missions"), "a scripted procedure for missions"),
            (has_deeds && (models_deeds || is_on("hindsight.prior")), "each step's achievements"),
            (guide.is_some() && is_on("hindsight.names") && is_active("named actions"), "the actions' names"),
            (is_on("hindsight.prior") && is_on("hindsight.mirror"), "that left and right are alike"),
            (is_shaped, "shaped rewards"),
            (self.setting("recordings").is_some(), "recorded play"),
            (has_tiles && self.setting("obs") == Some("pixels"), "the tile layout"),
        ];
        given.into_iter().filter(|own| own.0).map(|(_, what)| what.into()).chain(self.functions()).collect()
    }

    /// What a figure of this group must be read with.
    fn conditions(&self) -> Vec<String> {
        let run = &self.runs[0];
        let mut parts = Vec::from_iter(self.setting(TASK).map(|task| format!("task: {task}")));
        parts.extend(run.label().and(self.setting("agent")).map(|agent| format!("agent: {agent}")));
        if run.is_bare() {
            parts.push("observation and guide not recorded".into());
        } else {
            parts.extend([self.observation(), format!("guide: {}", self.guide())]);
        }
        parts.extend(self.functions().iter().map(|function| format!("with {function}")));
        let n = self.counted().count();
        parts.extend([format!("{} steps", run.steps_label()), format!("{n} seed{}", if n == 1 { "" } else { "s" })]);
        parts
    }
}
