//! A word's other forms in the languages besides English. `analyzer::stemming` has the design.

use anyhow::Result;

use super::corpus::Corpus;
use super::postings::{self, Posting, exact, matching, merge, within_one_edit};
use super::query::QueryTerm;
use crate::analyzer::stemming::{Languages, STEM_MARK, language_of, letters_of, stem_term};

/// A shorter stem is the start of, or one slip away from, too many unrelated words.
const LEAST_TELLING_LETTERS: usize = 5;

/// Those that some passage has stems in.
pub fn stemmed_languages(corpus: &Corpus) -> Result<Languages> {
    let mut languages = Languages(0);
    for part in &corpus.parts {
        let terms = part.segment.words.inverted.terms();
        let mut next = 0;
        loop {
            let mut stems =
                terms.range().ge([STEM_MARK, next]).lt([STEM_MARK + 1]).into_stream()?;
            if !stems.advance() {
                break;
            }
            let language = language_of(stems.key());
            languages.0 |= 1 << language;
            next = language as u8 + 1;
        }
    }
    Ok(languages)
}

/// Adds the word's other forms to its own postings, which begin at `start`. Returns the stem's term
/// that found the most units, if that is more than the word did.
pub fn same_stems(
    corpus: &Corpus,
    wanted: &QueryTerm,
    languages: Languages,
    out: &mut Vec<Posting>,
    start: usize,
) -> Result<Option<String>> {
    let (own_end, mut best) = (out.len(), (out.len() - start, None));
    for stem in languages.iter().map(|language| stem_term(language, &wanted.spelling)) {
        let before = out.len();
        exact(corpus, &stem, out)?;
        if out.len() - before > best.0 {
            best = (out.len() - before, Some(stem));
        }
    }
    if out.len() > own_end {
        // One occurrence may be there as the word, and as its stem in several languages.
        merge(out, start, f32::max);
    }
    Ok(best.1)
}

/// Stems that start with the word's own: compounds, and the endings that a stemmer leaves on.
/// They join the longer forms that begin at `start`.
pub fn longer_stems(
    corpus: &Corpus,
    wanted: &QueryTerm,
    languages: Languages,
    out: &mut Vec<Posting>,
    start: usize,
) -> Result<()> {
    let before = out.len();
    for stem in telling_stems(wanted, languages) {
        matching(corpus, stem.as_bytes(), out, |found| found != stem.as_bytes())?;
    }
    if out.len() > before {
        merge(out, start, f32::max);
    }
    Ok(())
}

/// Stems that are one slip of the finger away, and start with the same letter.
pub fn misspelt_stems(
    corpus: &Corpus,
    wanted: &QueryTerm,
    languages: Languages,
    out: &mut Vec<Posting>,
) -> Result<()> {
    let start = out.len();
    for stem in telling_stems(wanted, languages) {
        let letters: Vec<char> = stem.chars().collect();
        let first =
            stem.len() - letters_of(&stem).chars().skip(1).map(char::len_utf8).sum::<usize>();
        matching(corpus, &stem.as_bytes()[..first], out, |found| {
            found.len().abs_diff(stem.len()) <= size_of::<char>()
                && within_one_edit(
                    &letters,
                    &Vec::from_iter(String::from_utf8_lossy(found).chars()),
                )
        })?;
    }
    merge(out, start, f32::max);
    Ok(())
}

fn telling_stems(wanted: &QueryTerm, languages: Languages) -> impl Iterator<Item = String> {
    let stems = languages.iter().map(|language| stem_term(language, &wanted.spelling));
    stems.filter(|stem| letters_of(stem).chars().count() >= LEAST_TELLING_LETTERS)
}

/// With its words in any of their forms, as in English.
pub fn phrase(
    corpus: &Corpus,
    words: &[QueryTerm],
    languages: Languages,
    out: &mut Vec<Posting>,
) -> Result<()> {
    let start = out.len();
    postings::phrase(corpus, &Vec::from_iter(words.iter().map(|word| word.term.clone())), out)?;
    let own_end = out.len();
    for language in languages.iter() {
        let is_in = |word: &QueryTerm| word.languages().has(language);
        if words.iter().any(is_in) {
            let term = |word: &QueryTerm| {
                if is_in(word) { stem_term(language, &word.spelling) } else { word.term.clone() }
            };
            postings::phrase(corpus, &Vec::from_iter(words.iter().map(term)), out)?;
        }
    }
    if out.len() > own_end {
        merge(out, start, f32::max);
    }
    Ok(())
}
