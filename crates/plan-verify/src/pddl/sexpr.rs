//! PDDL's syntax: words and lists of them, each with its line.

use nom::branch::alt;
use nom::bytes::complete::{take_till, take_till1};
use nom::character::complete::{char, satisfy};
use nom::combinator::{cut, eof, opt, recognize};
use nom::multi::{many0, many0_count};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};
use nom_locate::LocatedSpan;

use crate::Error;
use crate::error::shortened;

/// The deepest nesting of parentheses.
const MAX_DEPTH: usize = 64;

type Input<'a> = LocatedSpan<&'a str>;

/// A word or a list.
#[derive(Debug)]
pub(super) struct Expr<'a> {
    line: u32,
    kind: Kind<'a>,
}

#[derive(Debug)]
enum Kind<'a> {
    Word(&'a str),
    List(Vec<Expr<'a>>),
}

/// The one expression that `text` holds.
pub(super) fn parse(text: &str) -> Result<Expr<'_>, Error> {
    let whole = delimited(blank, |input| expr(input, 0), eof).parse(Input::new(text));
    whole.map(|(_, expr)| expr).map_err(|error| {
        let (nom::Err::Error(error) | nom::Err::Failure(error)) = error else {
            return Error::Syntax("not valid PDDL: the text ends too soon".to_owned());
        };
        let cause = match error.input.chars().next() {
            _ if error.code == nom::error::ErrorKind::TooLarge => format!("lists nest more than {MAX_DEPTH} deep"),
            None => "the text ends where a `)` or a `(define ...)` is missing".to_owned(),
            Some(')') => "a `)` too many, here or earlier".to_owned(),
            Some(_) => "text outside `(define ...)`, or a `)` too many earlier".to_owned(),
        };
        Error::Syntax(format!("not valid PDDL at line {}: {cause}", error.input.location_line()))
    })
}

/// Spaces and comments.
fn blank(input: Input) -> IResult<Input, usize> {
    let comment = recognize((char(';'), take_till(|c| c == '\n' || c == '\r')));
    many0_count(alt((recognize(satisfy(char::is_whitespace)), comment))).parse(input)
}

fn expr(input: Input<'_>, depth: usize) -> IResult<Input<'_>, Expr<'_>> {
    if depth > MAX_DEPTH {
        return Err(nom::Err::Failure(nom::error::Error::new(input, nom::error::ErrorKind::TooLarge)));
    }
    // A variable needs no space before it, and the dash of a type none after it.
    let name = (opt(char('?')), take_till1(|c: char| c.is_whitespace() || "();?".contains(c)));
    let word = alt((recognize(char('-')), recognize(name), recognize(char('?'))));
    let items = many0(|input| expr(input, depth + 1));
    let list = preceded((char('('), blank), cut(terminated(items, char(')'))));
    let kind = alt((word.map(|word: Input<'_>| Kind::Word(word.into_fragment())), list.map(Kind::List)));
    terminated(kind, blank).map(|kind| Expr { line: input.location_line(), kind }).parse(input)
}

impl<'a> Expr<'a> {
    /// Where it stands, for an error.
    pub(super) fn place(&self) -> String {
        format!("line {}", self.line)
    }

    /// The error that `expected` should stand here.
    pub(super) fn expected(&self, expected: &str) -> Error {
        let found = match (&self.kind, self.head()) {
            (Kind::Word(word), _) => format!("{:?}", shortened(word)),
            (_, Some((head, _))) => format!("{:?}", format!("({} ...)", shortened(head))),
            _ => "a list".to_owned(),
        };
        Error::value(self.place(), expected, found)
    }

    pub(super) fn as_word(&self) -> Option<&'a str> {
        match self.kind {
            Kind::Word(word) => Some(word),
            Kind::List(_) => None,
        }
    }

    pub(super) fn as_list(&self) -> Option<&[Expr<'a>]> {
        match &self.kind {
            Kind::Word(_) => None,
            Kind::List(items) => Some(items),
        }
    }

    /// The first word of a list, and the rest.
    pub(super) fn head(&self) -> Option<(&'a str, &[Expr<'a>])> {
        let (first, rest) = self.as_list()?.split_first()?;
        Some((first.as_word()?, rest))
    }

    /// A name: letters, digits, hyphens and underscores.
    pub(super) fn name(&self) -> Result<&'a str, Error> {
        self.as_word().filter(|word| is_name(word)).ok_or_else(|| self.expected("a name"))
    }

    /// A cost. The bound keeps any sum of them finite.
    pub(super) fn number(&self) -> Result<f64, Error> {
        let number = self.as_word().and_then(|word| word.parse().ok());
        number.filter(|number| (0.0..=1e15).contains(number)).ok_or_else(|| self.expected("a number from 0 to 1e15"))
    }

    /// A variable, with its `?`.
    pub(super) fn variable(&self) -> Result<&'a str, Error> {
        let is_variable = |word: &&str| word.strip_prefix('?').is_some_and(is_name);
        self.as_word().filter(is_variable).ok_or_else(|| self.expected("a variable such as ?x"))
    }
}

fn is_name(word: &str) -> bool {
    word.starts_with(char::is_alphanumeric) && word.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
}
