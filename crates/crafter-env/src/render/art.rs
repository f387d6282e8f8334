//! Reads the built-in tile set from its drawings in `art/`.
//!
//! A drawing file is blocks between blank lines. A block is a line of names, and under each name a square of
//! letters from the palette. Lines that start with `//` are comments.

use std::collections::HashMap;

use super::image::Image;

pub const SMALL: &str = include_str!("../../art/small.txt");
pub const LARGE: &str = include_str!("../../art/large.txt");
const PALETTE: &str = include_str!("../../art/palette.txt");

fn lines(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().filter(|line| !line.starts_with("//")).map(|line| line.split_whitespace().collect())
}

pub fn parse(drawings: &str) -> HashMap<&str, Image> {
    let colour = |hex| u32::from_str_radix(hex, 16).expect("the palette is in hexadecimal").to_be_bytes();
    let palette: HashMap<u8, [u8; 4]> = lines(PALETTE)
        .filter(|words| !words.is_empty())
        .map(|words| (words[0].as_bytes()[0], colour(words[1])))
        .collect();
    let lines: Vec<_> = lines(drawings).collect();
    let mut images = HashMap::new();
    for (names, rows) in lines.split(Vec::is_empty).filter_map(<[_]>::split_first) {
        for (column, &name) in names.iter().enumerate() {
            assert!(rows.iter().all(|row| row[column].len() == rows.len()), "the drawing of {name} is not square");
            let pixels = rows.iter().flat_map(|row| row[column].bytes()).map(|letter| palette[&letter]).collect();
            images.insert(name, Image { size: [rows.len(); 2], pixels });
        }
    }
    images
}
