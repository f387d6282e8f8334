//! From a conversation to tokens, through the model's own Jinja chat template.

use std::collections::BTreeMap;

use minijinja::{Environment, ErrorKind, Value, context};
use tokenizers::Tokenizer;

use crate::error::excerpt;
use crate::files::ModelFiles;
use crate::{Conversation, Error, Message, Result, Role, jinja};

const NAME: &str = "chat";
/// Far more than a context holds; it spares the tokenizer the work of finding that out.
const MAX_PROMPT_BYTES: usize = 4 * 1024 * 1024;

pub(super) struct ChatTemplate {
    environment: Environment<'static>,
    tokenizer: Tokenizer,
    /// `bos_token`, `eos_token` and the like, by name.
    special_tokens: BTreeMap<String, String>,
    /// Some templates refuse a system turn, and some drop it.
    takes_system_turn: bool,
}

/// A prompt, and the places where its reading pauses. They depend on the conversation alone, so its answer is
/// the same whichever pieces were read earlier.
pub(super) struct Encoded {
    pub tokens: Vec<u32>,
    /// Where the preamble ends.
    pub prefix: usize,
    /// Where each question ends, rising to `tokens.len()`.
    pub pauses: Vec<usize>,
}

impl ChatTemplate {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let config: serde_json::Value = files.json("tokenizer_config.json")?;
        let listed = &config["chat_template"];
        let default = listed.as_array().and_then(|all| all.iter().find(|one| one["name"] == "default"));
        // As in transformers, the file wins over the tokenizer's config.
        let in_config = || default.map_or(listed, |one| &one["template"]).as_str().map(String::from);
        let Some(source) = files.optional_text("chat_template.jinja")?.or_else(in_config) else {
            return Err(files.unusable("it has no chat template: use the instruction-tuned (Instruct or Chat) version"));
        };
        let unusable = |cause| files.unusable(format!("its chat template: {cause}"));
        let mut environment = jinja::environment().map_err(unusable)?;
        environment.add_function("raise_exception", |message: String| -> Result<Value, minijinja::Error> {
            Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_function("strftime_now", fixed_date);
        environment.add_template_owned(NAME, jinja::guarded(&without_generation_tags(&source))).map_err(unusable)?;

        let mut special_tokens = BTreeMap::new();
        for file in [files.optional_json("special_tokens_map.json")?, config] {
            for (name, token) in file.as_object().into_iter().flatten().filter(|(name, _)| name.ends_with("_token")) {
                special_tokens
                    .extend(token.as_str().or(token["content"].as_str()).map(|token| (name.clone(), token.to_owned())));
            }
        }
        for (name, token) in &special_tokens {
            environment.add_global(name.clone(), token.clone());
        }
        let mut template = Self { environment, tokenizer: files.tokenizer()?, special_tokens, takes_system_turn: true };
        let probe = [&Message::system("Instructions."), &Message::user("Question.")];
        template.takes_system_turn = template.render(&probe, true).is_ok_and(|text| text.contains(&probe[0].content));
        if !template.takes_system_turn {
            template.render(&probe[1..], true).map_err(|cause| files.unusable(cause))?;
        }
        Ok(template)
    }

    pub fn end_token(&self) -> Option<u32> {
        self.tokenizer.token_to_id(self.special_tokens.get("eos_token")?)
    }

    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        if text.len() > MAX_PROMPT_BYTES {
            return Err(Error::Config(format!("the prompt has {} bytes, over {MAX_PROMPT_BYTES}", text.len())));
        }
        Ok(self.tokenizer.encode_fast(text, false).map_err(Error::compute)?.get_ids().to_vec())
    }

    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.tokenizer.decode(tokens, true).map_err(Error::compute)
    }

    /// The text up to where the model is to write, if `open`; else up to the end of the last message.
    fn render(&self, messages: &[&Message], open: bool) -> Result<String> {
        let turn = |message: &&Message| {
            let role = match message.role {
                Role::System => "system",
                Role::User => "user",
                Role::Assistant => "assistant",
            };
            Value::from(BTreeMap::from([("role", role.to_owned()), ("content", message.content.clone())]))
        };
        let variables = context! {
            messages => messages.iter().map(turn).collect::<Vec<_>>(),
            add_generation_prompt => open,
            enable_thinking => false,
            tools => (),
            documents => (),
        };
        self.environment.get_template(NAME).and_then(|template| template.render(variables)).map_err(|cause| {
            Error::Config(format!(
                "the model's chat template rejects the conversation: {}",
                excerpt(&cause.to_string())
            ))
        })
    }

    pub fn encode(&self, conversation: &Conversation, reply_start: &str) -> Result<Encoded> {
        let conversation = if self.takes_system_turn { conversation } else { &conversation.without_system_turn() };
        let messages: Vec<&Message> = conversation.messages().collect();
        let up_to = |count: usize, open: bool| {
            let mut text = self.render(&messages[..count], open)?;
            if open {
                // Reasoning that the template opens is closed at once, so that what the model writes is its answer.
                if text.trim_end().ends_with("<think>") {
                    text += "\n</think>\n\n";
                }
                text += reply_start;
            }
            self.tokenize(&text)
        };
        let tokens = up_to(messages.len(), true)?;
        if tokens.is_empty() {
            return Err(Error::Config("the conversation is empty".into()));
        }
        // A template may reject part of a conversation, or write it otherwise than as a part. Then less is shared.
        let shared = |count: usize, open: bool| {
            let part = up_to(count, open).unwrap_or_default();
            part.iter().zip(&tokens[..tokens.len() - 1]).take_while(|(a, b)| a == b).count()
        };
        let first = conversation.preamble.len();
        let prefix = if first == 0 { 0 } else { shared(first, false) };
        let mut pauses = Vec::new();
        for count in (first + 1..messages.len()).filter(|&count| messages[count - 1].role == Role::User) {
            let pause = shared(count, true);
            if pause > pauses.last().copied().unwrap_or(prefix) {
                pauses.push(pause);
            }
        }
        pauses.push(tokens.len());
        Ok(Encoded { tokens, prefix, pauses })
    }
}

/// transformers' `strftime_now`, for 26 July 2024. Today's date would change the answers from day to day.
fn fixed_date(format: String) -> String {
    let fields = [
        ("%Y", "2024"),
        ("%y", "24"),
        ("%m", "07"),
        ("%B", "July"),
        ("%b", "Jul"),
        ("%d", "26"),
        ("%-d", "26"),
        ("%A", "Friday"),
        ("%a", "Fri"),
        ("%H", "12"),
        ("%M", "00"),
        ("%S", "00"),
    ];
    fields.iter().fold(format, |text, (field, value)| text.replace(field, value))
}

/// transformers' `{% generation %}` block marks tokens for training, and renders as its content.
fn without_generation_tags(source: &str) -> String {
    let rewrite = |piece: &str| {
        let Some((tag, rest)) = piece.split_once("%}") else { return piece.to_owned() };
        match tag.trim_matches(['-', '+']).trim() {
            "generation" => format!("{}%}}{rest}", tag.replace("generation", "if true")),
            "endgeneration" => format!("{}%}}{rest}", tag.replace("endgeneration", "endif")),
            _ => piece.to_owned(),
        }
    };
    source.split("{%").map(rewrite).collect::<Vec<_>>().join("{%")
}
