//! Spawns and despawns creatures, to keep their number in each chunk near a target that follows the daylight.

use crate::random::Random;
use crate::world::{Entity, Pos, World, distance};
use crate::{Creature, Material, Rules};

/// Steps between two rounds of balancing.
pub const PERIOD: u32 = 10;

struct Species {
    creature: Creature,
    habitat: Material,
    /// The tiles of habitat that a chunk needs for any to spawn.
    room: u8,
    /// The least and the most wanted in a chunk, given the daylight. Fractions are dropped.
    wanted: fn(f64) -> [f64; 2],
    spawn: Change,
    despawn: Change,
}

struct Change {
    probability: f64,
    /// It does not happen closer to the player than this.
    clearance: u32,
}

const SPECIES: [Species; 3] = [
    Species {
        creature: Creature::Zombie,
        habitat: Material::Grass,
        room: 50,
        wanted: |daylight| [3.5 - 3.0 * daylight; 2],
        spawn: Change { probability: 0.3, clearance: 6 },
        despawn: Change { probability: 0.4, clearance: 0 },
    },
    Species {
        creature: Creature::Skeleton,
        habitat: Material::Path,
        room: 6,
        wanted: |_| [1.0, 2.0],
        spawn: Change { probability: 0.1, clearance: 7 },
        despawn: Change { probability: 0.1, clearance: 7 },
    },
    Species {
        creature: Creature::Cow,
        habitat: Material::Grass,
        room: 30,
        wanted: |daylight| [1.0, 1.5 + daylight],
        spawn: Change { probability: 0.01, clearance: 5 },
        despawn: Change { probability: 0.1, clearance: 5 },
    },
];

/// Adds or removes at most one of each species in each chunk that has ever held somebody.
pub fn balance(world: &mut World, player: Pos, daylight: f64, rules: &Rules, random: &mut Random) {
    let wanted = SPECIES.each_ref().map(|species| (species.wanted)(daylight).map(|count| count as u8));
    for visit in 0..world.visited().len() {
        let chunk = world.visited()[visit] as usize;
        for (species, [least, most]) in SPECIES.iter().zip(wanted) {
            let count = world.chunks()[chunk].creatures[species.creature.index()];
            let room = world.chunks()[chunk].materials[species.habitat.index()];
            let wants_more = count < least && room >= species.room;
            if wants_more && random.chance(species.spawn.probability * rules.rate(species.creature)) {
                species.spawn(chunk, random.below(room.into()) as usize, player, world);
            } else if count > most && random.chance(species.despawn.probability) {
                species.despawn(chunk, random.below(count.into()) as usize, player, world);
            }
        }
    }
}

impl Species {
    fn spawn(&self, chunk: usize, choice: usize, player: Pos, world: &mut World) {
        let site = world.chunk_positions(chunk).filter(|&pos| world.material(pos) == Some(self.habitat)).nth(choice);
        if let Some(pos) = site
            && world.cell(pos) == self.habitat.into()
            && distance(pos, player) >= self.spawn.clearance
        {
            world.spawn(Entity::new(self.creature, pos));
        }
    }

    fn despawn(&self, chunk: usize, choice: usize, player: Pos, world: &mut World) {
        let is_local = |entity: &Entity| entity.kind == self.creature && world.chunk_of(entity.pos) == chunk;
        if let Some((index, entity)) =
            world.entities.iter().enumerate().filter(|(_, entity)| is_local(entity)).nth(choice)
            && distance(entity.pos, player) >= self.despawn.clearance
        {
            world.despawn(index);
        }
    }
}
