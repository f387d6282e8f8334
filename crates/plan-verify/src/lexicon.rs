//! Every wording of every goal, worked out once from a domain's synonyms.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::english::{self, ARTICLES, FILLERS};
use crate::{DomainBuilder, Error, Recipe};

const MAX_WORDINGS: usize = 200_000;
const MAX_WORDS: usize = 20_000;

/// A domain's words and phrases. Each word is kept in one form, the first that the domain uses.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lexicon {
    /// The domain's words, in the order met.
    pub(crate) vocabulary: Vec<String>,
    /// For each goal, the words of its verbs.
    pub(crate) verbs: Vec<BTreeSet<String>>,
    /// For each goal, the words that a phrase may use for what the goal concerns.
    pub(crate) context: Vec<BTreeSet<String>>,
    /// For each goal, the words of each of its nouns.
    pub(crate) nouns: Vec<Vec<BTreeSet<String>>>,
    known: HashSet<String>,
    /// The words of the goals' names, which count even where English would skip them: `open_door_2`.
    significant: HashSet<String>,
    ignored: HashSet<String>,
    phrases: HashMap<String, BTreeSet<usize>>,
    /// For each wording of an item or a station, the names that it may stand for.
    things: BTreeMap<String, Vec<String>>,
}

impl Lexicon {
    pub(crate) fn new<'a>(
        spec: &DomainBuilder,
        ways: &[Vec<Recipe>],
        things: impl Iterator<Item = &'a String>,
    ) -> Result<Self, Error> {
        let mut lexicon = Self {
            significant: spec.goals.iter().flat_map(|goal| english::tokens(&goal.name)).collect(),
            ignored: spec.ignore.iter().flat_map(|word| english::tokens(word)).collect(),
            ..Self::default()
        };
        // Verbs come first, so that "crafting table" finds "craft" and adds no word of its own.
        for goal in &spec.goals {
            let own = goal.verbs.iter().map(String::as_str);
            lexicon.learn_all(with_synonyms(goal.verb_and_noun().0, &spec.verbs).chain(own))?;
        }
        // Names and synonyms say outright which goal they mean, so they win over pairings of verbs and nouns.
        let mut stated = HashMap::new();
        let names = spec.goals.iter().enumerate().map(|(i, goal)| (i, &goal.name));
        let synonyms = spec.goals.iter().enumerate().flat_map(|(i, goal)| goal.synonyms.iter().map(move |s| (i, s)));
        for (i, text) in names.chain(synonyms) {
            let first = *stated.entry(lexicon.learn(text)?).or_insert(i);
            if first != i {
                return Err(Error::duplicate(
                    format!("goals {} and {}", spec.goals[first].name, spec.goals[i].name),
                    text,
                ));
            }
        }
        let mut wordings = 0;
        for (i, goal) in spec.goals.iter().enumerate() {
            let (verb, noun) = goal.verb_and_noun();
            let verbs =
                lexicon.learn_all(with_synonyms(verb, &spec.verbs).chain(goal.verbs.iter().map(String::as_str)))?;
            let nouns =
                lexicon.learn_all(with_synonyms(noun, &spec.nouns).chain(goal.nouns.iter().map(String::as_str)))?;
            wordings += verbs.len() * nouns.len();
            if wordings > MAX_WORDINGS {
                return Err(Error::TooLarge { what: "pairings of a verb and a noun", limit: MAX_WORDINGS });
            }
            for verb in verbs.iter().filter(|verb| !verb.is_empty()) {
                for noun in &nouns {
                    lexicon.phrases.entry(format!("{verb} {noun}").trim().to_owned()).or_default().insert(i);
                }
            }
            let related: BTreeSet<&String> = ways[i]
                .iter()
                .flat_map(|way| way.uses.keys().chain(way.tools.keys()).chain(&way.near))
                .chain(&goal.context)
                .collect();
            let related = lexicon.learn_all(related.into_iter().flat_map(|thing| with_synonyms(thing, &spec.nouns)))?;
            lexicon.context.push(words_of(related.iter().chain(&nouns)));
            lexicon.nouns.push(nouns.iter().map(|noun| words_of([noun])).collect());
            lexicon.verbs.push(words_of(&verbs));
        }
        lexicon.phrases.extend(stated.into_iter().map(|(phrase, goal)| (phrase, BTreeSet::from([goal]))));
        lexicon.phrases.remove("");
        for thing in things {
            for wording in lexicon.learn_all(with_synonyms(thing, &spec.nouns))? {
                lexicon.things.entry(wording).or_default().push(thing.clone());
            }
        }
        Ok(lexicon)
    }

    /// The words of `text` that bear on its meaning, each in the domain's form if it has one.
    pub(crate) fn words(&self, text: &str) -> Vec<String> {
        let respell = |word: String| {
            if self.knows(&word) {
                return word;
            }
            let typo_of = || {
                let mut matches = self.vocabulary.iter().filter(|known| english::is_typo(&word, known));
                matches.next().filter(|_| matches.next().is_none()).cloned()
            };
            self.inflection_of(&word).or_else(typo_of).unwrap_or(word)
        };
        self.meaningful(text).into_iter().map(respell).collect()
    }

    /// Whether the word belongs to the domain or to the grammar.
    pub(crate) fn knows(&self, word: &str) -> bool {
        self.known.contains(word) || english::is_grammar(word)
    }

    pub(crate) fn is_domain_word(&self, word: &str) -> bool {
        self.known.contains(word)
    }

    /// The goals that exactly these words mean.
    pub(crate) fn goals(&self, words: &[&str]) -> Option<&BTreeSet<usize>> {
        self.phrases.get(&words.join(" "))
    }

    /// The items and stations that `name` may stand for.
    pub(crate) fn things(&self, name: &str) -> impl Iterator<Item = &String> {
        let words = self.meaningful(name).into_iter();
        let words: Vec<_> = words.map(|word| self.inflection_of(&word).unwrap_or(word)).collect();
        self.things.get(&words.join(" ")).into_iter().flatten()
    }

    fn meaningful(&self, text: &str) -> Vec<String> {
        let filler = |word: &str| FILLERS.has(word) || english::is_count(word) || self.ignored.contains(word);
        let mut words = english::tokens(text);
        words.retain(|word| !ARTICLES.has(word) && (self.significant.contains(word) || !filler(word)));
        words
    }

    fn inflection_of(&self, word: &str) -> Option<String> {
        if self.known.contains(word) {
            return Some(word.to_owned());
        }
        english::forms(word).into_iter().find(|form| self.known.contains(form))
    }

    /// Adds the words of `text` to the vocabulary, and returns them as a phrase.
    fn learn(&mut self, text: &str) -> Result<String, Error> {
        let mut words = self.meaningful(text);
        for word in &mut words {
            if let Some(form) = self.inflection_of(word).filter(|_| !english::is_grammar(word)) {
                *word = form;
            } else if self.known.insert(word.clone()) {
                self.vocabulary.push(word.clone());
            }
        }
        if self.vocabulary.len() > MAX_WORDS {
            return Err(Error::TooLarge { what: "different words", limit: MAX_WORDS });
        }
        Ok(words.join(" "))
    }

    fn learn_all<'a>(&mut self, texts: impl Iterator<Item = &'a str>) -> Result<BTreeSet<String>, Error> {
        texts.map(|text| self.learn(text)).collect()
    }
}

fn with_synonyms<'a>(word: &'a str, table: &'a BTreeMap<String, Vec<String>>) -> impl Iterator<Item = &'a str> {
    let synonyms = table.get(crate::name::key(word).as_ref());
    [word].into_iter().chain(synonyms.into_iter().flatten().map(String::as_str))
}

fn words_of<'a>(phrases: impl IntoIterator<Item = &'a String>) -> BTreeSet<String> {
    phrases.into_iter().flat_map(|phrase| phrase.split_whitespace()).map(str::to_owned).collect()
}
