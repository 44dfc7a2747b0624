//! Finds candidates and measures their signals. How the signals are weighed is Python's business.

pub mod candidates;
mod clause;
mod common_terms;
pub mod corpus;
mod exact_names;
mod keywords;
pub mod likeness;
mod lines;
pub mod matches;
pub mod meaning;
mod nearest;
mod other_forms;
mod postings;
mod proximity;
pub mod query;
pub mod relative;
mod signals;
mod threads;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use regex::bytes::Regex;

use crate::index::Shard;
use crate::text::dates::Day;
use crate::text::markdown::Kind;
use crate::text::markdown::turns::Voice;
use candidates::Candidates;
use corpus::{Best, Corpus, Filter, Gate, Part, UnitRef};
use keywords::Keywords;
use meaning::{Meaning, Reading};
use query::Query;

/// How many candidates each route supplies.
#[derive(Clone, Copy)]
pub struct Quotas {
    pub passages: usize,
    pub files: usize,
    pub vectors: usize,
}

pub struct Plan<'a> {
    pub query: &'a Query,
    pub filter: Filter,
    pub quotas: Quotas,
    pub reading: Option<Reading<'a>>,
    /// Days that the query is about. They get candidates of their own, so a boost has something
    /// to lift.
    pub periods: Vec<(Day, Day)>,
    /// What a line that answers will hold, such as a number.
    pub answer: Option<&'a Regex>,
    pub forgive_typos: bool,
    pub exact_vectors: bool,
}

/// A Chinese word of two characters is three terms, and must not outweigh a name in Latin letters.
const GRAM_SHARE: f32 = 1.0 / 3.0;
/// Finding a unit by its id takes as long as reading this many scores in a row.
const LOCATING_COST: usize = 30;
/// As a share of the BM25 that the query could score.
const GOOD_MATCH: f32 = 0.3;
/// For the passages that ranking will favour: those of a named period, the user's own words, and
/// what the agent itself recorded.
const EXTRA_QUOTAS: Quotas = Quotas { passages: 20, files: 5, vectors: 10 };

pub fn search(shards: &[&Shard], plan: &Plan) -> Result<Candidates> {
    // Recursive, so that searches that lock shards in different orders cannot block each other
    // behind waiting writers.
    let states: Vec<_> = shards.iter().map(|shard| shard.state.read_recursive()).collect();
    let corpus = Corpus::new(&states.iter().map(|guard| &**guard).collect::<Vec<_>>());
    let candidates = threads::run(corpus.units, || match search_corpus(&corpus, plan, true)? {
        Some(candidates) => Ok(candidates),
        None => search_corpus(&corpus, plan, false).map(|found| found.expect("none was skipped")),
    })?;
    corpus.parts.iter().try_for_each(|part| part.segment.verify())?;
    Ok(candidates)
}

/// None if skipping the common terms may have missed a passage that has only those.
fn search_corpus(corpus: &Corpus, plan: &Plan, skip_common: bool) -> Result<Option<Candidates>> {
    let reading = plan.reading.as_ref();
    let importance = |term: usize| {
        let share = if plan.query.terms[term].is_gram { GRAM_SHARE } else { 1.0 };
        share * reading.map_or(1.0, |r| r.table.importance(&r.words[term]))
    };
    let keywords =
        Keywords::score(corpus, plan.query, importance, plan.forgive_typos, skip_common)?;
    let meaning =
        reading.map(|reading| Meaning::new(reading, &plan.query.terms, &keywords.clauses));
    let search = Search { plan, corpus, keywords: &keywords, meaning };

    let Some(mut places) = search.gather(&plan.filter, plan.quotas)? else { return Ok(None) };
    let by_words = usize::from(plan.quotas.passages > 0);
    let extra = Quotas {
        passages: by_words * EXTRA_QUOTAS.passages,
        files: by_words * EXTRA_QUOTAS.files,
        vectors: EXTRA_QUOTAS.vectors.min(plan.quotas.vectors),
    };
    let mut favoured = Vec::new();
    // An assistant's long replies can take every place from the messages that they answer.
    let replies = places.iter().filter(|place| place.unit().voice == Voice::Assistant).count();
    if 2 * replies > places.len() {
        favoured.push(Filter { without_replies: true, ..plan.filter.clone() });
    }
    let reference = places.iter().filter(|at| plan.filter.is_reference(at.part.shard, at.file()));
    if 2 * reference.count() > places.len() {
        favoured.push(Filter { without_reference: true, ..plan.filter.clone() });
    }
    if !plan.periods.is_empty() {
        favoured.push(Filter { periods: plan.periods.clone(), ..plan.filter.clone() });
    }
    for filter in &favoured {
        let Some(more) = search.gather(filter, extra)? else { return Ok(None) };
        places.extend(more);
    }
    let named = if by_words > 0 { search.exactly_named() } else { Vec::new() };
    places.extend(named.iter().map(|&(place, _)| place));
    let gate = Gate::new(&plan.filter, &keywords.barred);
    let headers = places.iter().filter(|place| place.unit().kind == Kind::Frontmatter);
    let stand_ins: Vec<_> = headers
        .filter_map(|&header| Some((header, search.passage_to_show(header, &gate)?)))
        .collect();
    places.extend(stand_ins.iter().map(|&(_, text)| text));
    places.sort_unstable_by_key(|place| place.number());
    places.dedup_by_key(|place| place.number());
    if places.is_empty() {
        return Ok(Some(Candidates::default()));
    }
    Candidates::new(&places, &named, &stand_ins, &search).map(Some)
}

struct Search<'a> {
    plan: &'a Plan<'a>,
    corpus: &'a Corpus<'a>,
    keywords: &'a Keywords,
    meaning: Option<Meaning<'a>>,
}

impl<'a> Search<'a> {
    fn gather(&self, filter: &Filter, quotas: Quotas) -> Result<Option<Vec<UnitRef<'a>>>> {
        let gate = Gate::new(filter, &self.keywords.barred);
        let (mut places, least) = self.by_keywords(&gate, quotas);
        let (skipped, scored) = self.keywords.worths();
        if quotas.passages > 0 && least < skipped {
            return Ok(None);
        }
        // With so many good matches, a passage that only its vector finds could not get near the
        // top. Not looking for it saves the slowest step in a large corpus.
        let is_crowded = least > 0.0 && least >= GOOD_MATCH * scored;
        if let Some(Meaning { table, vector, .. }) = &self.meaning
            && quotas.vectors > 0
            && !is_crowded
        {
            let exact = self.plan.exact_vectors;
            places.extend(
                nearest::nearest(self.corpus, &table.model, vector, quotas.vectors, &gate, exact)?
                    .finish(),
            );
        }
        Ok(Some(places))
    }

    /// The best passages, and the best passage of each of the best files, so that one long file
    /// cannot take every place. With the least score of the former, or 0 if there are too few.
    fn by_keywords(&self, gate: &Gate, quotas: Quotas) -> (Vec<UnitRef<'a>>, f32) {
        if quotas.passages == 0 {
            return (Vec::new(), 0.0);
        }
        let (mut places, of_files) = threads::both(
            || self.best_passages(gate, quotas.passages),
            || self.best_files(gate, quotas.files),
        );
        let scores = places.iter().map(|at| self.keywords.scores.passages[at.number() as usize]);
        let least = scores.reduce(f32::min).filter(|_| places.len() == quotas.passages);
        places.extend(of_files);
        (places, least.unwrap_or(0.0))
    }

    fn best_passages(&self, gate: &Gate, count: usize) -> Vec<UnitRef<'a>> {
        let mut passages = Best::new(count, f32::MIN_POSITIVE);
        for part in &self.corpus.parts {
            let scores = &self.keywords.scores.passages[part.base as usize..];
            passages.offer_each(&scores[..part.segment.owners.len()], gate, |doc| {
                Some(UnitRef { part, doc })
            });
        }
        passages.finish().collect()
    }

    fn best_files(&self, gate: &Gate, count: usize) -> Vec<UnitRef<'a>> {
        let ranks = self.keywords.file_ranks();
        // Finding a file's best passage is slow, so where no file can be refused, do it only for
        // those that will be among the best.
        let floor = if gate.is_open { nth_best(&ranks, count) } else { f32::MIN_POSITIVE };
        let mut files = Best::new(count, floor);
        for shard in self.corpus.parts.chunk_by(|a, b| a.shard == b.shard) {
            let ranks = &ranks[shard[0].file_base as usize..][..shard[0].state.files.len()];
            files.offer_each(ranks, gate, |slot| self.best_passage(shard, slot, gate));
        }
        files.finish().collect()
    }

    fn best_passage(&self, shard: &'a [Part<'a>], slot: u32, gate: &Gate) -> Option<UnitRef<'a>> {
        let state = shard[0].state;
        if !gate.is_open && !gate.may_admit(shard[0].shard, state.file(slot)) {
            return None;
        }
        let units = state.file(slot).units.iter().filter_map(|unit| state.locate(unit.id));
        let places = units.map(|(segment, doc)| UnitRef { part: &shard[segment], doc: doc as u32 });
        let mut places = places.filter(|&place| gate.admits(place));
        let score = |place: &UnitRef| self.keywords.scores.passages[place.number() as usize];
        // Of equals the first, so that a file that matched only by name shows its start.
        let order = |a: &UnitRef, b: &UnitRef| {
            score(a).total_cmp(&score(b)).then(b.index_in_file().cmp(&a.index_in_file()))
        };
        if state.file(slot).units.len() * LOCATING_COST < state.units {
            return places.max_by(order);
        }
        let mut best = None;
        for part in shard {
            let scores = &self.keywords.scores.passages[part.base as usize..];
            for ((doc, &score), &owner) in (0..).zip(scores).zip(&part.segment.owners) {
                let place = UnitRef { part, doc };
                if (score > 0.0) & (owner == slot)
                    && best.is_none_or(|best| order(&place, &best).is_gt())
                    && gate.admits(place)
                {
                    best = Some(place);
                }
            }
        }
        best.or_else(|| places.next())
    }
}

/// Of those above zero; the least positive float if there are fewer.
fn nth_best(scores: &[f32], count: usize) -> f32 {
    // Floats that are not negative order as their bits do.
    let mut least = f32::MIN_POSITIVE.to_bits();
    let mut top = BinaryHeap::from(vec![Reverse(least); count.max(1)]);
    for score in scores.iter().map(|score| score.to_bits()) {
        if score > least {
            top.push(Reverse(score));
            top.pop();
            least = top.peek().map_or(least, |last| last.0);
        }
    }
    f32::from_bits(least)
}
