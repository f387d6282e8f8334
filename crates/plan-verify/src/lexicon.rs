//! Every wording of every goal, worked out once from a domain's synonyms.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::english::{self, ARTICLES, FILLERS};
use crate::phrase::LONGEST;
use crate::{DomainBuilder, Error, Recipe};

const MAX_WORDINGS: usize = 200_000;
const MAX_WORDS: usize = 20_000;

/// The longest word that is tried as several words run together.
const MAX_COMPOUND_BYTES: usize = 40;

/// The words of a phrase that bear on which goal it means, and apart from them its numbers.
#[derive(Clone, Default)]
pub(crate) struct Words {
    pub(crate) words: Vec<String>,
    pub(crate) numbers: Vec<Number>,
}

/// A number in a phrase.
#[derive(Clone)]
pub(crate) struct Number {
    pub(crate) value: u32,
    /// How many words come before it.
    pub(crate) position: usize,
    /// Whether it counts repetitions outright: `x3`, "3 times".
    pub(crate) repeats: bool,
}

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
    /// For each goal, its nouns as phrases.
    pub(crate) objects: Vec<BTreeSet<String>>,
    /// For each goal, the words for what must exist before it: its ingredients, tools and stations.
    pub(crate) needs: Vec<BTreeSet<String>>,
    /// The wordings of the items that no goal uses up, and the last word of each. Any goal may be done with one.
    tools: HashSet<String>,
    known: HashSet<String>,
    /// The words of the goals' names, which count even where English would skip them: `open_door_2`.
    significant: HashSet<String>,
    ignored: HashSet<String>,
    phrases: HashMap<String, BTreeSet<usize>>,
    /// For each wording of an item or a station, the names that it may stand for.
    things: BTreeMap<String, Vec<String>>,
}

impl Lexicon {
    pub(crate) fn new(
        spec: &DomainBuilder,
        ways: &[Vec<Recipe>],
        items: &BTreeSet<String>,
        stations: &BTreeSet<String>,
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
            let needs: BTreeSet<&String> =
                ways[i].iter().flat_map(|way| way.uses.keys().chain(way.tools.keys()).chain(&way.near)).collect();
            let needs = lexicon.learn_all(needs.into_iter().flat_map(|thing| with_synonyms(thing, &spec.nouns)))?;
            let context = lexicon.learn_all(goal.context.iter().flat_map(|thing| with_synonyms(thing, &spec.nouns)))?;
            lexicon.context.push(words_of(needs.iter().chain(&context).chain(&nouns)));
            lexicon.needs.push(words_of(&needs));
            lexicon.nouns.push(nouns.iter().map(|noun| words_of([noun])).collect());
            lexicon.verbs.push(words_of(&verbs));
            lexicon.objects.push(nouns);
        }
        lexicon.phrases.extend(stated.into_iter().map(|(phrase, goal)| (phrase, BTreeSet::from([goal]))));
        lexicon.phrases.remove("");
        let used_up: HashSet<&String> = ways.iter().flatten().flat_map(|way| way.uses.keys()).collect();
        for thing in items.iter().chain(stations) {
            for wording in lexicon.learn_all(with_synonyms(thing, &spec.nouns))? {
                if items.contains(thing) && !used_up.contains(thing) {
                    lexicon.tools.extend(wording.rsplit(' ').next().map(str::to_owned));
                    lexicon.tools.insert(wording.clone());
                }
                lexicon.things.entry(wording).or_default().push(thing.clone());
            }
        }
        Ok(lexicon)
    }

    /// The words of `text` that bear on its meaning, each in the domain's form if it has one.
    pub(crate) fn words(&self, text: &str) -> Words {
        let mut read = Words::default();
        let mut tokens = english::tokens(text).into_iter().peekable();
        while let Some(word) = tokens.next() {
            if self.is_filler(&word) {
                if let Some((value, marked)) = english::number(&word) {
                    let repeats = tokens.next_if(|next| next == "times" || next == "x").is_some() || marked;
                    read.numbers.push(Number { value, position: read.words.len(), repeats });
                }
            } else if self.knows(&word) {
                read.words.push(word);
            } else if let Some(known) = self.inflection_of(&word).or_else(|| self.typo_of(&word)) {
                read.words.push(known);
            } else if let Some(parts) = self.parts_of(&word) {
                read.words.extend(parts);
            } else if !english::is_manner(&word) {
                read.words.push(word);
            }
        }
        read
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

    /// The length of the tool that `words` start with.
    pub(crate) fn tool_length(&self, words: &[&str]) -> Option<usize> {
        (1..=words.len().min(LONGEST)).rev().find(|&length| self.tools.contains(&words[..length].join(" ")))
    }

    fn meaningful(&self, text: &str) -> Vec<String> {
        let mut words = english::tokens(text);
        words.retain(|word| !self.is_filler(word));
        words
    }

    fn is_filler(&self, word: &str) -> bool {
        let is_skipped = || FILLERS.has(word) || english::number(word).is_some() || self.ignored.contains(word);
        ARTICLES.has(word) || !self.significant.contains(word) && is_skipped()
    }

    /// The one word of the domain that `word` is a slip for.
    fn typo_of(&self, word: &str) -> Option<String> {
        let mut matches = self.vocabulary.iter().filter(|known| english::is_typo(word, known));
        matches.next().filter(|_| matches.next().is_none()).cloned()
    }

    /// The fewest words of the domain that run together as `word`: `pickup`, `MakeStoneSword`.
    fn parts_of(&self, word: &str) -> Option<Vec<String>> {
        if word.len() > MAX_COMPOUND_BYTES {
            return None;
        }
        // For each byte offset, the best split of the word from there on.
        let mut splits: Vec<Option<Vec<String>>> = vec![None; word.len() + 1];
        for (start, _) in word.char_indices().rev() {
            let longer = (start + 2..word.len()).filter_map(|end| {
                let part = self.known.get(word.get(start..end)?)?;
                Some([std::slice::from_ref(part), splits[end].as_ref()?].concat())
            });
            let whole = self.inflection_of(&word[start..]).filter(|_| word.len() - start >= 2);
            splits[start] = whole.map(|part| vec![part]).or_else(|| longer.min_by_key(Vec::len));
        }
        splits.swap_remove(0)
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
