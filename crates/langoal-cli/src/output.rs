//! Writing to the terminal: results to stdout, notes to stderr.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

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

/// Writes one line of progress or warning to stderr.
pub fn note(text: impl Display) {
    // With stderr closed there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{}", printable(&text.to_string()));
}

/// Escapes control characters, so that text from a file or a model cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}
