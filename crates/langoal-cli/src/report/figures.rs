//! The report's figures.

use std::collections::BTreeSet;

use super::curve::Spread;
use super::episodes::{REWARD_CURVE, SCORE_CURVE};
use super::group::{Group, Protocol};
use super::svg::{self, Series, escape};

/// The fonts of the [`picture`], by which an earlier one is also recognised.
pub const FONTS: &str = r#"font-family="system-ui, Helvetica, Arial, sans-serif""#;

const LARGE: [f64; 2] = [530.0, 320.0];
const SMALL: [f64; 2] = [270.0, 200.0];

fn series(groups: &[Group], key: &str, factor: f64) -> Vec<Series<(u64, Spread)>> {
    let one = |(index, group): (usize, &Group)| {
        let values = group.curve(key).into_iter().map(|(step, spread)| (step, spread.times(factor))).collect();
        Series { group: index, label: group.title(), values }
    };
    groups.iter().enumerate().map(one).filter(|series| !series.values.is_empty()).collect()
}

/// Reward over training, and the score if any group has one.
pub fn learning(groups: &[Group]) -> Vec<String> {
    let chart = |title, series: &[_]| svg::lines(title, LARGE, &[0.0], series);
    let mut charts = vec![chart("Episode reward", &series(groups, REWARD_CURVE, 1.0))];
    let scores = series(groups, SCORE_CURVE, 1.0);
    if !scores.is_empty() {
        charts.push(chart("Score of all episodes so far (pooled protocol), %", &scores));
    }
    charts
}

/// A logged quantity over training.
pub fn metric(groups: &[Group], key: &str) -> String {
    svg::lines(key, SMALL, &[], &series(groups, key, 1.0))
}

/// A logged share over training, in percent, if any group has it.
pub fn share(groups: &[Group], title: &str, key: &str) -> Option<String> {
    let series = series(groups, key, 100.0);
    (!series.is_empty()).then(|| svg::lines(title, SMALL, &[0.0, 100.0], &series))
}

/// Success for each achievement, as in Figure 2 of the LanGoal paper.
pub fn success(groups: &[Group], protocol: Protocol) -> String {
    let scored = groups.iter().enumerate().filter_map(|(index, group)| Some((index, group.scores(protocol)?.success)));
    let scored: Vec<_> = scored.filter(|(_, success)| !success.is_empty()).collect();
    let names: BTreeSet<_> = scored.iter().flat_map(|(_, success)| success.keys()).collect();
    let mut series = Vec::new();
    for (index, success) in &scored {
        let values = names.iter().map(|&name| success.get(name).copied()).collect();
        series.push(Series { group: *index, label: groups[*index].title(), values });
    }
    let categories: Vec<_> = names.iter().map(|name| name.replace('_', " ")).collect();
    svg::clusters("Success, % (log scale)", &categories, &series)
}

/// The learning curves, the pooled success of any achievements, and their legend, as a file of their own.
pub fn picture(groups: &[Group]) -> String {
    const MARGIN: f64 = 14.0;
    // An entry of the legend has two lines: the setting, and its conditions.
    const ROW: f64 = 36.0;
    let has_achievements = |group: &Group| group.scores(Protocol::Pooled).is_some_and(|own| !own.success.is_empty());
    let bars = groups.iter().any(has_achievements).then(|| success(groups, Protocol::Pooled));
    let charts_height = LARGE[1] + bars.as_ref().map_or(0.0, |_| svg::CLUSTERS[1] + MARGIN);
    let row = |index: usize| charts_height + 2.5 * MARGIN + ROW * index as f64;
    let width = 2.0 * LARGE[0] + 3.0 * MARGIN;
    let height = row(groups.len()) + MARGIN;
    let mut file = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" {FONTS} font-size="13" color="#1c2430">
<rect width="100%" height="100%" rx="8" fill="#fff"/>
"##
    );
    for (index, chart) in learning(groups).iter().enumerate() {
        file += &format!(
            r#"<g transform="translate({} {MARGIN})">{chart}</g>"#,
            MARGIN + (LARGE[0] + MARGIN) * index as f64
        );
    }
    if let Some(bars) = bars {
        file += &format!(r#"<g transform="translate({MARGIN} {})">{bars}</g>"#, LARGE[1] + 2.0 * MARGIN);
    }
    for (index, group) in groups.iter().enumerate() {
        file += &format!(
            r##"<g transform="translate(62 {})"><path d="M0 -4h24" {}/><text x="32" fill="#5b6573"><tspan fill="currentColor" font-weight="600">{}</tspan><tspan x="32" dy="15" font-size="12">{}</tspan></text></g>
"##,
            row(index),
            svg::stroke(index),
            escape(&group.title()),
            escape(&group.conditions()),
        );
    }
    let note = "Lines are means across seeds; bands are one standard deviation.";
    file + &format!(r##"<text x="62" y="{}" font-size="12" fill="#5b6573">{note}</text></svg>"##, row(groups.len()))
        + "\n"
}
