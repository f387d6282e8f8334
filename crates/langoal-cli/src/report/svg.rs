//! Charts in SVG. Text and rules take the surrounding colour, so that they suit light and dark pages.

use std::fmt::Write;

use super::axis::{Axis, tick_text};
use super::curve::Spread;
use crate::output::printable;

/// Distinct on white and on near black. The first six are from Okabe and Ito's palette for colour-blind readers.
const COLOURS: [&str; 10] =
    ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c6bd6", "#a08c1e", "#a5604a", "#5f9ea0"];
const NEUTRAL: &str = "#9aa3ad";

/// Makes text safe in HTML and SVG, between tags and in quoted attributes.
pub fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub fn colour(group: usize) -> &'static str {
    COLOURS[group % COLOURS.len()]
}

/// The attributes of a group's line. Once the colours run out, dashes tell groups apart.
pub fn stroke(group: usize) -> String {
    let dashes = ["none", "7 4", "2 4"][group / COLOURS.len() % 3];
    format!(r#"stroke="{}" stroke-width="2" stroke-dasharray="{dashes}" fill="none""#, colour(group))
}

/// One group's values in a chart.
pub struct Series<T> {
    pub group: usize,
    pub label: String,
    pub values: Vec<T>,
}

/// A finished picture.
pub struct Chart {
    /// What its file is named after.
    pub name: String,
    pub size: [f64; 2],
    /// The groups that its legend must name.
    pub groups: Vec<usize>,
    pub svg: String,
}

/// A picture being drawn, with a rectangle for the data.
struct Canvas {
    title: String,
    size: [f64; 2],
    svg: String,
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

impl Canvas {
    /// The margins are in CSS's order: top, right, bottom, left.
    fn new(title: &str, [width, height]: [f64; 2], [top, right, bottom, left]: [f64; 4]) -> Self {
        let svg = format!(
            r#"<svg viewBox="0 0 {width} {height}" width="{width}" height="{height}" font-size="12" role="img" aria-label="{}">"#,
            escape(title)
        );
        Self {
            title: title.into(),
            size: [width, height],
            svg,
            left,
            right: width - right,
            top,
            bottom: height - bottom,
        }
    }

    fn x(&self, place: f64) -> f64 {
        self.left + place * (self.right - self.left)
    }

    fn y(&self, place: f64) -> f64 {
        self.bottom - place * (self.bottom - self.top)
    }

    fn add(&mut self, element: std::fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = self.svg.write_fmt(element);
    }

    fn text(&mut self, [x, y]: [f64; 2], attributes: &str, text: &str) {
        self.add(format_args!(
            r#"<text x="{x:.1}" y="{y:.1}" fill="currentColor" {attributes}>{}</text>"#,
            escape(text)
        ));
    }

    fn rule(&mut self, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2], opacity: f64) {
        self.add(format_args!(
            r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="currentColor" opacity="{opacity}"/>"#
        ));
    }

    fn bar(&mut self, [x, y]: [f64; 2], [width, height]: [f64; 2], fill: &str, tip: &str) {
        self.add(format_args!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}"><title>{}</title></rect>"#,
            escape(tip)
        ));
    }

    fn vertical_axis(&mut self, title: &str, axis: &Axis) {
        self.text([4.0, 15.0], r#"font-size="13" font-weight="600""#, title);
        for (index, &tick) in axis.ticks.iter().enumerate() {
            let y = self.y(axis.place(tick));
            self.rule([self.left, y], [self.right, y], if index == 0 { 0.45 } else { 0.12 });
            self.text([self.left - 7.0, y + 4.0], r#"text-anchor="end" opacity=".7""#, &tick_text(tick));
        }
    }

    fn horizontal_axis(&mut self, title: &str, axis: &Axis, grid_top: f64) {
        for &tick in &axis.ticks {
            let x = self.x(axis.place(tick));
            self.rule([x, grid_top], [x, self.bottom + 4.0], 0.2);
            self.text([x, self.bottom + 17.0], r#"text-anchor="middle" opacity=".7""#, &tick_text(tick));
        }
        self.text([self.x(0.5), self.bottom + 34.0], r#"text-anchor="middle" opacity=".7""#, title);
    }

    fn finish<T>(self, series: &[Series<T>]) -> Chart {
        let groups = series.iter().map(|own| own.group).collect();
        Chart { name: self.title, size: self.size, groups, svg: self.svg + "</svg>\n" }
    }
}

/// Curves over steps, each in a band of one standard deviation. The vertical axis takes in the values of `include`.
pub fn lines(title: &str, size: [f64; 2], include: &[f64], series: &[Series<(u64, Spread)>]) -> Chart {
    let points = || series.iter().flat_map(|series| &series.values);
    let values = || points().flat_map(|(_, spread)| spread.range()).chain(include.iter().copied());
    let mut low = values().fold(f64::INFINITY, f64::min);
    let mut high = values().fold(f64::NEG_INFINITY, f64::max);
    // A band may not stretch an axis past a limit that every mean keeps, such as 0 or 100%.
    if points().all(|(_, spread)| spread.mean >= 0.0) {
        low = low.max(0.0);
    }
    if let Some(&ceiling) = include.get(1).filter(|&&ceiling| points().all(|(_, spread)| spread.mean <= ceiling)) {
        high = ceiling;
    }
    let vertical = Axis::linear(low, high);
    let horizontal = Axis::linear(0.0, points().map(|&(step, _)| step).max().unwrap_or(0) as f64);
    let mut canvas = Canvas::new(title, size, [32.0, 18.0, 42.0, 46.0]);
    canvas.vertical_axis(title, &vertical);
    canvas.horizontal_axis("environment steps", &horizontal, canvas.bottom);
    for Series { group, label, values } in series {
        let at = |step: u64, value| [canvas.x(horizontal.place(step as f64)), canvas.y(vertical.place(value))];
        let point = |step, value| at(step, value).map(|position| format!("{position:.1}")).join(",") + " ";
        let edge = |side: usize| values.iter().map(move |&(step, spread)| point(step, spread.range()[side]));
        let line: String = values.iter().map(|&(step, spread)| point(step, spread.mean)).collect();
        let Some(&(step, last)) = values.last() else { continue };
        let ([x, y], fill) = (at(step, last.mean), colour(*group));
        let band = if values.iter().any(|(_, spread)| spread.std.is_some()) {
            let outline: String = edge(0).chain(edge(1).rev()).collect();
            format!(r#"<polygon points="{outline}" fill="{fill}" opacity=".16"/>"#)
        } else {
            String::new()
        };
        canvas.add(format_args!(
            r#"<g class="g{group}"><title>{}: ends at {}</title>{band}<polyline points="{line}" {} stroke-linejoin="round"/><circle cx="{x:.1}" cy="{y:.1}" r="2.5" fill="{fill}"/></g>"#,
            escape(label),
            last.show(3),
            stroke(*group),
        ));
    }
    canvas.finish(series)
}

/// The width and height of [`clusters`].
const CLUSTERS: [f64; 2] = [1080.0, 340.0];

/// Percentages on a logarithmic axis, as a cluster of bars for each category.
pub fn clusters(title: &str, categories: &[String], series: &[Series<Option<Spread>>]) -> Chart {
    let axis = Axis::log(-2, 2);
    let mut canvas = Canvas::new(title, CLUSTERS, [32.0, 8.0, 96.0, 64.0]);
    canvas.vertical_axis(title, &axis);
    let slot = (canvas.right - canvas.left) / categories.len() as f64;
    let width = (0.8 * slot / series.len() as f64).min(22.0);
    for (index, category) in categories.iter().enumerate() {
        let centre = canvas.left + slot * (index as f64 + 0.5);
        let below = canvas.bottom + 14.0;
        let slant = format!(r#"text-anchor="end" transform="rotate(-42 {centre:.1} {below:.1})""#);
        canvas.text([centre, below], &slant, category);
        for (rank, Series { group, label, values }) in series.iter().enumerate() {
            let Some(rate) = values[index].filter(|rate| rate.mean > 0.0) else { continue };
            let x = centre + width * (rank as f64 - series.len() as f64 / 2.0);
            let [y, low, high] = [rate.mean, rate.range()[0], rate.range()[1]].map(|v| canvas.y(axis.place(v)));
            canvas.add(format_args!(r#"<g class="g{group}">"#));
            let tip = format!("{label}, {category}: {}%", rate.show(2));
            canvas.bar([x, y], [0.9 * width, canvas.bottom - y], colour(*group), &tip);
            canvas.rule([x + 0.45 * width, low], [x + 0.45 * width, high], 0.55);
            canvas.add(format_args!("</g>"));
        }
    }
    canvas.finish(series)
}

/// One bar of a [`ranking`].
pub struct Ranked {
    /// Grey without one.
    pub group: Option<usize>,
    pub label: String,
    pub value: Spread,
    pub remark: String,
}

/// Horizontal bars, the longest first.
pub fn ranking(title: &str, mut bars: Vec<Ranked>) -> Chart {
    const LINE: f64 = 13.0;
    const LABEL_CHARS: usize = 36;
    bars.sort_by(|a, b| b.value.mean.total_cmp(&a.value.mean));
    let axis = Axis::linear(0.0, bars.iter().map(|bar| bar.value.range()[1]).fold(0.0, f64::max));
    let row = 6.0 + LINE * bars.iter().map(|bar| bar.remark.lines().count()).fold(2, usize::max) as f64;
    let mut canvas = Canvas::new(title, [1080.0, row * bars.len() as f64 + 48.0], [6.0, 530.0, 42.0, 310.0]);
    canvas.horizontal_axis(title, &axis, canvas.top);
    for (index, Ranked { group, label, value, remark }) in bars.iter().enumerate() {
        let middle = canvas.top + row * (index as f64 + 0.5);
        let [end, low, high] = [value.mean, value.range()[0], value.range()[1]].map(|v| canvas.x(axis.place(v)));
        let weight = if group.is_some() { r#"font-weight="700""# } else { "" };
        let mut short: String = label.chars().take(LABEL_CHARS).collect();
        short.extend((short.len() < label.len()).then_some('…'));
        canvas.text([canvas.left - 10.0, middle + 4.0], &format!(r#"text-anchor="end" {weight}"#), &short);
        canvas.bar([canvas.left, middle - 8.0], [end - canvas.left, 16.0], group.map_or(NEUTRAL, colour), label);
        canvas.rule([low, middle], [high, middle], 0.7);
        canvas.text([canvas.right + 12.0, middle + 4.0], weight, &value.show(1));
        let first = middle + 4.0 - LINE / 2.0 * (remark.lines().count() as f64 - 1.0);
        for (row, line) in remark.lines().enumerate() {
            canvas.text([canvas.right + 90.0, first + LINE * row as f64], r#"opacity=".7" font-size="11""#, line);
        }
    }
    canvas.finish::<()>(&[])
}
