#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod builder;
mod correct;
mod domain;
mod english;
mod error;
mod file;
mod goal;
mod lexicon;
mod name;
mod phrase;
mod state;
mod verdict;
mod verifier;

pub use builder::DomainBuilder;
pub use correct::{Correction, CorrectionConfig, Corrector, Cue, Outcome};
pub use domain::Domain;
pub use error::Error;
pub use goal::{Goal, Recipe};
pub use state::State;
pub use verdict::{Reason, Verdict};
pub use verifier::{Similarity, SimilarityError, Verifier};
