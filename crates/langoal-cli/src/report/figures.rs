//! The report's figures.

use std::collections::BTreeSet;

use super::curve::Spread;
use super::episodes::{REWARD_CURVE, SCORE_CURVE};
use super::group::{Group, Protocol, conditions};
use super::label::legends;
use super::svg::{self, Chart, Series, escape};
use super::training::RATES;

/// The fonts of a figure's file, by which an earlier one is also recognised.
pub const FONTS: &str = r#"font-family="system-ui, Helvetica, Arial, sans-serif""#;

const LARGE: [f64; 2] = [530.0, 320.0];
const SMALL: [f64; 2] = [270.0, 200.0];
const MARGIN: f64 = 14.0;
const REACHED: &str = "goal/reached";
const LEARNING: [(&str, &str); 4] = [
    (REWARD_CURVE, "Episode reward"),
    (SCORE_CURVE, "Pooled score so far, %"),
    ("eval/reward", "Validation reward"),
    ("eval/score", "Validation score, %"),
];

fn series(groups: &[Group], key: &str, factor: f64) -> Vec<Series<(u64, Spread)>> {
    let one = |(index, group): (usize, &Group)| {
        let values = group.curve(key).into_iter().map(|(step, spread)| (step, spread.times(factor))).collect();
        Series { group: index, label: group.title(), values }
    };
    groups.iter().enumerate().map(one).filter(|series| !series.values.is_empty()).collect()
}

/// Reward and score over training. Each task has charts of its own, since their rewards do not compare.
pub fn learning(groups: &[Group]) -> Vec<Chart> {
    let tasks: BTreeSet<_> = groups.iter().map(Group::task).collect();
    let mut charts = Vec::new();
    for (task, (key, title)) in tasks.iter().flat_map(|task| LEARNING.map(|curve| (task, curve))) {
        let mut series = series(groups, key, 1.0);
        series.retain(|own| groups[own.group].task() == *task);
        let title = if tasks.len() > 1 { format!("{title}: {task:.40}") } else { title.into() };
        charts.extend((!series.is_empty()).then(|| svg::lines(&title, LARGE, &[0.0], &series)));
    }
    charts
}

/// Every other logged quantity over training, named by its key.
pub fn metrics(groups: &[Group]) -> Vec<Chart> {
    let keys: BTreeSet<_> = groups.iter().flat_map(Group::counted).flat_map(|run| run.curves.keys()).collect();
    let is_elsewhere = |key: &str| {
        key == REACHED
            || key.starts_with("episode/")
            || key.starts_with("guide/")
            || LEARNING.iter().any(|own| own.0 == key)
    };
    keys.into_iter()
        .filter(|key| !is_elsewhere(key))
        .map(|key| svg::lines(key, SMALL, &[], &series(groups, key, 1.0)))
        .collect()
}

/// The verifier's rates and the share of goals reached, over training. One that never moves is left to the tables.
pub fn guide(groups: &[Group]) -> Vec<Chart> {
    let share = |(title, key): (&str, String)| {
        let series = series(groups, &key, 100.0);
        let moves = series.iter().any(|own| own.values.iter().any(|(_, spread)| spread.mean != own.values[0].1.mean));
        moves.then(|| svg::lines(title, SMALL, &[0.0, 100.0], &series))
    };
    let rates = RATES.iter().map(|rate| (rate.title, format!("guide/{}", rate.counter)));
    rates.chain([("Reached goal %", REACHED.into())]).filter_map(share).collect()
}

/// Success for each achievement, as in Figure 2 of the LanGoal paper, if there are any.
pub fn success(groups: &[Group], protocol: Protocol) -> Option<Chart> {
    let scored = groups.iter().enumerate().filter_map(|(index, group)| Some((index, group.scores(protocol)?.success)));
    let scored: Vec<_> = scored.filter(|(_, success)| !success.is_empty()).collect();
    let names: BTreeSet<_> = scored.iter().flat_map(|(_, success)| success.keys()).collect();
    let mut series = Vec::new();
    for (index, success) in &scored {
        let values = names.iter().map(|&name| success.get(name).copied()).collect();
        series.push(Series { group: *index, label: groups[*index].title(), values });
    }
    let categories: Vec<_> = names.iter().map(|name| name.replace('_', " ")).collect();
    let name = if protocol == Protocol::Pooled { "success pooled" } else { "success final" }.into();
    (!series.is_empty()).then(|| Chart { name, ..svg::clusters("Success, % (log scale)", &categories, &series) })
}

/// A file of SVG with `body` on white.
fn file([width, height]: [f64; 2], body: &str) -> String {
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" {FONTS} font-size="12" color="#1c2430">
<rect width="100%" height="100%" fill="#fff"/>
{body}</svg>
"##
    )
}

/// A group's line at `[x, y]`, and the markup `text` after it.
fn legend_entry(group: usize, [x, y]: [f64; 2], text: &str) -> String {
    format!(
        "<g transform=\"translate({x} {y})\"><path d=\"M0 -4h20\" {}/><text x=\"26\" fill=\"currentColor\">{text}</text></g>\n",
        svg::stroke(group)
    )
}

/// One chart as a file, over the names of its settings. Their conditions are the file's description.
pub fn with_legend(chart: &Chart, groups: &[Group]) -> String {
    const ROW: f64 = 18.0;
    // A generous width for a character, since the font is the viewer's.
    const CHARACTER: f64 = 7.2;
    let names = legends(groups);
    let (shared, own) = conditions(groups);
    let mut body = chart.svg.clone();
    let mut description = vec![shared];
    let [mut width, mut y] = chart.size;
    let mut x = f64::INFINITY;
    for &group in &chart.groups {
        let length = (36.0 + CHARACTER * names[group].chars().count() as f64).round();
        if x + length > width {
            [x, y] = [MARGIN, y + ROW];
        }
        body += &legend_entry(group, [x, y - 4.0], &escape(&names[group]));
        description.push(format!("{}: {}", groups[group].title(), own[group]));
        x += length;
        width = width.max(x);
    }
    file([width, y + 4.0], &format!("<desc>{}</desc>\n{body}", escape(&description.join("; "))))
}

/// The learning curves, the pooled success of any achievements, and their legend, as one file.
pub fn picture(groups: &[Group]) -> String {
    let mut body = String::new();
    let mut y = MARGIN;
    let success = success(groups, Protocol::Pooled);
    for row in learning(groups).chunks(2).chain(success.as_slice().chunks(1)) {
        for (index, Chart { svg, size, .. }) in row.iter().enumerate() {
            body +=
                &format!(r#"<g transform="translate({} {y})">{svg}</g>"#, MARGIN + (size[0] + MARGIN) * index as f64);
        }
        y += row[0].size[1] + MARGIN;
    }
    let (shared, own) = conditions(groups);
    for (index, (name, own)) in legends(groups).iter().zip(own).enumerate() {
        let text = format!(
            r##"<tspan font-weight="600">{}</tspan><tspan dx="10" fill="#5b6573">{}</tspan>"##,
            escape(name),
            escape(&own)
        );
        y += 20.0;
        body += &legend_entry(index, [62.0, y - 10.0], &text);
    }
    for note in [&shared, "Lines are means across seeds; bands are one standard deviation."] {
        y += 18.0;
        body += &format!(r##"<text x="62" y="{}" fill="#5b6573">{}</text>"##, y - 4.0, escape(note));
    }
    file([2.0 * LARGE[0] + 3.0 * MARGIN, y + MARGIN], &body)
}
