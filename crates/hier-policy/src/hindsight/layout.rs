//! How a row of the network's outputs holds the values of all actions and goals.

use candle_core::Tensor;
use fused_nn::to_vec;

use super::{HindsightConfig, HindsightShape};
use crate::{Error, Result};

/// Added to every logit, so that a goal starts as a distant one.
const FIRST_LOGIT: f32 = -3.0;

/// What an agent does in a step.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// One of a number of actions.
    Discrete(usize),
    /// A number for each dimension. Those beyond `[-1, 1]` count as clipped.
    Continuous(Vec<f32>),
}

/// A row is made of blocks with a number for each goal, so that loops over goals vectorise. The first block holds the
/// values, and then comes a block of advantages for each choice of each factor.
///
/// A discrete action is one factor. A continuous one has a factor for each dimension, and their advantages add up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub goals: usize,
    pub factors: usize,
    pub choices: usize,
    pub continuous: bool,
}

pub(super) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit.clamp(-40.0, 40.0)).exp())
}

/// The choices that one row's `mask` allows. A mask that is empty or allows nothing restricts nothing.
pub(super) fn allowed(choices: usize, mask: &[bool]) -> impl Iterator<Item = usize> {
    let restricts = mask.contains(&true);
    (0..choices).filter(move |&choice| !restricts || mask[choice])
}

impl Layout {
    pub fn new(config: &HindsightConfig, shape: &HindsightShape) -> Result<Self> {
        config.check()?;
        Error::within("goals", shape.goals, 1, 256)?;
        Error::within("actions", shape.actions, 1, 1024)?;
        let (factors, choices) =
            if shape.continuous { (shape.actions, config.action_levels) } else { (1, shape.actions) };
        Ok(Self { goals: shape.goals, factors, choices, continuous: shape.continuous })
    }

    pub fn width(&self) -> usize {
        (1 + self.factors * self.choices) * self.goals
    }

    /// The column at which the advantages of a choice begin.
    pub fn column(&self, factor: usize, choice: usize) -> usize {
        (1 + factor * self.choices + choice) * self.goals
    }

    /// The continuous action that a choice stands for.
    pub fn level(&self, choice: usize) -> f32 {
        2.0 * choice as f32 / (self.choices - 1) as f32 - 1.0
    }

    pub fn check(&self, action: &Action) -> Result<()> {
        let fits = match action {
            Action::Discrete(index) => !self.continuous && *index < self.choices,
            Action::Continuous(numbers) => {
                self.continuous && numbers.len() == self.factors && numbers.iter().all(|number| number.is_finite())
            }
        };
        Error::require(fits, || match self.continuous {
            true => format!("the action {action:?} must be {} finite numbers", self.factors),
            false => format!("the action {action:?} must be one of {} discrete ones", self.choices),
        })
    }

    /// The entries of a row's mask: none for continuous actions.
    pub fn mask_width(&self) -> usize {
        if self.continuous { 0 } else { self.choices }
    }

    /// `mask` on the host, and empty if there is none.
    pub fn read_mask(&self, mask: Option<&Tensor>, rows: usize) -> Result<Vec<bool>> {
        let Some(mask) = mask else { return Ok(Vec::new()) };
        Error::require(!self.continuous, || "a mask needs discrete actions".into())?;
        Error::same_shape("the action mask", mask.dims(), &[rows, self.choices])?;
        Ok(to_vec::<f32>(mask)?.into_iter().map(|flag| flag > 0.5).collect())
    }

    /// One row of `masks`, which may be empty.
    pub fn mask_row<'a>(&self, masks: &'a [bool], row: usize) -> &'a [bool] {
        masks.get(row * self.choices..(row + 1) * self.choices).unwrap_or_default()
    }

    /// Calls `visit(column, weight)` for each block whose weighted sum is the logit of `action`.
    pub fn each_block(&self, action: &Action, mut visit: impl FnMut(usize, f32)) {
        visit(0, 1.0);
        match action {
            Action::Discrete(index) => visit(self.column(0, *index), 1.0),
            Action::Continuous(numbers) => {
                for (factor, number) in numbers.iter().enumerate() {
                    let place = (number.clamp(-1.0, 1.0) + 1.0) / 2.0 * (self.choices - 1) as f32;
                    let below = (place as usize).min(self.choices - 2);
                    let above = place - below as f32;
                    visit(self.column(factor, below), 1.0 - above);
                    visit(self.column(factor, below + 1), above);
                }
            }
        }
    }

    /// Sets `logits` to each goal's logit of `action` in one `row` of outputs.
    pub fn action_logits(&self, row: &[f32], action: &Action, logits: &mut [f32]) {
        logits.fill(FIRST_LOGIT);
        self.each_block(action, |column, weight| {
            logits.iter_mut().zip(&row[column..]).for_each(|(logit, term)| *logit += weight * term);
        });
    }

    /// Each goal's logit of its best allowed action, for each row of `outputs`. `mask_of` gives a row's mask.
    pub fn best_logits<'a>(&self, outputs: &[f32], mask_of: impl Fn(usize) -> &'a [bool]) -> Vec<f32> {
        let mut best = Vec::with_capacity(outputs.len() / self.width() * self.goals);
        let mut tops = vec![0.0; self.goals];
        for (index, row) in outputs.chunks_exact(self.width()).enumerate() {
            best.extend(row[..self.goals].iter().map(|value| value + FIRST_LOGIT));
            for factor in 0..self.factors {
                tops.fill(f32::NEG_INFINITY);
                for choice in allowed(self.choices, mask_of(index)) {
                    for (top, &advantage) in tops.iter_mut().zip(&row[self.column(factor, choice)..]) {
                        *top = if *top > advantage { *top } else { advantage };
                    }
                }
                best[index * self.goals..].iter_mut().zip(&tops).for_each(|(logit, top)| *logit += top);
            }
        }
        best
    }
}
