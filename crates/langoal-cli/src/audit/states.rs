//! The states that an audit asks about: from scripted play, or from a file.

use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use crafter_env::{Config, Game};
use langoal::Scene;
use langoal::crafter::{self, ScriptedPlayer};
use serde::Deserialize;

use crate::failure::Failure;

/// Each episode gives this many states, this many steps apart.
const STATES_PER_EPISODE: usize = 5;
const STRIDE: u64 = 40;
const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 128 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u32,
    states: Vec<Scene>,
}

/// States that the scripted player meets while awake.
pub fn play(seed: u64, count: usize) -> Result<Vec<Scene>, crafter_env::Error> {
    let player = ScriptedPlayer::new();
    let mut game = Game::new(Config::default(), seed)?;
    let mut scenes = Vec::new();
    while scenes.len() < count {
        game.reset();
        // Episodes start their strides at different steps, so that the opening is covered too.
        let mut due = game.episode() * 13 % STRIDE;
        let enough = count.min(scenes.len() + STATES_PER_EPISODE);
        while scenes.len() < enough && !game.is_over() {
            if u64::from(game.steps()) >= due && !game.is_sleeping() {
                scenes.push(crafter::scene(&game));
                due = u64::from(game.steps()) + STRIDE;
            }
            game.step(player.act(&game))?;
        }
    }
    Ok(scenes)
}

/// The first `count` states of a file that `write` made.
pub fn read(path: &Path, count: usize) -> Result<Vec<Scene>, Failure> {
    let bad = |cause: &dyn Display| Failure::input(format!("cannot read the states in {}: {cause}", path.display()));
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)).map_err(|e| bad(&e))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(bad(&format!("it has more than {MAX_FILE_BYTES} bytes")));
    }
    let text = plan_verify::decode(&bytes).map_err(|cause| bad(&cause))?;
    let Stored { version, mut states } = serde_json::from_str(&text).map_err(|cause| bad(&cause))?;
    if version != VERSION {
        return Err(bad(&format!("its format is version {version}, and this build reads version {VERSION}")));
    }
    if states.len() < count {
        return Err(bad(&format!("it has {}, and --states asks for {count}", states.len())));
    }
    states.truncate(count);
    let domain = crafter::domain();
    for (number, scene) in (1..).zip(&states) {
        let state = scene.state();
        if domain.resolve(&state).map_err(|cause| bad(&format!("state {number}: {cause}")))? != state {
            return Err(bad(&format!("state {number} has a plural or a synonym in place of the game's name")));
        }
    }
    Ok(states)
}

/// Writes a new file, with a state on each line.
pub fn write(path: &Path, states: &[Scene]) -> Result<(), Failure> {
    let lines: Vec<_> = states.iter().map(serde_json::to_string).collect::<Result<_, _>>().map_err(Failure::other)?;
    let text = format!("{{\"version\": {VERSION}, \"states\": [\n{}\n]}}\n", lines.join(",\n"));
    let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|cause| Failure::input(format!("cannot write the states to {}: {cause}", path.display())))
}
