//! The library, used as a dependent uses it.

mod acting;
#[cfg(feature = "crafter")]
mod codebook;
mod crafter_goals;
mod devices;
mod dreamer;
mod functions;
mod grounding;
mod hindsight;
mod knowledge;
mod layers;
mod learned;
mod learning;
mod missions;
mod model_guide;
mod parts;
mod resuming;
mod settings;
mod similarity;
mod toys;
mod training;
mod units;
mod wishes;
mod workshop;
