//! `langoal replay`: plays recorded actions and prints checksums to compare with the reference game.

use std::path::{Path, PathBuf};

use crafter_env::{Action, Config, Game, Renderer, Rules, Step, Textures};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::files::{self, FileError};
use crate::output;

const MAX_TRACE_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A JSON file with `seed` and `actions`, and optionally `episode`, `length`, `area`, `view` and `size`
    #[arg(value_name = "TRACE.json")]
    trace: PathBuf,
    /// Draw with this folder of 16×16 PNG files. Frames equal the reference's only with its `assets` folder
    #[arg(long, value_name = "DIR")]
    textures: Option<PathBuf>,
    /// Other rules, in the layout of the reference's data.yaml
    #[arg(long, value_name = "FILE")]
    game: Option<PathBuf>,
    /// Also save a picture of the whole world after the last action
    #[arg(long, value_name = "FILE.png")]
    map: Option<PathBuf>,
}

/// Other keys, such as recorded checksums, are ignored.
#[derive(Deserialize)]
#[serde(expecting = "an object with `seed` and `actions`")]
struct Trace {
    seed: u64,
    episode: Option<u64>,
    length: Option<u32>,
    area: Option<[usize; 2]>,
    view: Option<[usize; 2]>,
    size: Option<[usize; 2]>,
    actions: Vec<usize>,
}

#[derive(Serialize)]
struct Line {
    step: u32,
    reward: f64,
    terminated: bool,
    truncated: bool,
    state_crc32: u32,
    frame_crc32: u32,
}

/// The rules that `--game` names, or the usual ones. It warns of achievements that they make unreachable.
pub fn rules(file: Option<&Path>) -> Result<Rules, Failure> {
    let rules = file.map(Rules::load).transpose().map_err(Failure::input)?.unwrap_or_default();
    output::warn(rules.warning().as_slice());
    Ok(rules)
}

pub fn run(args: Args) -> Result<(), Failure> {
    if let Some(map) = &args.map {
        check_map(map, args.textures.as_deref())?;
    }
    let in_trace = |cause: String| Failure::from(FileError::invalid(&args.trace, cause));
    let trace: Trace = files::read_json(&args.trace, MAX_TRACE_BYTES, "a trace")?;
    let (mut game, actions) = trace.start(rules(args.game.as_deref())?).map_err(in_trace)?;
    let textures = args.textures.as_ref().map(Textures::load).transpose().map_err(Failure::input)?.unwrap_or_default();
    let renderer = Renderer::new(game.config(), &textures).map_err(Failure::input)?;

    let mut frame = vec![0; renderer.frame_len()];
    let mut report = |game: &Game, Step { reward, terminated, truncated, .. }| {
        renderer.draw(game, &mut frame).map_err(Failure::other)?;
        let state_crc32 = game.state_crc32();
        let frame_crc32 = crc32fast::hash(&frame);
        let line = Line { step: game.steps(), reward, terminated, truncated, state_crc32, frame_crc32 };
        output::print(&(serde_json::to_string(&line).map_err(Failure::other)? + "\n"))
    };
    report(&game, Step::default())?;
    for (index, &action) in actions.iter().enumerate() {
        let ended = |_| in_trace(format!("the episode ended after {index} of its {} actions", actions.len()));
        let step = game.step(action).map_err(ended)?;
        report(&game, step)?;
    }
    match args.map {
        Some(path) => renderer.map(&game).and_then(|map| map.save_png(path)).map_err(Failure::input),
        None => Ok(()),
    }
}

/// The textures are PNG files too, so being one is not enough to be replaced.
fn check_map(map: &Path, textures: Option<&Path>) -> Result<(), FileError> {
    files::check_output(map, "a PNG picture", "PNG\r\n")?;
    match (map.canonicalize(), textures.map(Path::canonicalize)) {
        (Ok(place), Some(Ok(folder))) if place.parent() == Some(&folder) => {
            Err(FileError::invalid(map, "this file is among the textures; name another file to write"))
        }
        _ => Ok(()),
    }
}

impl Trace {
    fn start(&self, rules: Rules) -> Result<(Game, Vec<Action>), String> {
        let action = |(at, &index)| Action::from_index(index).map_err(|error| format!("actions[{at}]: {error}"));
        let actions = self.actions.iter().enumerate().map(action).collect::<Result<_, _>>()?;
        let usual = Config::default();
        let config = Config {
            length: self.length.unwrap_or(usual.length),
            area: self.area.unwrap_or(usual.area),
            view: self.view.unwrap_or(usual.view),
            size: self.size.unwrap_or(usual.size),
            ..usual
        };
        let mut game = Game::with_rules(config, rules, self.seed).map_err(|error| error.to_string())?;
        match self.episode {
            Some(0) => return Err("episode is 0, but the first is 1".to_owned()),
            Some(episode) => game.reset_to(self.seed, episode),
            None => {}
        }
        Ok((game, actions))
    }
}
