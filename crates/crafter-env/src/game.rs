//! One game: its episodes, its steps and its state.

use std::f64::consts::PI;
use std::fmt;
use std::sync::Arc;

use crate::player::Player;
use crate::random::{Random, episode_seed};
use crate::world::World;
use crate::{Achievement, Action, Cell, Config, Direction, EpisodeStats, Error, Item, Material, Rules, Step};
use crate::{creatures, population, terrain};

/// Steps from one morning to the next.
const DAY: f64 = 300.0;

/// Below this much daylight, the picture is noisy.
pub(crate) const NIGHT: f64 = 0.5;

/// A game of Crafter. The same seed, episode number and actions always give the same game.
///
/// It holds no textures: a [`Renderer`](crate::Renderer) draws it. It implements serde's traits, and
/// [`to_bytes`](Self::to_bytes) adds a checksum.
#[derive(Clone, PartialEq)]
pub struct Game {
    pub(crate) config: Config,
    pub(crate) rules: Arc<Rules>,
    pub(crate) seed: u64,
    pub(crate) episode: u64,
    /// Nothing has happened since `new`, so a reset has nothing to do.
    pub(crate) untouched: bool,
    pub(crate) steps: u32,
    pub(crate) total_reward: f64,
    pub(crate) daylight: f64,
    pub(crate) world: World,
    /// Working space of the world generator.
    pub(crate) scratch: Vec<bool>,
    pub(crate) player: Player,
    /// Its next draws are the current frame's night noise. Rendering reads them from a copy, and the next step skips
    /// them.
    pub(crate) random: Random,
}

impl Game {
    /// A game at the start of episode 1 of `seed`.
    ///
    /// # Errors
    /// [`Error::Size`] if the configuration is outside its limits.
    pub fn new(config: Config, seed: u64) -> Result<Self, Error> {
        Self::with_rules(config, Rules::default(), seed)
    }

    /// [`new`](Self::new), under other rules than the benchmark's. Games can share one `Arc<Rules>`.
    ///
    /// # Errors
    /// As `new`.
    pub fn with_rules(config: Config, rules: impl Into<Arc<Rules>>, seed: u64) -> Result<Self, Error> {
        config.validate()?;
        let rules = rules.into();
        let mut game = Self {
            world: World::new(config.area),
            scratch: vec![false; config.area[0] * config.area[1]],
            config,
            seed,
            episode: 0,
            untouched: false,
            steps: 0,
            total_reward: 0.0,
            daylight: 0.0,
            player: Player::new([0, 0], &rules),
            rules,
            random: Random::new(0),
        };
        game.reset();
        game.untouched = true;
        Ok(game)
    }

    /// Starts the next episode, in a new world. Straight after [`new`](Self::new) that is episode 1, so episodes have
    /// the reference's numbers whether or not a loop begins with a reset.
    pub fn reset(&mut self) {
        if !std::mem::take(&mut self.untouched) {
            self.reset_to(self.seed, self.episode.wrapping_add(1));
        }
    }

    /// Starts the episode that the reference, built with `seed`, plays after its reset number `episode` (the first
    /// is 1). Later resets count on from there.
    pub fn reset_to(&mut self, seed: u64, episode: u64) {
        let start = self.world.size().map(|side| side / 2);
        self.seed = seed;
        self.episode = episode;
        self.untouched = false;
        self.steps = 0;
        self.total_reward = 0.0;
        self.daylight = daylight(0);
        self.player = Player::new(start, &self.rules);
        self.random = Random::new(episode_seed(seed, episode));
        terrain::generate(&mut self.world, start, &self.rules, &mut self.scratch, &mut self.random);
    }

    /// Plays one action, without allocating. [`Action::from_index`] takes a policy's output.
    ///
    /// # Errors
    /// [`Error::EpisodeOver`] after the episode's last step.
    pub fn step(&mut self, action: Action) -> Result<Step, Error> {
        if self.is_over() {
            return Err(Error::EpisodeOver);
        }
        Ok(self.step_past_end(action))
    }

    /// [`step`](Self::step), also after the episode has ended, as the reference allows. The world goes on, and a dead
    /// player still acts and may regain health.
    pub fn step_past_end(&mut self, action: Action) -> Step {
        let Self { config, rules, world, player, random, .. } = self;
        if self.daylight < NIGHT {
            random.skip(config.map_pixels().iter().product());
        }
        self.untouched = false;
        self.steps = self.steps.saturating_add(1);
        self.daylight = daylight(self.steps);

        let health = player.count(Item::Health);
        // Whatever appears during this step waits for the next one.
        let present = world.entities.len();
        let events = player.take_turn(action, rules, world, random);
        creatures::take_turns(present, 2 * config.view[0].max(config.view[1]) as u32, world, player, random);
        if self.steps.is_multiple_of(population::PERIOD) {
            population::balance(world, player.pos, self.daylight, rules, random);
        }

        let bonus = if events.unlocked.is_empty() { 0.0 } else { 1.0 };
        let reward = (f64::from(player.count(Item::Health)) - f64::from(health)) / 10.0 + bonus;
        self.total_reward += reward;
        let terminated = self.count(Item::Health) == 0;
        let reward = if self.config.reward { reward } else { 0.0 };
        Step { reward, terminated, truncated: !terminated && self.is_over(), events }
    }

    /// Whether the episode has ended, by death or by the time limit.
    pub fn is_over(&self) -> bool {
        let limit = if self.config.length == 0 { u32::MAX } else { self.config.length };
        self.count(Item::Health) == 0 || self.steps >= limit
    }

    /// The options that the game was built with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The rules in force.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Changes the rules from the next step on. The starting inventory applies from the next reset.
    pub fn set_rules(&mut self, rules: impl Into<Arc<Rules>>) {
        self.rules = rules.into();
        if std::mem::take(&mut self.untouched) {
            self.reset_to(self.seed, self.episode);
            self.untouched = true;
        }
    }

    /// The seed of the current episode.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The number of the current episode.
    pub fn episode(&self) -> u64 {
        self.episode
    }

    /// The steps played in this episode.
    pub fn steps(&self) -> u32 {
        self.steps
    }

    /// From 0 at midnight to 1 at noon. Night is below 0.5.
    pub fn daylight(&self) -> f64 {
        self.daylight
    }

    /// The player's `[x, y]`, from the top left of the map.
    pub fn position(&self) -> [i32; 2] {
        self.player.pos
    }

    /// The way that the player faces.
    pub fn facing(&self) -> Direction {
        self.player.facing
    }

    /// Whether the player sleeps. Actions are ignored until energy is full or the player is hurt.
    pub fn is_sleeping(&self) -> bool {
        self.player.sleeping
    }

    /// How many of an item the player has.
    pub fn count(&self, item: Item) -> u8 {
        self.player.count(item)
    }

    /// The count of every item, by [`Item::index`].
    pub fn inventory(&self) -> &[u8; Item::COUNT] {
        &self.player.inventory
    }

    /// How often each achievement was reached in this episode, by [`Achievement::index`].
    pub fn achievements(&self) -> &[u32; Achievement::COUNT] {
        &self.player.achievements
    }

    /// What is at `[x, y]`, in view or not.
    pub fn cell(&self, position: [i32; 2]) -> Cell {
        self.world.cell(position)
    }

    /// The ground at `[x, y]`, whoever stands on it, or `None` outside the map.
    pub fn material(&self, position: [i32; 2]) -> Option<Material> {
        self.world.material(position)
    }

    /// The episode so far, as a record of `stats.jsonl`.
    pub fn stats(&self) -> EpisodeStats {
        EpisodeStats::new(self.steps, self.total_reward, self.player.achievements)
    }

    /// The reference's `semantic` map: the [`Cell::index`] of every tile of the world, x major. A ripe plant is a
    /// [`Cell::Plant`].
    pub fn semantic(&self) -> impl ExactSizeIterator<Item = u8> {
        self.world.cells().iter().map(|&cell| (cell as u8).min(Cell::Plant as u8))
    }

    /// The CRC-32 of the [`semantic`](Self::semantic) map, the inventory and the achievement counts (capped at 255),
    /// a byte each.
    pub fn state_crc32(&self) -> u32 {
        let counts = self.player.achievements.map(|count| count.min(255) as u8);
        crc32fast::hash(&self.semantic().chain(self.player.inventory).chain(counts).collect::<Vec<_>>())
    }
}

impl fmt::Debug for Game {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Game")
            .field("seed", &self.seed)
            .field("episode", &self.episode)
            .field("steps", &self.steps)
            .field("player", &self.player)
            .finish_non_exhaustive()
    }
}

pub(crate) fn daylight(step: u32) -> f64 {
    let phase = (f64::from(step) / DAY).fract() + 0.3;
    // `powi` rounds differently, and the last bit shows in the pixels.
    1.0 - (PI * phase).cos().abs().powf(3.0)
}
