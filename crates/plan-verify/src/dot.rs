//! The graph of goals as a Graphviz drawing.

use std::collections::{BTreeMap, BTreeSet};

use crate::name::spoken;
use crate::{Domain, Recipe};

const DASHED: &str = " [style=dashed]";

/// The goals that supply one item or station, and those that need it.
#[derive(Default)]
struct Flow {
    sources: BTreeSet<usize>,
    sinks: BTreeSet<usize>,
}

impl Domain {
    /// The graph in Graphviz's DOT language: a box for each goal with what it needs, and an arrow from each goal to
    /// those that come after it. Item flow that is not also such an arrow is dashed. A thing that many goals supply and
    /// many need gets a node of its own, which keeps the drawing in proportion to the domain.
    pub fn to_dot(&self) -> String {
        // Stored names hold only letters, digits and underscores, so they need no escaping.
        let mut lines = vec![format!("digraph \"{}\" {{", crate::name::key(self.name()))];
        lines.push("    rankdir=LR;\n    node [shape=box];".to_owned());
        for (goal, ways) in self.goals().iter().zip(&self.ways) {
            let needs = ways.iter().map(needs).collect::<Vec<_>>().join("\\nor ");
            let label = if needs.is_empty() { goal.phrase() } else { format!("{}\\n{needs}", goal.phrase()) };
            lines.push(format!("    \"{}\" [label=\"{label}\"];", goal.name));
        }
        let name = |goal: usize| &self.goals()[goal].name;
        // For each goal and earlier one, the style of their arrow.
        let mut arrows = BTreeMap::new();
        for ((kind, thing), Flow { sources, sinks }) in self.flows() {
            if sources.len() * sinks.len() <= 4 * (sources.len() + sinks.len()) {
                let pairs = sinks.iter().flat_map(|&sink| sources.iter().map(move |&source| (sink, source)));
                arrows.extend(pairs.map(|pair| (pair, DASHED)));
                continue;
            }
            let node = format!("\"{kind} {thing}\"");
            lines.push(format!("    {node} [label=\"{}\", shape=ellipse];", spoken(thing)));
            lines.extend(sources.iter().map(|&source| format!("    \"{}\" -> {node}{DASHED};", name(source))));
            lines.extend(sinks.iter().map(|&sink| format!("    {node} -> \"{}\"{DASHED};", name(sink))));
        }
        for goal in 0..self.goals().len() {
            arrows.extend(self.parents(goal).map(|parent| ((goal, parent), "")));
        }
        for ((goal, earlier), style) in arrows {
            lines.push(format!("    \"{}\" -> \"{}\"{style};", name(earlier), name(goal)));
        }
        lines.join("\n") + "\n}\n"
    }

    fn flows(&self) -> BTreeMap<(&str, &String), Flow> {
        let mut flows = BTreeMap::<_, Flow>::new();
        for (goal, ways) in self.ways.iter().enumerate() {
            for way in ways {
                let item = |name| ("item", name);
                let station = |name| ("station", name);
                for thing in way.gives.keys().map(item).chain(way.builds.iter().map(station)) {
                    flows.entry(thing).or_default().sources.insert(goal);
                }
                for thing in way.uses.keys().chain(way.tools.keys()).map(item).chain(way.near.iter().map(station)) {
                    flows.entry(thing).or_default().sinks.insert(goal);
                }
            }
        }
        flows
    }
}

fn needs(recipe: &Recipe) -> String {
    let uses = recipe.uses.iter().map(|(item, count)| format!("{count} {item}"));
    let tools = recipe.tools.iter().map(|(item, count)| match count {
        1 => format!("with {item}"),
        _ => format!("with {count} {item}"),
    });
    let near = recipe.near.iter().map(|station| format!("near {station}"));
    let below = recipe.below.iter().map(|(item, bound)| format!("{item} under {bound}"));
    spoken(&uses.chain(tools).chain(near).chain(below).collect::<Vec<_>>().join(", "))
}
