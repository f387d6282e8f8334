//! Jinja as transformers sets it up, with bounds on what a template can take.

use std::ops::Range;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, State, Value};

/// The most that one rendering may use. An instruction takes one, and so do 64 bytes of data.
pub(crate) const FUEL: u64 = 2_000_000;
/// How deep a value that is assigned to a namespace may nest.
const MAX_DEPTH: usize = 32;
/// The filter through which each assignment to a namespace is sent.
const GUARD: &str = "_assignable";

/// An environment for sources that have been through [`guarded`].
pub(crate) fn environment() -> Result<Environment<'static>, Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.set_fuel(Some(FUEL));
    environment.add_filter(GUARD, |state: &State, value: Value| check_nesting(state, &value, 0).map(|()| value));
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    Ok(environment)
}

/// The source with a check on each `{% set ns.name = value %}`. Such an assignment can make a value hold itself, or
/// nest it once more in each turn of a loop. Printing that would overflow the stack, which fuel does not prevent.
pub(crate) fn guarded(source: &str) -> String {
    let mut text = String::new();
    let mut copied = 0;
    for (span, code) in tags(source) {
        let Some((target, value)) = code.split_once('=') else { continue };
        let Some(names) = target.trim_start().strip_prefix("set") else { continue };
        if source[..span.start].trim_end_matches(['-', '+']).ends_with('%')
            && names.starts_with(char::is_whitespace)
            && names.contains('.')
            && !names.contains('|')
        {
            let start = span.end - value.len();
            text += &format!("{}({}) | {GUARD} ", &source[copied..start], &source[start..span.end]);
            copied = span.end;
        }
    }
    text + &source[copied..]
}

fn check_nesting(state: &State, value: &Value, depth: usize) -> Result<(), Error> {
    state.consume_fuel(1)?;
    let Some(object) = value.as_object() else { return Ok(()) };
    if depth == MAX_DEPTH || object.type_name().ends_with("Namespace") {
        let limit = format!("a namespace cannot be given a namespace, or a value nested more than {MAX_DEPTH} deep");
        return Err(Error::new(ErrorKind::InvalidOperation, limit));
    }
    object.try_iter_pairs().into_iter().flatten().try_for_each(|(key, item)| {
        check_nesting(state, &key, depth + 1)?;
        check_nesting(state, &item, depth + 1)
    })
}

/// The line and the error of the first filter or test that does not exist. Jinja itself looks for one only when it
/// comes to use it, which in a rare branch may be hours into a run.
#[cfg(feature = "guide")]
pub(crate) fn unknown_callee(environment: &Environment, source: &str) -> Option<(usize, String)> {
    let mut state = environment.empty_state();
    for (span, code) in tags(source) {
        let code = code.replace('|', " | ");
        let words = code.split(|c: char| !c.is_alphanumeric() && !"_|.".contains(c));
        let words: Vec<&str> = words.filter(|word| !word.is_empty() && *word != "not").collect();
        for (at, pair) in words.windows(2).enumerate() {
            let (kind, error) = match pair[0] {
                "|" => ("filter", state.apply_filter(pair[1], &[]).err()),
                "filter" if at == 0 && source[..span.start].trim_end_matches(['-', '+']).ends_with('%') => {
                    ("filter", state.apply_filter(pair[1], &[]).err())
                }
                "is" => ("test", state.perform_test(pair[1], &[]).err()),
                _ => continue,
            };
            if error.is_some_and(|error| matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::UnknownTest)) {
                let line = 1 + source[..span.start].matches('\n').count();
                return Some((line, format!("unknown {kind}: {kind} {} is unknown", pair[1])));
            }
        }
    }
    None
}

/// Where the code of each `{{ }}` and `{% %}` stands, and that code with its strings blanked byte for byte.
fn tags(source: &str) -> Vec<(Range<usize>, String)> {
    let mut tags = Vec::new();
    let mut at = 0;
    let after = |from: usize, mark: &str| source[from..].find(mark).map_or(source.len(), |at| from + at + mark.len());
    while let Some(found) = source[at..].find('{') {
        at += found + 1;
        let close = match source.as_bytes().get(at) {
            Some(b'{') => "}}",
            Some(b'%') => "%}",
            Some(b'#') => {
                at = after(at, "#}");
                continue;
            }
            _ => continue,
        };
        let start = at + 1 + usize::from(source[at + 1..].starts_with(['-', '+']));
        let mut code = code_until(&source[start..], close);
        at = start + code.len();
        code.truncate(code.trim_end_matches(['-', '+']).len());
        if code.trim() == "raw" {
            at = after(at, "endraw");
        }
        tags.push((start..start + code.len(), code));
    }
    tags
}

fn code_until(text: &str, close: &str) -> String {
    let mut code = String::new();
    let mut quote = None;
    let mut is_escaped = false;
    for (at, c) in text.char_indices() {
        match quote {
            None if text[at..].starts_with(close) => break,
            None => {
                quote = matches!(c, '"' | '\'').then_some(c);
                code.push(c);
            }
            Some(open) => {
                quote = quote.filter(|_| is_escaped || c != open);
                is_escaped = !is_escaped && c == '\\';
                code.extend(std::iter::repeat_n(' ', c.len_utf8()));
            }
        }
    }
    code
}
