//! The tests of lang-guide. Those of MiniLM and SmolLM2 download the model once.

mod cache;
mod encoder;
mod local;
mod mock;
mod openai;
mod parse;
mod reward;
mod secrets;
mod stop;
