//! The report as one page that needs no script and no other file.

use std::collections::{BTreeMap, BTreeSet};

use super::group::{Group, Protocol};
use super::svg::{colour, escape, stroke};
use super::tables::{self, Row, Table};
use super::training::RATES;
use super::{figures, published};

const STYLE: &str = include_str!("page.css");

/// The page's content security policy, by which an earlier page is also recognised.
pub const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

const REACHED: &str = "goal/reached";

pub fn page(groups: &[Group], rules: String, exchanges: String) -> String {
    let sections = [
        ("Learning", learning(groups)),
        (
            "Scores",
            [tables::pooled, tables::evaluated, tables::outside_knowledge].map(|of| table(&of(groups))).concat(),
        ),
        ("Achievements", success(groups, Protocol::Pooled) + &success(groups, Protocol::Final)),
        ("Rules", rules),
        ("Guide", guide(groups)),
        ("Exchanges", exchanges),
        ("Training", training(groups)),
        ("Published", baselines(groups)),
        ("Runs", table(&tables::runs(groups)) + &table(&tables::settings(groups))),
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
    let legend: String = groups.iter().enumerate().map(legend_entry).collect();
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
<fieldset><legend>Settings in the plots</legend>{legend}</fieldset>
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

fn legend_entry((index, group): (usize, &Group)) -> String {
    format!(
        r#"<label><input type="checkbox" id="g{index}" style="accent-color: {}" checked><span><b>{}</b> <svg width="22" height="8" aria-hidden="true"><path d="M0 3h22" {}/></svg><small>{}</small></span></label>
"#,
        colour(index),
        escape(&group.title()),
        stroke(index),
        escape(&group.conditions()),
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
fn table(table: &Table) -> String {
    if table.rows.is_empty() { String::new() } else { heading(table) + &cells(table) }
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
    for Row { group, cells } in &table.rows {
        let dot = group.map(|group| format!(r#"<i style="background: {}"></i>"#, colour(group))).unwrap_or_default();
        let named = |&column: &usize| format!("{}: {}", table.header[column].to_lowercase(), escape(&cells[column]));
        let small_print = conditions.iter().map(named).collect::<Vec<_>>().join(" · ");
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

fn learning(groups: &[Group]) -> String {
    let note = "Lines are means across seeds, and bands are one standard deviation. \
                The score curve ends at the pooled score.";
    format!(r#"<p>{note}</p><div class="charts large">{}</div>"#, figures::learning(groups).concat())
}

fn success(groups: &[Group], protocol: Protocol) -> String {
    let rates = tables::success(groups, protocol);
    if rates.rows.is_empty() {
        return String::new();
    }
    let heading = heading(&rates);
    let figure = figures::success(groups, protocol);
    let cells = cells(&rates);
    format!(
        r#"{heading}<div class="scroll wide">{figure}</div><details><summary>As a table</summary>{cells}</details>"#
    )
}

fn guide(groups: &[Group]) -> String {
    let rates = RATES.iter().filter_map(|rate| figures::share(groups, rate.title, &format!("guide/{}", rate.counter)));
    let charts: String = rates.chain(figures::share(groups, "Reached goal %", REACHED)).collect();
    let charts = if charts.is_empty() { charts } else { format!(r#"<div class="charts">{charts}</div>"#) };
    table(&tables::verifier(groups)) + &charts + &table(&tables::answers(groups))
}

/// The losses, and behind folds every other logged quantity, by the part of its key before the slash.
fn training(groups: &[Group]) -> String {
    let keys: BTreeSet<_> = groups.iter().flat_map(Group::counted).flat_map(|run| run.curves.keys()).collect();
    let mut losses = String::new();
    let mut others: BTreeMap<&str, String> = BTreeMap::new();
    for key in keys.into_iter().filter(|key| *key != REACHED) {
        match key.split_once('/').map_or("other", |(part, _)| part) {
            "episode" | "guide" => {}
            _ if key.contains("loss") => losses += &figures::metric(groups, key),
            part => *others.entry(part).or_default() += &figures::metric(groups, key),
        }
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
    if groups.iter().all(|group| group.runs[0].has_own_task()) {
        return String::new();
    }
    let reason = |group: &Group| Some(format!("{} ({})", escape(&group.label), published::objection(group)?));
    let apart: Vec<_> = groups.iter().filter_map(reason).collect();
    let apart = if apart.is_empty() {
        String::new()
    } else {
        format!("<p>Not comparable, and so not shown: {}.</p>", apart.join("; "))
    };
    let figure = |title: &str, outside_knowledge| {
        format!(r#"<h3>{title}</h3><div class="scroll wide">{}</div>"#, published::figure(groups, outside_knowledge))
    };
    let alone = figure("From pixels and rewards alone, 1M steps", false);
    let helped = figure("From pixels with outside knowledge, 1M steps", true);
    format!("<p>{}</p>{alone}{helped}{apart}", published::SOURCES)
}
