//! `langoal verify`: verdicts on goals, and what a domain allows.

use std::io::{self, BufRead, Cursor, ErrorKind, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use lang_guide::MiniLm;
use langoal::EmbeddingSimilarity;
use plan_verify::{Domain, Goal, Reason, State, Verdict, Verifier};
use serde::Serialize;

use crate::failure::Failure;
use crate::output::{note, print, printable};

/// The most of a line that is kept: enough for the verifier to see that it is too long.
const MAX_LINE_BYTES: usize = 2 * Verifier::MAX_PHRASE_BYTES;
/// UTF-16 is converted as a whole, so it has a limit that UTF-8 has not.
const MAX_UTF16_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  echo 'chop a tree' | langoal verify --domain crafter --state state.json\n\n\
    A rejected goal is a result like any other, so the exit code is 0.")]
pub struct Args {
    /// `crafter`, or a TOML or JSON file
    #[arg(long, value_name = "crafter|FILE", default_value = "crafter")]
    domain: PathBuf,
    /// A JSON file such as {"inventory": {"wood": 1}, "nearby": ["table"], "achieved": ["collect_wood"]}.
    /// Without one, nothing is held, near or achieved
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Read the goals as an ordered plan: each sees what the earlier ones left
    #[arg(long)]
    plan: bool,
    /// Print a line of JSON for each goal or step
    #[arg(long)]
    json: bool,
    /// Let sentence embeddings settle a word that the domain does not know. Loads a model
    #[arg(long, group = "rule")]
    embeddings: bool,
    /// Match by the paper's plain rule: the most similar goal, if its cosine is at least MU. Loads a model
    #[arg(long, value_name = "MU", group = "rule", value_parser = cosine, allow_negative_numbers = true)]
    cosine: Option<f32>,
    /// The sentence encoder of --embeddings and --cosine: a hub name or a folder
    #[arg(long, value_name = "MODEL", default_value = MiniLm::DEFAULT, requires = "rule")]
    encoder: String,
    #[command(flatten)]
    query: Query,
}

/// Questions about the domain, which read no goals.
#[derive(clap::Args)]
#[group(multiple = false, conflicts_with_all = ["plan", "rule"])]
struct Query {
    /// List the goals that are feasible in the state
    #[arg(long)]
    feasible: bool,
    /// List the steps that are missing between the state and this goal
    #[arg(long, value_name = "GOAL")]
    steps_to: Option<String>,
    /// Print the domain's graph for Graphviz
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    /// Print the domain as a TOML file
    #[arg(long, conflicts_with = "json")]
    toml: bool,
}

fn cosine(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|mu| (-1.0..=1.0).contains(mu)).ok_or("expected a number from -1 to 1")
}

pub fn run(args: Args) -> Result<(), Failure> {
    let domain = domain(&args.domain)?;
    let state = args.state.as_deref().map(|path| state(path, &domain)).transpose()?.unwrap_or_default();
    let verifier = verifier(domain, &args)?;
    let domain = verifier.domain();
    let list = |lines: Vec<String>| print(&lines.into_iter().map(|line| line + "\n").collect::<String>());
    if args.query.dot {
        print(&domain.to_dot())
    } else if args.query.toml {
        print(&domain.to_toml())
    } else if args.query.feasible {
        let line = |goal: &Goal| if args.json { json(&serde_json::json!({"goal": goal.name})) } else { goal.phrase() };
        list(domain.feasible(&state).into_iter().map(line).collect())
    } else if let Some(target) = &args.query.steps_to {
        let goal =
            verifier.recognise(target).map_err(|reason| Failure::input(format!("--steps-to {target:?}: {reason}")))?;
        let steps = domain.steps_to(&goal.name, &state).map_err(Failure::other)?;
        list(steps.iter().map(|step| if args.json { json(step) } else { step.to_string() }).collect())
    } else {
        judge(&verifier, state, &args)
    }
}

fn domain(path: &Path) -> Result<Domain, Failure> {
    if path.as_os_str().eq_ignore_ascii_case("crafter") {
        return Ok(langoal::crafter::domain());
    }
    let hint = if path.exists() { "" } else { "; --domain takes `crafter` or a file" };
    Domain::load(path).map_err(|error| Failure::input(format!("{error}{hint}")))
}

fn state(path: &Path, domain: &Domain) -> Result<State, Failure> {
    let state = State::load(path).map_err(Failure::input)?;
    domain.resolve(&state).map_err(|error| Failure::input(format!("{}: {error}", path.display())))
}

fn verifier(domain: Domain, args: &Args) -> Result<Verifier, Failure> {
    let verifier = Verifier::new(domain);
    let similarity = || EmbeddingSimilarity::load(&args.encoder).map_err(Failure::input);
    Ok(match args.cosine {
        Some(mu) => verifier.with_cosine_rule(similarity()?, mu),
        None if args.embeddings => verifier.with_similarity(similarity()?, EmbeddingSimilarity::WORD_THRESHOLD),
        None => verifier,
    })
}

/// Answers each line of stdin as it comes, so that another program can hold a conversation.
fn judge(verifier: &Verifier, mut state: State, args: &Args) -> Result<(), Failure> {
    if io::stdin().is_terminal() {
        note("Type one goal a line, and end with Ctrl-D (Ctrl-Z on Windows).");
    }
    let unreadable = |error| Failure::input(format!("cannot read stdin: {error}"));
    let mut input = as_utf8(io::stdin().lock()).map_err(unreadable)?;
    while let Some(line) = next_line(&mut input).map_err(unreadable)? {
        let text = line.trim_start_matches('\u{feff}');
        // A line that was cut must stay too long, whatever it was padded with.
        let text = if line.len() < MAX_LINE_BYTES { text.trim() } else { text };
        if text.is_empty() {
            continue;
        }
        let verdict = if args.plan { verifier.step(text, &mut state) } else { verifier.check(text, &state) };
        if let [reason @ Reason::SimilarityFailed { .. }] = &verdict.reasons[..] {
            return Err(Failure::other(reason));
        }
        match writeln!(io::stdout(), "{}", if args.json { json(&Line::new(&verdict)) } else { describe(&verdict) }) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            result => result.map_err(|error| Failure::other(format!("cannot write to stdout: {error}")))?,
        }
    }
    Ok(())
}

/// The input as it is, or converted if its byte-order mark says UTF-16.
fn as_utf8(mut input: impl BufRead + 'static) -> io::Result<Box<dyn BufRead>> {
    if Encoding::for_bom(input.fill_buf()?).is_none_or(|(encoding, _)| encoding == UTF_8) {
        return Ok(Box::new(input));
    }
    let mut bytes = Vec::new();
    if input.take(MAX_UTF16_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_UTF16_BYTES {
        return Err(io::Error::other(format!("more than {MAX_UTF16_BYTES} bytes of UTF-16")));
    }
    Ok(Box::new(Cursor::new(plan_verify::decode(&bytes).map_err(io::Error::other)?)))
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

#[derive(Serialize)]
struct Explained<'a> {
    #[serde(flatten)]
    reason: &'a Reason,
    message: String,
}

impl<'a> Line<'a> {
    fn new(verdict: &'a Verdict) -> Self {
        let reasons = verdict.reasons.iter().map(|reason| Explained { reason, message: reason.to_string() }).collect();
        let times = (verdict.times != 1).then_some(verdict.times);
        Self { text: &verdict.text, goal: verdict.goal.as_deref(), times, feasible: verdict.feasible, reasons }
    }
}

/// One line of JSON, in which nothing can drive a terminal or pass for a line break.
fn json(value: &impl Serialize) -> String {
    let escape = |c: char| match c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    };
    serde_json::to_string(value).expect("verdicts and steps are plain data").chars().map(escape).collect()
}
