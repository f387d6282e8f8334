//! Generates the world of an episode.
//!
//! Terrain only ever compares noise with thresholds. A fast sketch of the noise settles nearly every comparison,
//! and the exact noise settles those that are too close to call, so the result is that of the exact noise.

use std::ops::Range;

use crate::noise::{Noise, RUN, SKETCH_ERROR};
use crate::random::Random;
use crate::world::{Entity, Pos, World};
use crate::{Cell, Creature, Material, Rules};

/// Tiles sketched at a time: whole columns, and few enough to stay on the stack.
const STRIP: usize = 2048;

/// The fields of noise that shape a world.
#[derive(Clone, Copy)]
enum Field {
    Clearing,
    Lakes,
    Ponds,
    Ranges,
    Hills,
    Sand,
    Forest,
    Caves,
    TunnelsDown,
    TunnelsAcross,
    Coal,
    Iron,
    Lava,
}

/// For each [`Field`], the depth of its slice through the world's noise and the size of its features in tiles.
const SLICES: [(Field, f64, f64); 13] = [
    (Field::Clearing, 8.0, 3.0),
    (Field::Lakes, 3.0, 15.0),
    (Field::Ponds, 3.0, 5.0),
    (Field::Ranges, 0.0, 15.0),
    (Field::Hills, 0.0, 5.0),
    (Field::Sand, 4.0, 9.0),
    (Field::Forest, 5.0, 7.0),
    (Field::Caves, 6.0, 7.0),
    (Field::TunnelsDown, 7.0, 3.0),
    (Field::TunnelsAcross, 7.0, 3.0),
    (Field::Coal, 1.0, 8.0),
    (Field::Iron, 2.0, 6.0),
    (Field::Lava, 6.0, 5.0),
];

impl Field {
    /// Where a tile samples the noise.
    fn point(self, [x, y]: Pos) -> [f64; 3] {
        let (_, depth, size) = SLICES[self as usize];
        let x = f64::from(x);
        let y = f64::from(y);
        let (x, y) = match self {
            Self::TunnelsDown => (2.0 * x, y / 5.0),
            Self::TunnelsAcross => (x / 5.0, 2.0 * y),
            _ => (x, y),
        };
        [x / size, y / size, depth]
    }
}

/// The heights at which a mountain starts, can hold diamonds, and can hold caves and lava.
const FOOT: f64 = 0.15;
const SLOPE: f64 = 0.18;
const CORE: f64 = 0.3;
/// The wetness at which sand can start, water starts, and sand ends.
const SHORE: f64 = 0.25;
const SHALLOWS: f64 = 0.3;
const DEEP: f64 = 0.35;
/// The openness from which a tile belongs to the clearing around the start.
const OPEN: f64 = 0.5;

/// The broad shape of the land at a tile.
struct Relief {
    openness: f64,
    wetness: f64,
    height: f64,
}

impl Relief {
    #[inline]
    fn new(from_start: f64, noise: impl Fn(Field) -> f64) -> Self {
        let openness = 1.0 / (1.0 + (-(4.0 - from_start + 2.0 * noise(Field::Clearing))).exp());
        let wetness = noise(Field::Lakes) + 0.15 * noise(Field::Ponds) + 0.1 - 2.0 * openness;
        let height = (noise(Field::Ranges) + 0.3 * noise(Field::Hills)) / 1.3 - (4.0 * openness + 0.3 * wetness);
        Self { openness, wetness, height }
    }

    /// Whether the error of a sketch could carry a value over a threshold. The formulas above multiply that error
    /// by at most 0.5, 2.15 and 3.65.
    fn is_too_close_to_call(&self) -> bool {
        let near = |value: f64, threshold: f64| (value - threshold).abs() < 4.0 * SKETCH_ERROR;
        near(self.openness, OPEN)
            || [SHORE, SHALLOWS, DEEP].into_iter().any(|threshold| near(self.wetness, threshold))
            || [FOOT, SLOPE, CORE].into_iter().any(|threshold| near(self.height, threshold))
    }
}

/// Lays the ground, puts the player on `start` and adds the first creatures.
///
/// `tunnels` is working space that the caller keeps, so that a reset allocates nothing: a flag for each tile,
/// left clear.
pub fn generate(world: &mut World, start: Pos, rules: &Rules, tunnels: &mut [bool], random: &mut Random) {
    let mut terrain = Terrain {
        noise: Noise::new(random.below(i32::MAX as u32)),
        start,
        size: world.size(),
        columns: 0..0,
        sketches: [[[0.0; RUN]; STRIP / RUN]; SLICES.len()],
    };
    world.lay(|index, pos| {
        let (material, tunnel) = terrain.ground(pos, random);
        tunnels[index] = tunnel;
        material
    });
    world.enter(start, Cell::Player);
    for (pos, tunnel) in world.positions().zip(tunnels) {
        if let Some(creature) = terrain.inhabitant(pos, std::mem::take(tunnel), world, rules, random) {
            world.spawn(Entity::new(creature, pos));
        }
    }
}

struct Terrain {
    noise: Noise,
    start: Pos,
    size: Pos,
    /// The columns of the map that are sketched at present.
    columns: Range<i32>,
    sketches: [[[f32; RUN]; STRIP / RUN]; SLICES.len()],
}

impl Terrain {
    fn runs_in_column(&self) -> usize {
        (self.size[1] as usize).div_ceil(RUN)
    }

    fn sketch_from(&mut self, column: i32) {
        let runs = self.runs_in_column();
        self.columns = column..self.size[0].min(column + (STRIP / RUN / runs) as i32);
        for ((field, ..), sketch) in SLICES.into_iter().zip(&mut self.sketches) {
            let [x, y, depth] = field.point([1, 1]);
            self.noise.sketch([x, y], depth, self.columns.clone(), &mut sketch[..runs * self.columns.len()]);
        }
    }

    #[inline]
    fn estimate(&self, field: Field, [x, y]: Pos) -> f64 {
        let column = (x - self.columns.start) as usize * self.runs_in_column() * RUN;
        self.sketches[field as usize].as_flattened()[column + y as usize].into()
    }

    fn exact(&self, field: Field, pos: Pos) -> f64 {
        self.noise.at(field.point(pos))
    }

    #[inline]
    fn exceeds(&self, field: Field, pos: Pos, threshold: f64) -> bool {
        let estimate = self.estimate(field, pos);
        threshold < if (estimate - threshold).abs() < SKETCH_ERROR { self.exact(field, pos) } else { estimate }
    }

    fn distance_from_start(&self, [x, y]: Pos) -> f64 {
        f64::from((x - self.start[0]).pow(2) + (y - self.start[1]).pow(2)).sqrt()
    }

    /// The material of a tile, and whether it is part of a tunnel. Tiles must come a column after another.
    fn ground(&mut self, pos: Pos, random: &mut Random) -> (Material, bool) {
        if !self.columns.contains(&pos[0]) {
            self.sketch_from(pos[0]);
        }
        let from_start = self.distance_from_start(pos);
        let mut relief = Relief::new(from_start, |field| self.estimate(field, pos));
        if relief.is_too_close_to_call() {
            relief = Relief::new(from_start, |field| self.exact(field, pos));
        }
        if relief.openness > OPEN {
            (Material::Grass, false)
        } else if relief.height <= FOOT {
            (self.lowland(pos, relief.wetness, random), false)
        } else if relief.height > CORE && self.exceeds(Field::Caves, pos, 0.15) {
            (Material::Path, false)
        } else if self.exceeds(Field::TunnelsDown, pos, 0.4) || self.exceeds(Field::TunnelsAcross, pos, 0.4) {
            (Material::Path, true)
        } else {
            (self.rock(pos, relief.height, random), false)
        }
    }

    fn lowland(&self, pos: Pos, wetness: f64, random: &mut Random) -> Material {
        if wetness > SHORE && wetness <= DEEP && self.exceeds(Field::Sand, pos, -0.2) {
            Material::Sand
        } else if wetness > SHALLOWS {
            Material::Water
        } else if self.exceeds(Field::Forest, pos, 0.0) && random.uniform() > 0.8 {
            Material::Tree
        } else {
            Material::Grass
        }
    }

    fn rock(&self, pos: Pos, height: f64, random: &mut Random) -> Material {
        if self.exceeds(Field::Coal, pos, 0.0) && random.uniform() > 0.85 {
            Material::Coal
        } else if self.exceeds(Field::Iron, pos, 0.4) && random.uniform() > 0.75 {
            Material::Iron
        } else if height > SLOPE && random.uniform() > 0.994 {
            Material::Diamond
        } else if height > CORE && self.exceeds(Field::Lava, pos, 0.35) {
            Material::Lava
        } else {
            Material::Stone
        }
    }

    fn inhabitant(
        &self,
        pos: Pos,
        tunnel: bool,
        world: &World,
        rules: &Rules,
        random: &mut Random,
    ) -> Option<Creature> {
        let ground = world.material(pos).filter(|ground| ground.is_walkable())?;
        let from_start = self.distance_from_start(pos);
        // In this form a rate of 1 leaves the threshold as it is, and a rate of 0 makes it 1, without rounding.
        let mut appears =
            |creature, usual: f64| random.uniform() > usual + (1.0 - rules.rate(creature)) * (1.0 - usual);
        if from_start > 3.0 && ground == Material::Grass && appears(Creature::Cow, 0.985) {
            Some(Creature::Cow)
        } else if from_start > 10.0 && appears(Creature::Zombie, 0.993) {
            Some(Creature::Zombie)
        } else if tunnel && appears(Creature::Skeleton, 0.95) {
            Some(Creature::Skeleton)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_of_slices_is_in_the_order_of_the_fields() {
        assert!(SLICES.iter().enumerate().all(|(index, &(field, ..))| field as usize == index));
    }
}
