//! The library, used as a dependent uses it.

#[cfg(feature = "crafter")]
mod crafter_goals;
mod model_guide;
mod similarity;
mod learning;
mod settings;
mod toys;
mod training;
