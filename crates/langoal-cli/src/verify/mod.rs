//! `langoal verify`: verdicts on goals, and what a domain allows.

mod lines;
mod pddl;

use std::path::{Path, PathBuf};

use lang_guide::MiniLm;
use langoal::guide::{FreeFormGoal, goal_asked_for};
use langoal::{Agent, Device, EmbeddingSimilarity};
use plan_verify::{Domain, Goal, State, Verifier};

use self::lines::{MAX_LINE_BYTES, answer_each, json};
use crate::failure::Failure;
use crate::output::print;
use crate::reader::ReaderArgs;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  echo 'chop a tree' | langoal verify --domain crafter --state state.json\n  \
    langoal verify --domain domain.pddl --problem problem.pddl --plan < plan.txt\n\n\
    A rejected goal is a result like any other, so the exit code is 0.")]
pub struct Args {
    /// `crafter`, a TOML or JSON file, a run or an exported agent for the rules that it believes, or with --problem a
    /// PDDL domain
    #[arg(long, value_name = "crafter|FILE|RUN", default_value = "crafter")]
    domain: PathBuf,
    /// A PDDL problem, which gives the objects, the state and the goal. With --plan, a last line says if it is solved
    #[arg(long, value_name = "FILE", requires = "domain", conflicts_with_all = ["state", "rule", "llm_model", "steps_to", "dot", "toml"])]
    problem: Option<PathBuf>,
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
    reader: ReaderArgs,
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
    if let Some(problem) = &args.problem {
        return pddl::run(problem, &args);
    }
    let domain = domain(&args.domain)?;
    let mut state = args.state.as_deref().map(|path| state(path, &domain)).transpose()?.unwrap_or_default();
    let verifier = verifier(domain, &args)?;
    let domain = verifier.domain();
    let mut reader = args.reader.open()?;
    // The goal that the model reads in a text that the word rules cannot.
    let mut read_by_model = |text: &str| -> Result<Option<String>, Failure> {
        let Some((reader, encoder)) = reader.as_mut().filter(|_| verifier.recognise(text).is_err()) else {
            return Ok(None);
        };
        let read = |goal: FreeFormGoal| reader.read(goal.with_encoder(encoder.as_deref()));
        Ok(goal_asked_for(&verifier, text, read).map_err(langoal::Error::from)?.ok())
    };
    if args.query.dot {
        print(&domain.to_dot())
    } else if args.query.toml {
        print(&domain.to_toml())
    } else if args.query.feasible {
        let line = |goal: &Goal| if args.json { json(&serde_json::json!({"goal": goal.name})) } else { goal.phrase() };
        list(domain.feasible(&state).into_iter().map(line))
    } else if let Some(target) = &args.query.steps_to {
        let goal = verifier
            .recognise(read_by_model(target)?.as_ref().unwrap_or(target))
            .map_err(|reason| Failure::input(format!("--steps-to {target:?}: {reason}")))?;
        let steps = domain.steps_to(&goal.name, &state).map_err(Failure::other)?;
        list(steps.iter().map(|step| if args.json { json(step) } else { step.to_string() }))
    } else {
        answer_each(args.json, MAX_LINE_BYTES, |text| {
            if text.is_empty() {
                return Ok(None);
            }
            let goal = read_by_model(text)?;
            let meant = goal.as_deref().unwrap_or(text);
            let mut verdict = if args.plan { verifier.step(meant, &mut state) } else { verifier.check(meant, &state) };
            if goal.is_some() {
                verdict.text = text.into();
            }
            Ok(Some(verdict))
        })
    }
}

fn domain(path: &Path) -> Result<Domain, Failure> {
    if path.as_os_str().eq_ignore_ascii_case("crafter") {
        return Ok(langoal::crafter::domain());
    }
    if path.is_dir() {
        let domain = Agent::load(path, &Device::Cpu)?.domain().cloned();
        return domain.ok_or_else(|| Failure::input(format!("the agent in {} has no domain", path.display())));
    }
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pddl")) {
        return Err(Failure::input(format!("{}: a PDDL domain needs --problem", path.display())));
    }
    let hint = if path.exists() { "" } else { "; --domain takes `crafter`, a file or a run" };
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

fn list(lines: impl IntoIterator<Item = String>) -> Result<(), Failure> {
    print(&lines.into_iter().map(|line| line + "\n").collect::<String>())
}
