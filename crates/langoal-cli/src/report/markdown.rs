//! Tables in Markdown, padded so that they also read well in a terminal.

use super::tables::Table;
use crate::output::printable;

/// Makes text safe in a cell or a paragraph: it can open no tag, link, code span or emphasis, and end no cell.
fn escape(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let in_word =
        |at: usize| at > 0 && chars[at - 1].is_alphanumeric() && chars.get(at + 1).is_some_and(|c| c.is_alphanumeric());
    let mut safe = String::new();
    for (at, &c) in chars.iter().enumerate() {
        match c {
            '&' => safe += "&amp;",
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '_' if in_word(at) => safe.push(c),
            '\\' | '|' | '[' | ']' | '`' | '*' | '_' | '~' | '$' => safe.extend(['\\', c]),
            _ => safe.push(c),
        }
    }
    printable(&safe)
}

pub fn table(table: &Table) -> String {
    let all = [&table.header].into_iter().chain(table.rows.iter().map(|row| &row.cells));
    let mut lines: Vec<Vec<String>> = all.map(|cells| cells.iter().map(|cell| escape(cell)).collect()).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).fold(3, usize::max);
    let widths: Vec<usize> = (0..table.header.len()).map(width).collect();
    let rule = |(column, width): (usize, &usize)| "-".repeat(width - 1) + if column < table.words { "-" } else { ":" };
    lines.insert(1, widths.iter().enumerate().map(rule).collect());

    let caption: Vec<_> = table.caption.lines().map(escape).collect();
    let mut text = format!("## {}\n\n{}\n\n", table.title, caption.join("\n"));
    for line in lines {
        for (column, (cell, width)) in line.iter().zip(&widths).enumerate() {
            let pad = " ".repeat(width - cell.chars().count());
            text += &if column < table.words { format!("| {cell}{pad} ") } else { format!("| {pad}{cell} ") };
        }
        text += "|\n";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_names_are_left_alone() {
        assert_eq!(escape("collect_wood, n=2 (0, 1) ± 3"), "collect_wood, n=2 (0, 1) ± 3");
        assert_eq!(escape("<b>&![a](b) _c_ \\|\u{202e}"), r"&lt;b&gt;&amp;!\[a\](b) \_c\_ \\\|\u{202e}");
    }
}
