//! Reading proposals from stdin and writing their verdicts, a line at a time.

use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read, Write};

use encoding_rs_io::DecodeReaderBytesBuilder;
use plan_verify::{Reason, Verdict, Verifier};
use serde::Serialize;

use crate::failure::Failure;
use crate::output::{note, printable, printable_json};

/// The most of a line that is kept: enough for the verifier to see that it is too long.
const MAX_LINE_BYTES: usize = 2 * Verifier::MAX_PHRASE_BYTES;

/// Answers each line of stdin as it comes, so that another program can hold a conversation. A blank line gets no
/// answer, and neither does one for which `judge` has no verdict.
pub fn answer_each(as_json: bool, mut judge: impl FnMut(&str) -> Option<Verdict>) -> Result<(), Failure> {
    if io::stdin().is_terminal() {
        note("Type one goal or step a line, and end with Ctrl-D (Ctrl-Z on Windows).");
    }
    let mut input = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(io::stdin().lock()));
    while let Some(line) =
        next_line(&mut input).map_err(|error| Failure::input(format!("cannot read stdin: {error}")))?
    {
        let text = line.trim_start_matches('\u{feff}');
        // A line that was cut must stay too long, whatever it was padded with.
        let text = if line.len() < MAX_LINE_BYTES { text.trim() } else { text };
        if text.is_empty() {
            continue;
        }
        let Some(verdict) = judge(text) else { continue };
        if let [reason @ Reason::SimilarityFailed { .. }] = &verdict.reasons[..] {
            return Err(Failure::other(reason));
        }
        match writeln!(io::stdout(), "{}", if as_json { json(&Line::new(&verdict)) } else { describe(&verdict) }) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            result => result.map_err(|error| Failure::other(format!("cannot write to stdout: {error}")))?,
        }
    }
    Ok(())
}

/// The text up to the next `\n` or `\r`, cut to [`MAX_LINE_BYTES`].
fn next_line(input: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    for byte in input.bytes() {
        match byte? {
            b'\n' | b'\r' => return Ok(Some(String::from_utf8_lossy(&line).into_owned())),
            0 => return Err(io::Error::other("a zero byte; send UTF-8, or UTF-16 with a byte-order mark")),
            byte if line.len() < MAX_LINE_BYTES => line.push(byte),
            _ => {}
        }
    }
    Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned()))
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
