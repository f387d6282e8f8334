//! Names of goals, items and stations, which compare equal however they are typed.

use std::borrow::Cow;
use std::fmt;

use unicode_normalization::UnicodeNormalization;

use crate::english::is_of_a_word;

/// The name of a goal, an item or a thing, which is equal however it was typed. It displays as in a sentence.
///
/// ```
/// use plan_verify::Name;
///
/// let name = Name::new("Wood-Pickaxe");
/// assert!(name == Name::new("wood pickaxe") && name.is("WOOD_PICKAXE"));
/// assert_eq!((name.as_str(), name.to_string().as_str()), ("wood_pickaxe", "wood pickaxe"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(String);

impl Name {
    /// The name that `text` spells.
    pub fn new(text: &str) -> Self {
        Self(key(text).into_owned())
    }

    /// As a domain spells it: words in lower case, joined by underscores.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `text` spells this name.
    pub fn is(&self, text: &str) -> bool {
        self.0 == key(text)
    }

    /// The first word, and the rest.
    pub fn verb_and_object(&self) -> (Self, Self) {
        let (verb, object) = self.0.split_once('_').unwrap_or((&self.0, ""));
        (Self(verb.into()), Self(object.into()))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&spoken(&self.0))
    }
}

/// The stored form of a name: `Wood Pickaxe` and `wood-pickaxe` both become `wood_pickaxe`.
pub(crate) fn key(name: &str) -> Cow<'_, str> {
    let plain = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
    if name.split('_').all(plain) {
        return Cow::Borrowed(name);
    }
    if name.split(' ').all(plain) {
        return Cow::Owned(name.replace(' ', "_"));
    }
    let name = folded(name);
    Cow::Owned(name.split(|c| !is_of_a_name(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_"))
}

/// Names keep their emoji and other pictographs, which may be all that tells them apart.
pub(crate) fn is_of_a_name(c: char) -> bool {
    is_of_a_word(c) || matches!(c, '\u{2300}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}')
}

/// The text in lower case, with one spelling for what Unicode can spell in several: accents, full-width letters.
pub(crate) fn folded(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.nfkc().collect::<String>().to_lowercase() }
}

/// A stored name as it reads in a sentence.
pub(crate) fn spoken(name: &str) -> String {
    name.replace('_', " ")
}

/// The known name that `name` is most likely a misspelling of.
pub(crate) fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let name: String = name.chars().take(100).collect();
    let tolerance = name.chars().count().div_ceil(3);
    let best = known.into_iter().map(|known| (strsim::osa_distance(&name, known), known)).min()?;
    (best.0 <= tolerance).then(|| best.1.to_owned())
}
