//! Names groups by what differs between them. Each group is given as one of its runs.

use std::collections::{BTreeMap, BTreeSet};

use langoal::Config;

use super::group::Group;
use super::method::method;
use super::summary::{CAPTIONER, LABEL, REWARDS, SHOWN_AS, Summary, TASK};

/// These settings change many others with them, so they are named first and the others only if still needed.
const LEADING: [&str; 13] = [
    "agent",
    LABEL,
    TASK,
    REWARDS,
    CAPTIONER,
    "preset",
    "obs",
    "textures",
    "domain",
    "guide.kind",
    "guide.model",
    "steps",
    "recordings",
];
/// More differences than this do not make a readable label.
const MAX_NAMED: usize = 2;
/// A longer label gives way to its folder's name, and in a legend loses its middle.
const LONGEST: usize = 40;

/// The keys whose values are not the same in all of `groups`.
pub fn differing<'a>(groups: &[&'a Summary]) -> Vec<&'a str> {
    let keys: BTreeSet<&str> = groups
        .iter()
        .flat_map(|group| group.settings.keys())
        .map(String::as_str)
        .filter(|&key| key != SHOWN_AS)
        .collect();
    keys.into_iter().filter(|key| groups.iter().any(|group| group.setting(key) != groups[0].setting(key))).collect()
}

/// For each group its user's label or else its agent and any other rules of the game, and then whatever tells it from
/// the others that begin so.
pub fn labels(groups: &[&Summary]) -> Vec<String> {
    let first_parts = |group: &&Summary| match (group.label(), group.setting("agent")) {
        (Some(label), _) => vec![label.into()],
        (None, Some(agent)) => {
            [agent.into()].into_iter().chain(group.setting("game").map(Config::game_label)).collect()
        }
        _ => vec![Some(method(&group.name)).filter(|name| !name.is_empty()).unwrap_or_else(|| group.name.clone())],
    };
    let first: Vec<Vec<String>> = groups.iter().map(first_parts).collect();
    let mut labels = Labels { groups, parts: first.clone() };
    let is_named = |&index: &usize| groups[index].setting("agent").or(groups[index].label()).is_some();
    for namesakes in partition((0..groups.len()).filter(is_named).collect(), |index| &first[index]) {
        for rivals in labels.tell_apart(namesakes.clone(), &LEADING) {
            labels.name_the_rest(rivals);
        }
        let longest =
            |labels: &Labels| namesakes.iter().map(|&index| labels.parts[index].join(", ").chars().count()).max();
        let has_own_folders = partition(namesakes.clone(), |index| groups[index].folder()).len() == namesakes.len();
        if longest(&labels) > Some(LONGEST) && has_own_folders && namesakes.len() > 1 {
            let mut by_folder = Labels { groups, parts: labels.parts.clone() };
            namesakes.iter().for_each(|&index| by_folder.parts[index].clone_from(&first[index]));
            by_folder.name_by_folder(namesakes.clone());
            if longest(&by_folder) < longest(&labels) {
                labels = by_folder;
            }
        }
    }
    labels.parts.into_iter().map(|parts| parts.join(", ")).collect()
}

/// The groups' titles for a legend. A long one that the user did not choose loses its middle, unless that tells it apart.
pub fn legends(groups: &[Group]) -> Vec<String> {
    let cut = |group: &Group| {
        let title: Vec<char> = group.title().chars().collect();
        if title.len() <= LONGEST || group.runs[0].label().is_some() {
            return group.title();
        }
        title[..LONGEST / 2].iter().chain(&['…']).chain(&title[title.len() + 1 - LONGEST / 2..]).collect()
    };
    let short: Vec<String> = groups.iter().map(cut).collect();
    let is_clear = |own: &String| short.iter().filter(|&other| other == own).count() == 1;
    short.iter().zip(groups).map(|(own, group)| if is_clear(own) { own.clone() } else { group.title() }).collect()
}

/// The groups' labels so far. Rivals are the indices of groups whose labels are still the same.
struct Labels<'a> {
    groups: &'a [&'a Summary],
    parts: Vec<Vec<String>>,
}

impl Labels<'_> {
    /// Names each of `keys` in turn where it splits a set of rivals, and returns the sets that are left.
    fn tell_apart(&mut self, rivals: Vec<usize>, keys: &[&str]) -> Vec<Vec<usize>> {
        let mut sets = vec![rivals];
        for key in keys {
            let mut smaller = Vec::new();
            for rivals in sets {
                let by_value = partition(rivals, |index| self.groups[index].setting(key));
                if by_value.len() > 1 {
                    for &index in by_value.iter().flatten() {
                        self.parts[index].push(describe(self.groups[index], key));
                    }
                }
                smaller.extend(by_value);
            }
            sets = smaller;
        }
        sets
    }

    fn name_the_rest(&mut self, rivals: Vec<usize>) {
        let groups = self.groups;
        let keys = differing(&rivals.iter().map(|&index| groups[index]).collect::<Vec<_>>());
        let folders: BTreeSet<_> = rivals.iter().map(|&index| groups[index].folder()).collect();
        if keys.len() <= MAX_NAMED {
            for index in rivals {
                self.parts[index].extend(keys.iter().map(|key| describe(groups[index], key)));
            }
        } else if folders.len() == rivals.len() {
            self.name_by_folder(rivals);
        } else {
            for index in self.tell_apart(rivals, &keys).into_iter().flatten() {
                self.parts[index].push("…".into());
            }
        }
    }

    /// A sweep calls a setting's folder `<agent>_<variant>`.
    fn name_by_folder(&mut self, rivals: Vec<usize>) {
        let groups = self.groups;
        let own_folder = |index: usize| groups[index].folder().rsplit('/').next().unwrap_or_default();
        for namesakes in partition(rivals, own_folder) {
            for &index in &namesakes {
                let agent = groups[index].setting("agent").unwrap_or_default();
                let folder = own_folder(index);
                let variant = folder.strip_prefix(agent).and_then(|rest| rest.strip_prefix('_')).unwrap_or(folder);
                self.parts[index].extend((variant != agent).then(|| variant.to_owned()));
                self.parts[index].extend((namesakes.len() > 1).then(|| format!("in {}", groups[index].folder())));
            }
        }
    }
}

/// The sets of indices that share a key.
fn partition<K: Ord>(indices: Vec<usize>, key: impl Fn(usize) -> K) -> Vec<Vec<usize>> {
    let mut sets: BTreeMap<K, Vec<usize>> = BTreeMap::new();
    for index in indices {
        sets.entry(key(index)).or_default().push(index);
    }
    sets.into_values().collect()
}

fn describe(group: &Summary, key: &str) -> String {
    match (key, group.setting(key)) {
        ("steps" | "recordings", _) => format!("{} steps", group.steps_label()),
        ("agent", Some(agent)) => agent.into(),
        (LABEL, label) => label.unwrap_or("unlabelled").into(),
        (REWARDS, names) => names.map_or("no bonus".into(), |names| format!("with {names}")),
        (CAPTIONER, own) => format!("{} captions", own.unwrap_or("built-in")),
        (TASK, task) => task.map_or("Crafter".into(), |task| format!("task {task}")),
        ("textures", None) => "own tiles".into(),
        ("obs" | "guide.model", Some(value)) => value.into(),
        ("guide.kind", Some(kind)) => format!("{} guide", group.guide_kind().unwrap_or(kind)),
        (_, Some(value)) => format!("{key}={value}"),
        (_, None) => format!("no {key}"),
    }
}

/// `1M` or `250k` where that is exact.
pub fn short_count(count: u64) -> String {
    match count {
        1_000_000.. if count.is_multiple_of(10_000) => format!("{}M", count as f64 / 1e6),
        1_000..1_000_000 if count.is_multiple_of(100) => format!("{}k", count as f64 / 1e3),
        _ => count.to_string(),
    }
}
