//! Trains LanGoal on Crafter from pixels. It learns the game's rules from play, and then plays from frames alone.
//!
//! ```sh
//! cargo run --release --example langoal_crafter
//! cargo run --release --example langoal_crafter -- --llm-url http://localhost:8080/v1 --llm-model NAME
//! ```

use std::process::ExitCode;

use clap::Parser;
use lang_guide::MiniLm;
use langoal::guide::GuideKind;
use langoal::{AgentKind, Checkpoint, Config, Device, DomainSource, Error, Preset, Trainer, crafter};

/// Every layer returns a new tensor, so training spends a tenth of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    /// An OpenAI-compatible server that runs --llm-model
    #[arg(long, requires = "llm_model")]
    llm_url: Option<String>,
    /// A language model that chooses among the useful goals, such as HuggingFaceTB/SmolLM2-360M-Instruct
    #[arg(long)]
    llm_model: Option<String>,
    /// The sentence encoder: a hub name or a folder
    #[arg(long, default_value = MiniLm::DEFAULT)]
    encoder: String,
    /// The budget of environment steps
    #[arg(long, default_value_t = Config::default().steps)]
    steps: u64,
    /// The source of all randomness
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn train(args: Args) -> langoal::Result<()> {
    // `config.model` is rssm's world model, `config.policy` is hier-policy's manager and worker, and both are built
    // from fused-nn's layers.
    let mut config = Config::new(Preset::Quick, AgentKind::Langoal);
    config.steps = args.steps;
    config.seed = args.seed;
    config.domain = DomainSource::Learned;
    config.guide.kind = GuideKind::Nearest;
    if args.llm_model.is_some() {
        config.guide.kind = if args.llm_url.is_some() { GuideKind::OpenAi } else { GuideKind::Local };
        config.guide.choose = true;
        config.guide.budget = 300;
        config.guide.url = args.llm_url;
        config.guide.model = args.llm_model;
    }
    // The task is crafter-env's game, and a guide that reads the rules that plan-verify learns. lang-guide's MiniLM embeds them.
    let encoder =
        MiniLm::load(&args.encoder, &Device::Cpu).map_err(|error| Error::Config(format!("--encoder: {error}")))?;
    let task = crafter::task(&config)?.with_encoder(encoder);

    let mut trainer = Trainer::new(&task, &config)?;
    eprintln!("{}, {} parameters", trainer.agent().describe(), trainer.agent().parameters());
    while !trainer.is_done() {
        trainer.iterate()?;
        eprintln!("{}", trainer.progress());
    }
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
