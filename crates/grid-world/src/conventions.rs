//! What differs between grid worlds, and cannot be told from their observations.

use serde::{Deserialize, Serialize};

/// How a distance in cells is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Metric {
    /// The columns plus the rows.
    #[default]
    Manhattan,
    /// The columns or the rows, whichever are more.
    Chebyshev,
}

impl Metric {
    pub(crate) fn distance(self, (x, y): (isize, isize)) -> usize {
        match self {
            Self::Manhattan => x.unsigned_abs() + y.unsigned_abs(),
            Self::Chebyshev => x.unsigned_abs().max(y.unsigned_abs()),
        }
    }
}

/// How a grid world's headings and scenes are to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conventions {
    /// A heading beyond the four directions shows an agent that is asleep and cannot act. On by default.
    pub sleeps: bool,
    /// How scenes count the distance to the nearest of each thing. Cells get their names by it.
    pub metric: Metric,
    /// A goal that needs several things near works where each is within this many cells, diagonals included.
    /// By default 1.
    pub reach: u8,
    /// The agent's column and row in a view that turns with it, so that it always faces up. Its moves are the actions
    /// whose names end in left, right and forward. By default the view only scrolls, around an agent in its centre.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eye: Option<[u8; 2]>,
}

impl Default for Conventions {
    fn default() -> Self {
        Self { sleeps: true, metric: Metric::default(), reach: 1, eye: None }
    }
}
