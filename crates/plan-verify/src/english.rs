//! The tokeniser and the word classes that every reader of English shares.

/// A class of words in lower case, written as one string with spaces between them.
#[derive(Clone, Copy, Debug)]
pub struct Class(pub &'static str);

impl Class {
    /// Whether `word` is one of them.
    pub fn has(self, word: &str) -> bool {
        self.0.split_ascii_whitespace().any(|own| own == word)
    }
}

pub(crate) const ARTICLES: Class = Class("a an the");
/// Words that leave a goal the same wherever they stand.
pub(crate) const FILLERS: Class = Class(
    "some more any another other additional extra enough few several many much lot plenty couple bit little all of \
     your my our his her their yourself myself own those these \
     piece pieces chunk chunks unit units lots bunch stack new nearby nearest closest close adjacent visible available needed necessary \
     required remaining basic simple good better small big short quick brief large single sturdy first second third next now immediately quickly carefully \
     safely existing soon again also just simply please finally here right asap currently really definitely probably",
);
/// Words that may come before the verb: "I think the player should try to", "Next goal:".
pub(crate) const LEADS: Class = Class(
    "i you we he she it player agent me us let lets im ill id youll youd its thats should must shall will would can \
     could need needs have has got want wants ought going gonna try attempt aim plan go ahead come start begin continue keep \
     proceed focus on by with to and then so is am are be was do time think believe suggest recommend propose choose \
     ok okay sure well yes alright goal goals subgoal sub task objective target step action answer response output name \
     priority best current main immediate suggested recommended chosen reachable final thing that this for as json \
     perform execute select text , . :",
);
/// The [`tokens`] that deny or refuse what a phrase names.
pub const NEGATIONS: Class = Class(
    "no not never none nothing nor neither dont doesnt didnt cant cannot couldnt wont wouldnt shouldnt mustnt isnt \
     arent neednt avoid stop quit cease skip refrain refuse forget ignore without except unable fail impossible \
     forbidden useless pointless unnecessary wrong bad invalid zero 0 instead rather",
);
/// They open a clause that explains the goal and may say anything.
pub(crate) const CAUSES: Class = Class("because since so");
/// They open a clause that gives a purpose or an occasion.
pub(crate) const PURPOSES: Class = Class("to for before until till when while as if once");
/// After a pause, they open a remark on the goal.
pub(crate) const REMARKS: Class = Class("it its this that thats which they there theres you youll youre");
/// Without a pause, they open a clause about the thing before them: "the stone I collected".
pub(crate) const RELATIVES: Class = Class("i ive you youve we weve that thats which where wherever");
/// They make a clause a statement.
pub(crate) const COPULAS: Class = Class("is are");
/// They end a clause and change course.
pub(crate) const CONTRASTS: Class = Class("but then however although though");
/// After a goal, they report on it and do not propose it: "collect wood: done".
pub(crate) const STATUSES: Class =
    Class("done already complete completed achieved finished failed false infeasible rejected later");
/// Names for the player's controls, which suit any goal: "with the Do action".
pub(crate) const CONTROLS: Class = Class("do action command button");
/// What follows them must belong to the goal: a source, a tool or a site.
pub(crate) const MEANS: Class = Class("from with using via on onto in into inside at off out");
/// What follows them may be anything in the domain.
pub(crate) const BESIDE: Class = Class("near beside by around");
/// Places that suit any goal.
pub(crate) const PLACES: Class = Class(
    "you me it them front ahead behind left north south east west there view sight area inventory away spot place \
     northeast northwest southeast southwest above below step steps tile tiles square squares cell cells somewhere \
     anywhere safe",
);
pub(crate) const JOINS: Class = Class("and then or by , . :");
pub(crate) const PAUSES: Class = Class(", . : ?");
pub(crate) const PRONOUNS: Class = Class("it them");
pub(crate) const PARTICLES: Class = Class("up down out off on");
/// Verbs of a clause that only prepares the goal: "find a cow and eat it".
pub(crate) const APPROACHES: Class = Class(
    "go walk move head run get return find locate approach reach look search seek face use equip wield press stand",
);
/// Approaches whose object is a means and never the goal's own object: "use the table to craft".
pub(crate) const INSTRUMENTS: Class = Class("use equip wield press");
pub(crate) const TOWARDS: Class = Class("to toward towards for at up over back near by");

const GRAMMAR: [Class; 19] = [
    FILLERS, LEADS, NEGATIONS, CAUSES, PURPOSES, REMARKS, MEANS, BESIDE, PLACES, JOINS, PAUSES, PRONOUNS, PARTICLES,
    APPROACHES, RELATIVES, COPULAS, CONTRASTS, STATUSES, CONTROLS,
];

/// Whether the word is in any class.
pub(crate) fn is_grammar(word: &str) -> bool {
    GRAMMAR.iter().any(|class| class.has(word))
}

/// Whether a verb is in the past tense, which reports what was done and proposes nothing.
pub(crate) fn is_past(verb: &str) -> bool {
    const IRREGULAR: Class = Class(
        "ate eaten bought broke broken brought built caught drank drunk dug found fought gave given got gotten grew \
         grown laid made slain slept slew sold struck taken threw thrown took went woke woken",
    );
    verb.ends_with("ed") || IRREGULAR.has(verb)
}

/// Whether a word is an adverb of manner, which leaves a goal the same: "efficiently", but not "hardly" or "firefly".
pub(crate) fn is_manner(word: &str) -> bool {
    const OTHERS: Class = Class("hardly barely rarely scarcely nearly formerly previously recently unlikely family");
    word.len() >= 6 && word.ends_with("ly") && !word.ends_with("fly") && !word.ends_with("ply") && !OTHERS.has(word)
}

/// Whether a remark takes its goal back, as "not possible" does. One that names a lack or a danger does not:
/// "no table is near", "I do not have one", "avoid thirst".
pub(crate) fn denies(remark: &[&str]) -> bool {
    const BEFORE_A_LACK: Class = Class("no without avoid stop");
    const OF_THE_GOAL: Class = Class("need longer point use way good it this that do doing thanks");
    const OF_A_LACK: Class = Class("have achieved unlocked reached");
    remark.iter().enumerate().any(|(at, word)| {
        let after = &remark[at + 1..];
        let names_a_lack = match *word {
            "0" | "zero" | "none" => at > 0,
            _ if BEFORE_A_LACK.has(word) => after.first().is_some_and(|next| !OF_THE_GOAL.has(next)),
            "not" | "dont" | "doesnt" | "isnt" => after.iter().take(2).any(|next| OF_A_LACK.has(next)),
            _ => false,
        };
        NEGATIONS.has(word) && !names_a_lack
    })
}

/// The value of a positive number in digits or words, and whether it counts repetitions, as `x3` and `twice` do.
pub(crate) fn number(word: &str) -> Option<(u32, bool)> {
    const NAMES: &str = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
        sixteen seventeen eighteen nineteen twenty";
    let digits = word.trim_matches('x');
    if let Ok(value) = digits.parse::<u64>() {
        return (value > 0).then(|| (u32::try_from(value).unwrap_or(u32::MAX), digits != word));
    }
    match word {
        "twice" => Some((2, true)),
        "thrice" => Some((3, true)),
        _ => NAMES.split_ascii_whitespace().zip(1..).find(|(name, _)| *name == word).map(|(_, value)| (value, false)),
    }
}

/// A letter, a digit, or a mark that belongs to a letter, as Devanagari's nukta does. The later marks belong to symbols.
pub(crate) fn is_of_a_word(c: char) -> bool {
    c.is_alphanumeric() || c < '\u{2000}' && unicode_normalization::char::is_combining_mark(c)
}

/// The runs of letters and digits in `text`, as they are written.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_of_a_word(c)).filter(|word| !word.is_empty())
}

/// The [`words`] in lower case and without apostrophes. Punctuation that matters becomes `,` `.` `:` `?` or the word
/// that it stands for, and a few idioms become plain words.
///
/// ```
/// let tokens = plan_verify::english::tokens("Don't eat; find Wood & stone");
/// assert_eq!(tokens, ["dont", "eat", ".", "find", "wood", "and", "stone"]);
/// ```
pub fn tokens(text: &str) -> Vec<String> {
    let text = crate::name::folded(text).replace("~~", " not ");
    let text = ["->", "=>", "--", " - "].iter().fold(text, |text, mark| text.replace(mark, " : "));
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\'' | '’' | '\u{200b}' => {}
            ',' | ')' => spaced.push_str(" , "),
            '.' | ';' | '!' | '\n' => spaced.push_str(" . "),
            ':' | '=' | '(' | '–' | '—' | '→' => spaced.push_str(" : "),
            '?' => spaced.push_str(" ? "),
            '×' => spaced.push('x'),
            '&' | '+' => spaced.push_str(" and "),
            '/' | '|' => spaced.push_str(" or "),
            '¬' | '✗' | '❌' | '🚫' => spaced.push_str(" not "),
            _ if is_of_a_word(c) => spaced.push(c),
            _ => spaced.push(' '),
        }
    }
    let spaced = format!(" {} ", spaced.split_whitespace().collect::<Vec<_>>().join(" "));
    let idioms = [
        (" in order to ", " to "),
        (" out of ", " from "),
        (" made of ", " from "),
        (" made from ", " from "),
        (" at least ", " "),
        (" a dozen ", " 12 "),
        (" a couple ", " 2 "),
        (" a pair of ", " 2 "),
    ];
    let spaced = idioms.iter().fold(spaced, |text, (idiom, plain)| text.replace(idiom, plain));
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// What the word may be an inflection of, or inflect to: `berries` and `berry`, `chopping` and `chop`.
/// The past tense is left out, since it proposes nothing.
pub(crate) fn forms(word: &str) -> Vec<String> {
    let mut forms = Vec::new();
    let rules = [("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"), ("ing", "e"), ("ing", "")];
    for (end, plain) in rules {
        forms.extend(word.strip_suffix(end).filter(|stem| stem.len() > 1).map(|stem| format!("{stem}{plain}")));
    }
    forms.extend(word.strip_suffix("ing").map(undoubled));
    forms.push(format!("{word}s"));
    if ["s", "x", "z", "ch", "sh", "o"].iter().any(|end| word.ends_with(end)) {
        forms.push(format!("{word}es"));
    }
    forms.extend(word.strip_suffix('y').map(|stem| format!("{stem}ies")));
    forms
}

/// Whether `typed` can only be a slip for `known`. One changed letter makes most short words another word
/// (plank and plant, stove and stone), so those may only have letters doubled or swapped.
pub(crate) fn is_typo(typed: &str, known: &str) -> bool {
    if known.len() < 4 || typed.len().abs_diff(known.len()) > 1 || typed.chars().next() != known.chars().next() {
        return false;
    }
    let one_slip = strsim::osa_distance(typed, known) == 1;
    let swapped = known.len() >= 5 && strsim::levenshtein(typed, known) == 2;
    one_slip && (known.len() >= 7 || swapped || squeezed(typed) == squeezed(known))
}

fn undoubled(stem: &str) -> String {
    let mut letters: Vec<char> = stem.chars().collect();
    if matches!(letters[..], [.., a, b] if a == b) {
        letters.pop();
    }
    letters.into_iter().collect()
}

fn squeezed(word: &str) -> Vec<char> {
    let mut letters: Vec<char> = word.chars().collect();
    letters.dedup();
    letters
}
