//! Reading proposals from stdin and writing their verdicts, a line at a time.

use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read, Write};

use encoding_rs_io::DecodeReaderBytesBuilder;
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
    let input = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(io::stdin().lock()));
    let mut lines = Lines { input, max_bytes, after_return: false };
    while let Some(line) = lines.read().map_err(|error| Failure::input(format!("cannot read stdin: {error}")))? {
        let text = line.trim_start_matches('\u{feff}');
        // A line that was cut must stay too long, whatever it was padded with.
        for verdict in judge(if line.len() < max_bytes { text.trim() } else { text })? {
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

struct Lines<R> {
    input: R,
    max_bytes: usize,
    /// Whether the last byte was `\r`. Waiting to see if `\n` follows would hold up the answer.
    after_return: bool,
}

impl<R: BufRead> Lines<R> {
    /// The text up to the next line end, cut to `max_bytes`.
    fn read(&mut self) -> io::Result<Option<String>> {
        let mut line = Vec::new();
        for byte in self.input.by_ref().bytes() {
            let byte = byte?;
            let after_return = std::mem::replace(&mut self.after_return, byte == b'\r');
            match byte {
                b'\n' if after_return => {}
                b'\n' | b'\r' => return Ok(Some(String::from_utf8_lossy(&line).into_owned())),
                0 => return Err(io::Error::other("a zero byte; send UTF-8, or UTF-16 with a byte-order mark")),
                byte if line.len() < self.max_bytes => line.push(byte),
                _ => {}
            }
        }
        Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned()))
    }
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
