//! Verdicts on proposals: meaning first (Eq. 1), then feasibility (Eq. 2 to 4).

use std::fmt;
use std::sync::Arc;

use crate::phrase::{self, Misreading};
use crate::{Domain, Goal, Reason, State, Verdict, english};

/// Whatever a [`Similarity`] fails with.
pub type SimilarityError = Box<dyn std::error::Error + Send + Sync>;

/// A measure of how alike two texts are, such as the cosine of their embeddings. A closure with the signature of
/// [`compare`](Self::compare) is one.
pub trait Similarity: Send + Sync {
    /// The similarity of `text` to each candidate, in order; 1 means the same.
    fn compare(&self, text: &str, candidates: &[String]) -> Result<Vec<f32>, SimilarityError>;
}

impl<F: Fn(&str, &[String]) -> Result<Vec<f32>, SimilarityError> + Send + Sync> Similarity for F {
    fn compare(&self, text: &str, candidates: &[String]) -> Result<Vec<f32>, SimilarityError> {
        self(text, candidates)
    }
}

#[derive(Clone)]
enum Rule {
    Words,
    WordsThenSimilarity(Arc<dyn Similarity>, f32),
    Cosine(Arc<dyn Similarity>, f32),
}

/// The goal that a proposal means, and how often it asks for it.
#[derive(Clone, Copy)]
struct Reading {
    goal: usize,
    times: u32,
}

/// Judges proposed goals against a domain. Clones share the domain.
///
#[doc = include_str!("meaning.md")]
#[derive(Clone)]
pub struct Verifier {
    domain: Arc<Domain>,
    rule: Rule,
}

impl Verifier {
    /// The longest proposal that is read. A longer one is rejected.
    pub const MAX_PHRASE_BYTES: usize = 500;
    /// The most repetitions that one proposal may ask for.
    pub const MAX_TIMES: u32 = 1_000;

    /// A verifier that matches verbs and nouns through the domain's synonyms, and needs no model.
    pub fn new(domain: Domain) -> Self {
        Self { domain: Arc::new(domain), rule: Rule::Words }
    }

    /// Also reads a word that the domain does not know as its most similar word, at `threshold` or above.
    /// Known words, and so every pairing of a known verb and noun, are judged as before.
    pub fn with_similarity(mut self, similarity: impl Similarity + 'static, threshold: f32) -> Self {
        self.rule = Rule::WordsThenSimilarity(Arc::new(similarity), threshold);
        self
    }

    /// Uses Eq. 1 as printed: a proposal means the most similar goal if the similarity is at least `mu`.
    /// With sentence embeddings this accepts negations and wrong verbs, so it is for comparison.
    pub fn with_cosine_rule(mut self, similarity: impl Similarity + 'static, mu: f32) -> Self {
        self.rule = Rule::Cosine(Arc::new(similarity), mu);
        self
    }

    /// The domain.
    pub fn domain(&self) -> &Domain {
        &self.domain
    }

    /// The goal that `text` means, whatever the state.
    pub fn recognise(&self, text: &str) -> Result<&Goal, Reason> {
        self.read(text).map(|reading| &self.domain.goals()[reading.goal])
    }

    /// The verdict on one proposal. One with a quantity, such as "cook 2 omelettes", must be feasible that often.
    pub fn check(&self, text: &str, state: &State) -> Verdict {
        self.verdict(text, &self.read(text), state)
    }

    /// The verdicts on independent candidates, each against the same state.
    pub fn check_each(&self, texts: impl IntoIterator<Item: AsRef<str>>, state: &State) -> Vec<Verdict> {
        texts.into_iter().map(|text| self.check(text.as_ref(), state)).collect()
    }

    /// The verdict on the next step of a plan. If it is feasible, `state` moves on to what it leaves behind.
    pub fn step(&self, text: &str, state: &mut State) -> Verdict {
        let reading = self.read(text);
        let verdict = self.verdict(text, &reading, state);
        if let Ok(reading) = reading
            && verdict.feasible
        {
            self.repeat(reading, state);
        }
        verdict
    }

    /// The verdicts on an ordered plan. Each step sees what the earlier ones left; a rejected step changes nothing.
    pub fn check_plan(&self, steps: impl IntoIterator<Item: AsRef<str>>, state: &State) -> Vec<Verdict> {
        let mut state = state.clone();
        steps.into_iter().map(|text| self.step(text.as_ref(), &mut state)).collect()
    }

    fn verdict(&self, text: &str, reading: &Result<Reading, Reason>, state: &State) -> Verdict {
        match reading {
            Ok(reading) => {
                let goal = self.domain.goals()[reading.goal].name.clone();
                Verdict { times: reading.times, ..Verdict::new(text, Some(goal), self.obstacles(*reading, state)) }
            }
            Err(reason) => Verdict::new(text, None, vec![reason.clone()]),
        }
    }

    /// What stands in the way of the first repetition that fails.
    fn obstacles(&self, reading: Reading, state: &State) -> Vec<Reason> {
        let Reading { goal, times } = reading;
        if times > Self::MAX_TIMES {
            return vec![Reason::TooOften { limit: Self::MAX_TIMES }];
        }
        let obstacles = self.domain.obstacles(goal, state);
        if times == 1 || !obstacles.is_empty() {
            return obstacles;
        }
        let mut state = state.clone();
        let done = self.repeat(reading, &mut state);
        if done == times {
            return Vec::new();
        }
        [vec![Reason::RunsOut { done, times }], self.domain.obstacles(goal, &state)].concat()
    }

    /// Achieves the goal as often as it is asked for and can be, and returns how often that was.
    fn repeat(&self, reading: Reading, state: &mut State) -> u32 {
        for done in 0..reading.times {
            let Some(recipe) = self.domain.way(reading.goal, state) else { return done };
            self.domain.apply(reading.goal, recipe, state);
        }
        reading.times
    }

    fn read(&self, text: &str) -> Result<Reading, Reason> {
        if text.len() > Self::MAX_PHRASE_BYTES {
            return Err(Reason::TooLong { limit: Self::MAX_PHRASE_BYTES });
        }
        if !text.chars().any(char::is_alphanumeric) && self.domain.position(text).is_none() {
            return Err(Reason::Empty);
        }
        let lexicon = &self.domain.lexicon;
        if let Rule::Cosine(measure, mu) = &self.rule {
            let names: Vec<String> = self.domain.goals().iter().map(Goal::phrase).collect();
            let (goal, similarity) = nearest(measure.as_ref(), text, &names)?;
            let nearest = self.domain.goals()[goal].name.clone();
            return (similarity >= *mu).then_some(Reading { goal, times: 1 }).ok_or(Reason::Dissimilar {
                nearest,
                similarity,
                threshold: *mu,
            });
        }
        // A name is its goal whatever words it is made of, but punctuation can change what it says.
        if text.chars().all(|c| crate::name::is_of_a_name(c) || " _".contains(c))
            && let Some(goal) = self.domain.position(text)
        {
            return Ok(Reading { goal, times: 1 });
        }
        let words = lexicon.words(text);
        let reading = phrase::read(lexicon, &words.words);
        if let (Err(Misreading::NoMatch), Rule::WordsThenSimilarity(measure, threshold)) = (&reading, &self.rule) {
            let mut settled = words.clone();
            // One unknown word only: two guesses can turn almost anything into a goal.
            if let Some(word) = settled.words.iter_mut().find(|word| !lexicon.knows(word)) {
                let (known, similarity) = nearest(measure.as_ref(), word, &lexicon.vocabulary)?;
                let known = &lexicon.vocabulary[known];
                let is_report = english::is_past(word) && lexicon.verbs.iter().any(|verbs| verbs.contains(known));
                if similarity >= *threshold && !is_report {
                    word.clone_from(known);
                    if let Ok(goal) = phrase::read(lexicon, &settled.words) {
                        return Ok(Reading { goal, times: self.domain.times(goal, &settled) });
                    }
                }
            }
        }
        let goal = reading.map_err(|misreading| misreading.reason(&self.domain, &words.words))?;
        Ok(Reading { goal, times: self.domain.times(goal, &words) })
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").field("domain", &self.domain.name()).finish_non_exhaustive()
    }
}

/// The most similar candidate and its similarity; the first one wins a tie.
fn nearest(measure: &dyn Similarity, text: &str, candidates: &[String]) -> Result<(usize, f32), Reason> {
    let failed = |cause: String| Reason::SimilarityFailed { cause };
    let scores = measure.compare(text, candidates).map_err(|error| failed(error.to_string()))?;
    let sound = scores.len() == candidates.len() && scores.iter().all(|score| score.is_finite());
    let best = scores.into_iter().enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1));
    best.filter(|_| sound).ok_or_else(|| failed(format!("expected {} finite numbers", candidates.len())))
}
