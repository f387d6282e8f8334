//! Tells from a path which method a run without a config belongs to: the path, less its seed and its time stamp.

use std::sync::LazyLock;

use regex::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// As in `20240131T120000`, `20240131-120000` and `2024-01-31_12-00-00`.
static TIME_STAMP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"20[0-9]{2}[-_]?[01][0-9][-_]?[0-3][0-9][-_T ]?[0-2][0-9][-_:.]?[0-9]{2}([-_:.]?[0-9]{2})?")
});
/// As in `seed=3`, `ppo-s03` and `run_3_ppo`.
static MARKED_SEED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(^|[-_.,+ ])((seed|run|trial|rep)[-_= ]?|s)[0-9]+(?<after>$|[-_.,+ ])"));
/// As in `3` and `ppo-3`, but not `dreamerv3`, `lr-0.3`, `lr-1e-3` or `ppo-1000000`.
static LAST_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[0-9]+$|(?<after>[^0-9][eE]|[^eE])[-_ ][0-9]{1,5}$"));
static ONLY_A_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[0-9]+$"));

/// What the seeds of a method share of their names, such as `ppo` for `ppo/0`, `seed-0/ppo` and `ppo-s00`.
pub fn method(name: &str) -> String {
    let name = TIME_STAMP.replace_all(name.strip_suffix(".jsonl").unwrap_or(name), "");
    let mut parts: Vec<String> = name.split('/').map(trimmed).collect();
    // Where a seed is looked for, likeliest first, as folders above the run's own.
    let places: [(usize, &Regex); 7] = [
        (0, &MARKED_SEED),
        (0, &ONLY_A_NUMBER),
        (1, &MARKED_SEED),
        (0, &LAST_NUMBER),
        (1, &ONLY_A_NUMBER),
        (2, &MARKED_SEED),
        (2, &ONLY_A_NUMBER),
    ];
    for (above, seed) in places {
        if let Some(part) = parts.iter_mut().nth_back(above).filter(|part| seed.is_match(part)) {
            *part = trimmed(&seed.replace(part, "$after"));
            break;
        }
    }
    parts.retain(|part| !part.is_empty());
    parts.join("/")
}

fn trimmed(part: &str) -> String {
    part.trim_matches(['-', '_', ',', ' ']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_loses_its_seed_and_nothing_else() {
        for (name, expected) in [
            ("ppo/12", "ppo"),
            ("ppo-2/seed=1", "ppo-2"),
            ("logs/ppo-night-s07", "logs/ppo-night"),
            ("logs/ppo_Seed_3_large", "logs/ppo_large"),
            ("logs/run1-ppo", "logs/ppo"),
            ("logs/rainbow_2", "logs/rainbow"),
            ("logs/dreamerv3-2.jsonl", "logs/dreamerv3"),
            ("logs/ppo-20240131-120000-s00", "logs/ppo"),
            ("dreamer/20240131T120000", "dreamer"),
            ("seed4/ppo-2", "ppo-2"),
            ("ppo/3/train", "ppo/train"),
            ("run1/ppo/3", "run1/ppo"),
        ] {
            assert_eq!(method(name), expected, "{name}");
        }
        for name in ["logs/dreamerv3", "logs/lr-0.3", "logs/lr-1e-3", "logs/ppo-1000000", "logs/bins16", "logs/s5model"]
        {
            assert_eq!(method(name), name);
        }
    }
}
