//! Saves a game, and restores it only if it is one that play could continue.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::player::Player;
use crate::random::Random;
use crate::world::{Entity, World};
use crate::{Cell, Config, Error, Game, Material, Rules, game};

const MAGIC: &[u8] = b"crafter\0";
/// The format's version for a game under the benchmark's rules.
const WITHOUT_RULES: u32 = 1;
/// The same fields, and then the rules.
const WITH_RULES: u32 = 2;
/// More than the largest world takes with a creature on every tile.
const MAX_BYTES: usize = 32 << 20;

/// The state without what can be derived from it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Snapshot {
    version: u32,
    config: Config,
    seed: u64,
    episode: u64,
    untouched: bool,
    steps: u32,
    /// As bits, which every format keeps exactly.
    total_reward: u64,
    /// Indices of materials.
    ground: Vec<u8>,
    visited: Vec<u32>,
    entities: Vec<Entity>,
    player: Player,
    random: Random,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rules: Option<String>,
}

/// Reads a snapshot of either version. In a format without keys, only the version says whether the rules follow.
struct EitherVersion;

impl EitherVersion {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Snapshot, D::Error> {
        const FIELDS: &[&str] = &[
            "version",
            "config",
            "seed",
            "episode",
            "untouched",
            "steps",
            "total_reward",
            "ground",
            "visited",
            "entities",
            "player",
            "random",
            "rules",
        ];
        deserializer.deserialize_struct("Snapshot", FIELDS, Self)
    }
}

impl<'de> Visitor<'de> for EitherVersion {
    type Value = Snapshot;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Crafter snapshot")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Snapshot, A::Error> {
        Snapshot::deserialize(MapAccessDeserializer::new(fields))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<Snapshot, A::Error> {
        fn next<'de, A: SeqAccess<'de>, T: Deserialize<'de>>(fields: &mut A) -> Result<T, A::Error> {
            fields.next_element()?.ok_or_else(|| de::Error::custom("the snapshot is cut short"))
        }
        let fields = &mut fields;
        let version = next(fields)?;
        Ok(Snapshot {
            version,
            config: next(fields)?,
            seed: next(fields)?,
            episode: next(fields)?,
            untouched: next(fields)?,
            steps: next(fields)?,
            total_reward: next(fields)?,
            ground: next(fields)?,
            visited: next(fields)?,
            entities: next(fields)?,
            player: next(fields)?,
            random: next(fields)?,
            rules: if version == WITH_RULES { next(fields)? } else { None },
        })
    }
}

impl Game {
    /// A snapshot of about 8 KB (for the default world), with its rules, a format version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = postcard::to_extend(self, MAGIC.to_vec()).expect("every sequence of a snapshot has a length");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// The game that [`to_bytes`](Self::to_bytes) saved, with the same future.
    ///
    /// # Errors
    /// [`Error::Snapshot`] if the bytes are damaged, cut short, over 32 MiB or of another format version.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        require(bytes.len() <= MAX_BYTES, "it is over 32 MiB")?;
        require(bytes.starts_with(MAGIC), "it does not start as a Crafter snapshot does")?;
        let (body, checksum) = bytes[MAGIC.len()..].split_last_chunk().ok_or_else(|| damaged("it is cut short"))?;
        let intact = crc32fast::hash(&bytes[..MAGIC.len() + body.len()]) == u32::from_le_bytes(*checksum);
        require(intact, "its checksum does not match, so it is damaged or cut short")?;
        check_version(postcard::from_bytes(body).map_err(damaged)?)?;
        EitherVersion::read(&mut postcard::Deserializer::from_bytes(body)).map_err(damaged)?.restore()
    }
}

impl Serialize for Game {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rules = (!self.rules.is_usual()).then(|| self.rules.to_string());
        Snapshot {
            version: if rules.is_some() { WITH_RULES } else { WITHOUT_RULES },
            config: self.config.clone(),
            seed: self.seed,
            episode: self.episode,
            untouched: self.untouched,
            steps: self.steps,
            total_reward: self.total_reward.to_bits(),
            ground: self.world.ground().iter().map(|&material| material as u8).collect(),
            visited: self.world.visited().to_vec(),
            entities: self.world.entities.clone(),
            player: self.player.clone(),
            random: self.random.clone(),
            rules,
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Game {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        EitherVersion::read(deserializer)?.restore().map_err(de::Error::custom)
    }
}

impl Snapshot {
    fn restore(self) -> Result<Game, Error> {
        check_version(self.version)?;
        let rules = match (self.version, &self.rules) {
            (WITHOUT_RULES, None) => Rules::default(),
            (WITH_RULES, Some(rules)) => rules.parse().map_err(damaged)?,
            _ => return Err(damaged("it must hold rules if it has format version 2, and only then")),
        };
        self.config.validate().map_err(damaged)?;
        require(self.player.is_plausible(), "the player's counts are out of range")?;
        let total_reward = f64::from_bits(self.total_reward);
        require(total_reward.is_finite(), "the reward is not a number")?;
        Ok(Game {
            world: self.world()?,
            scratch: vec![false; self.ground.len()],
            config: self.config,
            rules: rules.into(),
            seed: self.seed,
            episode: self.episode,
            untouched: self.untouched,
            steps: self.steps,
            total_reward,
            daylight: game::daylight(self.steps),
            player: self.player,
            random: self.random,
        })
    }

    fn world(&self) -> Result<World, Error> {
        let [width, height] = self.config.area;
        require(self.ground.len() == width * height, "the map does not have the size of the area")?;
        require(self.ground.iter().all(|&id| usize::from(id) < Material::COUNT), "the map has an unknown material")?;
        let mut world = World::new(self.config.area);
        world.lay(|index, _| Material::ALL[usize::from(self.ground[index])]);
        for &chunk in &self.visited {
            require((chunk as usize) < world.chunks().len(), "a chunk is outside the map")?;
            world.visit(chunk as usize);
        }
        require(world.material(self.player.pos).is_some(), "the player is outside the map")?;
        world.enter(self.player.pos, Cell::Player);
        for &entity in &self.entities {
            require(world.cell(entity.pos).material().is_some(), "a creature is outside the map or on a taken tile")?;
            world.spawn(entity);
        }
        require(world.visited() == self.visited, "the list of inhabited chunks is wrong")?;
        Ok(world)
    }
}

fn check_version(version: u32) -> Result<(), Error> {
    match version {
        WITHOUT_RULES | WITH_RULES => Ok(()),
        _ => Err(damaged(format_args!("it has format version {version}, and this library reads 1 and 2"))),
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(damaged(otherwise)) }
}

fn damaged(reason: impl fmt::Display) -> Error {
    Error::Snapshot { reason: reason.to_string() }
}
