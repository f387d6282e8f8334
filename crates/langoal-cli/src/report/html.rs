//! The report as one page that needs no script and no other file.

use std::collections::BTreeMap;

use super::group::{Group, Protocol, conditions};
use super::label::legends;
use super::svg::{Chart, colour, escape, stroke};
use super::tables::{self, ABSENT, Row, Table};
use super::{figures, published};

const STYLE: &str = include_str!("page.css");

/// The page's content security policy, by which an earlier page is also recognised.
pub const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn page(groups: &[Group], rules: &[Chart], exchanges: String) -> String {
    let sections = [
        ("Learning", learning(groups)),
        ("Scores", [tables::pooled, tables::evaluated, tables::outside_knowledge].map(|of| table(of(groups))).concat()),
        ("Achievements", success(groups, Protocol::Pooled) + &success(groups, Protocol::Final)),
        ("Rules", learned(rules)),
        ("Guide", guide(groups)),
        ("Exchanges", exchanges),
        ("Training", training(groups)),
        ("Published", baselines(groups)),
        ("Runs", table(tables::runs(groups)) + &table(tables::settings(groups))),
    ];
    let mut links = String::new();
    let mut body = String::new();
    for (name, content) in sections.iter().filter(|(_, content)| !content.is_empty()) {
        let id = name.to_lowercase();
        links += &format!(r##"<a href="#{id}">{name}</a>"##);
        body += &format!("<section id=\"{id}\"><h2>{name}</h2>\n{content}</section>\n");
    }
    let hide = |index| format!("body:has(#g{index}:not(:checked)) .g{index} {{ display: none; }}\n");
    let hiding: String = (0..groups.len()).map(hide).collect();
    let (shared, own) = conditions(groups);
    let shared = escape(&shared);
    let legend: String = legends(groups).into_iter().zip(own).enumerate().map(legend_entry).collect();
    let runs: usize = groups.iter().map(|group| group.runs.len()).sum();
    let size = format!("{} of {}", counted(runs, "run"), counted(groups.len(), "setting"));
    let version = env!("CARGO_PKG_VERSION");
    let notice = incomplete(groups);
    let title = if tables::names_tasks(groups) { "Results" } else { "Crafter results" };
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{title}: {size}</title>
<style>
{STYLE}{hiding}</style>
</head>
<body>
<aside>
<h1>{title}</h1>
<p>{size} · langoal {version}</p>
<nav>{links}</nav>
<fieldset><legend>Settings in the plots</legend><p>{shared}</p>{legend}</fieldset>
</aside>
<main>
{notice}{body}</main>
</body>
</html>
"#
    )
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn legend_entry((index, (name, conditions)): (usize, (String, String))) -> String {
    format!(
        r#"<label><input type="checkbox" id="g{index}" style="accent-color: {}" checked><span><svg width="22" height="8" aria-hidden="true"><path d="M0 3h22" {}/></svg> <b>{}</b><small>{}</small></span></label>
"#,
        colour(index),
        stroke(index),
        escape(&name),
        escape(&conditions),
    )
}

fn incomplete(groups: &[Group]) -> String {
    match groups.iter().flat_map(|group| &group.runs).filter(|run| !run.complete).count() {
        0 => String::new(),
        count => format!(
            r##"<p class="notice"><b>{}.</b> Such runs are left out of the means, unless their setting has no complete one. <a href="#runs">See which.</a></p>"##,
            counted(count, "incomplete run")
        ),
    }
}

fn heading(table: &Table) -> String {
    let lines: Vec<_> = table.caption.lines().map(escape).collect();
    format!("<h3>{}</h3><p>{}</p>", table.title, lines.join(" "))
}

/// The table under its heading, or nothing if it has no rows.
fn table(table: Table) -> String {
    let table = table.narrowed();
    if table.rows.is_empty() { String::new() } else { heading(&table) + &cells(&table) }
}

/// A row's conditions go in small print under its name, which leaves the width to the figures.
fn cells(table: &Table) -> String {
    let (conditions, shown): (Vec<_>, Vec<_>) = (0..table.header.len()).partition(|&column| table.is_condition(column));
    let class = |column| if column < table.words { "" } else { r#" class="number""# };
    let mut html = String::from(r#"<div class="scroll"><table><thead><tr>"#);
    for &column in &shown {
        html += &format!("<th{}>{}</th>", class(column), escape(&table.header[column]));
    }
    html += "</tr></thead><tbody>\n";
    for Row { group, cells, .. } in &table.rows {
        let dot = group.map(|group| format!(r#"<i style="background: {}"></i>"#, colour(group))).unwrap_or_default();
        let named = |&column: &usize| format!("{}: {}", table.header[column].to_lowercase(), escape(&cells[column]));
        let small_print =
            conditions.iter().filter(|&&column| cells[column] != ABSENT).map(named).collect::<Vec<_>>().join(" · ");
        html += &format!("<tr><td>{dot}{}<small>{small_print}</small></td>", escape(&cells[0]));
        for &column in &shown[1..] {
            let cell = &cells[column];
            let content = match cell.split_once(" ± ") {
                Some((mean, std)) => format!("{} <small>± {}</small>", escape(mean), escape(std)),
                None if cell.starts_with("incomplete") => format!("<mark>{}</mark>", escape(cell)),
                None => escape(cell),
            };
            html += &format!("<td{}>{content}</td>", class(column));
        }
        html += "</tr>\n";
    }
    html + "</tbody></table></div>\n"
}

fn joined(charts: &[Chart]) -> String {
    charts.iter().map(|chart| chart.svg.as_str()).collect()
}

/// Each chart at full width under its name.
fn titled(charts: &[Chart]) -> String {
    let one =
        |Chart { name, svg, .. }: &Chart| format!(r#"<h3>{}</h3><div class="scroll wide">{svg}</div>"#, escape(name));
    charts.iter().map(one).collect()
}

fn learning(groups: &[Group]) -> String {
    let note = "Lines are means across seeds, and bands are one standard deviation.";
    let charts = joined(&figures::learning(groups));
    if charts.is_empty() { charts } else { format!(r#"<p>{note}</p><div class="charts large">{charts}</div>"#) }
}

fn success(groups: &[Group], protocol: Protocol) -> String {
    let Some(Chart { svg, .. }) = figures::success(groups, protocol) else { return String::new() };
    let rates = tables::success(groups, protocol);
    let heading = heading(&rates);
    let cells = cells(&rates);
    format!(r#"{heading}<div class="scroll wide">{svg}</div><details><summary>As a table</summary>{cells}</details>"#)
}

fn learned(rules: &[Chart]) -> String {
    let note = "What each goal needs, as the agent has learned it, and the step by which an episode had first reached it. \
                A line leads from a goal to those on its right that need what it yields.";
    if rules.is_empty() { String::new() } else { format!("<p>{note}</p>{}", titled(rules)) }
}

fn guide(groups: &[Group]) -> String {
    let charts = joined(&figures::guide(groups));
    let charts = if charts.is_empty() { charts } else { format!(r#"<div class="charts">{charts}</div>"#) };
    table(tables::verifier(groups)) + &charts + &table(tables::answers(groups))
}

/// The losses, and behind folds every other logged quantity, by the part of its key before the slash.
fn training(groups: &[Group]) -> String {
    let charts = figures::metrics(groups);
    let mut losses = String::new();
    let mut others: BTreeMap<&str, String> = BTreeMap::new();
    for Chart { name, svg, .. } in &charts {
        let part = name.split_once('/').map_or("other", |(part, _)| part);
        *if name.contains("loss") { &mut losses } else { others.entry(part).or_default() } += svg;
    }
    if !losses.is_empty() {
        losses = format!(r#"<h3>Losses</h3><div class="charts">{losses}</div>"#);
    }
    let fold = |(part, charts): (&str, String)| {
        format!(r#"<details><summary>More: {}</summary><div class="charts">{charts}</div></details>"#, escape(part))
    };
    losses + &others.into_iter().map(fold).collect::<String>()
}

fn baselines(groups: &[Group]) -> String {
    let charts = titled(&published::figures(groups));
    if charts.is_empty() {
        return charts;
    }
    let reason = |group: &Group| Some(format!("{} ({})", escape(&group.label), published::objection(group)?));
    let apart: Vec<_> = groups.iter().filter_map(reason).collect();
    let apart = if apart.is_empty() {
        String::new()
    } else {
        format!("<p>Not comparable, and so not shown: {}.</p>", apart.join("; "))
    };
    format!("<p>{}</p>{charts}{apart}", published::SOURCES)
}
