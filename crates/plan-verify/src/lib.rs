#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod builder;
mod correct;
mod domain;
mod dot;
pub mod english;
mod error;
mod file;
mod goal;
mod indexed;
mod learn;
mod lexicon;
mod loose;
mod name;
#[cfg(feature = "pddl")]
pub mod pddl;
mod phrase;
mod quantity;
mod route;
mod state;
mod tail;
mod useful;
mod verdict;
mod verifier;

pub use builder::DomainBuilder;
pub use correct::{Correction, CorrectionConfig, Corrector, Cue, Outcome};
pub use domain::Domain;
pub use error::Error;
pub use goal::{Goal, Recipe};
pub use learn::{Attempt, LearnedRules, RuleBelief, Trial};
pub use loose::decode;
pub use name::Name;
pub use route::Step;
pub use state::State;
pub use verdict::{Reason, Verdict};
pub use verifier::{Similarity, SimilarityError, Verifier};
