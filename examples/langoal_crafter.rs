//! Trains LanGoal on Crafter from pixels. The agent learns to follow goals, with no map, path search or shaping, and
//! then plays from frames alone.
//!
//! Its goals come from a planner that knows the recipes. That is not a language model: it stands in for the paper's
//! GPT-4. `--llm-model` puts a language model in its place.
//!
//! ```sh
//! cargo run --release --example langoal_crafter
//! cargo run --release --example langoal_crafter -- --llm-url http://localhost:8080/v1 --llm-model NAME
//! ```

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use lang_guide::MiniLm;
use langoal::guide::GuideKind;
use langoal::{AgentKind, Checkpoint, Config, Device, Error, Preset, Trainer, crafter};

/// Every layer returns a new tensor, so training spends a tenth of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    /// An OpenAI-compatible server that runs --llm-model
    #[arg(long, requires = "llm_model")]
    llm_url: Option<String>,
    /// A language model that chooses the goals in place of the planner, such as HuggingFaceTB/SmolLM2-360M-Instruct
    #[arg(long)]
    llm_model: Option<String>,
    /// The sentence encoder: a hub name or a folder
    #[arg(long, default_value = MiniLm::DEFAULT)]
    encoder: String,
    /// The budget of environment steps
    #[arg(long, default_value_t = 500_000)]
    steps: u64,
    /// The source of all randomness
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A folder to export the trained agent to, for `langoal watch`
    #[arg(long)]
    out: Option<PathBuf>,
}

fn train(args: Args) -> langoal::Result<()> {
    // `config.model` is rssm's world model. `config.policy` and `config.hindsight` are hier-policy's manager, worker
    // and values. All are built from fused-nn's layers.
    let mut config = Config::new(Preset::Hindsight, AgentKind::Langoal);
    config.steps = args.steps;
    config.train.decay_steps = args.steps;
    config.seed = args.seed;
    if args.llm_model.is_some() {
        config.guide.kind = if args.llm_url.is_some() { GuideKind::OpenAi } else { GuideKind::Local };
        config.guide.choose = true;
        config.guide.exact = args.llm_url.is_some();
        config.guide.budget = 300;
        config.guide.url = args.llm_url;
        config.guide.model = args.llm_model;
    } else {
        eprintln!("The guide is a planner, not a language model. --llm-model puts one in its place.");
    }
    // The task is crafter-env's game, and a guide whose goals plan-verify checks. lang-guide's MiniLM embeds them.
    let encoder =
        MiniLm::load(&args.encoder, &Device::Cpu).map_err(|error| Error::Config(format!("--encoder: {error}")))?;
    let task = crafter::task(&config)?.with_encoder(encoder);

    let mut trainer = Trainer::new(&task, &config)?;
    eprintln!("{}, {} parameters", trainer.agent().describe(), trainer.agent().parameters());
    while !trainer.is_done() {
        trainer.iterate()?;
        eprintln!("{}", trainer.progress());
    }
    args.out.iter().try_for_each(|folder| trainer.agent().save(folder))?;
    let recent = trainer.progress().recent;
    println!("{}", Checkpoint::of_agent(trainer.agent().clone(), &task, &config)?.evaluate_alone()?);
    println!("last {} training episodes: reward {:.2}, score {:.1}", recent.episodes, recent.reward, recent.score);
    Ok(())
}

fn main() -> ExitCode {
    train(Args::parse())
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
