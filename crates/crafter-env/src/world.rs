//! The map and who stands on it.

use serde::{Deserialize, Serialize};

use crate::{Cell, Creature, Direction, Material, rules};

/// `[x, y]`, which may lie outside the map.
pub type Pos = [i32; 2];

/// The side of the squares in which populations are kept steady.
const CHUNK: i32 = 12;

pub fn plus(pos: Pos, offset: Pos) -> Pos {
    [pos[0] + offset[0], pos[1] + offset[1]]
}

/// Moves between two tiles on an empty map.
pub fn distance(a: Pos, b: Pos) -> u32 {
    a[0].abs_diff(b[0]) + a[1].abs_diff(b[1])
}

/// A creature on the map.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entity {
    pub kind: Creature,
    pub pos: Pos,
    pub health: u8,
    /// Steps until a zombie or a skeleton can attack again, or steps that a plant has grown.
    pub timer: u32,
    /// Where an arrow flies.
    pub heading: Direction,
}

impl Entity {
    pub fn new(kind: Creature, pos: Pos) -> Self {
        let health = rules::FIGHT.iter().find(|fight| fight.creature == kind).map_or(1, |fight| fight.health);
        Self { kind, pos, health, timer: 0, heading: Direction::Down }
    }

    pub fn cell(&self) -> Cell {
        if self.kind == Creature::Plant && self.timer > rules::PLANT_GROWTH {
            Cell::RipePlant
        } else {
            self.kind.into()
        }
    }
}

/// Running counts of one square of the map.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chunk {
    pub materials: [u8; Material::COUNT],
    pub creatures: [u8; Creature::COUNT],
    visited: bool,
}

/// Tiles and creatures. Grids are stored a column after another, as in the reference.
#[derive(Debug, PartialEq)]
pub struct World {
    size: Pos,
    ground: Vec<Material>,
    /// What is on top: an occupant, or else the ground.
    cells: Vec<Cell>,
    chunks: Vec<Chunk>,
    /// The chunks that have ever held somebody, in the order in which they first did.
    visited: Vec<u32>,
    /// In order of creation, which is the order of their turns.
    pub entities: Vec<Entity>,
}

impl Clone for World {
    /// Keeps the spare capacity, so that a copy steps without allocating too.
    fn clone(&self) -> Self {
        let mut copy = Self::new(self.size.map(|side| side as usize));
        copy.ground.copy_from_slice(&self.ground);
        copy.cells.copy_from_slice(&self.cells);
        copy.chunks.clone_from_slice(&self.chunks);
        copy.visited.extend_from_slice(&self.visited);
        copy.entities.extend_from_slice(&self.entities);
        copy
    }
}

impl World {
    /// A map whose ground is still to be laid with [`lay`](Self::lay).
    pub fn new([width, height]: [usize; 2]) -> Self {
        let chunks = width.div_ceil(CHUNK as usize) * height.div_ceil(CHUNK as usize);
        Self {
            size: [width as i32, height as i32],
            ground: vec![Material::Grass; width * height],
            cells: vec![Cell::Grass; width * height],
            chunks: vec![Chunk::default(); chunks],
            visited: Vec::with_capacity(chunks),
            // A tile holds one entity at most, so this never grows.
            entities: Vec::with_capacity(width * height),
        }
    }

    /// Empties the map and takes new ground from `material`, given each tile's index and position in turn.
    pub fn lay(&mut self, mut material: impl FnMut(usize, Pos) -> Material) {
        self.chunks.fill(Chunk::default());
        self.visited.clear();
        self.entities.clear();
        for (index, pos) in self.positions().enumerate() {
            let material = material(index, pos);
            let chunk = self.chunk_of(pos);
            self.ground[index] = material;
            self.cells[index] = material.into();
            self.chunks[chunk].materials[material.index()] += 1;
        }
    }

    pub fn size(&self) -> Pos {
        self.size
    }

    /// Every tile, a column after another.
    pub fn positions(&self) -> impl Iterator<Item = Pos> + use<> {
        let [width, height] = self.size;
        (0..width).flat_map(move |x| (0..height).map(move |y| [x, y]))
    }

    #[inline]
    fn index(&self, [x, y]: Pos) -> Option<usize> {
        ((0..self.size[0]).contains(&x) && (0..self.size[1]).contains(&y)).then(|| (x * self.size[1] + y) as usize)
    }

    pub fn ground(&self) -> &[Material] {
        &self.ground
    }

    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// The ground, whoever stands on it.
    #[inline]
    pub fn material(&self, pos: Pos) -> Option<Material> {
        self.index(pos).map(|index| self.ground[index])
    }

    #[inline]
    pub fn cell(&self, pos: Pos) -> Cell {
        self.index(pos).map_or(Cell::Outside, |index| self.cells[index])
    }

    /// Changes the ground of a tile on which nobody stands.
    pub fn set_material(&mut self, pos: Pos, material: Material) {
        let Some(index) = self.index(pos) else { return };
        let chunk = self.chunk_of(pos);
        self.chunks[chunk].materials[self.ground[index].index()] -= 1;
        self.chunks[chunk].materials[material.index()] += 1;
        self.ground[index] = material;
        self.cells[index] = material.into();
    }

    /// The place in [`entities`](Self::entities) of the one on this tile.
    pub fn find(&self, pos: Pos) -> Option<usize> {
        self.entities.iter().position(|entity| entity.pos == pos)
    }

    /// Shows somebody on a free tile.
    pub fn enter(&mut self, pos: Pos, who: Cell) {
        let Some(index) = self.index(pos) else { return };
        self.cells[index] = who;
        let chunk = self.chunk_of(pos);
        self.visit(chunk);
        if let Some(creature) = who.creature() {
            self.chunks[chunk].creatures[creature.index()] += 1;
        }
    }

    /// Frees a tile.
    pub fn leave(&mut self, pos: Pos) {
        let Some(index) = self.index(pos) else { return };
        if let Some(creature) = self.cells[index].creature() {
            let chunk = self.chunk_of(pos);
            self.chunks[chunk].creatures[creature.index()] -= 1;
        }
        self.cells[index] = self.ground[index].into();
    }

    pub fn spawn(&mut self, entity: Entity) {
        self.enter(entity.pos, entity.cell());
        self.entities.push(entity);
    }

    pub fn despawn(&mut self, index: usize) {
        let entity = self.entities.remove(index);
        self.leave(entity.pos);
    }

    /// Stores a changed entity, which may have moved to a free tile or ripened.
    pub fn update(&mut self, index: usize, entity: Entity) {
        let before = std::mem::replace(&mut self.entities[index], entity);
        if before.pos != entity.pos || before.cell() != entity.cell() {
            self.leave(before.pos);
            self.enter(entity.pos, entity.cell());
        }
    }

    fn chunk_rows(&self) -> i32 {
        (self.size[1] + CHUNK - 1) / CHUNK
    }

    #[inline]
    pub fn chunk_of(&self, [x, y]: Pos) -> usize {
        (x / CHUNK * self.chunk_rows() + y / CHUNK) as usize
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    /// The tiles of a chunk, a column after another. Some may be outside the map.
    pub fn chunk_positions(&self, chunk: usize) -> impl Iterator<Item = Pos> + use<> {
        let corner = [chunk as i32 / self.chunk_rows() * CHUNK, chunk as i32 % self.chunk_rows() * CHUNK];
        (0..CHUNK).flat_map(move |x| (0..CHUNK).map(move |y| plus(corner, [x, y])))
    }

    pub fn visited(&self) -> &[u32] {
        &self.visited
    }

    pub fn visit(&mut self, chunk: usize) {
        if !std::mem::replace(&mut self.chunks[chunk].visited, true) {
            self.visited.push(chunk as u32);
        }
    }
}
