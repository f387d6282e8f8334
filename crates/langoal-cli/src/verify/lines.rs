//! Reading proposals from stdin and writing their verdicts, a line at a time.

use std::io::{self, BufRead, ErrorKind, IsTerminal, Read, Write};

use plan_verify::{Reason, Verdict, Verifier};
use serde::Serialize;

use crate::failure::Failure;
use crate::output::{note, printable, printable_json};

/// The most of a line that is kept: enough for the verifier to see that it is too long.
pub const MAX_LINE_BYTES: usize = 2 * Verifier::MAX_PHRASE_BYTES;

/// Answers each line of stdin as it comes, so that another program can hold a conversation. `judge` gets every line,
/// trimmed, or untrimmed and cut if it reaches `max_bytes`, and has any number of verdicts on it.
pub fn answer_each<Verdicts: IntoIterator<Item = Verdict>>(
    as_json: bool,
    max_bytes: usize,
    mut judge: impl FnMut(&str) -> Result<Verdicts, Failure>,
) -> Result<(), Failure> {
    if io::stdin().is_terminal() {
        note("Type one goal or step a line, and end with Ctrl-D (Ctrl-Z on Windows).");
    }
    let unreadable = |error| Failure::input(format!("cannot read stdin: {error}"));
    while let Some(line) = read_line(max_bytes).map_err(unreadable)? {
        // A line that was cut must stay too long, whatever it was padded with.
        for verdict in judge(if line.len() + char::MAX_LEN_UTF8 <= max_bytes { line.trim() } else { &line })? {
            if let [reason @ Reason::SimilarityFailed { .. }] = &verdict.reasons[..] {
                return Err(Failure::other(reason));
            }
            match writeln!(io::stdout(), "{}", if as_json { json(&Line::new(&verdict)) } else { describe(&verdict) }) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                result => result.map_err(|error| Failure::other(format!("cannot write to stdout: {error}")))?,
            }
        }
    }
    Ok(())
}

/// The next line of stdin, cut to `max_bytes` and then to a whole character.
fn read_line(max_bytes: usize) -> io::Result<Option<String>> {
    let mut stdin = io::stdin().lock();
    let mut line = Vec::new();
    if stdin.by_ref().take(max_bytes as u64).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() == max_bytes && !line.ends_with(b"\n") {
        stdin.skip_until(b'\n')?;
    }
    langoal::decode_cut(&line).map(Some).map_err(io::Error::other)
}

fn describe(verdict: &Verdict) -> String {
    let text = &verdict.text;
    let times = if verdict.times == 1 { String::new() } else { format!(" x{}", verdict.times) };
    printable(&match &verdict.goal {
        Some(goal) if verdict.feasible => format!("ok          {text} -> {goal}{times}"),
        Some(goal) => format!("infeasible  {text} -> {goal}{times}: {}", verdict.explain()),
        None => format!("invalid     {text}: {}", verdict.explain()),
    })
}

/// A verdict as `--json` prints it.
#[derive(Serialize)]
struct Line<'a> {
    text: &'a str,
    goal: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    times: Option<u32>,
    feasible: bool,
    reasons: Vec<Explained<'a>>,
}

impl<'a> Line<'a> {
    fn new(verdict: &'a Verdict) -> Self {
        Self {
            text: &verdict.text,
            goal: verdict.goal.as_deref(),
            times: (verdict.times != 1).then_some(verdict.times),
            feasible: verdict.feasible,
            reasons: explained(&verdict.reasons),
        }
    }
}

/// A reason as `--json` prints it.
#[derive(Serialize)]
pub struct Explained<'a> {
    #[serde(flatten)]
    reason: &'a Reason,
    message: String,
}

pub fn explained(reasons: &[Reason]) -> Vec<Explained<'_>> {
    reasons.iter().map(|reason| Explained { reason, message: reason.to_string() }).collect()
}

/// One line of JSON, in which nothing can drive a terminal or pass for a line break.
pub fn json(value: &impl Serialize) -> String {
    printable_json(&serde_json::to_string(value).expect("verdicts and steps are plain data"))
}
