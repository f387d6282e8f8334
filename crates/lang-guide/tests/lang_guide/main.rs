//! The tests of lang-guide. Those of MiniLM and SmolLM2 download the model once.

mod cache;
mod encoder;
#[cfg(feature = "hub")]
mod hub;
#[cfg(feature = "guide")]
mod learned;
mod local;
mod mock;
mod openai;
mod parse;
#[cfg(feature = "guide")]
mod planners;
mod precision;
#[cfg(feature = "guide")]
mod prompts;
mod reward;
mod secrets;
mod servers;
mod stop;
#[cfg(feature = "guide")]
mod student;
#[cfg(feature = "guide")]
mod unanswered;
