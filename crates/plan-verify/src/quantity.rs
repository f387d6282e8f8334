//! How often a phrase asks for its goal: "collect 3 wood", "sleep twice".

use crate::Domain;
use crate::english::{APPROACHES, INSTRUMENTS, PAUSES, PLACES};
use crate::lexicon::{Number, Words};
use crate::phrase::LONGEST;

impl Domain {
    /// How often `goal` must be achieved to do what the words say. The numbers of list items, distances and
    /// ingredients do not count.
    pub(crate) fn times(&self, goal: usize, words: &Words) -> u32 {
        let all: Vec<&str> = words.words.iter().map(String::as_str).collect();
        let mut counted = words.numbers.iter().filter_map(|number| self.times_by(goal, number, &all));
        counted.next().unwrap_or(1)
    }

    fn times_by(&self, goal: usize, number: &Number, words: &[&str]) -> Option<u32> {
        let (before, after) = words.split_at(number.position);
        if number.repeats {
            return Some(number.value);
        }
        let lexicon = &self.lexicon;
        let previous = *before.last()?;
        let is_wording = |words: &[&str]| lexicon.goals(words).is_some_and(|goals| goals.contains(&goal));

        // After the whole wording: "collect wood (3)".
        let spoken = before.iter().rposition(|word| !PAUSES.has(word)).map_or(0, |last| last + 1);
        let ends_wording = (spoken.saturating_sub(LONGEST)..spoken).any(|start| is_wording(&words[start..spoken]));
        if ends_wording && after.iter().all(|word| PAUSES.has(word)) {
            return Some(self.repetitions(goal, self.goals()[goal].verb_and_noun().1, number.value));
        }

        // Between a verb and its object: "collect 3 wood", "find 2 cows and eat them".
        let is_verb = lexicon.verbs[goal].contains(previous) || APPROACHES.has(previous) && !INSTRUMENTS.has(previous);
        let object = (1..=after.len().min(LONGEST)).rev().map(|length| &after[..length]).find(|object| {
            let end = before.len() + object.len();
            let is_noun = lexicon.objects[goal].contains(&object.join(" "));
            let in_wording = (end.saturating_sub(LONGEST)..before.len()).any(|start| is_wording(&words[start..end]));
            is_verb && is_noun || in_wording && !PLACES.has(object[0])
        })?;
        Some(self.repetitions(goal, &object.join(" "), number.value))
    }

    /// How often the goal yields `count` of `object`. Twelve eggs take two purchases of six.
    fn repetitions(&self, goal: usize, object: &str, count: u32) -> u32 {
        let yields = |item: &String| self.ways[goal].iter().find_map(|way| way.gives.get(item).copied());
        count.div_ceil(self.lexicon.things(object).find_map(yields).unwrap_or(1))
    }
}
