//! What a grounded policy reads of an episode's map. Stored weights depend on the order and the gains here.

use fused_nn::{Features, InputShape, Term};
use obs_space::Field;
use obs_space::features::{CELL_GAINS, Terms};
use obs_space::geometry::{MOVES, by_distance};

use crate::map::{EpisodeMap, Path, UP};
use crate::{GridTransition, Navigator, Pointer, Result};

/// The policy reads the cells within this many steps, in a square.
const RADIUS: isize = 4;
const SIDE: usize = 2 * RADIUS as usize + 1;
const CELLS: usize = SIDE * SIDE;
/// The gains of the cell straight ahead in a turned view, of the pointer's inputs, and of the other paths.
const AHEAD_GAIN: f32 = 2.5;
const POINTER_GAIN: f32 = 2.0;
const PATH_GAIN: f32 = 0.7;
/// An id beyond the classes, which has no feature.
const BLANK: u8 = u8::MAX;
/// The gain of a cell in the pool of its side, times its steps from the agent.
const SIDE_GAIN: f32 = 1.5;
/// The upper ends of the pointer's classes of distance. Two more stand for "farther" and for "searching".
const POINTER_DISTANCES: [u8; 4] = [1, 2, 4, 9];
/// The same for the path to each object. One more stands for "farther".
const PATH_DISTANCES: [u8; 2] = [3, 10];
const PATH_CLASSES: usize = MOVES.len() * (PATH_DISTANCES.len() + 1);

/// Which inputs a grounded policy has.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ViewOptions {
    /// The view and the moves are turned so that the agent faces up. It needs a heading and four named moves.
    pub turn: bool,
    /// Where the goal's object is in view, and the first step and the length of the path to it.
    pub pointer: bool,
    /// The first step to the nearest of every object, and how much is unexplored each way.
    pub paths: bool,
    /// The whole square around the agent, with the classes on each side of it pooled, in place of the nearest cells.
    /// Open ground is shown only next to the agent, so that the rest stands out.
    pub wide: bool,
}

/// The offsets of the square's cells, rows first.
fn offsets() -> impl Iterator<Item = (isize, isize)> {
    (-RADIUS..=RADIUS).flat_map(|y| (-RADIUS..=RADIUS).map(move |x| (x, y)))
}

fn steps((x, y): (isize, isize)) -> usize {
    x.unsigned_abs() + y.unsigned_abs()
}

fn is_adjacent((x, y): (isize, isize)) -> bool {
    x.abs().max(y.abs()) <= 1
}

fn bucket(cost: u8, upper_ends: &[u8]) -> u8 {
    upper_ends.iter().filter(|&&end| cost > end).count() as u8
}

/// The policy's frame of reference: which of the world's moves is its "up".
#[derive(Clone, Copy)]
pub(crate) struct Turn(pub usize);

impl Turn {
    pub fn to_world(self, (x, y): (isize, isize)) -> (isize, isize) {
        let (ahead_x, ahead_y) = MOVES[self.0];
        (-x * ahead_y - y * ahead_x, x * ahead_x - y * ahead_y)
    }

    pub fn world_move(self, own: usize) -> usize {
        MOVES.iter().position(|&offset| offset == self.to_world(MOVES[own])).unwrap_or(own)
    }

    pub fn own_move(self, world: u8) -> u8 {
        (0..MOVES.len()).position(|own| self.world_move(own) == usize::from(world)).unwrap_or(0) as u8
    }
}

impl Navigator {
    /// Whether the view can be turned.
    pub fn can_turn(&self) -> bool {
        (self.heading.is_some() && self.moves.is_some()) || self.turns().is_some()
    }

    fn is_turned(&self, options: ViewOptions) -> bool {
        (options.turn && self.can_turn()) || self.turns().is_some()
    }

    fn turn(&self, facing: usize, options: ViewOptions) -> Turn {
        Turn(if self.is_turned(options) { facing } else { UP })
    }

    /// The encoder's view of the rows that [`write_inputs`](Self::write_inputs) makes.
    pub fn encoding(&self, options: ViewOptions, conv_depth: usize) -> Result<InputShape> {
        let turned = self.is_turned(options);
        let mut terms = Terms::default();
        for (_, field, first) in self.space.coded().filter(|(.., first)| *first != self.first) {
            match field {
                // In a turned view, only the ids beyond the four directions say anything.
                Field::Categorical { slots: 1, classes } if turned && Some(first) == self.heading => {
                    let others = terms.allot(classes.saturating_sub(MOVES.len()));
                    terms.terms.push(Term::new(first, 1.0, [None; MOVES.len()].into_iter().chain(others)));
                }
                _ => terms.field(field, first, true, self.space.heading_of(field)),
            }
        }
        let square = self.space.codes();
        // One more class stands for a cell that is not known.
        let classes = self.classes + 1;
        let farthest = if options.wide { SIDE } else { RADIUS as usize };
        for (cell, offset) in offsets().enumerate().filter(|(_, offset)| (1..=farthest).contains(&steps(*offset))) {
            let gain = if turned && offset == MOVES[UP] { AHEAD_GAIN } else { by_distance(&CELL_GAINS, steps(offset)) };
            terms.one_hot(square + cell, classes, gain);
        }
        terms.surroundings(square, [SIDE, SIDE], classes, self.heading.filter(|_| !turned));
        // Pooling shares weights among cells, as a convolution would.
        for (x, y) in MOVES.into_iter().filter(|_| options.wide) {
            let pooled = terms.allot(self.classes);
            for (cell, offset) in offsets().enumerate() {
                let along = offset.0 * x + offset.1 * y;
                if along > 0 && 2 * along >= steps(offset) as isize && !is_adjacent(offset) {
                    terms.terms.push(Term::new(square + cell, SIDE_GAIN / steps(offset) as f32, pooled.clone()));
                }
            }
        }
        let mut inputs = Vec::new();
        if options.pointer {
            inputs.push((CELLS + 1, POINTER_GAIN));
            inputs.push((2 * MOVES.len() + 1, POINTER_GAIN));
            inputs.push((POINTER_DISTANCES.len() + 2, 1.0));
        }
        if options.paths {
            inputs.extend(vec![(PATH_CLASSES, PATH_GAIN); self.terrain.objects]);
            inputs.extend([(4, PATH_GAIN); MOVES.len()]);
        }
        for (index, &(classes, gain)) in inputs.iter().enumerate() {
            terms.one_hot(square + CELLS + index, classes, gain);
        }
        let mut shape = self.space.encoding(true, conv_depth)?;
        shape.features = Features::new(square + CELLS + inputs.len(), terms.terms)?;
        Ok(shape)
    }

    /// Appends the policy's row of ids for `map`: the observation's own, the square around the agent, the `pointer`,
    /// and the paths.
    ///
    /// While no path to its object is known, the pointer's step leads to the nearest unexplored cell.
    pub fn write_inputs(&self, map: &EpisodeMap, pointer: Option<Pointer>, options: ViewOptions, row: &mut Vec<u8>) {
        let object = pointer.map(|pointer| pointer.object);
        let turn = self.turn(map.facing, options);
        row.extend(&map.codes);
        let mut nearest: Option<(usize, usize)> = None;
        for (cell, offset) in offsets().enumerate() {
            let in_world = turn.to_world(offset);
            let class = map.class_at(in_world, &self.terrain).filter(|_| offset != (0, 0));
            // The pointer picks out the thing that is meant, so its attribute would only be noise.
            let shown = class.map(|class| if options.pointer { self.kin[usize::from(class)] } else { class });
            let is_ground = |class: u8| self.terrain.is_walkable(class) || Some(class) == self.illegible;
            let is_blank = options.wide && !is_adjacent(offset) && shown.is_none_or(is_ground);
            row.push(if is_blank { BLANK } else { shown.unwrap_or(self.classes as u8) });
            let is_object = |class: u8| object.is_some() && self.terrain.classes[usize::from(class)].name == object;
            if class.is_some_and(is_object) || pointer.is_some_and(|pointer| pointer.place == Some(in_world)) {
                let rank = 2 * steps(offset) - usize::from(in_world == MOVES[map.facing]);
                nearest = nearest.filter(|(least, _)| *least <= rank).or(Some((rank, cell)));
            }
        }
        if options.pointer {
            let path = pointer.and_then(|pointer| pointer.path);
            let step = |path: Path| turn.own_move(path.first) + if path.cost == 1 { MOVES.len() as u8 } else { 0 };
            row.push(nearest.map_or(CELLS, |(_, cell)| cell) as u8);
            row.push(path.or(map.frontier).map_or(2 * MOVES.len() as u8, step));
            row.push(path.map_or(POINTER_DISTANCES.len() as u8 + 1, |path| bucket(path.cost, &POINTER_DISTANCES)));
        }
        if options.paths {
            let class = |path: Path| bucket(path.cost, &PATH_DISTANCES) * MOVES.len() as u8 + turn.own_move(path.first);
            // An id beyond the classes has no feature.
            row.extend(map.paths.iter().map(|path| path.map_or(PATH_CLASSES as u8, class)));
            for (x, y) in MOVES.map(|offset| turn.to_world(offset)) {
                let probes = [5, 7, 9]
                    .into_iter()
                    .flat_map(|far| [-3, 0, 3].map(|side| (x * far + y * side, y * far + x * side)));
                row.push(probes.filter(|&offset| map.is_unseen(offset)).count().div_ceil(3) as u8);
            }
        }
    }

    /// The actions that move left and right, if the view is turned by `options`, so that it can be [mirrored](Self::mirror).
    pub fn sideways_moves(&self, options: ViewOptions) -> Option<[usize; 2]> {
        self.moves.filter(|_| self.is_turned(options)).map(|[left, right, ..]| [left, right])
    }

    /// Swaps left and right in a policy's `row` of ids that has no pointer and no paths.
    pub fn mirror(&self, row: &mut [u8]) {
        row[self.space.codes()..][..CELLS].chunks_mut(SIDE).for_each(<[u8]>::reverse);
    }

    /// The environment's action for one that a policy chose in its own frame of reference.
    pub fn world_action(&self, map: &EpisodeMap, action: usize, options: ViewOptions) -> usize {
        let Some(moves) = self.moves else { return action };
        moves
            .iter()
            .position(|&own| own == action)
            .map_or(action, |own| moves[self.turn(map.facing, options).world_move(own)])
    }

    /// The action of `transition` as the policy chose it, in the frame of reference that it had then.
    pub fn chosen_action(&self, transition: &GridTransition, options: ViewOptions) -> usize {
        self.own_action(transition.facing, transition.action, options)
    }

    /// The inverse of [`world_action`](Self::world_action), for an agent that is `facing` that way.
    pub(crate) fn own_action(&self, facing: usize, action: usize, options: ViewOptions) -> usize {
        let Some(moves) = self.moves else { return action };
        let own = |way: usize| moves[usize::from(self.turn(facing, options).own_move(way as u8))];
        moves.iter().position(|&world| world == action).map_or(action, own)
    }
}
