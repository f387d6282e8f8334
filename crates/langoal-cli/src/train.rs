//! `langoal train`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use langoal::{Estimate, Identity, Progress, Run, Settings};

use crate::Program;
use crate::failure::Failure;
use crate::output::{note, print, warn};
use crate::{files, signals};

/// The time between lines of progress where stderr is no terminal.
const LINE_EVERY: Duration = Duration::from_secs(10);
/// The time between updates of the event file, which an open TensorBoard follows.
const EXPORT_EVERY: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder; a run that is there is resumed
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run", value_parser = files::absolute())]
    out: Option<PathBuf>,
    /// A name for the setting, which `report` shows. Runs with different labels are never averaged
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// quick (the default), cpu, hindsight, paper-small, paper, general, dreamer or missions
    #[arg(long, value_name = "P")]
    preset: Option<String>,
    /// langoal (the default), langoal-skills, langoal-flat, dreamer, director, llmv-age, ellm, ppo or random
    #[arg(long, value_name = "A")]
    agent: Option<String>,
    /// rules (the default: a planner, not a language model), nearest (the nearest useful goal), random (any), local or openai
    #[arg(long, value_name = "G")]
    guide: Option<String>,
    /// Where the rules come from: given (the default), learned (from play; the guide is then nearest) or a domain file
    #[arg(long, value_name = "given|learned|FILE")]
    domain: Option<String>,
    /// The language model: a hub name, folder or GGUF file for local, the server's name for it for openai
    #[arg(long, value_name = "MODEL")]
    llm_model: Option<String>,
    /// The OpenAI-compatible server; its key is read from OPENAI_API_KEY
    #[arg(long, value_name = "URL")]
    llm_url: Option<String>,
    /// pixels (the default) or symbolic
    #[arg(long)]
    obs: Option<String>,
    /// A folder of Crafter textures, in place of the built-in tiles
    #[arg(long, value_name = "DIR")]
    textures: Option<String>,
    /// Other rules for Crafter, in the layout of its data.yaml
    #[arg(long, value_name = "FILE")]
    game: Option<String>,
    /// A folder of recorded episodes (.npz) that the world model also learns from
    #[arg(long, value_name = "DIR")]
    recordings: Option<String>,
    /// The budget of environment steps; a larger one extends a run
    #[arg(long, value_name = "N")]
    steps: Option<String>,
    /// The source of all randomness
    #[arg(long, value_name = "N")]
    seed: Option<String>,
    /// The steps between checkpoints
    #[arg(long, value_name = "STEPS")]
    checkpoint_every: Option<String>,
    /// A TOML file of settings, such as another run's config.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    machine: Machine,
    /// Print the parameters, memory, measured ETA and LLM calls, and train nothing
    #[arg(long)]
    dry_run: bool,
}

/// The options that every command on a run has.
#[derive(clap::Args)]
pub struct Machine {
    /// The threads to use, by default one a core; results do not depend on it
    #[arg(long, value_name = "N")]
    threads: Option<String>,
    /// cpu (the default), cuda, cuda:N or metal
    #[arg(long, value_name = "D")]
    device: Option<String>,
    /// Any key of config.toml, such as train.ratio=8
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

/// `settings` with each of `flags` that was given.
pub fn with_flags<const N: usize>(mut settings: Settings, flags: [(&str, &Option<String>); N]) -> Settings {
    for (key, value) in flags {
        if let Some(value) = value {
            settings = settings.with(key, value);
        }
    }
    settings
}

impl Machine {
    pub fn over(&self, settings: Settings) -> Result<Settings, Failure> {
        let settings = with_flags(settings, [("threads", &self.threads), ("device", &self.device)]);
        self.set.iter().try_fold(settings, |settings, text| match text.split_once('=') {
            Some((key, value)) => Ok(settings.with(key, value)),
            None => Err(Failure::input(format!("--set takes KEY=VALUE, not {text:?}"))),
        })
    }
}

impl Args {
    fn settings(&self, program: &Program) -> Result<Settings, Failure> {
        let defaults =
            if self.out.as_ref().is_some_and(Run::has_begun) { Settings::new() } else { program.defaults.clone() };
        let settings = self.config.iter().try_fold(defaults, Settings::with_file)?;
        let flags = [
            ("preset", &self.preset),
            ("agent", &self.agent),
            ("guide.kind", &self.guide),
            ("domain", &self.domain),
            ("guide.model", &self.llm_model),
            ("guide.url", &self.llm_url),
            ("obs", &self.obs),
            ("textures", &self.textures),
            ("game", &self.game),
            ("recordings", &self.recordings),
            ("steps", &self.steps),
            ("seed", &self.seed),
            ("checkpoint_every", &self.checkpoint_every),
        ];
        self.machine.over(with_flags(settings, flags))
    }
}

/// A bar on a terminal, and a line now and then anywhere else.
struct Display {
    bar: Option<ProgressBar>,
    last: Option<Instant>,
}

impl Display {
    fn new(steps: u64) -> Self {
        let style =
            ProgressStyle::with_template("{bar:16} {wide_msg}").ok().filter(|_| std::io::stderr().is_terminal());
        Self { bar: style.map(|style| ProgressBar::new(steps).with_style(style)), last: None }
    }

    fn show(&mut self, progress: &Progress) {
        if let Some(bar) = &self.bar {
            bar.set_position(progress.step);
            bar.set_message(progress.to_string());
        } else if self.last.is_none_or(|last| last.elapsed() >= LINE_EVERY) || progress.step >= progress.steps {
            self.last = Some(Instant::now());
            note(progress);
        }
    }
}

pub fn run(program: &Program, args: Args) -> Result<(), Failure> {
    let settings = args.settings(program)?;
    let config = args.out.as_ref().map_or_else(|| settings.config(), |out| Run::config(out, &settings))?;
    if config.guide.model_name().is_none() && (args.llm_model.is_some() || args.llm_url.is_some()) {
        return Err(Failure::input("--llm-model and --llm-url need --guide local or --guide openai"));
    }
    warn(langoal::crafter::game(&config)?.warning().as_slice());
    let task = (program.task)(&config)?;
    let Some(out) = args.out.filter(|_| !args.dry_run) else {
        let estimate = Estimate::measure(&task, &config)?;
        warn(&estimate.warnings);
        return print(&format!("{}, {} steps\n{estimate}", config.describe_on(&task.spec()?), config.steps));
    };

    // With a handler, a write beyond `ulimit -f` is an error that names the file. Without one it kills the process.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default()).map_err(Failure::other)?;
    let grace = signals::grace()?;
    let mut run = Run::open_as(&out, &task, &config, &Identity::new(args.label, None))?;
    signals::catch(&run.trainer().stop_flag(), grace, "the same command resumes from the last checkpoint")?;
    warn(run.warnings());
    warn(run.trainer().warnings());
    let mut warned = run.trainer().warnings().len();
    let agent = run.trainer().agent();
    note(format_args!("{}, {} parameters", agent.describe(), agent.parameters()));
    note(format_args!("grounding: {}", agent.describe_grounding()));
    if run.trainer().step() > 0 {
        note(format_args!("resuming from step {}", run.trainer().step()));
    }
    let mut display = Display::new(config.steps);
    let mut exported = Instant::now();
    let outcome = run.train(|trainer| {
        display.show(&trainer.progress());
        warn(&trainer.warnings()[warned..]);
        warned = trainer.warnings().len();
        if exported.elapsed() >= EXPORT_EVERY {
            // If the cause of a failure lasts, the export at the end names it.
            let _ = crate::tensorboard::export(&out);
            exported = Instant::now();
        }
    });
    display.bar.iter().for_each(ProgressBar::abandon);
    if let Err(error) = crate::tensorboard::export(&out) {
        note(format_args!("warning: the metrics were not exported for TensorBoard: {error}"));
    }
    let progress = run.trainer().progress();
    let evaluation = outcome.map_err(|error| match error {
        _ if progress.step == 0 => error.into(),
        _ if error.is_resumable() => Failure::from(error)
            .and(format_args!("the run is saved at step {}, and the same command resumes it", progress.step)),
        _ => Failure::from(error).and("the last checkpoint, if there is one, is kept"),
    })?;
    let recent = progress.recent;
    let score = if recent.success.is_empty() { String::new() } else { format!(", score {:.1}", recent.score) };
    print(&format!("{evaluation}\nlast {} training episodes: reward {:.2}{score}\n", recent.episodes, recent.reward))
}
