//! BM25 for every passage and every file of a corpus, term by term.

use std::ops::Range;

use anyhow::Result;
use parking_lot::Mutex;

use super::corpus::Corpus;
use super::postings::{self, Posting};
use super::query::{Query, QueryTerm};

const PASSAGE_K1: f32 = 0.8;
const PASSAGE_B: f32 = 0.5;
const FILE_K1: f32 = 1.5;
const FILE_B: f32 = 0.6;
/// How much an occurrence of a longer form counts beside one of the word itself.
const LONGER_FORM_WEIGHT: f32 = 0.25;
/// How much a word counts that was found only in another form.
const GUESS_WEIGHT: f32 = 0.7;
/// Queries up to this long are keywords, which people abbreviate; longer ones are sentences.
const KEYWORD_QUERY_TERMS: usize = 3;

/// A term or a phrase of the query.
pub struct Clause {
    pub idf: f32,
    pub file_idf: f32,
    pub is_term: bool,
    pub weight: f32,
    pub importance: f32,
    postings: Range<usize>,
}

impl Clause {
    /// Its part in the query, whether or not anything holds it.
    pub fn worth(&self) -> f32 {
        self.idf * self.importance
    }

    pub fn is_found(&self) -> bool {
        !self.postings.is_empty()
    }
}

#[derive(Clone, Copy, Default)]
pub struct FileScore {
    pub bm25: f32,
    /// How many of the clauses it holds.
    pub terms: u32,
    frequency: f32,
}

#[derive(Clone, Copy, Default)]
pub struct Held {
    /// A bit for each term.
    pub terms: u128,
    pub weight: f32,
    pub occurrences: f32,
}

/// Reused between searches: fresh pages would cost more than the scoring does.
#[derive(Default)]
pub struct Buffers {
    pub passages: Vec<f32>,
    pub files: Vec<FileScore>,
    postings: Vec<Posting>,
}

static SPARE_BUFFERS: Mutex<Vec<Buffers>> = Mutex::new(Vec::new());
const MOST_SPARE_BUFFERS: usize = 2;
const MOST_SPARE_POSTINGS: usize = 1 << 19;

#[derive(Default)]
pub struct Keywords {
    /// The query's terms first, in order.
    pub clauses: Vec<Clause>,
    pub scores: Buffers,
    /// By file number; empty if no file is ruled out.
    pub barred: Vec<bool>,
}

impl Drop for Keywords {
    fn drop(&mut self) {
        self.scores.postings.clear();
        self.scores.postings.shrink_to(MOST_SPARE_POSTINGS);
        let mut spare = SPARE_BUFFERS.lock();
        if spare.len() < MOST_SPARE_BUFFERS {
            spare.push(std::mem::take(&mut self.scores));
        }
    }
}

impl Keywords {
    pub fn score(
        corpus: &Corpus,
        query: &Query,
        importance: impl Fn(usize) -> f32,
        forgive_typos: bool,
    ) -> Result<Self> {
        let mut scores = SPARE_BUFFERS.lock().pop().unwrap_or_default();
        scores.passages.clear();
        scores.passages.resize(corpus.numbers, 0.0);
        scores.files.clear();
        scores.files.resize(corpus.file_lengths.len(), FileScore::default());
        let mut keywords = Self { scores, clauses: Vec::new(), barred: Vec::new() };

        for (index, term) in query.terms.iter().enumerate() {
            let is_quoted = query.phrases.iter().flatten().any(|quoted| *quoted == term.term);
            let may_vary = !term.is_gram && !is_quoted;
            keywords.add_term(
                corpus,
                term,
                importance(index),
                may_vary,
                query.terms.len() <= KEYWORD_QUERY_TERMS,
                forgive_typos,
            )?;
        }
        for (index, phrase) in query.phrases.iter().chain(&query.compounds).enumerate() {
            let start = keywords.scores.postings.len();
            postings::phrase(corpus, phrase, &mut keywords.scores.postings)?;
            let count = keywords.scores.postings.len() - start;
            // A phrase that no file holds falls back on its words, unless it is all there is.
            if index < query.phrases.len() && (count > 0 || !query.has_loose_words) {
                keywords.bar(start, false);
            }
            if count > 0 {
                keywords.add_clause(corpus, start, count, 1.0, 1.0, false);
            }
        }
        for phrase in &query.exclusions {
            let start = keywords.scores.postings.len();
            postings::phrase(corpus, phrase, &mut keywords.scores.postings)?;
            keywords.bar(start, true);
        }
        Ok(keywords)
    }

    fn add_term(
        &mut self,
        corpus: &Corpus,
        term: &QueryTerm,
        importance: f32,
        may_vary: bool,
        is_keyword: bool,
        forgive_typos: bool,
    ) -> Result<()> {
        let found = &mut self.scores.postings;
        let start = found.len();
        postings::exact(corpus, &term.term, found)?;
        let exact = found.len() - start;
        let is_abbreviation = term.word.len() >= 3 && (is_keyword || exact == 0);
        if term.is_prefix || (may_vary && is_abbreviation) {
            postings::longer_forms(corpus, term, found)?;
        }
        let is_spelt = term.word.len() >= 5 && term.word.bytes().all(|b| b.is_ascii_lowercase());
        if found.len() == start && may_vary && forgive_typos && is_spelt {
            postings::misspellings(corpus, term, found)?;
        }
        let is_guess = exact == 0 && !term.is_prefix;
        if found.len() > start + exact {
            if exact > 0 && !term.is_prefix {
                found[start + exact..]
                    .iter_mut()
                    .for_each(|posting| posting.frequency *= LONGER_FORM_WEIGHT);
            }
            postings::combine(found, start);
        }
        let count = if is_guess || term.is_prefix { found.len() - start } else { exact };
        self.add_clause(
            corpus,
            start,
            count,
            if is_guess { GUESS_WEIGHT } else { 1.0 },
            importance,
            true,
        );
        Ok(())
    }

    /// Scores the postings from `start` on, for a clause that `count` passages hold.
    fn add_clause(
        &mut self,
        corpus: &Corpus,
        start: usize,
        count: usize,
        weight: f32,
        importance: f32,
        is_term: bool,
    ) {
        let weight = weight * importance;

        let Buffers { passages, files, postings } = &mut self.scores;
        let idf = inverse_frequency(count, corpus.units);
        let per_term =
            PASSAGE_K1 * PASSAGE_B * corpus.units as f32 / corpus.total_length.max(1) as f32;
        let mut holders = Vec::new();
        for posting in &postings[start..] {
            let damping = PASSAGE_K1 * (1.0 - PASSAGE_B) + per_term * posting.length;
            passages[posting.unit as usize] +=
                weight * idf * posting.frequency / (posting.frequency + damping);
            let file = &mut files[posting.file as usize];
            if file.frequency == 0.0 {
                holders.push(posting.file as usize);
            }
            file.frequency += posting.frequency;
        }
        let file_idf = inverse_frequency(holders.len().min(count), corpus.files);
        let per_term = FILE_K1 * FILE_B * corpus.files as f32 / corpus.total_length.max(1) as f32;
        for holder in holders {
            let file = &mut files[holder];
            let damping = FILE_K1 * (1.0 - FILE_B) + per_term * corpus.file_lengths[holder] as f32;
            let frequency = std::mem::take(&mut file.frequency);
            file.bm25 += weight * file_idf * frequency / (frequency + damping);
            file.terms += 1;
        }
        self.clauses.push(Clause {
            idf,
            file_idf,
            is_term,
            weight,
            importance,
            postings: start..postings.len(),
        });
    }

    /// Rules out the files that hold the postings from `start` on, or those that do not.
    fn bar(&mut self, start: usize, holders: bool) {
        let mut holds = vec![false; self.scores.files.len()];
        self.scores.postings[start..]
            .iter()
            .for_each(|posting| holds[posting.file as usize] = true);
        self.barred.resize(holds.len(), false);
        self.barred.iter_mut().zip(holds).for_each(|(barred, holds)| *barred |= holds == holders);
    }

    /// For choosing candidates: a file with every term must be among them.
    pub fn file_score(&self, file: &FileScore) -> f32 {
        if file.terms as usize == self.clauses.len() { 2.0 * file.bm25 } else { file.bm25 }
    }

    /// What each of `units`, which ascend, holds of the query's terms.
    pub fn held(&self, units: &[u32]) -> Vec<Held> {
        let mut held = vec![Held::default(); units.len()];
        for (bit, clause) in self.clauses.iter().filter(|clause| clause.is_term).enumerate() {
            let mut postings = &self.scores.postings[clause.postings.clone()];
            for (held, &unit) in held.iter_mut().zip(units) {
                postings = &postings[postings.partition_point(|posting| posting.unit < unit)..];
                if let Some(posting) = postings.first().filter(|posting| posting.unit == unit) {
                    held.terms |= u128::from(posting.frequency >= 1.0) << bit;
                    held.weight += clause.weight * clause.idf * posting.frequency.min(1.0);
                    held.occurrences += posting.frequency;
                }
            }
        }
        held
    }
}

/// A word that nothing holds counts like the rarest one that something does.
fn inverse_frequency(holders: usize, total: usize) -> f32 {
    let holders = holders.max(1);
    (1.0 + (total.saturating_sub(holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln()
}
