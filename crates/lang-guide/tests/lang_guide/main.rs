//! The tests of lang-guide. Those of MiniLM and SmolLM2 download the model once.

mod cache;
mod encoder;
mod local;
mod mock;
mod openai;
mod parse;
#[cfg(feature = "guide")]
mod planners;
mod reward;
mod secrets;
mod stop;
