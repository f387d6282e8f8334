//! Generates the world of an episode.

use crate::noise::Noise;
use crate::random::Random;
use crate::world::{Entity, Pos, World};
use crate::{Cell, Creature, Material};

/// The independent fields of a world are slices of one noise, at these depths.
#[derive(Clone, Copy)]
enum Layer {
    Mountain = 0,
    Coal = 1,
    Iron = 2,
    Water = 3,
    Sand = 4,
    Forest = 5,
    Cavern = 6,
    Tunnel = 7,
    Clearing = 8,
}

/// Lays the ground, puts the player on `start` and adds the first creatures.
pub fn generate(world: &mut World, start: Pos, random: &mut Random) {
    let terrain = Terrain { noise: Noise::new(random.below(i32::MAX as u32)), start };
    world.lay(|pos| terrain.material(pos, random));
    world.enter(start, Cell::Player);
    for pos in world.positions() {
        if let Some(creature) = world.material(pos).and_then(|ground| terrain.inhabitant(pos, ground, random)) {
            world.spawn(Entity::new(creature, pos));
        }
    }
}

struct Terrain {
    noise: Noise,
    start: Pos,
}

/// The broad shape of the land at a tile.
#[derive(Clone, Copy, PartialEq)]
enum Biome {
    Clearing,
    Mountain(Depth),
    Shore { wet: bool },
    Lake,
    Meadow,
}

/// How far inside a mountain a tile is. Diamonds need a slope at least, and caves and lava the core.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Depth {
    Foot,
    Slope,
    Core,
}

impl Terrain {
    /// Noise with features about `scale` tiles wide.
    fn field(&self, layer: Layer, [x, y]: [f64; 2], scale: f64) -> f64 {
        self.noise.at([x / scale, y / scale, f64::from(layer as u8)])
    }

    fn distance_from_start(&self, [x, y]: Pos) -> f64 {
        f64::from((x - self.start[0]).pow(2) + (y - self.start[1]).pow(2)).sqrt()
    }

    fn biome(&self, pos: Pos) -> Biome {
        let at = pos.map(f64::from);
        let openness = 4.0 - self.distance_from_start(pos) + 2.0 * self.field(Layer::Clearing, at, 3.0);
        let clearing = 1.0 / (1.0 + (-openness).exp());
        if clearing > 0.5 {
            return Biome::Clearing;
        }
        let wetness = self.field(Layer::Water, at, 15.0) + 0.15 * self.field(Layer::Water, at, 5.0) + 0.1;
        let wetness = wetness - 2.0 * clearing;
        let height = (self.field(Layer::Mountain, at, 15.0) + 0.3 * self.field(Layer::Mountain, at, 5.0)) / 1.3;
        match height - (4.0 * clearing + 0.3 * wetness) {
            height if height > 0.3 => Biome::Mountain(Depth::Core),
            height if height > 0.18 => Biome::Mountain(Depth::Slope),
            height if height > 0.15 => Biome::Mountain(Depth::Foot),
            _ if wetness > 0.35 => Biome::Lake,
            _ if wetness > 0.25 => Biome::Shore { wet: wetness > 0.3 },
            _ => Biome::Meadow,
        }
    }

    fn material(&self, pos: Pos, random: &mut Random) -> Material {
        let at = pos.map(f64::from);
        match self.biome(pos) {
            Biome::Clearing => Material::Grass,
            Biome::Mountain(depth) => self.rock(at, depth, random),
            Biome::Shore { .. } if self.field(Layer::Sand, at, 9.0) > -0.2 => Material::Sand,
            Biome::Lake | Biome::Shore { wet: true } => Material::Water,
            _ if self.field(Layer::Forest, at, 7.0) > 0.0 && random.uniform() > 0.8 => Material::Tree,
            _ => Material::Grass,
        }
    }

    fn rock(&self, at: [f64; 2], depth: Depth, random: &mut Random) -> Material {
        if self.is_cave(at, depth) || self.is_tunnel(at) {
            Material::Path
        } else if self.field(Layer::Coal, at, 8.0) > 0.0 && random.uniform() > 0.85 {
            Material::Coal
        } else if self.field(Layer::Iron, at, 6.0) > 0.4 && random.uniform() > 0.75 {
            Material::Iron
        } else if depth >= Depth::Slope && random.uniform() > 0.994 {
            Material::Diamond
        } else if depth == Depth::Core && self.field(Layer::Cavern, at, 5.0) > 0.35 {
            Material::Lava
        } else {
            Material::Stone
        }
    }

    fn is_cave(&self, at: [f64; 2], depth: Depth) -> bool {
        depth == Depth::Core && self.field(Layer::Cavern, at, 7.0) > 0.15
    }

    fn is_tunnel(&self, [x, y]: [f64; 2]) -> bool {
        self.field(Layer::Tunnel, [2.0 * x, y / 5.0], 3.0) > 0.4
            || self.field(Layer::Tunnel, [x / 5.0, 2.0 * y], 3.0) > 0.4
    }

    /// Whether a tile of path was dug as a tunnel. One that is also in a cave counts as cave.
    fn is_skeleton_ground(&self, pos: Pos) -> bool {
        let at = pos.map(f64::from);
        // The cheap test settles most tiles: path outside any cave can only be a tunnel.
        !self.is_cave(at, Depth::Core) || (self.is_tunnel(at) && self.biome(pos) != Biome::Mountain(Depth::Core))
    }

    fn inhabitant(&self, pos: Pos, ground: Material, random: &mut Random) -> Option<Creature> {
        let distance = self.distance_from_start(pos);
        if !ground.is_walkable() {
            None
        } else if distance > 3.0 && ground == Material::Grass && random.uniform() > 0.985 {
            Some(Creature::Cow)
        } else if distance > 10.0 && random.uniform() > 0.993 {
            Some(Creature::Zombie)
        } else if ground == Material::Path && self.is_skeleton_ground(pos) && random.uniform() > 0.95 {
            Some(Creature::Skeleton)
        } else {
            None
        }
    }
}
