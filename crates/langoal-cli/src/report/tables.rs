//! The report's tables, as cells of text that both the terminal and the page show.

use std::collections::BTreeSet;

use super::curve::Spread;
use super::group::{Group, Protocol, Scores, differing_settings};
use super::label::short_count;
use super::markdown;
use super::summary::{Summary, TASK};
use super::training::RATES;

pub const ABSENT: &str = "-";
const CONDITIONS: [&str; 8] = ["Setting", "Task", "Agent", "Observation", "Guide", "Trained with", "Steps", "Seeds"];

/// A titled table.
pub struct Table {
    pub title: &'static str,
    pub caption: String,
    pub header: Vec<String>,
    /// How many columns on the left hold words. The others hold numbers.
    pub words: usize,
    pub rows: Vec<Row>,
    /// Its figures are means, and not those of single runs.
    pub is_across_seeds: bool,
}

pub struct Row {
    /// The index of the group that the row is about.
    pub group: Option<usize>,
    pub cells: Vec<String>,
    /// The figure that each cell shows, if it shows one.
    spreads: Vec<Option<Spread>>,
}

/// A cell's text, and any figure behind it.
type Cell = (String, Option<Spread>);

impl Row {
    pub fn spread(&self, column: usize) -> Option<Spread> {
        self.spreads[column]
    }
}

impl Table {
    fn new(title: &'static str, caption: &str, words: &[&str], numbers: &[&str]) -> Self {
        let header = words.iter().chain(numbers).map(|name| name.to_string()).collect();
        Self { title, caption: caption.into(), header, words: words.len(), rows: Vec::new(), is_across_seeds: true }
    }

    fn push(&mut self, group: Option<usize>, words: Vec<String>, numbers: impl IntoIterator<Item = Cell>) {
        let (cells, spreads) = words.into_iter().map(|word| (word, None)).chain(numbers).unzip();
        self.rows.push(Row { group, cells, spreads });
    }

    /// Whether a column says under which conditions the row's figures hold.
    pub fn is_condition(&self, column: usize) -> bool {
        self.header[0] == CONDITIONS[0] && CONDITIONS[1..].contains(&self.header[column].as_str())
    }

    /// Drops the columns that are empty, and moves the conditions that all rows share into the caption.
    pub fn narrowed(mut self) -> Self {
        // Any other table has a column for each setting.
        if self.rows.iter().any(|row| row.group.is_none()) {
            return self;
        }
        let mut shared = Vec::new();
        for column in (1..self.header.len()).rev() {
            let Some(first) = self.rows.first().map(|row| row.cells[column].clone()) else { break };
            if self.rows.iter().all(|row| row.cells[column] == first) && (self.is_condition(column) || first == ABSENT)
            {
                let name = self.header.remove(column);
                shared.extend((first != ABSENT).then(|| format!("{name}: {}.", first.replace('\n', "\\n"))));
                self.rows.iter_mut().for_each(|row| _ = (row.cells.remove(column), row.spreads.remove(column)));
                self.words -= usize::from(column < self.words);
            }
        }
        shared.reverse();
        self.caption = format!("{}\n{}", self.caption, shared.join(" ")).trim_end().into();
        self
    }
}

fn cell(figure: Option<Spread>, decimals: usize) -> Cell {
    (figure.map_or(ABSENT.into(), |figure| figure.show(decimals)), figure)
}

fn percent(share: Option<Spread>) -> Cell {
    cell(share.map(|share| share.times(100.0)), 1)
}

/// Whether any group may be of another task than Crafter, so that each must name its own.
pub fn names_tasks(groups: &[Group]) -> bool {
    groups.iter().any(|group| group.setting(TASK).is_some())
}

fn conditions(title: String, group: &Group, with_task: bool, seeds: &[Option<u64>]) -> Vec<String> {
    let known: Vec<_> = seeds.iter().flatten().map(u64::to_string).collect();
    let list = if known.is_empty() { String::new() } else { format!(" ({})", known.join(", ")) };
    let task = if with_task { group.task() } else { ABSENT };
    let seeds = format!("n={}{list}", seeds.len());
    let agent = group.runs[0].label().and(group.setting("agent")).unwrap_or(ABSENT);
    let functions = Some(group.functions().join(" and ")).filter(|list| !list.is_empty()).unwrap_or(ABSENT.into());
    vec![
        title,
        task.into(),
        agent.into(),
        group.observation(),
        group.guide(),
        functions,
        group.runs[0].steps_label(),
        seeds,
    ]
}

pub fn pooled(groups: &[Group]) -> Table {
    let caption = "All training episodes that ended within the step budget; mean ± standard deviation across seeds.\n\
                   Late reward is the mean over the last tenth of their steps.";
    let numbers = ["Score %", "Reward", "Late reward", "Reached goal %"];
    let mut table = Table::new("Pooled protocol", caption, &CONDITIONS, &numbers);
    let with_task = names_tasks(groups);
    for (index, group) in groups.iter().enumerate() {
        let Some(Scores { seeds, score, reward, reached_goal, .. }) = group.scores(Protocol::Pooled) else { continue };
        let numbers = [
            cell(score, 2),
            cell(Some(reward), 2),
            cell(group.spread(|run| run.late_reward), 2),
            percent(reached_goal),
        ];
        table.push(Some(index), conditions(group.title(), group, with_task, &seeds), numbers);
    }
    table
}

pub fn evaluated(groups: &[Group]) -> Table {
    let caption = "The finished policy on fresh worlds; mean ± standard deviation across seeds.";
    let numbers = ["Episodes a seed", "Score %", "Reward", "Reached goal %"];
    let mut table = Table::new("Final protocol", caption, &CONDITIONS, &numbers);
    let with_task = names_tasks(groups);
    for (index, group) in groups.iter().enumerate() {
        for (protocol, suffix) in [(Protocol::Final, ""), (Protocol::TestTime, " + test-time techniques")] {
            let Some(Scores { seeds, episodes, score, reward, reached_goal, .. }) = group.scores(protocol) else {
                continue;
            };
            if protocol == Protocol::TestTime && group.ignores_techniques() {
                table.caption += &format!("\nThe test-time techniques changed no result of {}.", group.title());
                continue;
            }
            let numbers =
                [(format!("{:.0}", episodes.mean), None), cell(score, 2), cell(Some(reward), 2), percent(reached_goal)];
            table.push(Some(index), conditions(group.title() + suffix, group, with_task, &seeds), numbers);
        }
    }
    table
}

pub fn outside_knowledge(groups: &[Group]) -> Table {
    let caption = "What these agents or their guides were given besides observations and rewards.\n\
                   Their scores compare with those of other methods that use outside knowledge.";
    let mut table = Table::new("Outside knowledge", caption, &["Setting", "Given"], &[]);
    for (index, group) in groups.iter().enumerate() {
        let given = group.outside_knowledge();
        if !given.is_empty() {
            table.push(Some(index), vec![group.title(), given.join(", ")], []);
        }
    }
    table
}

/// The groups whose guide was asked anything, with their indices.
fn guided(groups: &[Group]) -> impl Iterator<Item = (usize, &Group)> {
    groups.iter().enumerate().filter(|(_, group)| group.has_counted("questions"))
}

pub fn verifier(groups: &[Group]) -> Table {
    let caption = "Verdicts on the goals of the guide's first answers, and of its last ones after any corrections.\n\
                   Corrected: questions whose first answer failed and a later one passed.";
    let mut table = Table::new("Verifier", caption, &["Setting", "Guide"], &RATES.map(|rate| rate.title));
    for (index, group) in guided(groups) {
        let rates = RATES.map(|rate| percent(group.guide_rate(rate.counter, rate.of)));
        table.push(Some(index), vec![group.title(), group.guide()], rates);
    }
    table
}

pub fn answers(groups: &[Group]) -> Table {
    let caption = "Means for one run, and the percentage of questions that each source answered.";
    let counters = guided(groups).flat_map(|(_, group)| group.counted()).flat_map(|run| &run.guide);
    let used = counters.filter(|(_, count)| **count > 0.0).filter_map(|(name, _)| name.strip_prefix("source_"));
    let sources: BTreeSet<_> = used.collect();
    let counts = ["Questions", "Model calls", "Tokens in", "Tokens out"];
    let mut table = Table::new("Who answered", caption, &["Setting", "Guide"], &counts);
    table.header.extend(sources.iter().map(|source| format!("{source} %")));
    for (index, group) in guided(groups) {
        let totals = ["questions", "calls", "prompt_tokens", "completion_tokens"]
            .map(|name| (group.guide_total(name).map_or(ABSENT.into(), |total| format!("{:.0}", total.mean)), None));
        let shares = sources.iter().map(|source| percent(group.guide_rate(&format!("source_{source}"), "questions")));
        table.push(Some(index), vec![group.title(), group.guide()], totals.into_iter().chain(shares));
    }
    table
}

pub fn success(groups: &[Group], protocol: Protocol) -> Table {
    let (title, caption) = match protocol {
        Protocol::Pooled => {
            ("Success, pooled protocol", "Percent of training episodes that unlocked each achievement.")
        }
        _ => ("Success, final protocol", "Percent of evaluation episodes, without the test-time techniques."),
    };
    let scored = groups.iter().filter_map(|group| Some((group.title(), group.scores(protocol)?.success)));
    let scored: Vec<_> = scored.filter(|(_, success)| !success.is_empty()).collect();
    let titles: Vec<_> = scored.iter().map(|(title, _)| title.as_str()).collect();
    let mut table = Table::new(title, caption, &["Achievement"], &titles);
    for name in scored.iter().flat_map(|(_, success)| success.keys()).collect::<BTreeSet<_>>() {
        let rates = scored.iter().map(|(_, success)| cell(success.get(name).copied(), 2));
        table.push(None, vec![name.clone()], rates);
    }
    table
}

pub fn runs(groups: &[Group]) -> Table {
    let caption = "An incomplete run is left out of its setting's means, unless no run of that setting is complete.";
    let numbers =
        ["Seed", "Steps taken", "Episodes", "Pooled score %", "Final score %", "Pooled reward", "Final reward"];
    let mut table = Table::new("Every run", caption, &["Run", "Setting", "State"], &numbers);
    table.is_across_seeds = false;
    for (index, group) in groups.iter().enumerate() {
        for run in &group.runs {
            let score =
                |protocol: Protocol| cell(Spread::of(protocol.outcome(run).and_then(|outcome| outcome.score)), 2);
            // The return stands in for the score of a task without achievements.
            let reward = |protocol: Protocol| {
                let unscored = protocol.outcome(run).filter(|outcome| outcome.score.is_none());
                cell(Spread::of(unscored.map(|outcome| outcome.reward)), 2)
            };
            let numbers = [
                (run.seed.map_or(ABSENT.into(), |seed| seed.to_string()), None),
                (run.steps.to_string(), None),
                (run.pooled.as_ref().map_or(0, |pooled| pooled.episodes).to_string(), None),
                score(Protocol::Pooled),
                score(Protocol::Final),
                reward(Protocol::Pooled),
                reward(Protocol::Final),
            ];
            table.push(Some(index), vec![run.name.clone(), group.label.clone(), state(run)], numbers);
        }
    }
    table
}

fn state(run: &Summary) -> String {
    let done = (100.0 * run.steps as f64 / run.budget.max(1) as f64).floor();
    if run.complete { "complete".into() } else { format!("incomplete: {done}% of {}", short_count(run.budget)) }
}

pub fn settings(groups: &[Group]) -> Table {
    let recorded: Vec<_> = groups.iter().filter(|group| !group.runs[0].is_bare()).collect();
    let header: Vec<_> = ["Key"].into_iter().chain(recorded.iter().map(|group| group.label.as_str())).collect();
    let caption = "Every other key is the same, apart from the seed, threads, device, and intervals of checkpoints and evaluation.";
    let mut table = Table::new("Settings that differ", caption, &header, &[]);
    for key in differing_settings(groups) {
        let values = recorded.iter().map(|group| (group.setting(key).unwrap_or(ABSENT).to_owned(), None));
        table.push(None, vec![key.into()], values);
    }
    table
}

/// Every point of every curve.
pub fn curves(groups: &[Group]) -> Table {
    let mut table = Table::new("Curves", "", &["Setting", "Metric"], &["Step", "Seeds", "Value"]);
    for (index, group) in groups.iter().enumerate() {
        for key in group.counted().flat_map(|run| run.curves.keys()).collect::<BTreeSet<_>>() {
            for (step, value) in group.curve(key) {
                let numbers = [(step.to_string(), None), (value.n.to_string(), None), cell(Some(value), 4)];
                table.push(Some(index), vec![group.title(), key.clone()], numbers);
            }
        }
    }
    table
}

/// The tables that the terminal shows.
pub fn main(groups: &[Group]) -> [Table; 7] {
    [
        pooled(groups),
        evaluated(groups),
        outside_knowledge(groups),
        verifier(groups),
        answers(groups),
        success(groups, Protocol::Pooled),
        runs(groups),
    ]
}

/// The report for the terminal.
pub fn text(groups: &[Group]) -> String {
    let shown = main(groups).into_iter().filter(|table| !table.rows.is_empty());
    shown.map(|table| markdown::table(&table.narrowed())).collect::<Vec<_>>().join("\n")
}
