//! A few of the exchanges in the runs' transcripts, for the page.

use std::path::Path;

use lang_guide::Role;
use langoal::guide::{Exchange, Round};

use super::discover::Source;
use super::svg::escape;
use crate::files;

const MOST_RUNS: usize = 6;
/// A larger transcript is not shown.
const MOST_BYTES: u64 = 256 << 20;

/// For each of the first runs that asked a model: its first exchange, its first corrected one and its last.
pub fn section(sources: &[(Source, String)]) -> String {
    let of_run = |(source, name): &(Source, String)| {
        let Source::Run(dir) = source else { return None };
        let shown: String = sample(&dir.join("transcript.jsonl")).iter().map(exchange).collect();
        (!shown.is_empty()).then(|| format!("<h3>{}</h3>{shown}", escape(name)))
    };
    sources.iter().filter_map(of_run).take(MOST_RUNS).collect()
}

/// The scores do not depend on a transcript, so a line that cannot be read is passed over.
fn sample(path: &Path) -> Vec<Exchange> {
    let text = files::read_text(path, MOST_BYTES).unwrap_or_default();
    let exchanges = text.lines().filter_map(|line| serde_json::from_str::<Exchange>(line).ok());
    let mut exchanges = exchanges.filter(|exchange| exchange.version == Exchange::VERSION);
    let first = exchanges.next();
    let mut corrected = None;
    let mut last = None;
    for exchange in exchanges {
        if corrected.is_none() && exchange.rounds.len() > 1 {
            corrected = Some(exchange);
            last = None;
        } else {
            last = Some(exchange);
        }
    }
    [first, corrected, last].into_iter().flatten().collect()
}

fn exchange(exchange: &Exchange) -> String {
    let step = exchange.step.map(|step| format!("Step {step}: ")).unwrap_or_default();
    let followed = if exchange.followed.is_empty() { "no goal".into() } else { exchange.followed.join(", ") };
    let summary =
        escape(&format!("{step}{followed} (source: {}; requests: {})", exchange.source, exchange.rounds.len()));
    let messages = exchange.rounds.iter().take(1).flat_map(|round| &round.messages);
    let system: String = messages
        .filter(|message| message.role == Role::System)
        .map(|message| said("System", &message.content))
        .collect();
    let rounds: String = exchange.rounds.iter().map(round).collect();
    format!("<details><summary>{summary}</summary>{system}{rounds}</details>\n")
}

fn round(round: &Round) -> String {
    let verdicts = round.verdicts.iter().map(|verdict| match verdict.feasible {
        true => format!("{}: feasible", verdict.text),
        false => format!("{}: {}", verdict.text, verdict.explain()),
    });
    let question = said("Question", round.messages.last().map_or("", |message| &message.content));
    match &round.error {
        Some(error) => question + &said("No answer", error),
        None if round.verdicts.is_empty() => {
            question + &said("Reply", &round.reply) + &said("Verifier", "no goal was named")
        }
        None => question + &said("Reply", &round.reply) + &said("Verifier", &verdicts.collect::<Vec<_>>().join("\n")),
    }
}

fn said(speaker: &str, text: &str) -> String {
    format!("<p><b>{speaker}</b><br>{}</p>", text.lines().map(escape).collect::<Vec<_>>().join("<br>"))
}
