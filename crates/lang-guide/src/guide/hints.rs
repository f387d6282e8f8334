//! What a language model expects each goal to need, as a prior for learning the rules.

use candle_core::Device;

use super::{GuideBuilder, GuideConfig, GuideError, GuideKind};
use crate::{ChatModel, Conversation, LocalConfig, Message};

/// Enough for a short list. A local model would go on for much longer.
const LOCAL_TOKENS: u32 = 40;

impl GuideBuilder {
    /// For each goal, a model's answer to what it takes, for [`plan_verify::RuleBelief::with_hints`]. The model is told
    /// the task's setting and the goal's name, and none of the rules.
    ///
    /// It is `config`'s model behind `config`'s cache, whatever the kind of guide: a server's if there is a `url` or the
    /// kind is `openai`, and otherwise a local one.
    pub fn hints(&self, config: &GuideConfig, device: &Device) -> Result<Vec<String>, GuideError> {
        let is_served = config.kind == GuideKind::OpenAi || config.url.is_some();
        let kind = if is_served { GuideKind::OpenAi } else { GuideKind::Local };
        let config = GuideConfig { kind, structured: false, ..config.clone() };
        config.validate()?;
        let domain = self.verifier().domain();
        let mut model = match config.model_name().filter(|_| !is_served) {
            Some(name) => {
                let local = LocalConfig { bits: config.bits, max_tokens: LOCAL_TOKENS, ..LocalConfig::new(name) };
                config.local(local, device)?
            }
            None => config.back_end(&super::prompts::Prompter::new(&config, "", &[])?, None, 0, device)?,
        };
        let preamble = vec![Message::system(format!("{} Answer with a short list.", self.setting).trim())];
        let question = |goal: &plan_verify::Goal| {
            let question = format!("Which materials, tools and places are needed to {}?", goal.phrase());
            Conversation::new(preamble.clone(), question)
        };
        let replies = model.complete(&domain.goals().iter().map(question).collect::<Vec<_>>());
        replies.into_iter().map(|reply| Ok(reply?.text)).collect()
    }
}
