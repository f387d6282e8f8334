//! `langoal audit`: how many of a guide's goals are valid and feasible, before and after correction (LLMV-AgE's Figure 2).

mod report;
pub mod states;
mod subject;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use candle_core::Device;
use clap::builder::RangedU64ValueParser;
use indicatif::{ProgressBar, ProgressStyle};
use langoal::guide::{Cues, Fallback, GuideConfig, GuideKind};

use crate::failure::Failure;
use crate::output;
use report::Report;
pub use subject::Subject;

/// How many states are asked about together.
const BATCH: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// What answers: rules (the default: a planner, not a language model), random (any useful goal), local or openai
    #[arg(long, value_name = "G")]
    guide: Option<GuideKind>,
    /// The model: a hub name or a folder for local, the server's name for it for openai
    #[arg(long, value_name = "MODEL")]
    llm_model: Option<String>,
    /// The server of openai [default: OPENAI_BASE_URL, else OpenAI's]. Its key, if any, is OPENAI_API_KEY
    #[arg(long, value_name = "URL")]
    llm_url: Option<String>,
    /// How many states to ask about. Fewer are the first of more [default: 200, or all of a file that has fewer]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    states: Option<usize>,
    /// Ask about the states in this JSON file, such as --save-states writes, and play none
    #[arg(long, value_name = "FILE")]
    load_states: Option<PathBuf>,
    /// Also write the states to this new file
    #[arg(long, value_name = "FILE")]
    save_states: Option<PathBuf>,
    /// The seed of the worlds, and of a local model's sampling
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The most goals for each state [default: 1]
    #[arg(long, value_name = "K")]
    goals: Option<usize>,
    /// The most corrections for each state [default: 2]
    #[arg(long, value_name = "N")]
    rounds: Option<usize>,
    /// What a correction says: reasons (what the goal lacks, and which goals supply it) or options (feasible goals; the default)
    #[arg(long)]
    cues: Option<Cues>,
    /// Do not have a local model rank the feasible goals when corrections fail
    #[arg(long)]
    no_rank: bool,
    /// What stands in when the model is out of reach or gives no goal: none (the default) or rules
    #[arg(long)]
    fallback: Option<Fallback>,
    /// From 0 to 2 [default: greedy for local, the server's own for openai]
    #[arg(long, value_name = "T")]
    temperature: Option<f64>,
    /// The most tokens of a reply [default: 8 a goal for local, 2048 for openai]
    #[arg(long, value_name = "N")]
    max_tokens: Option<u32>,
    /// How often a failed request is sent again [default: 6]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// Keep answers in this file, so that no question is sent twice
    #[arg(long, value_name = "FILE")]
    cache: Option<PathBuf>,
    /// Answer from the cache alone, with no model
    #[arg(long, requires = "cache")]
    replay_only: bool,
    /// Write each exchange with the model to this new file, as JSON lines
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
    #[command(flatten)]
    subject: Subject,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let config = args.config()?;
    let guides = args.subject.guides()?;
    let scenes = match (&args.load_states, args.subject.file()) {
        (Some(path), _) => states::read(path, args.states, guides.verifier().domain())?,
        (None, None) => {
            states::play(args.seed, args.states.unwrap_or(states::DEFAULT_COUNT)).map_err(Failure::other)?
        }
        (None, Some(_)) => {
            return Err(Failure::input("only Crafter can be played here: give states with --load-states"));
        }
    };
    let mut guide = guides.build(&config, args.seed, &Device::Cpu)?;
    if let Some(path) = &args.save_states {
        states::write(path, &scenes)?;
    }
    let unwritable = |cause| format!("cannot write the transcript: {cause}");
    let transcript = args.transcript.as_ref().map(File::create_new).transpose();
    let mut transcript = transcript.map_err(|cause| Failure::input(unwritable(cause)))?;

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} states, {eta} left").map_err(Failure::other)?;
    let progress = ProgressBar::new(scenes.len() as u64).with_style(style);
    progress.tick();
    let mut advice = Vec::new();
    let mut warned = 0;
    for batch in scenes.chunks(BATCH) {
        advice.extend(guide.advise(batch).inspect_err(|_| progress.finish_and_clear())?);
        progress.inc(batch.len() as u64);
        let warnings = guide.warnings();
        progress.suspend(|| output::warn(&warnings[warned..]));
        warned = warnings.len();
        for exchange in guide.take_exchanges() {
            if let Some(file) = &mut transcript {
                let line = serde_json::to_string(&exchange).map_err(Failure::other)?;
                writeln!(file, "{line}").map_err(|cause| Failure::other(unwritable(cause)))?;
            }
        }
    }
    progress.finish_and_clear();

    let counts = guide.counts().into_iter().map(|(name, count)| (name, count as u64)).collect();
    let report = Report::new(guides.verifier(), &config, &args, &scenes, &advice, counts);
    if args.json {
        output::print(&output::printable_json(&(serde_json::to_string_pretty(&report).map_err(Failure::other)? + "\n")))
    } else {
        output::print(&report.table(&config))
    }
}

impl Args {
    fn config(&self) -> Result<GuideConfig, Failure> {
        fn text(value: Option<impl ToString>) -> Option<String> {
            value.map(|value| value.to_string())
        }
        let mut config = self.subject.config(&[
            ("kind", text(self.guide)),
            ("model", self.llm_model.clone()),
            ("url", self.llm_url.clone()),
            ("goals", text(self.goals)),
            ("rounds", text(self.rounds)),
            ("cues", text(self.cues)),
            ("rank", text(self.no_rank.then_some(false))),
            ("fallback", text(self.fallback)),
            ("temperature", text(self.temperature)),
            ("max_tokens", text(self.max_tokens)),
            ("retries", text(self.retries)),
        ])?;
        if !config.kind.is_model() && (self.llm_model.is_some() || self.llm_url.is_some()) {
            let kind = config.kind;
            return Err(Failure::input(format!("the {kind} guide uses no model: add --guide local or --guide openai")));
        }
        if config.kind == GuideKind::Local && self.llm_url.is_some() {
            return Err(Failure::input("the local guide uses no server: use --guide openai with --llm-url"));
        }
        config.cache = self.cache.clone().or(config.cache);
        config.replay_only |= self.replay_only;
        // Every state gets an answer of its own, never the student's, and its goals are judged.
        config.budget = u64::MAX;
        config.ration = false;
        config.verify = true;
        Ok(config)
    }
}
