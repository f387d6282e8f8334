//! What may follow a goal's wording and leave the goal as it is: a means, a place, a purpose or an explanation.

use crate::english::{
    self, APPROACHES, BESIDE, CAUSES, CONTRASTS, CONTROLS, COPULAS, JOINS, LEADS, MEANS, NEGATIONS, PAUSES, PLACES,
    PRONOUNS, PURPOSES, RELATIVES, REMARKS, STATUSES,
};
use crate::phrase::Reader;

impl Reader<'_> {
    /// What is left of `words` after the tails. `verb` is the one that the goal was worded with.
    pub(crate) fn skip_tails<'w>(&self, goal: usize, verb: &[&'w str], mut words: &'w [&'w str]) -> &'w [&'w str] {
        // After a colon, a dash or an arrow, all that follows explains the goal unless it is a goal itself.
        let mut explains = false;
        loop {
            let pause = words.iter().take_while(|word| PAUSES.has(word) && **word != "?").count();
            explains |= words[..pause].contains(&":");
            let tail = &words[pause..];
            let clause = &tail[..clause_length(tail)];
            let is_statement = clause.iter().any(|word| COPULAS.has(word));
            let may_explain = pause > 0 && (explains || is_statement);
            let length = if may_explain && self.is_explanation(goal, verb, clause) {
                Some(clause.len())
            } else {
                self.tail_length(goal, tail, pause > 0)
            };
            match length {
                Some(length) => words = &tail[length..],
                None => return words,
            }
        }
    }

    /// The length of the tail that `words` start with, if they start with one.
    fn tail_length(&self, goal: usize, words: &[&str], after_pause: bool) -> Option<usize> {
        let (&opener, after) = words.split_first()?;
        let clause = &after[..clause_length(after)];
        let affirms = |words: &[&str]| !words.iter().any(|word| NEGATIONS.has(word));
        let length = if CAUSES.has(opener) {
            Some(clause.len())
        } else if PURPOSES.has(opener) {
            // "to avoid thirst" denies nothing of the goal, but "for a table is not needed" does.
            affirms(clause.get(1..).unwrap_or_default()).then_some(clause.len())
        } else if after_pause && REMARKS.has(opener) {
            let proposes = self.clause(words, &[]).is_some();
            (affirms(clause) && !proposes).then_some(clause.len())
        } else if !after_pause && RELATIVES.has(opener) {
            // "the stone | I collected". A second goal may be joined on.
            let length = clause.iter().take_while(|word| !JOINS.has(word) || **word == "by").count();
            (length > 0 && affirms(&clause[..length])).then_some(length)
        } else if MEANS.has(opener) {
            let tool = if ["with", "using"].contains(&opener) { self.lexicon.tool_length(after) } else { None };
            things(after, |word| self.concerns(goal, word) || english::is_past(word)).max(tool)
        } else if BESIDE.has(opener) && self.wording(after, &[]).is_none() {
            let is_thing =
                |word: &str| PLACES.has(word) || self.lexicon.is_domain_word(word) && !self.is_only_verb(word);
            let method = if opener == "by" { self.method_length(goal, clause) } else { None };
            method.or_else(|| things(after, is_thing))
        } else {
            let is_aside = PLACES.has(opener) && !PRONOUNS.has(opener) || CONTROLS.has(opener);
            (is_aside && !after_pause).then_some(0)
        };
        length.map(|length| 1 + length)
    }

    /// The length of a way of doing the goal, "by | walking to the ore", which may name only what the goal concerns.
    fn method_length(&self, goal: usize, clause: &[&str]) -> Option<usize> {
        let length = clause.iter().take_while(|word| !JOINS.has(word)).count();
        let (&verb, rest) = clause[..length].split_first()?;
        let is_verb = verb.ends_with("ing") || APPROACHES.has(verb) || self.lexicon.verbs[goal].contains(verb);
        let fits = |word: &&str| self.concerns(goal, word) || english::is_grammar(word) || !self.lexicon.knows(word);
        (is_verb && rest.iter().all(fits) && !rest.iter().any(|word| NEGATIONS.has(word))).then_some(length)
    }

    /// Whether a clause says something about the goal without taking it back or proposing one.
    fn is_explanation<'w>(&self, goal: usize, verb: &[&'w str], clause: &'w [&'w str]) -> bool {
        let Some(opener) = clause.first() else { return false };
        if JOINS.has(opener) && *opener != "and" || STATUSES.has(opener) || english::denies(clause) {
            return false;
        }
        // "you should place a table" proposes a goal, but "you need it to place a table" gives a purpose.
        let lead = clause.iter().take_while(|word| LEADS.has(word) && !PURPOSES.has(word)).count();
        let proposes = (0..=lead).any(|start| {
            let words = &clause[start..];
            let proposal = self.wording(words, &[]).or_else(|| self.approach(words));
            let proposal = proposal.or_else(|| self.wording_with(verb, words));
            proposal.is_some_and(|proposal| {
                let other = proposal.goals.iter().any(|&other| other != goal);
                other && proposal.rest.first().is_none_or(|next| continues_a_goal(next))
            })
        });
        !proposes
    }

    fn is_only_verb(&self, word: &str) -> bool {
        self.lexicon.verbs.iter().any(|verbs| verbs.contains(word))
            && !self.lexicon.context.iter().any(|context| context.contains(word))
    }
}

/// The number of words before the next pause or change of course.
fn clause_length(words: &[&str]) -> usize {
    words.iter().take_while(|word| !PAUSES.has(word) && !CONTRASTS.has(word)).count()
}

/// Whether a wording that this word follows is still an order. In "stone is near" it is a subject.
fn continues_a_goal(word: &str) -> bool {
    [JOINS, PURPOSES, CAUSES, MEANS, BESIDE, PLACES].iter().any(|class| class.has(word))
}

/// The length of the list that `words` start with, such as "wood and stone", if each thing in it fits.
fn things(words: &[&str], fits: impl Fn(&str) -> bool) -> Option<usize> {
    let list = words.iter().take_while(|word| fits(word) || ["and", ","].contains(word)).count();
    words[..list].iter().rposition(|word| fits(word)).map(|last| last + 1)
}
