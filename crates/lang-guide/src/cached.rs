//! A chat model behind an answer cache.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use sha2::{Digest, Sha256};

use crate::cache::{Answer, Entry};
use crate::error::excerpt;
use crate::{AnswerCache, ChatModel, Conversation, Error, Ranking, Reply, Result, Usage};

/// A model that is asked each question once. The key is the model's identity and the whole conversation.
///
/// An answer from the cache has a [`Usage`] of zero. Errors are never stored.
pub struct Cached {
    model: Option<Box<dyn ChatModel>>,
    identity: String,
    cache: AnswerCache,
    /// What the answers that it has given cost when they were new, whether or not that was now.
    pub(crate) served: Usage,
}

impl Cached {
    /// Asks `model` whatever `cache` does not hold.
    pub fn new(model: Box<dyn ChatModel>, cache: AnswerCache) -> Self {
        Self { identity: model.identity(), model: Some(model), cache, served: Usage::default() }
    }

    /// Answers as the model with this identity did, with no model. A new question is [`Error::NotCached`].
    pub fn replay(identity: impl Into<String>, cache: AnswerCache) -> Self {
        Self { model: None, identity: identity.into(), cache, served: Usage::default() }
    }

    fn key(&self, conversation: &Conversation, options: Option<&[&str]>) -> String {
        let messages: Vec<_> = conversation.messages().collect();
        let digest = Sha256::digest(serde_json::json!([self.identity, messages, options]).to_string());
        digest[..16].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn entry(&self, key: &str, conversation: &Conversation, answer: Answer, usage: Usage) -> Entry {
        let question = last_question(conversation).to_owned();
        Entry { key: key.to_owned(), model: self.identity.clone(), question, answer, usage }
    }

    fn miss(&self, conversation: &Conversation) -> Error {
        match self.model {
            Some(_) => Error::Compute(format!("{} left a question without an answer", self.identity)),
            None => Error::NotCached { model: excerpt(&self.identity), question: excerpt(last_question(conversation)) },
        }
    }

    /// Asks the model what the cache lacks, stores the answers, and returns each one's cost or error by its key.
    fn fill<'k>(
        &mut self,
        keys: &'k [String],
        conversations: &[Conversation],
    ) -> Result<HashMap<&'k str, Result<Usage>>> {
        if keys.iter().any(|key| self.cache.get(key).is_none()) {
            self.cache.sync(Vec::new())?;
        }
        let is_new = |&i: &usize| self.cache.get(&keys[i]).is_none() && !keys[..i].contains(&keys[i]);
        let new: Vec<usize> = (0..keys.len()).filter(is_new).collect();
        let mut outcomes = HashMap::new();
        let Some(model) = self.model.as_mut().filter(|_| !new.is_empty()) else { return Ok(outcomes) };

        let replies = model.complete(&new.iter().map(|&i| conversations[i].clone()).collect::<Vec<_>>());
        let mut entries = Vec::new();
        for (i, reply) in new.into_iter().zip(replies) {
            let outcome = reply.map(|Reply { text, usage }| {
                entries.push(self.entry(&keys[i], &conversations[i], Answer::Text(text), usage));
                usage
            });
            outcomes.insert(keys[i].as_str(), outcome);
        }
        self.cache.sync(entries)?;
        Ok(outcomes)
    }
}

fn last_question(conversation: &Conversation) -> &str {
    conversation.turns.last().map_or("", |message| &message.content)
}

impl ChatModel for Cached {
    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn complete(&mut self, conversations: &[Conversation]) -> Vec<Result<Reply>> {
        let keys: Vec<String> = conversations.iter().map(|conversation| self.key(conversation, None)).collect();
        let mut outcomes = match self.fill(&keys, conversations) {
            Ok(outcomes) => outcomes,
            Err(error) => return vec![Err(error); conversations.len()],
        };
        keys.iter().filter_map(|key| self.cache.get(key)).for_each(|(_, usage)| self.served += *usage);
        // The text comes from the cache even when it was just given: another process may have answered first.
        let reply =
            |(key, conversation): (&String, &Conversation)| match (self.cache.get(key), outcomes.get_mut(key.as_str()))
            {
                (Some((Answer::Text(text), _)), Some(Ok(usage))) => Ok(Reply::new(text, std::mem::take(usage))),
                (Some((Answer::Text(text), _)), _) => Ok(Reply::new(text, Usage::default())),
                (_, Some(Err(error))) => Err(error.clone()),
                _ => Err(self.miss(conversation)),
            };
        keys.iter().zip(conversations).map(reply).collect()
    }

    fn stop_on(&mut self, flag: Arc<AtomicBool>) {
        if let Some(model) = &mut self.model {
            model.stop_on(flag);
        }
    }

    fn rank(&mut self, conversation: &Conversation, options: &[&str]) -> Result<Ranking> {
        let key = self.key(conversation, Some(options));
        let mut usage = Usage::default();
        if self.cache.get(&key).is_none() {
            self.cache.sync(Vec::new())?;
        }
        if let (None, Some(model)) = (self.cache.get(&key), &mut self.model) {
            let ranking = model.rank(conversation, options)?;
            usage = ranking.usage;
            // JSON has no infinity.
            let scores = ranking.scores.iter().map(|score| if score.is_finite() { *score } else { f64::MIN }).collect();
            self.cache.sync(vec![self.entry(&key, conversation, Answer::Scores(scores), usage)])?;
        }
        match self.cache.get(&key) {
            Some((Answer::Scores(scores), cost)) if scores.len() == options.len() => {
                self.served += *cost;
                Ok(Ranking::new(scores.clone(), usage))
            }
            _ => Err(self.miss(conversation)),
        }
    }
}
