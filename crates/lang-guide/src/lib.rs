#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod bert;
mod cache;
mod cached;
mod centre;
mod chat;
mod encoder;
mod error;
mod files;
#[cfg(feature = "guide")]
pub mod guide;
mod http;
mod jinja;
mod local;
mod openai;
mod parse;
mod proxy;
mod reward;
mod secrets;
mod stop;
mod vocabulary;

pub use cache::AnswerCache;
pub use cached::Cached;
pub use centre::cosines;
pub use chat::{ChatModel, Conversation, Message, Ranking, Reply, Role, Usage};
pub use encoder::{MiniLm, TextEncoder};
pub use error::{Error, Result};
pub use files::{Download, on_download, stop_downloads};
pub use local::{LocalConfig, LocalModel};
pub use openai::{OpenAi, OpenAiConfig};
pub use parse::parse_goals;
pub use reward::{cosine, goal_reward, guidance_reward, max_goal_reward};
pub use secrets::url_without_secrets;
pub use vocabulary::Vocabulary;
