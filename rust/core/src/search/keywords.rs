//! BM25 for every passage and every file of a corpus, term by term.

use anyhow::Result;
use parking_lot::Mutex;

use super::clause::{Clause, Lookup, inverse_frequency};
use super::common_terms::postings_at;
use super::corpus::{Barred, Corpus, UnitRef};
use super::postings::{self, Posting, count_before};
use super::query::Query;
use super::{other_forms, threads};
use crate::text::markdown::Kind;

const PASSAGE_K1: f32 = 0.8;
const PASSAGE_B: f32 = 0.5;
const FILE_K1: f32 = 1.5;
const FILE_B: f32 = 0.6;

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
    pub files: FileScores,
    /// Empty, for the clauses to take.
    postings: Vec<Vec<Posting>>,
}

/// By file number.
#[derive(Default)]
pub struct FileScores {
    pub bm25: Vec<f32>,
    /// How many of the clauses each file holds.
    pub terms: Vec<u32>,
    /// Of the clause being scored; otherwise zeros.
    frequencies: Vec<f32>,
    holders: Vec<u32>,
}

static SPARE_BUFFERS: Mutex<Vec<Buffers>> = Mutex::new(Vec::new());
const MOST_SPARE_BUFFERS: usize = 2;
const MOST_SPARE_LISTS: usize = 8;
const MOST_SPARE_POSTINGS: usize = 1 << 16;

#[derive(Default)]
pub struct Keywords {
    /// The query's terms first, in order.
    pub clauses: Vec<Clause>,
    pub scores: Buffers,
    pub barred: Barred,
}

impl Drop for Keywords {
    fn drop(&mut self) {
        let room = MOST_SPARE_LISTS - self.scores.postings.len();
        for Clause { mut postings, .. } in self.clauses.drain(..).take(room) {
            postings.clear();
            postings.shrink_to(MOST_SPARE_POSTINGS);
            self.scores.postings.push(postings);
        }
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
        importance: impl Fn(usize) -> f32 + Sync,
        forgive_typos: bool,
        skip_common: bool,
    ) -> Result<Self> {
        let mut scores = SPARE_BUFFERS.lock().pop().unwrap_or_default();
        let languages = other_forms::stemmed_languages(corpus);
        let lookup = Lookup { corpus, query, languages, forgive_typos, skip_common };
        let lists = std::iter::repeat_with(|| scores.postings.pop().unwrap_or_default());
        let terms = (0..query.terms.len()).zip(lists).collect();
        let clauses = threads::each(terms, |(index, list)| {
            lookup.clause(&query.terms[index], importance(index), list)
        });
        let clauses = clauses.into_iter().collect::<Result<_>>()?;
        let mut keywords = Self { scores, clauses, barred: Barred::default() };
        for (index, phrase) in query.phrases.iter().chain(&query.compounds).enumerate() {
            let found = other_forms::phrase(corpus, phrase, languages)?;
            // A phrase that no file holds falls back on its words, unless it is all there is.
            if index < query.phrases.len() && (!found.is_empty() || !query.has_loose_words) {
                keywords.require(corpus, &found);
            }
            if !found.is_empty() {
                keywords.clauses.push(Clause::of_phrase(corpus, found));
            }
        }
        for phrase in &query.exclusions {
            keywords.exclude(corpus, &other_forms::phrase(corpus, phrase, languages)?);
        }
        let Self { clauses, scores: Buffers { passages, files, .. }, .. } = &mut keywords;
        let ((), file_idfs) = threads::both(
            || score_passages(corpus, clauses, passages),
            || files.score(corpus, clauses),
        );
        clauses.iter_mut().zip(file_idfs).for_each(|(clause, idf)| clause.file_idf = idf);
        Ok(keywords)
    }

    /// Rules out the files that have none of `postings`.
    fn require(&mut self, corpus: &Corpus, postings: &[Posting]) {
        let mut holds = vec![false; corpus.file_lengths.len()];
        places_of(corpus, postings).for_each(|place| holds[place.file_number() as usize] = true);
        self.barred.files.resize(holds.len(), false);
        self.barred.files.iter_mut().zip(holds).for_each(|(barred, holds)| *barred |= !holds);
    }

    /// Rules out the passages of `postings`. A name, a tag or a header speaks for its whole file.
    fn exclude(&mut self, corpus: &Corpus, postings: &[Posting]) {
        self.barred.files.resize(corpus.file_lengths.len(), false);
        for place in places_of(corpus, postings) {
            match place.unit().kind {
                Kind::Label | Kind::Frontmatter => {
                    self.barred.files[place.file_number() as usize] = true;
                }
                _ => self.barred.units.push(place.number()),
            }
        }
        self.barred.units.sort_unstable();
    }

    pub fn postings_of_rarest_term(&self) -> &[Posting] {
        let terms = self.clauses.iter().filter(|clause| clause.is_term && !clause.is_common());
        let rarest = terms.min_by_key(|clause| clause.postings.len());
        rarest.map_or(&[], |clause| &clause.postings)
    }

    /// By file number, for choosing candidates: a file with every term must be among them.
    pub fn file_ranks(&self) -> Vec<f32> {
        let every_term = self.clauses.iter().filter(|clause| !clause.is_common()).count() as u32;
        let files = self.scores.files.bm25.iter().zip(&self.scores.files.terms);
        files.map(|(&bm25, &terms)| if terms == every_term { 2.0 * bm25 } else { bm25 }).collect()
    }

    /// The most that the common terms, and that the others, can give a passage.
    pub fn worths(&self) -> (f32, f32) {
        let sum = |is_common: bool| {
            self.clauses.iter().filter(|c| c.is_common() == is_common).map(Clause::worth).sum()
        };
        (sum(true), sum(false))
    }

    /// Of the terms whose bits are set.
    pub fn weight_of(&self, terms: u128) -> f32 {
        let numbered = self.clauses.iter().filter(|clause| clause.is_term).enumerate();
        numbered.filter(|(bit, _)| terms >> bit & 1 == 1).map(|(_, c)| c.weight * c.idf).sum()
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
                &looked_up[..]
            } else {
                &clause.postings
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

fn places_of<'a>(corpus: &'a Corpus, postings: &'a [Posting]) -> impl Iterator<Item = UnitRef<'a>> {
    postings::by_part(corpus, postings).flat_map(|(part, postings)| {
        postings.iter().map(move |posting| UnitRef { part, doc: posting.unit - part.base })
    })
}

/// Segment by segment, so that the scores being added to stay in the processor's cache.
fn score_passages(corpus: &Corpus, clauses: &[Clause], scores: &mut Vec<f32>) {
    scores.resize(corpus.numbers, 0.0);
    let mut rest = &mut scores[..];
    let shares = corpus.parts.iter().map(|part| {
        (part, rest.split_off_mut(..part.segment.owners.len()).expect("a number for each"))
    });
    let saturation = passage_saturation(corpus);
    threads::each(shares.collect(), |(part, scores)| {
        scores.fill(0.0);
        let lengths = &part.segment.words.columns.lengths[..scores.len()];
        for clause in clauses {
            let worth = clause.weight * clause.idf;
            for &Posting { unit, frequency } in postings::of_part(part, &clause.postings) {
                let doc = (unit - part.base) as usize;
                scores[doc] += worth * saturation(frequency, lengths[doc]);
            }
        }
    });
}

impl FileScores {
    /// Returns each clause's inverse frequency among files.
    fn score(&mut self, corpus: &Corpus, clauses: &[Clause]) -> Vec<f32> {
        zero(&mut self.bm25, corpus.file_lengths.len());
        zero(&mut self.terms, corpus.file_lengths.len());
        self.frequencies.resize(corpus.file_lengths.len(), 0.0);
        self.holders.resize(corpus.file_lengths.len() + 1, 0);
        let add = |clause: &Clause| if clause.is_common() { 0.0 } else { self.add(corpus, clause) };
        clauses.iter().map(add).collect()
    }

    fn add(&mut self, corpus: &Corpus, clause: &Clause) -> f32 {
        let Self { bm25, terms, frequencies, holders } = self;
        let mut count = 0;
        for (part, postings) in postings::by_part(corpus, &clause.postings) {
            let (base, owners) = (part.base, &part.segment.owners[..]);
            for &Posting { unit, frequency } in postings {
                // Without a branch, since where the next file starts cannot be predicted.
                holders[count] = part.file_base + owners[(unit - base) as usize];
                let sum = &mut frequencies[holders[count] as usize];
                count += usize::from(*sum == 0.0);
                *sum += frequency;
            }
        }
        let idf = inverse_frequency(clause.holders.min(count), corpus.files);
        let per_term = FILE_K1 * FILE_B * corpus.files as f32 / corpus.total_length.max(1) as f32;
        let worth = clause.weight * idf;
        for file in holders[..count].iter().map(|&file| file as usize) {
            let frequency = std::mem::take(&mut frequencies[file]);
            let damping = FILE_K1 * (1.0 - FILE_B) + per_term * corpus.file_lengths[file] as f32;
            bm25[file] += worth * frequency / (frequency + damping);
            terms[file] += 1;
        }
        idf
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
