//! A chat model run in-process.

mod architecture;
mod llama;
mod sample;
mod template;
mod weight;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use candle_core::{Device, Tensor};

use architecture::Architecture;
use llama::{Context, Llama};
use sample::{Sampler, log_probability};
use template::{ChatTemplate, Encoded};

use crate::files::ModelFiles;
use crate::parse::answer;
use crate::stop::Stop;
use crate::{ChatModel, Conversation, Error, Ranking, Reply, Result, Usage};

/// Which model to run, and how it writes.
#[derive(Clone, Debug, PartialEq)]
pub struct LocalConfig {
    /// A folder, a GGUF file, or a hub name: `owner/name`, or `owner/name@revision` for a branch, a tag or a commit.
    pub model: String,
    /// The bits of each weight: 32, 16 or 8. A GGUF file keeps its own, but takes at least 8.
    pub bits: u8,
    /// The most tokens of a reply.
    pub max_tokens: u32,
    /// 0 takes the likeliest token; more samples.
    pub temperature: f64,
    /// With the prompt, it decides what is sampled.
    pub seed: u64,
    /// Words put in the model's mouth, such as `Goal:`, which hold a weak model to the form. Replies include them.
    pub reply_start: String,
    /// Texts that end a reply, such as a newline, and are left out of it. White space that opens a reply ends nothing.
    pub stop: Vec<String>,
}

impl LocalConfig {
    /// The default settings for a model: greedy, and up to 64 tokens.
    pub fn new(model: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            bits: 32,
            max_tokens: 64,
            temperature: 0.0,
            seed: 0,
            reply_start: String::new(),
            stop: Vec::new(),
        }
    }

    /// The [`ChatModel::identity`] of a model with these settings. Greedy models of all seeds share one.
    pub fn identity(&self) -> String {
        let Self { model, bits, max_tokens, temperature, seed, reply_start, stop } = self;
        let stop = serde_json::json!(stop);
        let seed = if *temperature == 0.0 { String::new() } else { format!(" seed={seed}") };
        let bits = if *bits == 32 { String::new() } else { format!(" bits={bits}") };
        format!(
            "local {model}{bits} max_tokens={max_tokens} temperature={temperature}{seed} stop={stop} start={reply_start}"
        )
    }

    /// Where the first stop text lies in what the model has written.
    fn stop_in(&self, text: &str) -> Option<usize> {
        let blank = text.len() - text.trim_start().len();
        let stops = self.stop.iter().filter(|stop| !stop.is_empty());
        stops.filter_map(|stop| text[blank..].find(stop)).min().map(|at| blank + at)
    }
}

/// A Llama-family chat model (SmolLM2, Llama, Mistral, Qwen2) from safetensors or a GGUF file.
///
/// It reads a preamble once, and a follow-up to one of its latest conversations costs only the new turns. On the
/// CPU a reply depends on its conversation and the settings alone, not on the rest of the batch or on earlier calls.
pub struct LocalModel {
    config: LocalConfig,
    template: ChatTemplate,
    llama: Llama,
    end_tokens: Vec<u32>,
    /// The last preamble.
    prefix: Reading,
    /// The prompts of the last batch.
    recent: Vec<Reading>,
    stop: Stop,
}

/// The model part of the way through a prompt.
#[derive(Clone, Default)]
struct Reading {
    tokens: Vec<u32>,
    /// The end of the preamble, then of each piece read since.
    cuts: Vec<usize>,
    context: Context,
    /// The final state of the last token, `[1, width]`.
    last: Option<Tensor>,
}

impl Reading {
    fn leads_to(&self, prompt: &Encoded) -> bool {
        prompt.tokens.starts_with(&self.tokens)
            && self
                .cuts
                .split_first()
                .is_some_and(|(&first, rest)| first == prompt.prefix && prompt.pauses.starts_with(rest))
    }
}

impl LocalModel {
    /// Loads a model from a folder or by its hub name. A model in the Hugging Face cache needs no request.
    pub fn load(config: LocalConfig, device: &Device) -> Result<Self> {
        Self::load_until(config, device, Arc::default())
    }

    /// As [`load`](Self::load), but raising `stop` ends a download, and later any answer, with [`Error::Stopped`].
    pub fn load_until(config: LocalConfig, device: &Device, stop: Arc<AtomicBool>) -> Result<Self> {
        let stop = Stop(stop);
        if config.max_tokens == 0 {
            return Err(Error::Config("max_tokens must be at least 1".into()));
        }
        if !(0.0..=2.0).contains(&config.temperature) {
            return Err(Error::Config(format!("temperature ({}) must be from 0 to 2", config.temperature)));
        }
        if ![32, 16, 8].contains(&config.bits) {
            return Err(Error::Config(format!("bits ({}) must be 32, 16 or 8", config.bits)));
        }
        let files = ModelFiles::new(&config.model, stop.clone())?;
        let shape = Architecture::load(&files)?;
        let template = ChatTemplate::load(&files)?;
        let end_tokens = template.end_token().into_iter().chain(shape.end_tokens(&files)?).collect();
        let llama = Llama::new(shape, files.weights()?, config.bits, device).map_err(|cause| files.unusable(cause))?;
        Ok(Self { config, template, llama, end_tokens, prefix: Reading::default(), recent: Vec::new(), stop })
    }

    fn check_length(&self, prompt: usize, reply: usize) -> Result<()> {
        let limit = self.llama.max_tokens();
        if prompt + reply > limit {
            let model = &self.config.model;
            return Err(Error::Declined(format!(
                "{prompt} tokens of prompt and {reply} of reply exceed the {limit} of {model}"
            )));
        }
        Ok(())
    }

    /// The furthest that an earlier call got through this prompt.
    fn resume(&mut self, prompt: &Encoded) -> Result<Reading> {
        let known = self.recent.iter().filter(|reading| reading.leads_to(prompt));
        if let Some(reading) = known.max_by_key(|reading| reading.tokens.len()) {
            return Ok(reading.clone());
        }
        if !self.prefix.leads_to(prompt) {
            let tokens = prompt.tokens[..prompt.prefix].to_vec();
            let mut context = Context::default();
            for piece in tokens.chunks(512) {
                self.llama.read(&mut [(&mut context, piece)], &self.stop)?;
            }
            self.prefix = Reading { tokens, cuts: vec![prompt.prefix], context: context.into_prefix(), last: None };
        }
        Ok(self.prefix.clone())
    }

    /// Reads prompts to their ends, a piece of each at a time.
    fn read(&mut self, prompts: &[&Encoded]) -> Result<Vec<Reading>> {
        let mut readings = prompts.iter().map(|prompt| self.resume(prompt)).collect::<Result<Vec<_>>>()?;
        loop {
            let mut batch = Vec::new();
            let mut lasts = Vec::new();
            for (reading, prompt) in readings.iter_mut().zip(prompts) {
                let Some(&pause) = prompt.pauses.get(reading.cuts.len() - 1) else { continue };
                let piece = &prompt.tokens[reading.tokens.len()..pause];
                reading.tokens.extend_from_slice(piece);
                reading.cuts.push(pause);
                batch.push((&mut reading.context, piece));
                lasts.push(&mut reading.last);
            }
            if batch.is_empty() {
                return Ok(readings);
            }
            // A few hundred rows already run at full speed, and more would fall out of the processor's cache.
            let longest = batch.iter().map(|(_, piece)| piece.len()).max().unwrap_or(1);
            let mut lasts = lasts.into_iter();
            for group in batch.chunks_mut((384 / longest).max(1)) {
                for (states, last) in self.llama.read(group, &self.stop)?.into_iter().zip(&mut lasts) {
                    *last = Some(states.narrow(0, states.dim(0)? - 1, 1)?.force_contiguous()?);
                }
            }
        }
    }

    fn generate(&mut self, prompts: &[&Encoded]) -> Result<Vec<Result<Reply>>> {
        // What no prompt continues would only take memory.
        self.recent.retain(|reading| prompts.iter().any(|prompt| reading.leads_to(prompt)));
        self.recent = self.read(prompts)?;
        let LocalConfig { temperature, seed, max_tokens, ref reply_start, .. } = self.config;
        let mut written: Vec<Vec<u32>> = vec![Vec::new(); prompts.len()];
        let mut states: Vec<Tensor> = self.recent.iter().filter_map(|reading| reading.last.clone()).collect();
        let mut writing: Vec<(usize, Context, Sampler)> = (self.recent.iter().enumerate())
            .map(|(i, reading)| (i, reading.context.clone(), Sampler::new(temperature, seed, &reading.tokens)))
            .collect();
        while !writing.is_empty() {
            let mut unfinished = Vec::new();
            for ((i, context, mut sampler), logits) in writing.into_iter().zip(self.llama.logits(&states)?) {
                let token = sampler.draw(&logits);
                written[i].push(token);
                let stopped = self.config.stop_in(&self.template.decode(&written[i])?).is_some();
                if !(stopped || self.end_tokens.contains(&token) || written[i].len() == max_tokens as usize) {
                    unfinished.push((i, context, sampler));
                }
            }
            writing = unfinished;
            let mut batch: Vec<_> =
                writing.iter_mut().map(|(i, context, _)| (context, &written[*i][written[*i].len() - 1..])).collect();
            if !batch.is_empty() {
                states = self.llama.read(&mut batch, &self.stop)?;
            }
        }

        let reply = |(tokens, prompt): (&Vec<u32>, &&Encoded)| {
            let ended = tokens.split_last().filter(|(last, _)| self.end_tokens.contains(last));
            let text = self.template.decode(ended.map_or(tokens, |(_, before)| before))?;
            let stop = self.config.stop_in(&text);
            let whole = format!("{reply_start}{}", &text[..stop.unwrap_or(text.len())]);
            if answer(&whole).is_empty() && ended.is_none() && stop.is_none() {
                return Err(Error::Truncated { max_tokens });
            }
            let usage = Usage::call(prompt.tokens.len() as u64, tokens.len() as u64);
            Ok(Reply::new(answer(&whole), usage))
        };
        Ok(written.iter().zip(prompts).map(reply).collect())
    }
}

impl ChatModel for LocalModel {
    fn identity(&self) -> String {
        self.config.identity()
    }

    fn complete(&mut self, conversations: &[Conversation]) -> Vec<Result<Reply>> {
        let mut results = Vec::new();
        for conversations in conversations.chunks(self.llama.batch) {
            let encode = |conversation| {
                let prompt = self.template.encode(conversation, &self.config.reply_start)?;
                self.check_length(prompt.tokens.len(), self.config.max_tokens as usize).map(|()| prompt)
            };
            let prompts: Vec<Result<Encoded>> = conversations.iter().map(encode).collect();
            let mut replies = self.generate(&prompts.iter().flatten().collect::<Vec<_>>()).map(Vec::into_iter);
            results.extend(prompts.into_iter().map(|prompt| {
                let replies = prompt.and(replies.as_mut().map_err(|error| error.clone()))?;
                replies.next().ok_or_else(|| Error::compute("a reply is missing"))?
            }));
        }
        results
    }

    fn stop_on(&mut self, flag: Arc<AtomicBool>) {
        self.stop = Stop(flag);
    }

    /// An option's score is the log-likelihood of its tokens after [`LocalConfig::reply_start`].
    fn rank(&mut self, conversation: &Conversation, options: &[&str]) -> Result<Ranking> {
        let start = &self.config.reply_start;
        let prompt = self.template.encode(conversation, start)?;
        let gap = if start.is_empty() || start.ends_with(' ') { "" } else { " " };
        // Tokenised after the reply's start, since some tokenizers treat the first word of a text apart.
        let skip = self.template.tokenize(start)?;
        let mut endings = Vec::new();
        for option in options {
            let tokens = self.template.tokenize(&format!("{start}{gap}{option}"))?;
            let ending = tokens[skip.iter().zip(&tokens).take_while(|(a, b)| a == b).count()..].to_vec();
            if option.trim().is_empty() || ending.is_empty() {
                return Err(Error::Config("an empty answer cannot be ranked".into()));
            }
            self.check_length(prompt.tokens.len(), ending.len())?;
            endings.push(ending);
        }
        self.check_length(prompt.tokens.len(), 0)?;

        let reading = self.read(&[&prompt])?.remove(0);
        let mut scores = Vec::new();
        for endings in endings.chunks(self.llama.batch) {
            let mut contexts = vec![reading.context.clone(); endings.len()];
            let mut batch: Vec<_> = contexts.iter_mut().zip(endings.iter().map(Vec::as_slice)).collect();
            let states: Vec<Tensor> =
                reading.last.iter().cloned().chain(self.llama.read(&mut batch, &self.stop)?).collect();
            // The prompt's row predicts every option's first token, and each token's row the next.
            let logits = self.llama.logits(&states)?;
            let mut row = 1;
            for ending in endings {
                let predictions = std::iter::once(&logits[0]).chain(&logits[row..]);
                scores
                    .push(ending.iter().zip(predictions).map(|(&token, logits)| log_probability(logits, token)).sum());
                row += ending.len();
            }
        }
        let scored = endings.iter().map(|ending| ending.len() as u64).sum();
        Ok(Ranking::new(scores, Usage::call(prompt.tokens.len() as u64, scored)))
    }
}
