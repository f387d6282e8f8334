//! The sparse features that a network reads of class ids. Stored weights depend on their order and their gains.

use fused_nn::Term;

use crate::Field;
use crate::geometry::{MOVES, by_distance, distances, neighbour};

/// The gain of a grid's cell, by its steps from the agent.
pub const CELL_GAINS: [f32; 6] = [1.5, 0.7, 0.4, 0.3, 0.2, 0.15];
/// The gain of "at least n", by n. The low counts matter most.
const THRESHOLD_GAINS: [f32; 5] = [1.0, 0.7, 0.5, 0.5, 0.3];
const ADJACENT_GAIN: f32 = 0.7;
const FACED_GAIN: f32 = 2.0;

/// Builds the terms of a [`Features`](fused_nn::Features), giving each its own range of features.
#[derive(Default)]
pub struct Terms {
    /// The terms so far.
    pub terms: Vec<Term>,
    width: usize,
}

impl Terms {
    /// The next `count` features.
    pub fn allot(&mut self, count: usize) -> impl Iterator<Item = Option<usize>> + Clone + use<> {
        self.width += count;
        (self.width - count..self.width).map(Some)
    }

    /// The features of a field whose ids begin at the slot `first`. `heading` is the slot of a grid's heading.
    pub fn field(&mut self, field: &Field, first: usize, egocentric: bool, heading: Option<usize>) {
        let slots = first..first + field.values();
        match *field {
            Field::Grid { width, height, classes, .. } if egocentric => {
                for (cell, distance) in distances(width, height).enumerate() {
                    self.one_hot(first + cell, classes, by_distance(&CELL_GAINS, distance));
                }
                self.surroundings(first, [width, height], classes, heading);
            }
            Field::Counts { levels, .. } if egocentric && levels > 1 => {
                slots.for_each(|slot| self.thresholds(slot, levels));
            }
            _ => slots.for_each(|slot| self.one_hot(slot, field.classes().unwrap_or(1), 1.0)),
        }
    }

    /// A feature for each class of the id in `slot`.
    pub fn one_hot(&mut self, slot: usize, classes: usize, gain: f32) {
        let features = self.allot(classes);
        self.terms.push(Term::new(slot, gain, features));
    }

    /// A feature for "at least 1", "at least 2" and so on.
    fn thresholds(&mut self, slot: usize, levels: usize) {
        for (least, feature) in (1..).zip(self.allot(levels - 1)) {
            let features = (0..levels).map(|count| feature.filter(|_| count >= least));
            self.terms.push(Term::new(slot, by_distance(&THRESHOLD_GAINS, least), features));
        }
    }

    /// A bag of the classes of the eight adjacent cells, and the class of the faced one.
    pub fn surroundings(&mut self, first: usize, [width, height]: [usize; 2], classes: usize, heading: Option<usize>) {
        let around = |offset| neighbour(width, height, height / 2 * width + width / 2, offset);
        let adjacent = self.allot(classes);
        for cell in (0..9).filter(|at| *at != 4).filter_map(|at| around((at % 3 - 1, at / 3 - 1))) {
            self.terms.push(Term::new(first + cell, ADJACENT_GAIN, adjacent.clone()));
        }
        let Some(heading) = heading else { return };
        let faced = self.allot(classes);
        for (id, offset) in (0..).zip(MOVES) {
            let term = |cell| Term::new(first + cell, FACED_GAIN, faced.clone()).when(heading, id);
            self.terms.extend(around(offset).map(term));
        }
    }
}
