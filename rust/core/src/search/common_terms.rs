//! Terms that so much of a large corpus holds that they are looked up only in the candidates.
//!
//! One such word often has more postings than the rest of a query together, and says the least.
//! This is MaxScore's split into essential lists and others.

use anyhow::Result;
use tantivy::postings::Postings;
use tantivy::schema::IndexRecordOption;

use super::corpus::{Corpus, UnitRef};
use super::postings::{Posting, seek};

/// A term is common if one unit in so many holds it.
const ONE_IN: usize = 8;
/// Fewer postings are scored sooner than they are skipped.
const LEAST_HOLDERS: usize = 10_000;

/// About how many live units hold the term, if it is common.
pub fn holders_if_common(corpus: &Corpus, term: &str) -> Result<Option<usize>> {
    let least = LEAST_HOLDERS.max(corpus.units / ONE_IN);
    let (mut holders, mut unseen) = (0, corpus.units);
    for segment in corpus.parts.iter().map(|part| part.segment) {
        if holders + unseen < least {
            return Ok(None);
        }
        let found = segment.words.inverted.terms().get(term)?.map_or(0, |info| info.doc_freq);
        holders += found as usize * segment.live / segment.owners.len();
        unseen -= segment.live;
    }
    Ok(Some(holders).filter(|&holders| holders >= least))
}

/// The postings of those of `places`, which ascend, that hold one of a word's `forms`.
pub fn postings_at(forms: &[String], places: &[UnitRef]) -> Result<Vec<Posting>> {
    let mut found = Vec::new();
    for same_part in places.chunk_by(|a, b| std::ptr::eq(a.part, b.part)) {
        let words = &same_part[0].part.segment.words;
        let mut lists = Vec::new();
        for form in forms.iter().filter(|form| words.stems.may_hold(form.as_bytes())) {
            if let Some(info) = words.inverted.terms().get(form)? {
                let option = IndexRecordOption::WithFreqs;
                lists.push(words.inverted.read_postings_from_terminfo(&info, option)?);
            }
        }
        for place in same_part {
            let counts = lists
                .iter_mut()
                .filter_map(|list| (seek(list, place.doc) == place.doc).then(|| list.term_freq()));
            let posting = |count| Posting { unit: place.number(), frequency: count as f32 };
            found.extend(counts.max().map(posting));
        }
    }
    Ok(found)
}
