//! Grids whose classes have given names: a kind of thing, and an attribute such as its colour.

use serde::{Deserialize, Serialize};

use crate::{EpisodeMap, Navigator};

/// The field of one id, from the grid's classes, that shows what the agent carries.
const CARRIED: &str = "carried";

/// What one class of a grid shows. A state is part of the kind, as in `locked door`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cell {
    /// Things of one kind behave alike. It is empty for a cell that is hidden, and for an empty hand.
    pub kind: String,
    /// What tells things of one kind apart. It is empty for the scenery, which no goal names.
    pub attribute: String,
}

impl Cell {
    /// A cell of this `kind` and `attribute`.
    pub fn new(kind: &str, attribute: &str) -> Self {
        Self { kind: kind.into(), attribute: attribute.into() }
    }
}

impl Navigator {
    /// This navigator for a grid with one of `cells` for each class. What it learns of a class then holds for its kind.
    /// A categorical field named `carried` shows the class in the agent's hand.
    pub fn with_cells(mut self, cells: &[Cell]) -> Self {
        for (class, cell) in cells.iter().enumerate().take(self.classes) {
            self.kin[class] = cells.iter().position(|other| other.kind == cell.kind).unwrap_or(class) as u8;
            match cell.kind.as_str() {
                "" => self.illegible = Some(class as u8),
                kind => self.terrain.classes[class].name = self.terrain.name_index(&kind.replace(' ', "_")),
            }
        }
        self.carried = self.space.coded().find(|(name, ..)| *name == CARRIED).map(|(.., column)| column);
        self
    }

    /// The class that the agent carries in `map`'s latest view, if any.
    pub fn carried(&self, map: &EpisodeMap) -> Option<u8> {
        let class = *map.codes.get(self.carried?)?;
        Some(class).filter(|&class| Some(class) != self.illegible && usize::from(class) < self.classes)
    }
}
