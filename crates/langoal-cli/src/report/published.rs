//! Published Crafter scores from pixels at 1M steps, and which of our groups may stand beside them.

use super::curve::Spread;
use super::group::{Group, Protocol};
use super::summary::UNKNOWN;
use super::svg::{self, Chart, Ranked};

const BUDGET: u64 = 1_000_000;
/// The characters that fit on a line beside a bar.
const REMARK_CHARS: usize = 72;

pub const SOURCES: &str = "Published figures are from Table 1 of the LanGoal paper, but for those of DLLM and \
                           Curious Replay, which are their authors' own. None was rerun here.";

/// Method, score, its standard deviation where known, and a remark.
type Published = (&'static str, f64, Option<f64>, &'static str);

const FROM_PLAY_ALONE: [Published; 7] = [
    ("Achievement Distillation", 21.8, Some(1.4), "reward 12.6; 9M parameters"),
    ("Curious Replay", 19.4, None, "DreamerV3 XL"),
    ("PPO, ResNet", 15.6, Some(1.6), "reward 10.3; 4M parameters"),
    ("DreamerV3", 14.5, Some(1.6), "reward 11.7; 200M parameters"),
    ("PPO", 4.6, Some(0.3), "reward 4.2"),
    ("Rainbow", 4.3, Some(0.2), "reward 5.0"),
    ("Random", 1.6, None, "reward 2.1"),
];

const WITH_OUTSIDE_KNOWLEDGE: [Published; 3] = [
    ("Human experts", 50.5, Some(6.8), "reward 14.3; no step budget"),
    ("DLLM, GPT-4", 26.4, None, "reward 12.4; DreamerV3 XL\ngiven: a language model"),
    ("LanGoal, GPT-4", 23.8, Some(3.6), "reward 11.4; DreamerV3 XL; protocol not stated\ngiven: a language model"),
];

/// Why a group's score is not comparable with the published ones, if it is not.
pub fn objection(group: &Group) -> Option<&'static str> {
    match group.setting("obs") {
        _ if group.runs[0].has_own_task() => Some("it is not Crafter"),
        _ if group.setting("game").is_some() => Some("it plays under other rules"),
        None | Some(UNKNOWN) => Some("its observation is not recorded"),
        Some(obs) if obs != "pixels" => Some("it does not learn from pixels"),
        _ if group.setting("recordings").is_some() => Some("it also learned from recorded play"),
        _ if group.budget() != BUDGET => Some("its budget is not 1M steps"),
        _ if !group.complete() => Some("it is incomplete"),
        _ => None,
    }
}

/// The published scores without and with outside knowledge, unless no group may be of Crafter.
pub fn figures(groups: &[Group]) -> Vec<Chart> {
    let names = [
        ("Published, from pixels and rewards alone, 1M steps", false),
        ("Published, from pixels with outside knowledge, 1M steps", true),
    ];
    let shown = names.into_iter().filter(|_| groups.iter().any(|group| !group.runs[0].has_own_task()));
    shown.map(|(name, outside_knowledge)| Chart { name: name.into(), ..figure(groups, outside_knowledge) }).collect()
}

/// The published scores of methods with or without outside knowledge, and the pooled scores of the groups like them.
fn figure(groups: &[Group], outside_knowledge: bool) -> Chart {
    let published = if outside_knowledge { &WITH_OUTSIDE_KNOWLEDGE[..] } else { &FROM_PLAY_ALONE };
    let bar = |&(label, mean, std, remark): &Published| Ranked {
        group: None,
        label: label.into(),
        value: Spread { mean, std, n: 0 },
        remark: remark.into(),
    };
    let mut bars: Vec<_> = published.iter().map(bar).collect();
    for (index, group) in groups.iter().enumerate() {
        let given = group.outside_knowledge();
        if objection(group).is_some() || given.is_empty() == outside_knowledge {
            continue;
        }
        let Some(value) = group.scores(Protocol::Pooled).and_then(|scores| scores.score) else { continue };
        let tiles = if group.setting("textures").is_none() { "; own tiles" } else { "" };
        let mut remark = format!("pooled; n={}{tiles}; guide: {}", value.n, group.guide());
        if outside_knowledge {
            remark += "\ngiven:";
            for item in given.join(",\n").lines() {
                let length = remark.lines().last().map_or(0, str::len) + item.len();
                remark.push(if length > REMARK_CHARS { '\n' } else { ' ' });
                remark += item;
            }
        }
        bars.push(Ranked { group: Some(index), label: group.title(), value, remark });
    }
    svg::ranking("score, %", bars)
}
