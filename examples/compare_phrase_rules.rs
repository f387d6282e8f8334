//! Scores three ways of telling which Crafter goal a phrase means: the verifier's default, the same with embeddings
//! for unknown words, and LLMV-AgE's plain cosine rule at every threshold. Loads all-MiniLM-L6-v2.
//!
//! `cargo run --release --example compare_phrase_rules [FILE]`
//!
//! A line of the file is a phrase, a tab, and the name of its goal or `-` for none. Other lines are skipped.

use std::error::Error;

use lang_guide::MiniLm;
use langoal::{EmbeddingSimilarity, crafter};
use plan_verify::{Reason, Verifier};

const PHRASES: &str = include_str!("../crates/langoal/tests/data/phrases.tsv");

/// Phrases that were read rightly, invalid ones that were accepted, and valid ones taken for another goal.
fn tally(labels: &[Option<&str>], readings: impl Iterator<Item = Option<String>>) -> [usize; 3] {
    let mut tally = [0; 3];
    for (&label, reading) in labels.iter().zip(readings) {
        match (label, reading.as_deref()) {
            (label, reading) if label == reading => tally[0] += 1,
            (None, _) => tally[1] += 1,
            (_, Some(_)) => tally[2] += 1,
            (_, None) => {}
        }
    }
    tally
}

fn main() -> Result<(), Box<dyn Error>> {
    let text = std::env::args_os().nth(1).map_or_else(|| Ok(PHRASES.to_owned()), std::fs::read_to_string)?;
    let domain = crafter::domain();
    let rows = text.lines().filter_map(|line| line.split_once('\t'));
    let rows = rows.filter(|(_, label)| *label == "-" || domain.goal(label).is_some());
    let (phrases, labels): (Vec<_>, Vec<_>) =
        rows.map(|(phrase, label)| (phrase, (label != "-").then_some(label))).unzip();
    if phrases.is_empty() {
        return Err("the file has no labelled phrases".into());
    }
    let show = |rule: &str, [right, invalid, confused]: [usize; 3]| {
        println!(
            "{rule:<44}{right:>6}{:>7.1}%{invalid:>18}{confused:>12}",
            100.0 * right as f64 / phrases.len() as f64
        );
    };
    println!("{} phrases, {} of them invalid", phrases.len(), labels.iter().filter(|label| label.is_none()).count());
    println!("{:<44}{:>14}{:>18}{:>12}", "rule", "right", "invalid accepted", "wrong goal");

    let words = Verifier::new(domain);
    let similarity = EmbeddingSimilarity::load(MiniLm::DEFAULT)?;
    let score = |verifier: &Verifier| {
        tally(&labels, phrases.iter().map(|phrase| verifier.recognise(phrase).ok().map(|goal| goal.name.clone())))
    };
    show("words (default)", score(&words));
    show(
        "words, then embeddings",
        score(&words.clone().with_similarity(similarity.clone(), EmbeddingSimilarity::WORD_THRESHOLD)),
    );

    // No cosine reaches 2, so every phrase is rejected with its nearest goal and their cosine.
    let plain = words.with_cosine_rule(similarity, 2.0);
    let mut nearest = Vec::new();
    for phrase in &phrases {
        nearest.push(match plain.recognise(phrase) {
            Err(Reason::Dissimilar { nearest, similarity, .. }) => Some((nearest, similarity)),
            Err(reason @ Reason::SimilarityFailed { .. }) => return Err(reason.to_string().into()),
            _ => None,
        });
    }
    let at = |mu: f32| {
        tally(&labels, nearest.iter().map(|near| near.clone().filter(|near| near.1 >= mu).map(|near| near.0)))
    };
    // The score changes only at a phrase's own cosine, so these thresholds are all that there are.
    let sweep: Vec<_> = nearest.iter().flatten().map(|&(_, mu)| (mu, at(mu))).collect();
    for (title, most_invalid) in [("best", usize::MAX), ("best with no invalid accepted", 0)] {
        let allowed = sweep.iter().filter(|(_, tally)| tally[1] <= most_invalid);
        if let Some(&(mu, tally)) = allowed.max_by_key(|(_, [right, invalid, _])| (*right, usize::MAX - invalid)) {
            show(&format!("cosine {mu:.3}, {title}"), tally);
        }
    }
    Ok(())
}
