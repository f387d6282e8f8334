//! Names groups by what differs between them. Each group is given as one of its runs.

use std::collections::BTreeSet;

use super::summary::Summary;

/// These settings change many others with them, so they are named first and the others only if still needed.
const LEADING: [&str; 6] = ["preset", "obs", "textures", "guide.kind", "guide.model", "steps"];
/// More differences than this do not make a readable label.
const MAX_NAMED: usize = 2;

/// The keys whose values are not the same in all of `groups`.
pub fn differing<'a>(groups: &[&'a Summary]) -> Vec<&'a str> {
    let keys: BTreeSet<&str> = groups.iter().flat_map(|group| group.settings.keys()).map(String::as_str).collect();
    keys.into_iter().filter(|key| groups.iter().any(|group| group.setting(key) != groups[0].setting(key))).collect()
}

/// The agent, then whatever tells `group` from the others with that agent.
pub fn label(group: &Summary, all: &[&Summary]) -> String {
    let Some(agent) = group.setting("agent") else {
        return if group.folder().is_empty() { group.name.clone() } else { group.folder().into() };
    };
    let mut parts = vec![agent.to_owned()];
    let mut rivals: Vec<_> = all.iter().copied().filter(|other| other.setting("agent") == Some(agent)).collect();
    for key in LEADING {
        let before = rivals.len();
        rivals.retain(|other| other.setting(key) == group.setting(key));
        parts.extend((rivals.len() < before).then(|| describe(group, key)));
    }
    let keys = differing(&rivals);
    let folders: BTreeSet<_> = rivals.iter().map(|other| other.folder()).collect();
    if keys.len() <= MAX_NAMED {
        parts.extend(keys.iter().map(|key| describe(group, key)));
    } else if folders.len() == rivals.len() {
        // A sweep calls the folder `<agent>_<variant>`.
        let folder = group.folder().rsplit('/').next().unwrap_or_default();
        let variant = folder.strip_prefix(agent).and_then(|rest| rest.strip_prefix('_')).unwrap_or(folder);
        parts.extend((variant != agent).then(|| variant.to_owned()));
        if rivals.iter().filter(|other| other.folder().rsplit('/').next() == Some(folder)).count() > 1 {
            parts.push(format!("in {}", group.folder()));
        }
    } else {
        for key in keys {
            let before = rivals.len();
            rivals.retain(|other| other.setting(key) == group.setting(key));
            parts.extend((rivals.len() < before).then(|| describe(group, key)));
        }
        parts.push("…".into());
    }
    parts.join(", ")
}

fn describe(group: &Summary, key: &str) -> String {
    match (key, group.setting(key)) {
        ("steps", _) => format!("{} steps", short_count(group.budget)),
        ("textures", None) => "own tiles".into(),
        ("obs" | "guide.model", Some(value)) => value.into(),
        ("guide.kind", Some(kind)) => format!("{kind} guide"),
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
