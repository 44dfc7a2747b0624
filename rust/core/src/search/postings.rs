//! Reads which live units hold a term, a longer or misspelt form of it, or a phrase.

use std::ops::Range;

use anyhow::Result;
use tantivy::postings::{Postings, SegmentPostings, TermInfo};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocSet, TERMINATED};

use super::corpus::{Corpus, Part};
use super::query::QueryTerm;
use crate::index::words::term;

const MOST_EXPANSIONS: usize = 1000;

#[derive(Clone, Copy)]
pub struct Posting {
    pub unit: u32,
    pub frequency: f32,
}

/// Each part with its share of `postings`, which ascend.
pub fn by_part<'a>(
    corpus: &'a Corpus,
    postings: &'a [Posting],
) -> impl Iterator<Item = (&'a Part<'a>, &'a [Posting])> {
    corpus.parts.iter().map(|part| (part, of_part(part, postings)))
}

pub fn of_part<'a>(part: &Part, postings: &'a [Posting]) -> &'a [Posting] {
    let before = |unit: u32| postings.partition_point(|posting| posting.unit < unit);
    &postings[before(part.base)..before(part.base + part.segment.owners.len() as u32)]
}

/// Appends in the order of unit numbers.
pub fn exact(corpus: &Corpus, text: &str, out: &mut Vec<Posting>) -> Result<()> {
    for part in corpus.parts.iter().filter(|p| p.segment.words.stems.may_hold(text.as_bytes())) {
        if let Some(info) = part.segment.words.inverted.terms().get(text)? {
            read(part, &info, out)?;
        }
    }
    Ok(())
}

/// tantivy would count removed units in its statistics until a merge; skipping them here makes an
/// index that was edited rank exactly like a fresh one.
fn read(part: &Part, info: &TermInfo, out: &mut Vec<Posting>) -> Result<()> {
    let (segment, base) = (part.segment, part.base);
    let inverted = &segment.words.inverted;
    let mut blocks =
        inverted.read_block_postings_from_terminfo(info, IndexRecordOption::WithFreqs)?;
    out.reserve(info.doc_freq as usize);
    while blocks.block_len() > 0 {
        let found = blocks.docs().iter().zip(blocks.freqs());
        let found =
            found.map(|(&doc, &count)| Posting { unit: base + doc, frequency: count as f32 });
        // Counting has no branch, so the processor fetches the owners of many units at once.
        let dead = || blocks.docs().iter().filter(|&&doc| !segment.is_live(doc)).count();
        if segment.live == segment.owners.len() || dead() == 0 {
            out.extend(found);
        } else {
            out.extend(found.filter(|posting| segment.is_live(posting.unit - base)));
        }
        blocks.advance();
    }
    Ok(())
}

/// Words that start with the query's word. Since the index holds stems, "performa" has to be
/// looked up as "perform".
pub fn longer_forms(corpus: &Corpus, wanted: &QueryTerm, out: &mut Vec<Posting>) -> Result<()> {
    let before = out.len();
    matching(corpus, wanted.word.as_bytes(), out, |found| found != wanted.term.as_bytes())?;
    if wanted.is_prefix && out.len() == before {
        let shortest = wanted.word.len().saturating_sub(5).max(4);
        for stem in (shortest..wanted.word.len()).rev().filter_map(|end| wanted.word.get(..end)) {
            if out.len() == before && stem != wanted.term {
                exact(corpus, stem, out)?;
            }
        }
    }
    Ok(())
}

/// Words that are one slip of the finger away, and start with the same letter.
pub fn misspellings(corpus: &Corpus, wanted: &QueryTerm, out: &mut Vec<Posting>) -> Result<()> {
    let (stem, word) = (wanted.term.as_bytes(), wanted.word.as_bytes());
    matching(corpus, &word[..1], out, |found| {
        // A typo often keeps the stemmer from removing an ending, so also try without one.
        let clipped = |end: usize| {
            end >= 6
                && end + 5 >= word.len()
                && end < word.len()
                && within_one_edit(&word[..end], found)
        };
        found.len() >= 4
            && (within_one_edit(stem, found) || clipped(found.len()) || clipped(found.len() - 1))
    })
}

pub fn matching(
    corpus: &Corpus,
    prefix: &[u8],
    out: &mut Vec<Posting>,
    wanted: impl Fn(&[u8]) -> bool,
) -> Result<()> {
    let end = [prefix, &[0xFF]].concat();
    for part in corpus.parts.iter().filter(|p| p.segment.words.stems.may_hold_longer(prefix)) {
        let mut terms =
            part.segment.words.inverted.terms().range().ge(prefix).lt(&end).into_stream()?;
        let mut taken = 0;
        while taken < MOST_EXPANSIONS && terms.advance() {
            if wanted(terms.key()) {
                read(part, terms.value(), out)?;
                taken += 1;
            }
        }
    }
    Ok(())
}

pub fn within_one_edit<T: PartialEq>(a: &[T], b: &[T]) -> bool {
    if a.len().abs_diff(b.len()) > 1 {
        return false;
    }
    let same = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    match (&a[same..], &b[same..]) {
        ([], _) | (_, []) => true,
        ([x, y, a @ ..], [v, w, b @ ..]) if (x, y) == (w, v) && a == b => true,
        (a, b) => a[1..] == b[1..] || a[1..] == *b || *a == b[1..],
    }
}

/// Sorts postings that came from several terms, and adds up those of one unit.
pub fn combine(postings: &mut Vec<Posting>, sorted: Range<usize>) {
    merge(postings, sorted, |a, b| a + b);
}

/// Mostly a few postings join a long list that ascends already, so only they are sorted. The
/// postings begin with `sorted`, which is known to ascend.
pub fn merge(postings: &mut Vec<Posting>, sorted: Range<usize>, join: impl Fn(f32, f32) -> f32) {
    let (start, last) = (sorted.start, sorted.end.saturating_sub(1).max(sorted.start));
    let descent = postings[last..].windows(2).position(|pair| pair[0].unit >= pair[1].unit);
    let Some(descent) = descent else { return };
    let mut added = postings.split_off(last + descent + 1);
    added.sort_by_key(|posting| posting.unit);
    added.dedup_by(|later, first| {
        let is_same = later.unit == first.unit;
        if is_same {
            first.frequency = join(first.frequency, later.frequency);
        }
        is_same
    });
    let mut from = start;
    let mut new = Vec::new();
    for posting in added {
        from += count_before(&postings[from..], posting.unit);
        match postings.get_mut(from).filter(|known| known.unit == posting.unit) {
            Some(known) => known.frequency = join(known.frequency, posting.frequency),
            None => new.push((from, posting)),
        }
    }
    let mut end = postings.len();
    postings.extend(new.iter().map(|&(_, posting)| posting));
    for (before, &(at, posting)) in new.iter().enumerate().rev() {
        postings.copy_within(at..end, at + before + 1);
        postings[at + before] = posting;
        end = at;
    }
}

/// In steps that double, since the answer is mostly small and far postings are not in the cache.
pub fn count_before(postings: &[Posting], unit: u32) -> usize {
    let mut end = 1;
    while postings.get(end).is_some_and(|posting| posting.unit < unit) {
        end *= 2;
    }
    end / 2 + postings[end / 2..end.min(postings.len())].partition_point(|p| p.unit < unit)
}

pub fn with_positions(part: &Part, text: &str) -> Result<Option<SegmentPostings>> {
    Ok(part
        .segment
        .words
        .inverted
        .read_postings(&term(text), IndexRecordOption::WithFreqsAndPositions)?)
}

pub fn phrase(corpus: &Corpus, terms: &[String], out: &mut Vec<Posting>) -> Result<()> {
    if let [only] = terms {
        return exact(corpus, only, out);
    }
    let (mut starts, mut positions) = (Vec::new(), Vec::new());
    for part in &corpus.parts {
        let lists: Result<Option<Vec<_>>> =
            terms.iter().map(|text| with_positions(part, text)).collect();
        let Some(lists) = lists? else { continue };
        let mut lists: Vec<(u32, SegmentPostings)> = (0..).zip(lists).collect();
        lists.sort_by_key(|(_, list)| list.doc_freq());
        let mut doc = 0;
        while doc != TERMINATED {
            let ahead =
                lists.iter_mut().map(|(_, list)| seek(list, doc)).find(|&found| found != doc);
            if let Some(ahead) = ahead {
                doc = ahead;
                continue;
            }
            for (rank, (offset, list)) in lists.iter_mut().enumerate() {
                let found = if rank == 0 { &mut starts } else { &mut positions };
                list.positions_with_offset(terms.len() as u32 - *offset, found);
                if rank > 0 {
                    starts.retain(|start| positions.binary_search(start).is_ok());
                }
            }
            if !starts.is_empty() && part.segment.is_live(doc) {
                out.push(Posting { unit: part.base + doc, frequency: starts.len() as f32 });
            }
            doc += 1;
        }
    }
    Ok(())
}

/// tantivy's own `seek` must not be asked to go back.
pub fn seek(list: &mut SegmentPostings, doc: u32) -> u32 {
    if list.doc() < doc { list.seek(doc) } else { list.doc() }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn any_lists_combine_into_one_that_ascends() {
        for seed in 0..500u64 {
            let random = |at: u64| xxhash_rust::xxh3::xxh3_64_with_seed(&at.to_le_bytes(), seed);
            let ascending = (0..40).filter(|&unit| random(unit) % 3 == 0);
            let known = ascending.clone().count().min(seed as usize % 30);
            let units = ascending.chain((100..100 + seed % 20).map(|at| random(at) % 50));
            let mut postings = vec![Posting { unit: 99, frequency: 7.0 }];
            let mut expected = BTreeMap::new();
            for unit in units.map(|unit| unit as u32) {
                postings.push(Posting { unit, frequency: 1.0 });
                *expected.entry(unit).or_insert(0.0) += 1.0;
            }
            combine(&mut postings, 1..1 + known);
            let found = postings.iter().map(|posting| (posting.unit, posting.frequency));
            assert!(found.eq([(99, 7.0)].into_iter().chain(expected)), "{seed}");
        }
    }
}
