//! The report's tables and figures as files of their own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::group::{Group, Protocol};
use super::svg::Chart;
use super::tables::{self, ABSENT, Table};
use super::{figures, published};
use crate::output::printable;

/// A file to write.
pub struct Output {
    pub path: PathBuf,
    pub contents: String,
    /// What it holds, in words.
    pub what: &'static str,
    /// What the start of an earlier file of its kind holds.
    pub mark: String,
}

/// A file in `folder` that is named after `title`, and is none of those that are `taken`.
fn place(folder: &Path, title: &str, extension: &str, taken: &mut BTreeSet<String>) -> PathBuf {
    let words: Vec<_> = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem = format!("{:.100}", if words.is_empty() { "figure".into() } else { words.join("-").to_lowercase() });
    let mut name = stem.clone();
    let mut number = 1;
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    folder.join(format!("{name}.{extension}"))
}

/// Every chart of the page, with the learned `rules`.
pub fn figures(folder: &Path, groups: &[Group], rules: Vec<Chart>) -> Vec<Output> {
    let mut charts = figures::learning(groups);
    charts.extend([Protocol::Pooled, Protocol::Final].into_iter().filter_map(|own| figures::success(groups, own)));
    charts.extend(figures::guide(groups).into_iter().chain(figures::metrics(groups)).chain(rules));
    charts.extend(published::figures(groups));
    let mut taken = BTreeSet::new();
    let output = |chart: &Chart| Output {
        path: place(folder, &chart.name, "svg", &mut taken),
        contents: figures::with_legend(chart, groups),
        what: "a report's picture",
        mark: figures::FONTS.into(),
    };
    charts.iter().map(output).collect()
}

/// A field of RFC 4180, which a spreadsheet will not take for a formula.
fn text(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
    match printable(&format!("{}{cell}", if is_formula { "'" } else { "" })) {
        _ if cell == ABSENT => String::new(),
        field if field.contains([',', ';', '"']) => format!("\"{}\"", field.replace('"', "\"\"")),
        field => field,
    }
}

/// The header and the rows. A figure has all its digits, and its standard deviation has a column of its own.
fn records(table: &Table) -> Vec<Vec<String>> {
    let has_std = |column: usize| table.is_across_seeds && table.rows.iter().any(|row| row.spread(column).is_some());
    let mut records = vec![Vec::new(); 1 + table.rows.len()];
    for (column, name) in table.header.iter().enumerate() {
        let has_std = has_std(column);
        records[0].push(text(name));
        records[0].extend(has_std.then(|| text(&format!("{name} std"))));
        for (record, row) in records[1..].iter_mut().zip(&table.rows) {
            let spread = row.spread(column);
            record.push(spread.map_or_else(|| text(&row.cells[column]), |spread| spread.mean.to_string()));
            record
                .extend(has_std.then(|| spread.and_then(|own| own.std).map(|std| std.to_string()).unwrap_or_default()));
        }
    }
    records
}

/// Every table that has rows, with all its columns, and the points of every curve.
pub fn tables(folder: &Path, groups: &[Group]) -> Vec<Output> {
    let others = [tables::success(groups, Protocol::Final), tables::settings(groups), tables::curves(groups)];
    let mut outputs = Vec::new();
    for table in tables::main(groups).into_iter().chain(others).filter(|table| !table.rows.is_empty()) {
        outputs.push(Output {
            path: place(folder, table.title, "csv", &mut BTreeSet::new()),
            contents: records(&table).iter().map(|record| record.join(",") + "\n").collect(),
            what: "a report's table",
            mark: format!("{},", table.header[0]),
        });
    }
    outputs
}
