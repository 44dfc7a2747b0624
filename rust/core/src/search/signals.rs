//! The measurements of each candidate. Keyword signals are shares of what the query could score,
//! so that they mean the same from one query to the next.

use anyhow::Result;
use regex::bytes::Regex;

use super::Search;
use super::clause::Clause;
use super::corpus::FileKinds;
use super::corpus::UnitRef;
use super::exact_names::NameKind;
use super::proximity::proximity;
use super::threads;
use crate::index::vectors::{UNIT, dot};
use crate::text::markdown::Kind;
use crate::text::markdown::turns::Voice;

/// The rows of the matrix that Python gets. A signal that cannot be measured is 0.
pub const SIGNALS: [&str; FROM_INDEX + 8] = [
    "passage",
    "file",
    "name",
    "exact_name",
    "around",
    "coverage",
    "words",
    "occurrences",
    "terms",
    "proximity",
    "cosine",
    "related",
    "day",
    "dated",
    "frontmatter",
    "cold",
    "bare",
    "assistant",
    "user",
    "length",
    "in_memory",
    "record",
    "long_term",
    "file_number",
    "line",
    "label",
    "answer",
    "number",
    "data",
    "speaker",
    "sequence",
    "alike",
];
/// The rest are read from the passages' texts.
const FROM_INDEX: usize = 24;

impl Search<'_> {
    /// One row per signal that the index can tell, one column per place.
    pub(super) fn measure(
        &self,
        places: &[UnitRef],
        named: &[(UnitRef, NameKind)],
    ) -> Result<Vec<f32>> {
        let (keywords, scores) = (self.keywords, &self.keywords.scores);
        let total = |part: fn(&Clause) -> f32| {
            keywords.clauses.iter().map(part).sum::<f32>().max(f32::MIN_POSITIVE)
        };
        let (ideal, file_ideal) = (total(Clause::worth), total(|c| c.file_idf * c.importance));
        let every_term = total(|clause| if clause.is_term { clause.worth() } else { 0.0 });
        let findable = keywords.clauses.iter().filter(|clause| clause.is_scored()).count() as u32;

        let label_of = |place: UnitRef| self.corpus.sibling(place, place.file().units.len() - 1);
        let beside = |place: UnitRef, step: isize| {
            let index = place.index_in_file().checked_add_signed(step)?;
            let is_prose = place.file().units.get(index)?.kind != Kind::Label;
            self.corpus.sibling(place, is_prose.then_some(index)?)
        };
        let related_to = |at| [Some(at), label_of(at), beside(at, -1), beside(at, 1)];
        let related_units: Vec<_> = places.iter().copied().map(related_to).collect();
        let mut units: Vec<UnitRef> = related_units.iter().flatten().flatten().copied().collect();
        units.sort_unstable_by_key(|unit| unit.number());
        units.dedup_by_key(|unit| unit.number());
        let (likeness, (all_held, closeness)) = threads::both(
            || self.meaning.as_ref().map(|meaning| (meaning, meaning.nearest_tokens(places))),
            || {
                threads::both(
                    || keywords.held(self.corpus, &units),
                    || proximity(self.plan.query, keywords, places),
                )
            },
        );
        let (all_held, closeness) = (all_held?, closeness?);
        let held_by =
            |unit: UnitRef| all_held[units.partition_point(|other| other.number() < unit.number())];
        let mut row = Vec::new();
        let mut matrix = vec![0.0; FROM_INDEX * places.len()];
        for (column, &place) in places.iter().enumerate() {
            let (file, unit) = (place.file(), place.unit());
            let file_number = place.file_number() as usize;
            let [own, label, before, after] =
                related_units[column].map(|unit| unit.map(held_by).unwrap_or_default());
            let cosine = self.meaning.as_ref().and_then(|meaning| {
                let vectors = place.part.segment.vectors_of(&meaning.table.model)?;
                Some(dot(&meaning.vector, vectors.row(place.doc, &mut row)) as f32 / UNIT)
            });
            let name = named.iter().find(|(named, _)| named.number() == place.number());
            let coverage = own.weight / every_term;
            let kinds = self.plan.filter.kinds_of(place.part.shard);
            let is = |kind: fn(&FileKinds) -> &Regex| {
                kinds.is_some_and(|kinds| kind(kinds).is_match(file.path.as_bytes()))
            };
            let values: [f32; FROM_INDEX] = [
                own.score / ideal,
                scores.files.bm25[file_number] / file_ideal,
                label.score / ideal,
                name.map_or(0.0, |&(_, kind)| f32::from(kind as u8)),
                keywords.weight_of(own.terms | before.terms | after.terms) / every_term,
                coverage,
                own.terms.count_ones() as f32 / findable.max(1) as f32,
                own.occurrences,
                scores.files.terms[file_number] as f32 / findable.max(1) as f32,
                // A lone word stands as close to itself as can be.
                closeness.as_ref().map_or(coverage, |closeness| closeness[column]),
                cosine.unwrap_or(0.0),
                likeness
                    .as_ref()
                    .and_then(|(meaning, nearest)| {
                        Some(meaning.related(nearest[column].as_ref()?, &own))
                    })
                    .unwrap_or(0.0),
                file.day_of(unit) as f32,
                f32::from(unit.day.or(file.stated_day).is_some()),
                f32::from(unit.kind == Kind::Frontmatter),
                f32::from(file.is_cold(unit, self.plan.filter.hot_since)),
                f32::from(unit.kind == Kind::Bare),
                f32::from(unit.voice == Voice::Assistant),
                f32::from(unit.voice == Voice::User),
                f32::from(place.length()),
                f32::from(kinds.is_some()),
                f32::from(is(|kinds| &kinds.record)),
                f32::from(is(|kinds| &kinds.long_term)),
                file_number as f32,
            ];
            for (signal, value) in values.into_iter().enumerate() {
                matrix[signal * places.len() + column] = value;
            }
        }
        Ok(matrix)
    }
}
