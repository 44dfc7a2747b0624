//! BM25 for every passage and every file of a corpus, term by term.

use std::ops::Range;

use anyhow::Result;
use parking_lot::Mutex;

use super::common_terms::{holders_if_common, postings_at};
use super::corpus::{Corpus, UnitRef};
use super::other_forms;
use super::postings::{self, Posting, count_before};
use super::query::{Query, QueryTerm};
use crate::analyzer::part_term;
use crate::analyzer::stemming::Languages;

const PASSAGE_K1: f32 = 0.8;
const PASSAGE_B: f32 = 0.5;
const FILE_K1: f32 = 1.5;
const FILE_B: f32 = 0.6;
/// How much an occurrence in a longer form or an identifier counts beside one of the word itself.
const LONGER_FORM_WEIGHT: f32 = 0.25;
/// How much a word counts that was found only in another form.
const GUESS_WEIGHT: f32 = 0.7;

/// A term or a phrase of the query.
pub struct Clause {
    pub idf: f32,
    pub file_idf: f32,
    pub is_term: bool,
    pub weight: f32,
    pub importance: f32,
    /// The term of its stem in another language, where that finds more than its own term.
    pub stem: Option<String>,
    postings: Range<usize>,
    /// The terms to look up for a common word. It has no postings, and no part in files' scores.
    common_forms: Vec<String>,
}

impl Clause {
    /// Its part in the query, whether or not anything holds it.
    pub fn worth(&self) -> f32 {
        self.idf * self.importance
    }

    pub fn is_found(&self) -> bool {
        self.is_scored() || self.is_common()
    }

    pub fn is_scored(&self) -> bool {
        !self.postings.is_empty()
    }

    pub fn is_common(&self) -> bool {
        !self.common_forms.is_empty()
    }
}

/// What a unit holds of the query's terms.
#[derive(Clone, Copy, Default)]
pub struct Held {
    /// BM25, with the common terms.
    pub score: f32,
    /// A bit for each term.
    pub terms: u128,
    pub weight: f32,
    pub occurrences: f32,
}

/// Reused between searches: fresh pages would cost more than the scoring does.
#[derive(Default)]
pub struct Buffers {
    pub passages: Vec<f32>,
    pub files: Vec<f32>,
    /// How many of the clauses each file holds.
    pub file_terms: Vec<u32>,
    /// Of the clause being scored; otherwise zeros.
    file_frequencies: Vec<f32>,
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
        skip_common: bool,
    ) -> Result<Self> {
        let mut scores = SPARE_BUFFERS.lock().pop().unwrap_or_default();
        zero(&mut scores.passages, corpus.numbers);
        zero(&mut scores.files, corpus.file_lengths.len());
        zero(&mut scores.file_terms, corpus.file_lengths.len());
        zero(&mut scores.file_frequencies, corpus.file_lengths.len());
        let mut keywords = Self { scores, clauses: Vec::new(), barred: Vec::new() };

        let languages = other_forms::stemmed_languages(corpus);
        for (index, term) in query.terms.iter().enumerate() {
            let importance = importance(index);
            if skip_common
                && !term.is_prefix
                && let Some(holders) = holders_if_common(corpus, &term.term)?
            {
                keywords.add_common_term(corpus, term, holders, importance, languages);
            } else {
                keywords.add_term(corpus, query, term, importance, languages, forgive_typos)?;
            }
        }
        for (index, phrase) in query.phrases.iter().chain(&query.compounds).enumerate() {
            let start = keywords.scores.postings.len();
            other_forms::phrase(corpus, phrase, languages, &mut keywords.scores.postings)?;
            let count = keywords.scores.postings.len() - start;
            // A phrase that no file holds falls back on its words, unless it is all there is.
            if index < query.phrases.len() && (count > 0 || !query.has_loose_words) {
                keywords.bar(corpus, start, false);
            }
            if count > 0 {
                keywords.add_clause(corpus, start, count, 1.0, 1.0, false);
            }
        }
        for phrase in &query.exclusions {
            let start = keywords.scores.postings.len();
            other_forms::phrase(corpus, phrase, languages, &mut keywords.scores.postings)?;
            keywords.bar(corpus, start, true);
        }
        Ok(keywords)
    }

    fn add_common_term(
        &mut self,
        corpus: &Corpus,
        term: &QueryTerm,
        holders: usize,
        importance: f32,
        languages: Languages,
    ) {
        let mut common_forms = other_forms::stems_of(term, languages);
        common_forms.push(term.term.clone());
        self.clauses.push(Clause {
            idf: inverse_frequency(holders, corpus.units),
            file_idf: 0.0,
            is_term: true,
            weight: importance,
            importance,
            stem: None,
            postings: 0..0,
            common_forms,
        });
    }

    fn add_term(
        &mut self,
        corpus: &Corpus,
        query: &Query,
        term: &QueryTerm,
        importance: f32,
        languages: Languages,
        forgive_typos: bool,
    ) -> Result<()> {
        let found = &mut self.scores.postings;
        let start = found.len();
        let may_vary = query.may_vary(term);
        postings::exact(corpus, &term.term, found)?;
        let stems = other_forms::stems_of(term, languages);
        let stem = other_forms::same_stems(corpus, &stems, found, start)?;
        let exact = found.len() - start;
        let is_abbreviation = term.word.len() >= 3 && (query.is_keywords() || exact == 0);
        if term.is_prefix || (may_vary && is_abbreviation) {
            postings::longer_forms(corpus, term, found)?;
        }
        if may_vary {
            postings::exact(corpus, &part_term(&term.term), found)?;
            other_forms::longer_stems(corpus, &stems, found, start + exact)?;
        }
        let is_spelt = term.word.len() >= 5 && term.word.bytes().all(|b| b.is_ascii_lowercase());
        if found.len() == start && may_vary && forgive_typos && is_spelt {
            postings::misspellings(corpus, term, found)?;
        }
        if found.len() == start && may_vary && forgive_typos {
            other_forms::misspelt_stems(corpus, &stems, found)?;
        }
        let is_guess = exact == 0 && !term.is_prefix;
        if found.len() > start + exact {
            if exact > 0 && !term.is_prefix {
                found[start + exact..]
                    .iter_mut()
                    .for_each(|posting| posting.frequency *= LONGER_FORM_WEIGHT);
            }
            postings::combine(found, start..start + exact);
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
        self.clauses.last_mut().expect("just added").stem = stem;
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
        let Buffers { passages, files, file_terms, file_frequencies, postings } = &mut self.scores;
        let idf = inverse_frequency(count, corpus.units);
        let saturation = passage_saturation(corpus);
        for (part, postings) in postings::by_part(corpus, &postings[start..]) {
            let (base, owners) = (part.base, &part.segment.owners[..]);
            let lengths = &part.segment.words.columns.lengths[..owners.len()];
            let passages = &mut passages[base as usize..][..owners.len()];
            let file_frequencies = &mut file_frequencies[part.file_base as usize..];
            for &Posting { unit, frequency } in postings {
                let doc = (unit - base) as usize;
                passages[doc] += weight * idf * saturation(frequency, lengths[doc]);
                file_frequencies[owners[doc] as usize] += frequency;
            }
        }
        // Over all files: in vector registers that is faster than keeping a list of the holders.
        let holders = file_frequencies.iter().map(|&found| u32::from(found > 0.0)).sum::<u32>();
        let file_idf = inverse_frequency(count.min(holders as usize), corpus.files);
        let per_term = FILE_K1 * FILE_B * corpus.files as f32 / corpus.total_length.max(1) as f32;
        let facts = file_frequencies.iter_mut().map(std::mem::take).zip(&corpus.file_lengths);
        for ((score, terms), (frequency, &length)) in files.iter_mut().zip(file_terms).zip(facts) {
            let damping = FILE_K1 * (1.0 - FILE_B) + per_term * length as i32 as f32;
            *score += weight * file_idf * frequency / (frequency + damping);
            *terms += u32::from(frequency > 0.0);
        }
        self.clauses.push(Clause {
            idf,
            file_idf,
            is_term,
            weight,
            importance,
            stem: None,
            postings: start..postings.len(),
            common_forms: Vec::new(),
        });
    }

    /// Rules out the files that hold the postings from `start` on, or those that do not.
    fn bar(&mut self, corpus: &Corpus, start: usize, holders: bool) {
        let mut holds = vec![false; self.scores.files.len()];
        for (part, postings) in postings::by_part(corpus, &self.scores.postings[start..]) {
            for posting in postings {
                holds[UnitRef { part, doc: posting.unit - part.base }.file_number() as usize] =
                    true;
            }
        }
        self.barred.resize(holds.len(), false);
        self.barred.iter_mut().zip(holds).for_each(|(barred, holds)| *barred |= holds == holders);
    }

    pub fn postings_of_rarest_term(&self) -> &[Posting] {
        let terms = self.clauses.iter().filter(|clause| clause.is_term && !clause.is_common());
        let rarest = terms.min_by_key(|clause| clause.postings.len());
        rarest.map_or(&[], |clause| &self.scores.postings[clause.postings.clone()])
    }

    /// By file number, for choosing candidates: a file with every term must be among them.
    pub fn file_ranks(&self) -> Vec<f32> {
        let every_term = self.clauses.iter().filter(|clause| !clause.is_common()).count() as u32;
        let files = self.scores.files.iter().zip(&self.scores.file_terms);
        files.map(|(&bm25, &terms)| if terms == every_term { 2.0 * bm25 } else { bm25 }).collect()
    }

    /// The most that the common terms, and that the others, can give a passage.
    pub fn worths(&self) -> (f32, f32) {
        let sum = |is_common: bool| {
            self.clauses.iter().filter(|c| c.is_common() == is_common).map(Clause::worth).sum()
        };
        (sum(true), sum(false))
    }

    /// For each of `places`, which ascend.
    pub fn held(&self, corpus: &Corpus, places: &[UnitRef]) -> Result<Vec<Held>> {
        let score = |place: &UnitRef| self.scores.passages[place.number() as usize];
        let mut held =
            Vec::from_iter(places.iter().map(|at| Held { score: score(at), ..Default::default() }));
        let saturation = passage_saturation(corpus);
        for (bit, clause) in self.clauses.iter().filter(|clause| clause.is_term).enumerate() {
            let looked_up;
            let mut postings = if clause.is_common() {
                looked_up = postings_at(&clause.common_forms, places)?;
                &looked_up
            } else {
                &self.scores.postings[clause.postings.clone()]
            };
            for (held, place) in held.iter_mut().zip(places) {
                let unit = place.number();
                postings = &postings[count_before(postings, unit)..];
                if let Some(posting) = postings.first().filter(|posting| posting.unit == unit) {
                    let worth = clause.weight * clause.idf;
                    held.terms |= u128::from(posting.frequency >= 1.0) << bit;
                    held.weight += worth * posting.frequency.min(1.0);
                    held.occurrences += posting.frequency;
                    if clause.is_common() {
                        held.score += worth * saturation(posting.frequency, place.length());
                    }
                }
            }
        }
        Ok(held)
    }
}

/// BM25's part that depends on a term's frequency and a passage's length.
fn passage_saturation(corpus: &Corpus) -> impl Fn(f32, u16) -> f32 + use<> {
    let per_term = PASSAGE_K1 * PASSAGE_B * corpus.units as f32 / corpus.total_length.max(1) as f32;
    move |frequency, length| {
        frequency / (frequency + (PASSAGE_K1 * (1.0 - PASSAGE_B) + per_term * f32::from(length)))
    }
}

fn zero<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) {
    buffer.clear();
    buffer.resize(length, T::default());
}

/// A word that nothing holds counts like the rarest one that something does.
fn inverse_frequency(holders: usize, total: usize) -> f32 {
    let holders = holders.max(1);
    (1.0 + (total.saturating_sub(holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln()
}
