//! Finding a plan's steps in the text around them.
//!
//! Each line is decided when it comes, so that another program can hold a conversation. When in doubt a line is a
//! step: a remark that is rejected shows in the verdict, but a bad step that is skipped would not.

use super::Task;
use super::step::{self, Call};
use crate::Reason;
use crate::english::{Class, words};
use crate::name::folded;

/// The words of markers such as `[PLAN]`, `</answer>` and `END OF PLAN`. Each has one of the first class.
const MARKED: Class = Class("plan answer solution output steps actions end");
const MARKING: Class = Class("query start begin of the final pddl");
/// A sentence that starts with one of these is no order.
const OPENERS: Class = Class(
    "here heres this these that thats it its there the i ill im we you sure certainly okay ok yes of based given to \
     after with by at in since following note let lets hope each all both total cost plan solution explanation",
);
/// A heading with one of these says that the plan is over.
const AFTERWORDS: Class =
    Class("explanation because why works note notes verification verify reasoning summary result");

/// What stands before a step: `3.`, `Step 3:` or the time `3.0:`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Label {
    pub(super) value: f64,
    pub(super) is_time: bool,
}

/// A step as it was written, and what it means.
pub(super) struct Written<'t> {
    pub(super) text: &'t str,
    pub(super) label: Option<Label>,
    pub(super) call: Result<Call, Vec<Reason>>,
}

/// Where in a text the reading stands.
#[derive(Debug, Default)]
pub(super) struct Layout {
    place: Place,
    in_fence: bool,
    after_blank: bool,
    /// How the last step was written.
    style: Option<Style>,
    /// The steps so far, where they could be read.
    calls: Vec<Option<Call>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Place {
    /// Steps and remarks may both stand here.
    #[default]
    Open,
    /// After an opening marker, where there are no remarks.
    Marked,
    /// After a closing marker or fence, or under a heading such as "Explanation:".
    After,
    /// In a model's `<think>` block.
    Reasoning,
}

#[derive(Clone, Copy, Debug)]
struct Style {
    number: Option<f64>,
    has_bullet: bool,
    is_formal: bool,
}

impl Layout {
    /// The steps of the next line.
    pub(super) fn steps<'t>(&mut self, task: &Task, line: &'t str) -> Vec<Written<'t>> {
        let mut line = line.trim();
        let after_blank = std::mem::replace(&mut self.after_blank, line.is_empty());
        if line.starts_with("<think>") || self.place == Place::Reasoning {
            let Some((_, answer)) = line.split_once("</think>") else {
                self.place = Place::Reasoning;
                return Vec::new();
            };
            self.place = Place::Open;
            line = answer.trim();
        }
        while let Some((marker, rest)) = leading_marker(line) {
            self.mark(marker);
            line = rest.trim_start();
        }
        let mut closing = Vec::new();
        while let Some((rest, marker)) = trailing_marker(line) {
            closing.push(marker);
            line = rest.trim_end();
        }
        let steps = self.unmarked_steps(task, line, after_blank);
        closing.into_iter().rev().for_each(|marker| self.mark(marker));
        steps
    }

    fn mark(&mut self, marker: Marker) {
        self.in_fence ^= marker == Marker::Fence;
        let opens = marker == Marker::Opening || marker == Marker::Fence && self.in_fence;
        self.place = match self.style {
            _ if opens => Place::Marked,
            Some(_) => Place::After,
            None => Place::Open,
        };
    }

    fn unmarked_steps<'t>(&mut self, task: &Task, line: &'t str, after_blank: bool) -> Vec<Written<'t>> {
        if line.starts_with(';') || line.starts_with("//") || !line.contains(char::is_alphanumeric) {
            return Vec::new();
        }
        let read = |text| Written { text, label: label(text), call: task.vocabulary.read(&task.model, text) };
        let formal = formal_steps(line);
        let style = Style {
            number: label(line).map(|label| label.value),
            has_bullet: line.starts_with(['•', '-', '+']) || line.starts_with("* "),
            is_formal: formal.is_some(),
        };
        // In code, `#` starts a comment. Elsewhere it may be the heading "### Step 1: ...".
        if line.starts_with('#') && (style.number.is_none() || self.in_fence) {
            self.head(&folded(line));
            return Vec::new();
        }
        let steps: Vec<Written> = formal.unwrap_or_else(|| vec![line]).into_iter().map(read).collect();
        if let [step] = &steps[..]
            && self.is_no_step(step, style, after_blank)
        {
            return Vec::new();
        }
        self.style = Some(style);
        self.calls.extend(steps.iter().map(|step| step.call.as_ref().ok().cloned()));
        if self.place == Place::After {
            self.place = Place::Open;
        }
        steps
    }

    fn is_no_step(&mut self, step: &Written, style: Style, after_blank: bool) -> bool {
        if self.repeats(step) {
            return true;
        }
        if style.is_formal {
            return false;
        }
        let text = folded(step.text).replace(['\'', '’'], "");
        let opens_remark = style.number.is_none() && words(&text).next().is_some_and(|word| OPENERS.has(word));
        let is_heading = text.trim_end_matches(['*', '_']).ends_with(':');
        // "Here is how to stack a on b:" reads as a step, and is none.
        if is_heading && opens_remark {
            self.head(&text);
            return true;
        }
        let Err(reasons) = &step.call else { return false };
        let names_action = reasons.iter().any(|reason| matches!(reason, Reason::WriteAs { .. }));
        let continues = style.number.is_some() && style.number == self.style.and_then(|last| Some(last.number? + 1.0));
        if self.place == Place::After && !continues && !text.starts_with('(') {
            return true;
        }
        if names_action {
            return false;
        }
        if let Some(marker) = marker(&text).filter(|_| style.number.is_none()) {
            // Without brackets it may be a mere heading, which a remark can follow.
            if marker == Marker::Closing {
                self.mark(marker);
            }
            return true;
        }
        if is_heading && (style.number.is_none() || reasons[..] == [Reason::Empty]) {
            self.head(&text);
            return true;
        }
        let is_set_apart = self.style.is_none_or(|last| {
            last.number.is_some() || (last.is_formal || after_blank) && !(last.has_bullet && style.has_bullet)
        });
        opens_remark && is_set_apart && self.place == Place::Open && !text.starts_with('(')
    }

    /// Whether this is the plan's nth step once more under the number n, as in an explanation or a summary.
    fn repeats(&mut self, step: &Written) -> bool {
        let Some(Label { value, is_time: false }) = step.label else { return false };
        let has_fallen = self.style.and_then(|last| last.number).is_some_and(|last| value < last);
        let earlier = (value as usize).checked_sub(1).and_then(|index| self.calls.get(index)?.as_ref());
        let repeats = (self.place == Place::After || has_fallen && value == 1.0)
            && earlier.is_some_and(|earlier| step.call.as_ref() == Ok(earlier));
        if repeats {
            self.place = Place::After;
        }
        repeats
    }

    fn head(&mut self, heading: &str) {
        if self.style.is_some() && self.place == Place::Open && words(heading).any(|word| AFTERWORDS.has(word)) {
            self.place = Place::After;
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Marker {
    Fence,
    Opening,
    Closing,
}

/// The marker that the whole of `text` is.
fn marker(text: &str) -> Option<Marker> {
    let text = folded(text);
    let is_marker =
        words(&text).all(|word| MARKED.has(word) || MARKING.has(word)) && words(&text).any(|word| MARKED.has(word));
    let closes = text.contains('/') || words(&text).any(|word| word == "end");
    is_marker.then_some(if closes { Marker::Closing } else { Marker::Opening })
}

fn leading_marker(line: &str) -> Option<(Marker, &str)> {
    if line.starts_with("```") || line.starts_with("~~~") {
        let rest = line.trim_start_matches(['`', '~']);
        let is_language = rest.trim().chars().all(char::is_alphanumeric);
        return Some((Marker::Fence, if is_language { "" } else { rest.strip_prefix("pddl").unwrap_or(rest) }));
    }
    let (inside, rest) = line.trim_start_matches('*').strip_prefix(['[', '<'])?.split_once([']', '>'])?;
    Some((marker(inside).filter(|_| !inside.contains('('))?, rest))
}

fn trailing_marker(line: &str) -> Option<(&str, Marker)> {
    if line.ends_with("```") {
        return Some((line.trim_end_matches('`'), Marker::Fence));
    }
    let (rest, inside) = line.strip_suffix([']', '>'])?.rsplit_once(['[', '<'])?;
    Some((rest, marker(inside).filter(|_| !inside.contains('('))?))
}

/// The number or the time that a step starts with.
fn label(text: &str) -> Option<Label> {
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '(');
    let named = ["step", "action", "time", "t=", "t ="].into_iter().find_map(|word| {
        let (start, rest) = text.split_at_checked(word.len())?;
        start.eq_ignore_ascii_case(word).then(|| (word.starts_with('t'), rest.trim_start()))
    });
    let text = named.map_or(text, |(_, rest)| rest);
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let value = text[..text.len() - rest.len()].trim_end_matches('.').parse().ok()?;
    let is_time = named.map_or(rest.trim_start().starts_with(':'), |(is_time, _)| is_time);
    Some(Label { value, is_time })
}

/// The steps of a line that holds only `(stack a b)` or `stack(a, b)`, once or more, and perhaps a comment.
fn formal_steps(line: &str) -> Option<Vec<&str>> {
    let mut steps = Vec::new();
    let mut rest = line;
    while rest.contains(char::is_alphanumeric) {
        let (step, after) = rest.split_at(step::formal_length(rest)?);
        if step::is_comment(after) {
            steps.push(rest);
            break;
        }
        rest = after.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        steps.push(step);
    }
    // A lone step keeps all of its line, which may strike it out.
    Some(if steps.len() == 1 { vec![line] } else { steps })
}
