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
use super::relative::Signals;
use super::threads;
use crate::text::markdown::Kind;
use crate::text::markdown::turns::Voice;

const USUAL_WORDS: f32 = 60.0;

impl Search<'_> {
    /// The signals that the index can tell. One that cannot be measured is 0.
    pub(super) fn measure(
        &self,
        places: &[UnitRef],
        named: &[(UnitRef, NameKind)],
    ) -> Result<Signals> {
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
        let columns = places.iter().enumerate().map(|(column, &place)| {
            let (file, unit) = (place.file(), place.unit());
            let file_number = place.file_number() as usize;
            let [own, label, before, after] =
                related_units[column].map(|unit| unit.map(held_by).unwrap_or_default());
            let cosine = self.meaning.as_ref().and_then(|meaning| {
                let vectors = place.part.segment.vectors_of(&meaning.table.model)?;
                Some(meaning.cosine(vectors.row(place.doc, &mut row)))
            });
            let name = named.iter().find(|(named, _)| named.number() == place.number());
            let coverage = own.weight / every_term;
            let kinds = self.plan.filter.kinds_of(place.part.shard);
            let is = |kind: fn(&FileKinds) -> &Regex| {
                kinds.is_some_and(|kinds| kind(kinds).is_match(file.path.as_bytes()))
            };
            let related = likeness.as_ref().and_then(|(meaning, nearest)| {
                Some(meaning.related(nearest[column].as_ref()?, &own))
            });
            let length = (f32::from(place.length().max(10)) + 5.0) / USUAL_WORDS;
            [
                ("passage", own.score / ideal),
                ("file", scores.files.bm25[file_number] / file_ideal),
                ("name", label.score / ideal),
                ("name_kind", name.map_or(0.0, |&(_, kind)| f32::from(kind as u8))),
                ("around", keywords.weight_of(own.terms | before.terms | after.terms) / every_term),
                ("coverage", coverage),
                ("words", own.terms.count_ones() as f32 / findable.max(1) as f32),
                ("occurrences", own.occurrences),
                ("terms", scores.files.terms[file_number] as f32 / findable.max(1) as f32),
                // A lone word stands as close to itself as can be.
                ("proximity", closeness.as_ref().map_or(coverage, |closeness| closeness[column])),
                ("cosine", cosine.unwrap_or(0.0)),
                ("related", related.unwrap_or(0.0)),
                ("day", file.day_of(unit) as f32),
                ("dated", f32::from(unit.day.or(file.stated_day).is_some())),
                ("cold", f32::from(file.is_cold(unit, self.plan.filter.hot_since))),
                ("bare", f32::from(unit.kind == Kind::Bare)),
                ("reply", f32::from(unit.voice == Voice::Assistant)),
                ("message_length", length.ln() * f32::from(unit.voice == Voice::User)),
                ("in_memory", f32::from(kinds.is_some())),
                ("record", f32::from(is(|kinds| &kinds.record))),
                ("long_term", f32::from(is(|kinds| &kinds.long_term))),
                ("file_number", file_number as f32),
            ]
        });
        Ok(Signals::of(&Vec::from_iter(columns)))
    }
}
