//! Which lines of a passage hold the query's words, and who says them.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::bytes::Regex;

use super::clause::Clause;
use super::query::QueryTerm;
use crate::text::analyzer::fold;
use crate::text::analyzer::stemming::letters_of;
use crate::text::clip;
use crate::text::language::is_stop_word;
use crate::text::markdown::turns::{is_dialogue, speaker};
use crate::text::markdown::{HEADING_SEPARATOR, split_heading};

const LONGEST_LABEL: usize = 64;
static LABEL_END: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u):|\*\*| (?:—|–|-|=|is|are) | [(|]").expect("a valid pattern")
});

struct Stem {
    word: String,
    /// What a word and its stem share is in most of its other forms too.
    start: Finder<'static>,
    weight: f32,
    is_gram: bool,
}

impl Stem {
    fn is_in(&self, text: &str) -> bool {
        let (text, length) = (text.as_bytes(), self.start.needle().len());
        self.start.find_iter(text).any(|at| {
            let is_letter = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphabetic);
            let (end, opens_word) = (at + length, !is_letter(at.wrapping_sub(1)));
            match length {
                _ if self.is_gram => true,
                // "pr" is in "prs", but not in "price" or "april".
                0..3 => opens_word && !is_letter(end + usize::from(text.get(end) == Some(&b's'))),
                3 => opens_word,
                _ => opens_word || !is_letter(end),
            }
        })
    }
}

/// Shares of the query, as single lines of a passage hold it.
#[derive(Default)]
pub struct LineSignals {
    /// The best line by itself. A long report's title would lift every passage under it.
    pub line: f32,
    /// The passage's own heading or the start of a line, as in `- **Kiln**: …`, as far as it
    /// says nothing but the query's words.
    pub label: f32,
    /// The best line, with the headings above it, of those that hold the kind of answer that is
    /// asked for.
    pub answer: f32,
    /// The best line holds a digit, as one that states a value mostly does.
    pub has_number: bool,
}

/// Spelt as the query's words are.
pub fn folded(text: &str) -> String {
    let mut folded = fold(text);
    folded.make_ascii_lowercase();
    folded
}

#[derive(Default)]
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
            let start = Finder::new(&start).into_owned();
            let weight = clause.worth() / total.max(f32::MIN_POSITIVE);
            Stem { word: term.word.clone(), start, weight, is_gram: term.is_gram }
        });
        Self(stems.collect())
    }

    /// Of a `folded` text, counted from 0.
    pub fn best_line(&self, text: &str) -> u32 {
        let weighed = (0..).zip(text.split('\n').map(|line| self.weigh(line)));
        weighed.fold((0, 0.0), |best, line| if line.1 > best.1 { line } else { best }).0
    }

    /// The whole lines around the best one that fit in `room` bytes.
    pub fn window<'a>(&self, text: &'a str, room: usize) -> &'a str {
        if text.len() <= room {
            return text;
        }
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let best = (self.best_line(&folded(text)) as usize).min(lines.len() - 1);
        let (mut first, mut last, mut size) = (best, best, lines[best].len());
        loop {
            let before = size;
            if let Some(next) = lines.get(last + 1).filter(|next| size + next.len() <= room) {
                (last, size) = (last + 1, size + next.len());
            }
            if first > 0 && size + lines[first - 1].len() <= room {
                (first, size) = (first - 1, size + lines[first - 1].len());
            }
            if size == before {
                let start: usize = lines[..first].iter().map(|line| line.len()).sum();
                return &text[start..start + size];
            }
        }
    }

    /// Both texts are `folded`.
    pub fn read(&self, heading: &str, text: &str, answer: Option<&Regex>) -> LineSignals {
        let above = self.weigh(heading);
        let wanted = self.0.iter().filter(|stem| stem.is_in(text));
        let wanted: Vec<_> = wanted.map(|stem| (stem, stem.is_in(heading))).collect();
        let own_heading = split_heading(heading).0.rsplit(HEADING_SEPARATOR).next();
        let label = own_heading.map_or(0.0, |heading| self.weigh_label(heading));
        let mut found = LineSignals { label, ..Default::default() };
        for line in text.split('\n').filter(|line| !line.starts_with('#')) {
            let line = without_list_marker(line);
            if line.is_empty() {
                continue;
            }
            let (mut own, mut weight) = (0.0, above);
            for (stem, is_above) in wanted.iter().filter(|(stem, _)| stem.is_in(line)) {
                own += stem.weight;
                weight += if *is_above { 0.0 } else { stem.weight };
            }
            if own > found.line {
                (found.line, found.has_number) = (own, line.bytes().any(|b| b.is_ascii_digit()));
            }
            if weight > found.answer && answer.is_some_and(|it| it.is_match(line.as_bytes())) {
                found.answer = weight;
            }
            if own > found.label {
                found.label = found.label.max(self.label_of(line));
            }
        }
        found
    }

    fn label_of(&self, line: &str) -> f32 {
        let start = clip(line.trim_start_matches(|c: char| !c.is_alphanumeric()), LONGEST_LABEL);
        LABEL_END.find(start.as_bytes()).map_or(0.0, |end| self.weigh_label(&start[..end.start()]))
    }

    fn weigh_label(&self, label: &str) -> f32 {
        let weight = self.weigh(label);
        if weight == 0.0 {
            return 0.0;
        }
        let words = label.split(|c: char| !c.is_alphanumeric());
        let (mut all, mut asked) = (0u16, 0u16);
        for word in words.filter(|word| !word.is_empty() && !is_stop_word(word)) {
            all += 1;
            asked += u16::from(self.0.iter().any(|stem| stem.is_in(word)));
        }
        weight * f32::from(asked) / f32::from(all.max(1))
    }

    /// For each text, the share of the query that only people say whom it does not ask about.
    /// Zeros unless the query names someone who speaks in one of them.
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
        self.0.iter().filter(|stem| stem.is_in(text)).map(|stem| stem.weight).sum()
    }
}

/// The number of an item is no answer to "how many".
fn without_list_marker(line: &str) -> &str {
    let line = line.trim_start();
    line.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(". ").unwrap_or(line)
}
