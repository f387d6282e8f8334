//! `langoal replay`: plays recorded actions and prints checksums to compare with the reference game.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crafter_env::{Action, Config, Game, Renderer, Step, Textures};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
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

pub fn run(args: Args) -> Result<(), Failure> {
    let in_trace = |cause: String| Failure::Input(format!("{:?}: {cause}", args.trace));
    let trace = Trace::read(&args.trace).map_err(in_trace)?;
    let (mut game, actions) = trace.start().map_err(in_trace)?;
    let textures = args.textures.as_ref().map(Textures::load).transpose().map_err(Failure::input)?.unwrap_or_default();
    let renderer = Renderer::new(game.config(), &textures).map_err(Failure::input)?;

    let mut frame = vec![0; renderer.frame_len()];
    let mut report = |game: &Game, Step { reward, terminated, truncated, .. }| {
        renderer.draw(game, &mut frame).map_err(Failure::other)?;
        let (state_crc32, frame_crc32) = (game.state_crc32(), crc32fast::hash(&frame));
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

impl Trace {
    fn read(path: &Path) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_TRACE_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| error.to_string())? as u64 > MAX_TRACE_BYTES {
            return Err("a trace may have 64 MiB at most".to_owned());
        }
        if bytes.starts_with(&[0xff, 0xfe]) || bytes.starts_with(&[0xfe, 0xff]) {
            return Err("the file is in UTF-16: save it as UTF-8".to_owned());
        }
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        serde_json::from_slice(json).map_err(|error| format!("not a trace: {error}"))
    }

    fn start(&self) -> Result<(Game, Vec<Action>), String> {
        let actions = self.actions.iter().enumerate();
        let actions =
            actions.map(|(at, &index)| Action::from_index(index).map_err(|error| format!("actions[{at}]: {error}")));
        let actions = actions.collect::<Result<_, _>>()?;
        let mut config = Config::default();
        config.length = self.length.unwrap_or(config.length);
        config.area = self.area.unwrap_or(config.area);
        config.view = self.view.unwrap_or(config.view);
        config.size = self.size.unwrap_or(config.size);
        let mut game = Game::new(config, self.seed).map_err(|error| error.to_string())?;
        match self.episode {
            Some(0) => return Err("episode is 0, but the first is 1".to_owned()),
            Some(episode) => game.reset_to(self.seed, episode),
            None => {}
        }
        Ok((game, actions))
    }
}
