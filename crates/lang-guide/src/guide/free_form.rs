//! Which goal a request in free form asks for, by a language model.

use candle_core::Device;

use super::prompts::Prompter;
use super::{GuideConfig, GuideError, GuideKind};
use crate::{Cached, ChatModel, Conversation, Message, TextEncoder, Usage, cosines, parse_goals};

const INSTRUCTIONS: &str = "In a game, the player states a wish. Name the goal that meets it.";
const EXAMPLES: [(&str, &str); 4] = [
    ("My feet are cold.", "make boots"),
    ("I fancy some trout.", "catch fish"),
    ("I want something to keep my things in.", "place chest"),
    ("Get rid of the eight-legged pest.", "defeat spider"),
];
/// Requests that ask for nothing. What a model answers to them is its bias.
const BLANKS: [&str; 4] = ["N/A", "Do something.", "What is two plus two?", "Good morning, how are you?"];
/// The share of that bias which is taken off. All of it would favour the goals that are worded oddly.
const CALIBRATION: f64 = 0.6;
/// The nats that a cosine of one adds to a goal's score.
const COSINE_WEIGHT: f64 = 15.0;
/// What stands in for each cosine if there is no encoder.
const USUAL_COSINE: f32 = 0.35;
/// A request is refused unless a goal scores this. These constants were chosen with SmolLM2-360M on Crafter's goals.
const LEAST_SCORE: f64 = -0.6;
/// What a server answers if no goal meets the request.
const NONE: &str = "none of these";
/// How much of a request is read.
const MOST_BYTES: usize = 1024;

/// A text in any words, and the goals that it may ask for.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct FreeFormGoal<'a> {
    /// Such as "I am parched". Its first 1,024 bytes are read.
    pub text: &'a str,
    /// Such as "drink water".
    pub goals: &'a [String],
    /// Whether it may ask for none of them. At first it may.
    pub may_be_refused: bool,
    /// Its cosines help a local model.
    pub encoder: Option<&'a dyn TextEncoder>,
}

/// A language model that reads [`FreeFormGoal`]s.
///
/// A local model scores each goal by its log-likelihood after the request, less that after a request for nothing. It is
/// shown no list, so the goals' order cannot matter. A server is shown the list, and held to it by structured output.
pub struct FreeFormReader {
    model: Cached,
    is_local: bool,
}

impl FreeFormReader {
    /// A reader with the back end that `config` describes, which must be `local` or `openai`.
    pub fn new(config: &GuideConfig, device: &Device) -> Result<Self, GuideError> {
        let config = GuideConfig { goals: 1, structured: false, ..config.clone() };
        config.validate()?;
        let model = config.back_end(&Prompter::new(&config, "", &[])?, None, 0, device)?;
        Ok(Self { model, is_local: config.kind == GuideKind::Local })
    }

    /// The index of the goal that `request` asks for, if it asks for one.
    pub fn read(&mut self, request: FreeFormGoal) -> Result<Option<usize>, GuideError> {
        request.read_by(&mut self.model, self.is_local, &mut Usage::default())
    }
}

fn conversation(question: String) -> Conversation {
    let example = |(request, goal): (&str, &str)| {
        [Message::user(format!("Wish: {request}")), Message::assistant(format!("Goal: {goal}"))]
    };
    let examples = EXAMPLES.into_iter().flat_map(example);
    Conversation::new([Message::system(INSTRUCTIONS)].into_iter().chain(examples).collect(), question)
}

fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let most = values.clone().fold(f64::MIN, f64::max);
    most + values.map(|value| (value - most).exp()).sum::<f64>().ln()
}

impl<'a> FreeFormGoal<'a> {
    /// A request that may be refused.
    pub fn new(text: &'a str, goals: &'a [String]) -> Self {
        let text = text.trim();
        Self { text: &text[..text.floor_char_boundary(MOST_BYTES)], goals, may_be_refused: true, encoder: None }
    }

    /// This request with an `encoder`.
    pub fn with_encoder<'b>(self, encoder: Option<&'b dyn TextEncoder>) -> FreeFormGoal<'b>
    where
        'a: 'b,
    {
        FreeFormGoal { encoder, ..self }
    }

    /// Each goal's cosine with the request, if there is an encoder.
    pub fn cosines(&self) -> Result<Option<Vec<f32>>, GuideError> {
        let Some(encoder) = self.encoder else { return Ok(None) };
        Ok(cosines(encoder, &[self.text], self.goals)?.pop())
    }

    pub(super) fn read_by(
        self,
        model: &mut Cached,
        is_local: bool,
        usage: &mut Usage,
    ) -> Result<Option<usize>, GuideError> {
        match (self.goals.is_empty(), is_local) {
            (true, _) => Ok(None),
            (false, true) => self.by_likelihood(model, usage),
            (false, false) => self.by_answer(model, usage),
        }
    }

    fn by_likelihood(self, model: &mut Cached, usage: &mut Usage) -> Result<Option<usize>, GuideError> {
        let goals: Vec<&str> = self.goals.iter().map(String::as_str).collect();
        let mut rank = |text: &str| {
            let ranking = model.rank(&conversation(format!("Wish: {text}")), &goals)?;
            *usage += ranking.usage;
            Ok::<_, GuideError>(ranking.scores)
        };
        let blanks = BLANKS.into_iter().map(&mut rank).collect::<Result<Vec<_>, _>>()?;
        let mut scores = rank(self.text)?;
        for (goal, score) in scores.iter_mut().enumerate() {
            *score -= CALIBRATION * log_sum_exp(blanks.iter().map(|blank| blank[goal]));
        }
        let cosines = self.cosines()?.unwrap_or_else(|| vec![USUAL_COSINE; goals.len()]);
        for (score, cosine) in scores.iter_mut().zip(cosines) {
            *score += COSINE_WEIGHT * f64::from(cosine);
        }
        let best = (0..goals.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]).then(goals[b].cmp(goals[a])));
        Ok(best.filter(|&best| !self.may_be_refused || scores[best] >= LEAST_SCORE))
    }

    fn by_answer(self, model: &mut Cached, usage: &mut Usage) -> Result<Option<usize>, GuideError> {
        let choices: Vec<String> = self.goals.iter().cloned().chain(self.may_be_refused.then(|| NONE.into())).collect();
        let mut conversation = Conversation::new(vec![Message::system(INSTRUCTIONS)], format!("Wish: {}", self.text));
        conversation.offer(choices, false);
        let Some(reply) = model.complete(&[conversation]).pop().transpose()? else { return Ok(None) };
        *usage += reply.usage;
        let named = parse_goals(&reply.text, 1).pop().map(|goal| plan_verify::Name::new(&goal));
        Ok(named.and_then(|named| self.goals.iter().position(|goal| named.is(goal))))
    }
}
