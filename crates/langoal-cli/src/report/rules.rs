//! The rules that runs have learned, as graphs for the page.

use std::collections::BTreeMap;

use langoal::{Agent, Device, DomainSource};
use plan_verify::{Domain, Goal, Name, Recipe};

use super::discover::Source;
use super::settings;
use super::summary::read_episodes;
use super::svg::{Chart, escape};

const MOST_RUNS: usize = 3;
/// A goal's box, and the distance from one to the next, across and down.
const BOX: [usize; 2] = [190, 62];
const PITCH: [usize; 2] = [225, 72];
/// The characters that fit on a line of a box.
const LINE: usize = 34;

/// A graph for each of the first runs that learned their rules. The scores do not depend on it, so a run whose agent
/// cannot be read is passed over.
pub fn graphs(sources: &[(Source, String)]) -> Vec<Chart> {
    let of_run = |(source, name): &(Source, String)| {
        let Source::Run(dir) = source else { return None };
        let source = DomainSource::from(settings::plain(settings::read(dir).ok()?.get("domain")?));
        let agent = (source == DomainSource::Learned).then(|| Agent::load(dir, &Device::Cpu).ok())??;
        let episodes = read_episodes(&dir.join("stats.jsonl"), agent.config().steps, &mut Vec::new()).ok()?;
        let first = episodes.first_unlocked.iter().map(|(goal, step)| (Name::new(goal), *step)).collect();
        Some(graph(format!("Rules of {name}"), agent.domain()?, &first))
    };
    sources.iter().filter_map(of_run).take(MOST_RUNS).collect()
}

fn supplies(source: &Goal, goal: &Goal) -> bool {
    let Recipe { uses, tools, near, .. } = &goal.recipe;
    // To put down what was gathered, such as a stone, is not to supply it.
    let builds = !source.recipe.uses.keys().any(|item| source.recipe.builds.contains(item));
    source.recipe.gives.keys().any(|item| uses.contains_key(item) || tools.contains_key(item))
        || builds && !source.recipe.builds.is_disjoint(near)
        || goal.after.contains(&source.name)
}

/// The items that `goal` needs, and the things.
fn needs(goal: &Goal) -> [String; 2] {
    let recipe = &goal.recipe;
    let items = recipe.uses.iter().map(|(item, count)| format!("{count} {item}"));
    let items = items.chain(recipe.tools.keys().cloned());
    let items = items.chain(recipe.below.iter().map(|(item, bound)| format!("{item} under {bound}")));
    let either: Vec<&str> = goal.alternatives.iter().flat_map(|own| &own.near).map(String::as_str).collect();
    let things = recipe.near.iter().cloned().chain((!either.is_empty()).then(|| either.join(" or ")));
    let things = things.map(|thing| format!("at {thing}"));
    [items.collect::<Vec<_>>(), things.collect()].map(|parts| parts.join(", ").replace('_', " "))
}

/// Each goal lies one column to the right of its last supplier. Goals that were reached first come first, which also
/// breaks any cycle.
fn graph(name: String, domain: &Domain, first_reached: &BTreeMap<Name, u64>) -> Chart {
    let mut waiting: Vec<&Goal> = domain.goals().iter().collect();
    let reached = |goal: &Goal| first_reached.get(&Name::new(&goal.name)).copied();
    waiting.sort_by_key(|goal| reached(goal).unwrap_or(u64::MAX));
    let mut placed: Vec<(&Goal, [usize; 2])> = Vec::new();
    let mut lines = String::new();
    let mut boxes = String::new();
    while !waiting.is_empty() {
        let is_ready = |goal: &&Goal| !waiting.iter().any(|other| other.name != goal.name && supplies(other, goal));
        let goal = waiting.remove(waiting.iter().position(is_ready).unwrap_or(0));
        let suppliers = placed.iter().filter(|(source, _)| supplies(source, goal)).map(|(_, corner)| *corner);
        let x = suppliers.clone().map(|[x, _]| x + PITCH[0]).max().unwrap_or(1);
        let y = 1 + PITCH[1] * placed.iter().filter(|(_, corner)| corner[0] == x).count();
        for [from_x, from_y] in suppliers {
            let [start, end] = [from_y, y].map(|top| top + BOX[1] / 2);
            let left = from_x + BOX[0];
            let middle = (left + x) / 2;
            lines += &format!(r#"<path d="M{left} {start}C{middle} {start} {middle} {end} {x} {end}"/>"#);
        }
        boxes += &goal_box(goal, reached(goal), [x, y]);
        placed.push((goal, [x, y]));
    }
    let [width, height] =
        [0, 1].map(|axis| placed.iter().map(|(_, corner)| corner[axis]).max().unwrap_or(0) + BOX[axis] + 1);
    let svg = format!(
        r#"<svg viewBox="0 0 {width} {height}" width="{width}" height="{height}" style="max-width: {width}px" font-size="11" role="img" aria-label="learned rules"><g fill="none" stroke="currentColor" opacity="0.4">{lines}</g>{boxes}</svg>"#
    );
    Chart { name, size: [width as f64, height as f64], groups: Vec::new(), svg }
}

fn goal_box(goal: &Goal, reached: Option<u64>, [x, y]: [usize; 2]) -> String {
    let [width, height] = BOX;
    let when = reached.map_or("never reached".into(), |step| format!("by step {step}"));
    let texts = [goal.phrase()].into_iter().chain(needs(goal)).filter(|text| !text.is_empty()).chain([when]);
    let texts: Vec<String> = texts.collect();
    let line = |(row, text): (usize, &String)| {
        let style =
            if row == 0 { r#"font-weight="600" fill="currentColor""# } else { r#"fill="currentColor" opacity=".7""# };
        format!(r#"<text x="{}" y="{}" {style}>{}</text>"#, x + 8, y + 15 + 13 * row, escape(&format!("{text:.LINE$}")))
    };
    let lines: String = texts.iter().enumerate().map(line).collect();
    format!(
        r##"<g><title>{}</title><rect x="{x}" y="{y}" width="{width}" height="{height}" rx="6" fill="#f4f5f7" class="goal" stroke="currentColor" stroke-opacity=".15"/>{lines}</g>"##,
        escape(&texts.join("; "))
    )
}
