//! What an observation holds.

use fused_nn::{Features, ImageShape, InputShape};
use serde::{Deserialize, Serialize};

use crate::features::Terms;
use crate::{Error, Result};

/// The most values in one field.
const MOST_VALUES: usize = 1 << 22;
/// The most class ids in one field.
const MOST_SLOTS: usize = 1 << 14;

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
    pub fn coded(&self) -> impl Iterator<Item = (&str, &Field, usize)> {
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

    /// The column of `codes` that holds the heading of `field`, if it is a grid with one.
    pub fn heading_of(&self, field: &Field) -> Option<usize> {
        if let Field::Grid { heading: Some(heading), .. } = field { self.slot_of(heading) } else { None }
    }

    /// The encoder's view of this space, for a [`Stem`](fused_nn::Stem) of the world model or of a policy.
    ///
    /// Without `egocentric`, ids are plain one-hot vectors.
    pub fn encoding(&self, egocentric: bool, conv_depth: usize) -> Result<InputShape> {
        self.check()?;
        let mut terms = Terms::default();
        for (_, field, first) in self.coded() {
            terms.field(field, first, egocentric, self.heading_of(field));
        }
        let mut shape = InputShape::default();
        shape.features = Features::new(self.codes(), terms.terms)?;
        shape.dense = self.dense();
        shape.image = self.image().map(|image| (image, conv_depth));
        Ok(shape)
    }
}
