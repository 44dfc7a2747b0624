//! Which lines of a passage hold the query's words, and who says them.

use super::keywords::Clause;
use super::query::QueryTerm;
use crate::analyzer::fold;
use crate::analyzer::stemming::letters_of;
use crate::markdown::turns::{is_dialogue, speaker};

struct Stem {
    word: String,
    /// What a word and its stem share is in most of its other forms too.
    start: String,
    weight: f32,
}

/// Spelt as the query's words are.
pub fn folded(text: &str) -> String {
    let mut folded = fold(text);
    folded.make_ascii_lowercase();
    folded
}

pub struct LineMatcher(Vec<Stem>);

impl LineMatcher {
    pub fn new(terms: &[QueryTerm], clauses: &[Clause]) -> Self {
        let total = clauses[..terms.len()].iter().map(Clause::worth).sum::<f32>();
        let stems = terms.iter().zip(clauses).map(|(term, clause)| {
            let stem = clause.stem.as_ref().map_or(&*term.term, |stem| letters_of(stem));
            let pairs = term.word.chars().zip(stem.chars());
            let shared: String = pairs.take_while(|(a, b)| a == b).map(|(c, _)| c).collect();
            let start = match shared.len() {
                // Arabic's stems also lose the start of a word.
                _ if clause.stem.is_some() && term.word.contains(stem) => stem.to_owned(),
                0..3 => term.word.clone(),
                _ => shared,
            };
            Stem { word: term.word.clone(), start, weight: clause.worth() / total }
        });
        Self(stems.collect())
    }

    /// Of a `folded` text, counted from 0.
    pub fn best_line(&self, text: &str) -> u32 {
        let weighed = (0..).zip(text.split('\n').map(|line| self.weigh(line)));
        weighed.fold((0, 0.0), |best, line| if line.1 > best.1 { line } else { best }).0
    }

    pub fn said_by_others(&self, texts: &[&str]) -> Vec<f32> {
        let is_named = |who: &str| {
            folded(who).split(' ').any(|word| self.0.iter().any(|stem| word == stem.word))
        };
        let dialogues = texts.iter().filter(|text| is_dialogue(text));
        if !dialogues.flat_map(|text| text.split('\n')).filter_map(speaker).any(is_named) {
            return vec![0.0; texts.len()];
        }
        let share = |text: &&str| {
            let (mut own, mut is_own) = (String::new(), true);
            for line in text.split_inclusive('\n') {
                is_own = speaker(line).map_or(is_own, is_named);
                own.push_str(if is_own { line } else { "" });
            }
            self.weigh(&folded(text)) - self.weigh(&folded(&own))
        };
        texts.iter().map(share).collect()
    }

    fn weigh(&self, text: &str) -> f32 {
        self.0.iter().filter(|stem| text.contains(&stem.start)).map(|stem| stem.weight).sum()
    }
}
