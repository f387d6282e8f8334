//! The graph of goals as a Graphviz drawing.

use crate::name::spoken;
use crate::{Domain, Recipe};

impl Domain {
    /// The graph in Graphviz's DOT language: a box for each goal with what it needs, and an arrow from each goal to
    /// those that come after it. Item flow that is not also such an arrow is dashed.
    pub fn to_dot(&self) -> String {
        // Stored names hold only letters, digits and underscores, so they need no escaping.
        let mut lines = vec![format!("digraph \"{}\" {{", crate::name::key(self.name()))];
        lines.push("    rankdir=LR;\n    node [shape=box];".to_owned());
        for (goal, ways) in self.goals().iter().zip(&self.ways) {
            let needs = ways.iter().map(needs).collect::<Vec<_>>().join("\\nor ");
            let label = if needs.is_empty() { goal.phrase() } else { format!("{}\\n{needs}", goal.phrase()) };
            lines.push(format!("    \"{}\" [label=\"{label}\"];", goal.name));
        }
        for (goal, ways) in self.goals().iter().zip(&self.ways) {
            for (earlier, sources) in self.goals().iter().zip(&self.ways) {
                if goal.after.contains(&earlier.name) {
                    lines.push(format!("    \"{}\" -> \"{}\";", earlier.name, goal.name));
                } else if ways.iter().any(|way| sources.iter().any(|source| feeds(source, way))) {
                    lines.push(format!("    \"{}\" -> \"{}\" [style=dashed];", earlier.name, goal.name));
                }
            }
        }
        lines.join("\n") + "\n}\n"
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

fn feeds(source: &Recipe, recipe: &Recipe) -> bool {
    source.gives.keys().any(|item| recipe.held(item) > 0) || !source.builds.is_disjoint(&recipe.near)
}
