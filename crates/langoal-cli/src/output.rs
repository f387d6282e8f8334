//! Writing to the terminal: results to stdout, notes to stderr.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::failure::Failure;

/// Writes a result to stdout. A reader that has gone away, as `head` does, is not a failure.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::other(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes one line of progress, a warning or an error to stderr.
pub fn note(text: impl Display) {
    // With stderr closed or full there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{}", printable(&without_secrets(&text.to_string())));
}

/// Writes each of `warnings` to stderr.
pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
}

/// `text` with the credentials and keys taken out of every URL in it.
pub fn without_secrets(text: &str) -> String {
    // Quotes and punctuation at the end belong to the sentence around the URL.
    static URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"[a-zA-Z][a-zA-Z0-9+]*://\S*[^\s"'`)\],.:;]"#).expect("the pattern is valid"));
    URL.replace_all(text, |url: &Captures| lang_guide::url_without_secrets(&url[0])).into_owned()
}

/// Whether a character can drive a terminal, break or reorder a line, or hide in it.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// Escapes control, direction and invisible characters, so that text from a file or a model stays text.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// The same for JSON, which keeps its meaning and its layout.
pub fn printable_json(json: &str) -> String {
    let escaped = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    json.chars().map(|c| if is_unsafe(c) && c != '\n' { escaped(c) } else { String::from(c) }).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_url_in_a_sentence_loses_its_secrets() {
        let text = "expected [\"http://me:pw@host/v1?key=pw\"], not 'https://host/v2?key=pw': try again";
        assert_eq!(without_secrets(text), "expected [\"http://host/v1\"], not 'https://host/v2': try again");
    }

    proptest! {
        #[test]
        fn escaped_json_means_the_same(text in "[a\"\\\\é\n\u{1b}\u{9b}\u{202e}\u{2066}\u{e0041}]{0,12}") {
            let json = printable_json(&serde_json::to_string(&text).unwrap());
            prop_assert!(!json.chars().chain(printable(&text).chars()).any(is_unsafe));
            prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }
}
