//! The setting `game`: Crafter under other rules.

use crafter_env::Rules;

use crate::{Agent, Config, Error, Result};

/// The rules of the game that `config` plays.
pub fn game(config: &Config) -> Result<Rules> {
    config.game.as_deref().map_or(Ok(Rules::default()), str::parse).map_err(refused)
}

/// The value of [`Config::game`] for what a user gave: a file, a table in braces, or nothing.
pub(crate) fn game_setting(given: &str) -> Result<Option<String>> {
    let rules = match given.trim() {
        "" => return Ok(None),
        table if table.starts_with('{') && table.ends_with('}') => table.parse(),
        file => Rules::load(file),
    };
    Ok(stored(&rules.map_err(refused)?))
}

fn stored(rules: &Rules) -> Option<String> {
    (!rules.is_usual()).then(|| rules.to_string())
}

fn refused(error: crafter_env::Error) -> Error {
    Error::Config(format!("game: {error}"))
}

impl Agent {
    /// This Crafter agent, to be evaluated under other rules than it was trained with.
    pub fn with_game(mut self, rules: &Rules) -> Self {
        self.config.game = stored(rules);
        self
    }
}
