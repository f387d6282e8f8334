//! What an observation holds, and how it is turned into features.

use fused_nn::{Features, ImageShape, InputShape, Term};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The most values in one field.
const MOST_VALUES: usize = 1 << 22;
/// The most class ids in one field.
const MOST_SLOTS: usize = 1 << 14;

/// The moves of a grid's view, in the order of a heading's first four classes: left, right, up, down.
pub(crate) const MOVES: [(isize, isize); 4] = [(-1, 0), (1, 0), (0, -1), (0, 1)];

/// One part of an observation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Field {
    /// Real numbers.
    Vector {
        /// How many.
        size: usize,
    },
    /// Unordered class ids.
    Categorical {
        /// How many ids.
        slots: usize,
        /// Each is below this, at most 256.
        classes: usize,
    },
    /// Small whole numbers that tend to change a little at a time.
    Counts {
        /// How many numbers.
        slots: usize,
        /// Each is below this, at most 256.
        levels: usize,
    },
    /// Class ids of the cells around the agent, rows first, with the agent in the centre.
    Grid {
        /// Columns.
        width: usize,
        /// Rows.
        height: usize,
        /// Each id is below this, at most 256.
        classes: usize,
        /// A categorical field whose ids 0 to 3 say that the agent faces left, right, up or down.
        heading: Option<String>,
    },
    /// Bytes, rows first, with a pixel's channels together.
    Image {
        /// Columns.
        width: usize,
        /// Rows.
        height: usize,
        /// Values a pixel.
        channels: usize,
    },
}

impl Field {
    /// The field's dimensions, outermost first.
    pub fn shape(&self) -> Vec<usize> {
        match *self {
            Self::Vector { size: n } | Self::Categorical { slots: n, .. } | Self::Counts { slots: n, .. } => vec![n],
            Self::Grid { width, height, .. } => vec![height, width],
            Self::Image { width, height, channels } => vec![height, width, channels],
        }
    }

    /// How many values the field holds.
    pub fn values(&self) -> usize {
        self.shape().iter().fold(1, |count, size| count.saturating_mul(*size))
    }

    /// The number of classes, for a field of ids.
    pub fn classes(&self) -> Option<usize> {
        match *self {
            Self::Categorical { classes, .. } | Self::Grid { classes, .. } | Self::Counts { levels: classes, .. } => {
                Some(classes)
            }
            Self::Vector { .. } | Self::Image { .. } => None,
        }
    }
}

/// The named fields of an observation.
///
/// In a batch of [`Inputs`](fused_nn::Inputs), `codes` holds the categorical, count and grid fields in order,
/// `dense` the vectors in order, and `image` the one image.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Space {
    fields: Vec<(String, Field)>,
}

/// The steps from the centre of a grid to each of its cells.
pub(crate) fn distances(width: usize, height: usize) -> impl Iterator<Item = usize> {
    (0..width * height).map(move |cell| (cell % width).abs_diff(width / 2) + (cell / width).abs_diff(height / 2))
}

/// The entry of `table` for a cell `distance` steps away, where the first entry is for adjacent cells.
pub(crate) fn by_distance(table: &[f32], distance: usize) -> f32 {
    table[distance.clamp(1, table.len()) - 1]
}

/// The cell at `offset` from `cell`, if it is in the grid.
pub(crate) fn neighbour(width: usize, height: usize, cell: usize, offset: (isize, isize)) -> Option<usize> {
    let (x, y) = ((cell % width).checked_add_signed(offset.0)?, (cell / width).checked_add_signed(offset.1)?);
    (x < width && y < height).then_some(y * width + x)
}

impl Space {
    /// A space with no fields yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a field.
    pub fn with(mut self, name: &str, field: Field) -> Self {
        self.fields.push((name.into(), field));
        self
    }

    /// The fields, in order.
    pub fn fields(&self) -> &[(String, Field)] {
        &self.fields
    }

    /// The fields of ids, each with its first column in `codes`.
    pub(crate) fn coded(&self) -> impl Iterator<Item = (&str, &Field, usize)> {
        self.fields.iter().filter(|(_, field)| field.classes().is_some()).scan(0, |next, (name, field)| {
            *next += field.values();
            Some((name.as_str(), field, *next - field.values()))
        })
    }

    /// The number of columns of `codes`.
    pub fn codes(&self) -> usize {
        self.coded().map(|(_, field, _)| field.values()).sum()
    }

    /// The number of columns of `dense`.
    pub fn dense(&self) -> usize {
        self.fields.iter().map(|(_, field)| if let Field::Vector { size } = field { *size } else { 0 }).sum()
    }

    /// The image's shape, if there is one.
    pub fn image(&self) -> Option<ImageShape> {
        self.fields.iter().find_map(|(_, field)| match *field {
            Field::Image { width, height, channels } => Some(ImageShape { height, width, channels }),
            _ => None,
        })
    }

    /// Checks the sizes and names, with an error that names the field at fault.
    pub fn check(&self) -> Result<()> {
        Error::require(!self.fields.is_empty(), || "an observation needs at least one field".into())?;
        for (at, (name, field)) in self.fields.iter().enumerate() {
            let most = if field.classes().is_some() { MOST_SLOTS } else { MOST_VALUES };
            Error::require((1..=most).contains(&field.values()), || {
                format!("field `{name}` has shape {:?}, but must hold 1 to {most} values", field.shape())
            })?;
            Error::require(field.classes().is_none_or(|classes| (1..=256).contains(&classes)), || {
                format!("field `{name}` must have 1 to 256 classes")
            })?;
            let earlier = || self.fields[..at].iter();
            Error::require(earlier().all(|(other, _)| other != name), || format!("field `{name}` is named twice"))?;
            let is_image = |field: &Field| matches!(field, Field::Image { .. });
            Error::require(!is_image(field) || !earlier().any(|(_, other)| is_image(other)), || {
                format!("field `{name}` is a second image; stack the images' channels in one field")
            })?;
        }
        for (name, field) in &self.fields {
            if let Field::Grid { heading: Some(heading), .. } = field {
                Error::require(self.slot_of(heading).is_some(), || {
                    format!("the heading of field `{name}`, `{heading}`, is not a categorical field")
                })?;
            }
        }
        Ok(())
    }

    fn slot_of(&self, wanted: &str) -> Option<usize> {
        let found = self.coded().find(|(name, field, _)| *name == wanted && matches!(field, Field::Categorical { .. }));
        found.map(|(.., slot)| slot)
    }

    /// The encoder's view of this space, for a [`Stem`](fused_nn::Stem) of the world model or of a policy.
    ///
    /// Without `egocentric`, ids are plain one-hot vectors.
    pub fn encoding(&self, egocentric: bool, conv_depth: usize) -> Result<InputShape> {
        self.check()?;
        let mut terms = Terms::default();
        for (_, field, first) in self.coded() {
            let slots = first..first + field.values();
            match *field {
                Field::Grid { width, height, classes, ref heading } if egocentric => {
                    let heading = heading.as_ref().and_then(|heading| self.slot_of(heading));
                    terms.egocentric(first, width, height, classes, heading);
                }
                Field::Counts { levels, .. } if egocentric && levels > 1 => {
                    slots.for_each(|slot| terms.thresholds(slot, levels));
                }
                _ => slots.for_each(|slot| terms.one_hot(slot, field.classes().unwrap_or(1), 1.0)),
            }
        }
        let mut shape = InputShape::default();
        shape.features = Features::new(self.codes(), terms.terms)?;
        shape.dense = self.dense();
        shape.image = self.image().map(|image| (image, conv_depth));
        Ok(shape)
    }
}

#[derive(Default)]
struct Terms {
    terms: Vec<Term>,
    width: usize,
}

impl Terms {
    fn allot(&mut self, count: usize) -> impl Iterator<Item = Option<usize>> + Clone + use<> {
        self.width += count;
        (self.width - count..self.width).map(Some)
    }

    fn one_hot(&mut self, slot: usize, classes: usize, value: f32) {
        let features = self.allot(classes);
        self.terms.push(Term::new(slot, value, features));
    }

    /// A feature for "at least 1", "at least 2" and so on. The low ones matter most, so they are louder.
    fn thresholds(&mut self, slot: usize, levels: usize) {
        for (least, feature) in (1..).zip(self.allot(levels - 1)) {
            let value = by_distance(&[1.0, 0.7, 0.5, 0.5, 0.3], least);
            self.terms.push(Term::new(slot, value, (0..levels).map(|count| feature.filter(|_| count >= least))));
        }
    }

    fn egocentric(&mut self, first: usize, width: usize, height: usize, classes: usize, heading: Option<usize>) {
        for (cell, distance) in distances(width, height).enumerate() {
            self.one_hot(first + cell, classes, by_distance(&[1.5, 0.7, 0.4, 0.3, 0.2, 0.15], distance));
        }
        let around = |offset| neighbour(width, height, height / 2 * width + width / 2, offset);
        let adjacent = self.allot(classes);
        for cell in (0..9).filter(|at| *at != 4).filter_map(|at| around((at % 3 - 1, at / 3 - 1))) {
            self.terms.push(Term::new(first + cell, 0.7, adjacent.clone()));
        }
        let Some(heading) = heading else { return };
        let faced = self.allot(classes);
        for (id, offset) in (0..).zip(MOVES) {
            self.terms.extend(around(offset).map(|cell| Term::new(first + cell, 2.0, faced.clone()).when(heading, id)));
        }
    }
}
