//! A search's candidates. They hold on to what they need, so later edits do not disturb them.

use std::sync::Arc;

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::clause::Clause;
use super::corpus::UnitRef;
use super::exact_names::NameKind;
use super::likeness::Likeness;
use super::lines::{LineMatcher, folded};
use super::relative::Signals;
use super::{Search, threads};
use crate::index::record::{FileRecord, Unit};
use crate::index::words::UnitText;
use crate::text::markdown::turns::Voice;
use crate::text::markdown::{Kind, prose};

/// The share of word pairs that two passages have in common to count as copies.
const COPY_OVERLAP: f32 = 0.8;
const COMPARED_FOR_COPIES: usize = 8;
const READ_TOGETHER: usize = 12;
/// JSON has a key in every so many bytes, or more.
const BYTES_PER_KEY: usize = 60;
const FEWEST_KEYS: usize = 8;
/// What a note's text takes over from its frontmatter, so that it is shown in its place.
const INHERITED: [&str; 5] = ["coverage", "words", "passage", "occurrences", "proximity"];

pub struct Candidate {
    pub shard: usize,
    pub file: Arc<FileRecord>,
    index: usize,
    pub text: UnitText<String>,
}

impl Candidate {
    pub fn unit(&self) -> &Unit {
        &self.file.units[self.index]
    }
}

#[derive(Default)]
pub struct Candidates {
    pub list: Vec<Candidate>,
    pub signals: Signals,
    /// The share of the query's weight on words that no passage holds.
    pub unknown_share: f32,
    /// None without a model.
    pub likeness: Option<Likeness>,
    lines: LineMatcher,
}

pub struct Pick {
    pub index: usize,
    pub best_line: u32,
    /// How many better picks say nearly the same.
    pub copies: usize,
}

impl Candidates {
    /// `stand_ins` pairs each frontmatter among `places` with its note's text.
    /// There is one place at least.
    pub(super) fn new(
        places: &[UnitRef],
        named: &[(UnitRef, NameKind)],
        stand_ins: &[(UnitRef, UnitRef)],
        search: &Search,
    ) -> Result<Self> {
        let meaning = search.meaning.as_ref();
        let lines = LineMatcher::new(&search.plan.query.terms, &search.keywords.clauses);
        let compare = || {
            let likeness = meaning.map(|it| it.table.likeness_of(places));
            (likeness.as_ref().map_or(vec![0.0; places.len()], Likeness::to_nearest), likeness)
        };
        let ((measured, (alike, likeness)), read) = threads::both(
            || threads::both(|| search.measure(places, named), compare),
            || read(places, &lines, search),
        );
        let (mut signals, (list, of_texts)) = (measured?, read?);
        signals.0.extend(of_texts.0.into_iter().chain([("alike", alike)]));
        let column = |unit: UnitRef| places.partition_point(|at| at.number() < unit.number());
        for &(header, text) in stand_ins {
            for name in INHERITED {
                let row = &mut signals[name];
                row[column(text)] = row[column(text)].max(row[column(header)]);
            }
        }
        signals.relate(meaning.map_or(0.0, |meaning| meaning.familiar_share));
        let terms = &search.keywords.clauses[..search.plan.query.terms.len()];
        let unknown: f32 = terms.iter().filter(|term| !term.is_found()).map(Clause::worth).sum();
        Ok(Self {
            unknown_share: unknown
                / terms.iter().map(Clause::worth).sum::<f32>().max(f32::MIN_POSITIVE),
            list,
            signals,
            likeness,
            lines,
        })
    }

    /// Its headings, and `room` bytes of its text around the match, without markup.
    pub fn prose(&self, index: usize, room: usize) -> String {
        let UnitText { heading, text, .. } = &self.list[index].text;
        prose(heading, self.lines.window(text, room))
    }

    /// Those with no negative score, best first: `limit` that are not copies, and the copies
    /// among them.
    pub fn pick(&self, scores: &[f32], limit: usize) -> Vec<Pick> {
        let mut order: Vec<usize> = (0..self.list.len()).filter(|&i| scores[i] >= 0.0).collect();
        let tie = |i: usize| {
            let candidate @ Candidate { file, index, shard, .. } = &self.list[i];
            (-file.day_of(candidate.unit()), &file.path, index, shard)
        };
        order.sort_unstable_by(|&a, &b| {
            scores[b].total_cmp(&scores[a]).then_with(|| tie(a).cmp(&tie(b)))
        });
        let mut originals: Vec<(Vec<u64>, usize)> = Vec::new();
        let mut picks = Vec::new();
        let mut distinct = 0;
        for index in order {
            if distinct == limit {
                break;
            }
            let candidate = &self.list[index];
            let lowered = folded(&candidate.text.text);
            let mut copies = 0;
            if originals.len() < COMPARED_FOR_COPIES {
                let pairs = word_pairs(&lowered);
                match originals
                    .iter_mut()
                    .find(|(original, _)| overlap(original, &pairs) >= COPY_OVERLAP)
                {
                    Some((_, seen)) => {
                        *seen += 1;
                        copies = *seen;
                    }
                    None => originals.push((pairs, 0)),
                }
            }
            distinct += usize::from(copies == 0);
            let best_line = candidate.unit().start_line + self.lines.best_line(&lowered);
            picks.push(Pick { index, best_line, copies });
        }
        picks
    }
}

/// The candidates with their texts, and the signals that only those can tell.
fn read(
    places: &[UnitRef],
    lines: &LineMatcher,
    search: &Search,
) -> Result<(Vec<Candidate>, Signals)> {
    let read_one = |place: &UnitRef| {
        let text = place.part.segment.words.text(place.doc)?;
        let found = lines.read(&folded(&text.heading), &folded(&text.text), search.plan.answer);
        let has_answer = f32::from(found.answer > found.line / 2.0);
        let states_nothing = matches!(text.kind, Kind::Frontmatter | Kind::Bare)
            || is_json(&text.text)
            || (place.unit().voice == Voice::User && only_asks(&text.text));
        let (shard, file, index) = (place.part.shard, place.file().clone(), place.index_in_file());
        let values = [
            ("line", found.line),
            ("label", found.label),
            ("answer_line", found.answer),
            ("has_answer", has_answer),
            ("answer", (2.0 * found.answer + has_answer) / 3.0),
            ("number", f32::from(found.has_number)),
            ("prose", f32::from(!states_nothing)),
        ];
        Ok((Candidate { shard, file, index, text }, values))
    };
    let shares = places.chunks(READ_TOGETHER).collect();
    let read = threads::each(shares, |share| Vec::from_iter(share.iter().map(read_one)));
    let (list, values): (Vec<_>, Vec<_>) = read.into_iter().flatten().collect::<Result<_>>()?;
    let speaker = lines.said_by_others(&Vec::from_iter(list.iter().map(|it| &*it.text.text)));
    let mut signals = Signals::of(&values);
    signals.0.extend([("speaker", speaker), ("sequence", sequence(&list))]);
    Ok((list, signals))
}

/// One clause, which is a question. It states nothing, and its reply may.
fn only_asks(message: &str) -> bool {
    let mut lines = message.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let question = lines.next().and_then(|line| line.trim_end().strip_suffix(['?', '？', '؟']));
    lines.next().is_none() && question.is_some_and(|it| !it.contains([',', ';', '.', '，', '。']))
}

fn is_json(text: &str) -> bool {
    let keys = memchr::memmem::find_iter(text.as_bytes(), b"\":").count();
    keys >= FEWEST_KEYS && keys * BYTES_PER_KEY >= text.len()
}

/// For each, how many were written before it. Within a day, paths and lines tell.
fn sequence(list: &[Candidate]) -> Vec<f32> {
    let mut order: Vec<usize> = (0..list.len()).collect();
    order.sort_by_cached_key(|&i| {
        let Candidate { file, index, shard, .. } = &list[i];
        // Without the ending, `log.md` comes before `log-2.md`.
        let path = file.path.rsplit_once('.').map_or(&*file.path, |(stem, _)| stem);
        (file.day_of(&file.units[*index]), path, index, shard)
    });
    let mut sequence = vec![0.0; order.len()];
    order.into_iter().enumerate().for_each(|(place, i)| sequence[i] = place as f32);
    sequence
}

fn word_pairs(text: &str) -> Vec<u64> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut before = 0u64;
    let pairs = words
        .map(|word| xxh3_64(word.as_bytes()))
        .map(|word| std::mem::replace(&mut before, word).rotate_left(1) ^ word);
    let mut pairs: Vec<u64> = pairs.collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

fn overlap(a: &[u64], b: &[u64]) -> f32 {
    let (mut i, mut j, mut shared) = (0, 0, 0);
    while i < a.len() && j < b.len() {
        shared += usize::from(a[i] == b[j]);
        (i, j) = (i + usize::from(a[i] <= b[j]), j + usize::from(b[j] <= a[i]));
    }
    shared as f32 / a.len().max(b.len()).max(1) as f32
}
