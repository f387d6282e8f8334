//! `langoal audit`: how many of a guide's goals are valid and feasible, before and after correction (LLMV-AgE's Figure 2).

mod states;

use std::collections::BTreeMap;
use std::path::PathBuf;

use candle_core::Device;
use clap::builder::RangedU64ValueParser;
use indicatif::{ProgressBar, ProgressStyle};
use langoal::guide::{Cues, Fallback, GuideConfig, GuideError, GuideKind};
use langoal::{Scene, crafter};
use plan_verify::Verifier;
use serde::Serialize;

use crate::failure::Failure;
use crate::output;

/// How many states are asked about together.
const BATCH: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// What answers: rules (a planner, not a language model), random (any useful goal), local or openai
    #[arg(long, value_name = "G", default_value_t)]
    guide: GuideKind,
    /// The model: a hub name or a folder for local, the server's name for it for openai
    #[arg(long, value_name = "MODEL")]
    llm_model: Option<String>,
    /// The server of openai [default: OPENAI_BASE_URL, else OpenAI's]. Its key, if any, is OPENAI_API_KEY
    #[arg(long, value_name = "URL")]
    llm_url: Option<String>,
    /// How many states of scripted play to ask about. Fewer are the first of more
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    states: usize,
    /// Ask about the states in this file, which --save-states wrote, and play none
    #[arg(long, value_name = "FILE")]
    load_states: Option<PathBuf>,
    /// Also write the states to this new file
    #[arg(long, value_name = "FILE")]
    save_states: Option<PathBuf>,
    /// The seed of the worlds, and of a local model's sampling
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The most goals for each state
    #[arg(long, value_name = "K", default_value_t = GuideConfig::default().goals)]
    goals: usize,
    /// The most corrections for each state
    #[arg(long, value_name = "N", default_value_t = GuideConfig::default().rounds)]
    rounds: usize,
    /// What a correction says: reasons (what the goal lacks, and which goals supply it) or options (feasible goals)
    #[arg(long, default_value_t)]
    cues: Cues,
    /// Do not have a local model rank the feasible goals when corrections fail
    #[arg(long)]
    no_rank: bool,
    /// What stands in when the model is out of reach or gives no goal: none or rules
    #[arg(long, default_value_t)]
    fallback: Fallback,
    /// From 0 to 2 [default: greedy for local, the server's own for openai]
    #[arg(long, value_name = "T")]
    temperature: Option<f64>,
    /// The most tokens of a reply [default: 8 a goal for local, 2048 for openai]
    #[arg(long, value_name = "N")]
    max_tokens: Option<u32>,
    /// How often a failed request is sent again
    #[arg(long, value_name = "N", default_value_t = GuideConfig::default().retries)]
    retries: u32,
    /// Keep answers in this file, so that none is paid for twice
    #[arg(long, value_name = "FILE")]
    cache: Option<PathBuf>,
    /// Answer from the cache alone, with no model
    #[arg(long, requires = "cache")]
    replay_only: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    version: u32,
    guide: GuideKind,
    model: Option<String>,
    states: usize,
    /// Where the states came from, if not from play in the worlds of `seed`.
    states_file: Option<String>,
    seed: u64,
    goals: usize,
    rounds: usize,
    cues: Cues,
    /// The goals of the guide's own first answers.
    before: Rates,
    /// The goals of its own last answers. Ranking and the fallback are no part of this.
    after: Rates,
    /// The goals that an agent would get, from any source, checked again here.
    delivered: Rates,
    /// The states in which one of those goals was unreached.
    states_with_new_goal: usize,
    /// The states in which an unreached goal was feasible.
    states_with_new_goal_feasible: usize,
    counts: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct Rates {
    goals: u64,
    valid: u64,
    feasible: u64,
    valid_rate: Option<f64>,
    feasible_rate: Option<f64>,
}

impl Rates {
    fn new([goals, valid, feasible]: [u64; 3]) -> Self {
        let rate = |count: u64| (goals > 0).then(|| count as f64 / goals as f64);
        Self { goals, valid, feasible, valid_rate: rate(valid), feasible_rate: rate(feasible) }
    }
}

pub fn run(args: Args) -> Result<(), Failure> {
    let config = args.config()?;
    config.validate().map_err(failure)?;
    let scenes = match &args.load_states {
        Some(path) => states::read(path, args.states)?,
        None => states::play(args.seed, args.states).map_err(Failure::other)?,
    };
    let mut guide = crafter::guide(&config, args.seed, &Device::Cpu).map_err(failure)?;
    if let Some(path) = &args.save_states {
        states::write(path, &scenes)?;
    }

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} states, {eta} left").map_err(Failure::other)?;
    let progress = ProgressBar::new(scenes.len() as u64).with_style(style);
    progress.tick();
    let mut advice = Vec::new();
    for batch in scenes.chunks(BATCH) {
        advice.extend(guide.advise(batch).inspect_err(|_| progress.finish_and_clear()).map_err(failure)?);
        progress.inc(batch.len() as u64);
    }
    progress.finish_and_clear();

    let counts = guide.counts().into_iter().map(|(name, count)| (name, count as u64)).collect();
    let report = Report::new(&config, &args, &scenes, &advice, counts);
    if args.json {
        output::print(&(serde_json::to_string_pretty(&report).map_err(Failure::other)? + "\n"))
    } else {
        output::print(&report.table(&config))
    }
}

fn failure(error: GuideError) -> Failure {
    if error.is_input() { Failure::input(error) } else { Failure::other(error) }
}

impl Args {
    fn config(&self) -> Result<GuideConfig, Failure> {
        if !self.guide.is_model() && (self.llm_model.is_some() || self.llm_url.is_some()) {
            return Err(Failure::input(format!(
                "the {} guide uses no model: add --guide local or --guide openai",
                self.guide
            )));
        }
        if self.guide == GuideKind::Local && self.llm_url.is_some() {
            return Err(Failure::input("the local guide uses no server: use --guide openai with --llm-url"));
        }
        let mut config = GuideConfig::default();
        config.kind = self.guide;
        config.model.clone_from(&self.llm_model);
        config.url.clone_from(&self.llm_url);
        config.goals = self.goals;
        config.rounds = self.rounds;
        config.cues = self.cues;
        config.rank = !self.no_rank;
        config.fallback = self.fallback;
        config.temperature = self.temperature;
        config.max_tokens = self.max_tokens;
        config.retries = self.retries;
        config.cache.clone_from(&self.cache);
        config.replay_only = self.replay_only;
        // Every state gets an answer of its own, never a neighbour's.
        config.budget = u64::MAX;
        Ok(config)
    }
}

impl Report {
    fn new(
        config: &GuideConfig,
        args: &Args,
        scenes: &[Scene],
        advice: &[Vec<String>],
        counts: BTreeMap<String, u64>,
    ) -> Self {
        let verifier = Verifier::new(crafter::domain());
        let (mut delivered, mut new, mut new_feasible) = ([0; 3], 0, 0);
        for (scene, goals) in scenes.iter().zip(advice) {
            let state = scene.state();
            for verdict in verifier.check_each(goals, &state) {
                delivered[0] += 1;
                delivered[1] += u64::from(verdict.is_valid());
                delivered[2] += u64::from(verdict.feasible);
            }
            new += usize::from(goals.iter().any(|goal| scene.unreached.contains(goal)));
            let feasible = verifier.domain().feasible(&state);
            new_feasible += usize::from(feasible.iter().any(|goal| !state.has_achieved(&goal.name)));
        }
        let rates = |names: [&str; 3]| Rates::new(names.map(|name| counts.get(name).copied().unwrap_or(0)));
        Self {
            version: 1,
            guide: config.kind,
            model: config.model_name().map(Into::into),
            states: scenes.len(),
            states_file: args.load_states.as_ref().map(|path| path.display().to_string()),
            seed: args.seed,
            goals: config.goals,
            rounds: config.rounds,
            cues: config.cues,
            before: rates(["proposed", "valid", "feasible"]),
            after: rates(["final_proposed", "final_valid", "final_feasible"]),
            delivered: Rates::new(delivered),
            states_with_new_goal: new,
            states_with_new_goal_feasible: new_feasible,
            counts,
        }
    }

    fn table(&self, config: &GuideConfig) -> String {
        let Self { states, seed, goals, rounds, cues, .. } = self;
        let count = |name: &str| self.counts.get(name).copied().unwrap_or(0);
        let row = |name: &str, rates: &Rates| {
            let percent = |rate: Option<f64>| rate.map_or("-".into(), |rate| format!("{:.1}%", 100.0 * rate));
            format!("{name:<24}{:>6}{:>9}{:>10}", rates.goals, percent(rates.valid_rate), percent(rates.feasible_rate))
        };
        let sources: Vec<String> = (self.counts.iter().filter(|&(_, &count)| count > 0))
            .filter_map(|(name, count)| Some(format!("{} {count}", name.strip_prefix("source_")?)))
            .collect();
        let origin = match &self.states_file {
            Some(file) => format!("from {}", output::printable(file)),
            None => "of scripted play".into(),
        };
        let mut lines = vec![
            format!("guide: {}", config.describe()),
            format!("{states} states {origin}, seed {seed}, up to {goals} goal(s) for each"),
            String::new(),
            format!("{:<24}{:>6}{:>9}{:>10}", "", "goals", "valid", "feasible"),
            row("before correction", &self.before),
            row("after correction", &self.after),
            row("delivered to an agent", &self.delivered),
            String::new(),
            format!("states by source: {}", sources.join(", ")),
            format!(
                "states given an unreached goal: {} of the {} that had one feasible",
                self.states_with_new_goal, self.states_with_new_goal_feasible
            ),
        ];
        if self.guide.is_model() {
            lines.push(format!(
                "states that the model corrected: {} (up to {rounds} rounds, cues: {cues})",
                count("corrected")
            ));
            let [calls, read, written] = ["calls", "prompt_tokens", "completion_tokens"].map(count);
            lines.push(format!("cost: {calls} calls, {read} prompt tokens, {written} completion tokens"));
        }
        lines.join("\n") + "\n"
    }
}
