//! The goals in plain text: under a label, as bare phrases or a list, or in a sentence that states a choice.

use plan_verify::english::Class;

use super::label::{Label, labelled};
use super::phrase::{AUXILIARIES, has_any, is_command, list_item, listed, sentences, tidy, unexplained, words};

/// With a sentence that starts like this, a model takes back what it has said.
const SECOND_THOUGHTS: [&str; 8] =
    ["wait,", "but wait", "no, wait", "actually", "on second thought", "correction", "scratch that", "hmm"];
/// What follows one of these is the choice that a sentence states.
const CHOOSES: [&str; 16] = [
    "goal is ",
    "goals are ",
    "answer is ",
    "action is ",
    "step is ",
    "move is ",
    "choice is ",
    " would be to ",
    " should be ",
    " should ",
    " recommend ",
    " suggest ",
    " choose ",
    "i will ",
    "i'll ",
    "let's ",
];
const CONCLUDES: [&str; 3] = [", so ", " so, ", " therefore, "];
const HEDGES: Class = Class("maybe perhaps might could if later eventually overall ultimate long");

/// A sentence of a reply, and what it stands under.
struct Sentence<'a> {
    /// Without its label.
    text: &'a str,
    label: Option<Label>,
    line: usize,
    is_listed: bool,
}

impl Sentence<'_> {
    fn is_command(&self) -> bool {
        self.label != Some(Label::Aside) && is_command(self.text)
    }
}

pub(super) fn takes_back(sentence: &str) -> bool {
    let sentence = sentence.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    SECOND_THOUGHTS.iter().any(|start| sentence.starts_with(start))
}

/// Whether `text` gives goals under a label.
pub(super) fn has_label(text: &str) -> bool {
    !under_label(&read(text)).is_empty()
}

pub(super) fn goals(text: &str) -> Vec<String> {
    let mut read = read(text);
    let labelled = under_label(&read);
    if !labelled.is_empty() {
        return labelled;
    }
    if let Some(conclusion) = last_line(&read) {
        return listed(conclusion);
    }
    if read.first().is_some_and(|first| first.is_command() && !first.is_listed) {
        return read
            .iter()
            .take_while(|sentence| sentence.is_command())
            .flat_map(|command| listed(command.text))
            .collect();
    }
    let is_alone = read.len() == 1;
    read.retain(|sentence| sentence.label != Some(Label::Aside));
    let after_list = read.iter().rposition(|sentence| sentence.is_listed).map_or(0, |at| at + 1);
    if let Some(choice) = stated_choice(&read[after_list..]) {
        return listed(choice);
    }
    let items: Vec<&Sentence> = read.iter().filter(|sentence| sentence.is_listed && sentence.is_command()).collect();
    match read.last() {
        _ if !items.is_empty() => items.iter().flat_map(|item| listed(item.text)).collect(),
        Some(last) if last.is_command() => listed(last.text),
        // The verifier may yet make sense of a lone sentence.
        Some(only) if is_alone && !is_hedged(only.text) && !takes_back(only.text) => {
            Vec::from_iter(tidy(unexplained(only.text)))
        }
        _ => Vec::new(),
    }
}

/// The sentences that are neither headings nor taken back.
///
/// A label covers its own sentence or, as a heading, the line or the list below it. An aside's label covers more: the
/// rest of its line or, as a heading, the paragraph below it.
fn read(text: &str) -> Vec<Sentence<'_>> {
    let mut read: Vec<Sentence> = Vec::new();
    let mut heading: Option<Label> = None;
    let mut lines_under_heading = 0;
    for (line, whole) in text.lines().enumerate().filter(|(_, line)| line.contains(char::is_alphabetic)) {
        let is_listed = list_item(whole).is_some();
        let continues_paragraph = read.last().is_some_and(|last| last.line + 1 == line && !last.is_listed);
        if lines_under_heading > 0 && !is_listed && !(continues_paragraph && heading == Some(Label::Aside)) {
            heading = None;
        }
        lines_under_heading += 1;
        let mut aside = heading.filter(|&label| label == Label::Aside);
        let meant = sentences(whole).into_iter().filter(|sentence| tidy(sentence).is_some());
        for (index, sentence) in meant.enumerate() {
            if takes_back(sentence) {
                read.clear();
            }
            let (label, text) = match labelled(sentence) {
                Some((label, rest)) if tidy(rest).is_none() => {
                    heading = Some(label);
                    lines_under_heading = 0;
                    continue;
                }
                // An item in a list of reasons or options is one, whatever it calls itself.
                Some((_, rest)) if is_listed && heading == Some(Label::Aside) => (heading, rest),
                Some((label, rest)) => (Some(label), rest),
                None if sentence.trim_end_matches(['*', '_', ' ']).ends_with(':') && !is_listed => continue,
                None => (aside.or(heading.filter(|_| index == 0)), sentence),
            };
            aside = label.filter(|&label| label == Label::Aside);
            read.push(Sentence { text, label, line, is_listed: is_listed && index == 0 });
        }
    }
    read
}

/// The goals under the most explicit label. Those that the model only asks about do not count.
fn under_label(read: &[Sentence]) -> Vec<String> {
    let answers =
        || read.iter().filter(|sentence| sentence.label > Some(Label::Steps) && !sentence.text.ends_with('?'));
    // In "Goal: the player must stay alive. Action: eat cow" the first label states an aim.
    let rank = |sentence: &&Sentence| (sentence.label == Some(Label::Final), sentence.is_command(), sentence.label);
    let best = answers().max_by_key(rank).and_then(|sentence| sentence.label);
    answers().filter(|sentence| sentence.label == best).flat_map(|sentence| listed(sentence.text)).collect()
}

/// A command that stands alone on the last line, after prose or a list.
fn last_line<'a>(read: &[Sentence<'a>]) -> Option<&'a str> {
    let [.., before, last] = read else { return None };
    let follows_prose = before.text.trim_end().ends_with('.') || before.is_listed || !before.is_command();
    // A reply that opens with a command has answered, unless its last line is set off by having no full stop.
    let stands_out = !read[0].is_command() || !last.text.trim_end().ends_with(['.', '!']);
    (last.line > before.line && !last.is_listed && last.is_command() && follows_prose && stands_out)
        .then_some(last.text)
}

/// The last choice that prose states, unless an objection or a command follows it.
fn stated_choice<'a>(read: &[Sentence<'a>]) -> Option<&'a str> {
    for sentence in read.iter().rev() {
        let choice = choice_in(sentence.text);
        if choice.is_some() || has_any(sentence.text, Class("but however though")) || sentence.is_command() {
            return choice;
        }
    }
    None
}

/// What a sentence chooses, as in "so the next goal is to sleep", unless it hedges or denies it.
fn choice_in(sentence: &str) -> Option<&str> {
    let padded = format!(" {}", sentence.to_ascii_lowercase());
    let after = |marks: &[&str]| marks.iter().filter_map(|mark| Some(padded.rfind(mark)? + mark.len() - 1)).max();
    let (before, choice) = sentence.split_at(after(&CHOOSES).or_else(|| after(&CONCLUDES))?);
    let choice = choice.trim_start_matches("to ");
    // The `t` is that of "don't".
    let is_denied =
        has_any(before.rsplit(',').next()?, Class("not t never")) || has_any(choice, Class("but not t never"));
    let first = listed(choice).into_iter().next()?;
    let is_deed = !has_any(&first, AUXILIARIES) && !Class("see think check look consider").has(words(&first).first()?);
    (is_deed && !is_denied && !is_hedged(sentence)).then_some(choice)
}

fn is_hedged(sentence: &str) -> bool {
    has_any(sentence, HEDGES) || sentence.ends_with('?')
}
