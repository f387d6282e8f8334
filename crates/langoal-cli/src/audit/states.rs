//! The states that an audit asks about: from scripted play, or from a file.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use crafter_env::{Config, Game};
use langoal::Scene;
use langoal::crafter::{self, ScriptedPlayer};
use plan_verify::Domain;
use serde::Deserialize;

use crate::failure::Failure;
use crate::files;

pub const DEFAULT_COUNT: usize = 200;
/// Each episode gives this many states, this many steps apart.
const STATES_PER_EPISODE: usize = 5;
const STRIDE: u64 = 40;
const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 128 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: Option<u32>,
    states: Vec<Written>,
}

/// A [`Scene`] as people write it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    vitals: Option<Counts>,
    inventory: Option<Counts>,
    nearby: Option<Counts>,
    achieved: Vec<String>,
    unreached: Vec<String>,
    mission: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = r#"expected names with whole numbers, such as {"wood": 2}, [["wood", 2]] or ["wood"]"#)]
enum Counts {
    Pairs(Vec<(String, u32)>),
    Table(BTreeMap<String, u32>),
    /// One of each, or each at distance 1.
    Names(Vec<String>),
}

impl From<Written> for Scene {
    fn from(written: Written) -> Self {
        let pairs = |counts: Option<Counts>| match counts {
            Some(Counts::Pairs(pairs)) => pairs,
            Some(Counts::Table(table)) => table.into_iter().collect(),
            Some(Counts::Names(names)) => names.into_iter().map(|name| (name, 1)).collect(),
            None => Vec::new(),
        };
        let mut scene = Self::default();
        scene.vitals = pairs(written.vitals);
        scene.inventory = pairs(written.inventory);
        scene.nearby = pairs(written.nearby);
        scene.nearby.sort_by_key(|&(_, distance)| distance);
        scene.achieved = written.achieved;
        scene.unreached = written.unreached;
        scene.mission = written.mission;
        scene
    }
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

/// The first `count` states of a file. Without a count, all of them up to the default.
pub fn read(path: &Path, count: Option<usize>, domain: &Domain) -> Result<Vec<Scene>, Failure> {
    let bad = |cause: &dyn Display| Failure::input(format!("cannot read the states in {}: {cause}", path.display()));
    let mut text = files::read_text(path, MAX_FILE_BYTES)?;
    // Comments and trailing commas are blanked. A stray slash is left for the parser, which tells its line.
    let _ = json_strip_comments::strip(&mut text);
    let Stored { version, states } = serde_json::from_str(&text).map_err(|error| bad(&error))?;
    if let Some(version) = version.filter(|&version| version != VERSION) {
        return Err(bad(&format!("its format is version {version}, and this build reads version {VERSION}")));
    }
    match count {
        _ if states.is_empty() => return Err(bad(&"it has none")),
        Some(count) if states.len() < count => {
            return Err(bad(&format!("it has {}, and --states asks for {count}", states.len())));
        }
        _ => {}
    }
    let states: Vec<Scene> = states.into_iter().take(count.unwrap_or(DEFAULT_COUNT)).map(Scene::from).collect();
    for (number, scene) in (1..).zip(&states) {
        let state = scene.state();
        if domain.resolve(&state).map_err(|cause| bad(&format!("state {number}: {cause}")))? != state {
            return Err(bad(&format!("state {number} has a plural or a synonym in place of the domain's name")));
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
