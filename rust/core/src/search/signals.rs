//! The measurements of each candidate. Keyword signals are shares of what the query could score,
//! so that they mean the same from one query to the next.

use anyhow::Result;

use super::Search;
use super::corpus::Place;
use super::keywords::Clause;
use super::proximity::proximity;
use crate::index::vectors::{UNIT, dot};
use crate::markdown::Kind;

/// The rows of the matrix that Python gets. A signal that cannot be measured is NaN.
pub const SIGNALS: [&str; 17] = [
    "passage",
    "file",
    "name",
    "before",
    "after",
    "coverage",
    "file_coverage",
    "missing_terms",
    "proximity",
    "cosine",
    "late",
    "deep",
    "day",
    "dated",
    "frontmatter",
    "cold",
    "length",
];

impl Search<'_> {
    /// One row per signal, one column per place.
    pub(super) fn measure(&self, places: &[Place]) -> Result<Vec<f32>> {
        let (keywords, scores) = (self.keywords, &self.keywords.scores);
        let found = || keywords.clauses.iter().filter(|clause| clause.is_found());
        let total = |idf: fn(&Clause) -> f32| found().map(idf).sum::<f32>().max(f32::MIN_POSITIVE);
        let (ideal, file_ideal) = (total(|clause| clause.idf), total(|clause| clause.file_idf));
        let findable = found().count() as u32;

        let covered =
            keywords.covered(&places.iter().map(|place| place.number()).collect::<Vec<_>>());
        let closeness = proximity(self.plan.query, keywords, places)?;
        let late = self.late_interaction(places);
        let mut row = Vec::new();
        let mut matrix = vec![0.0; SIGNALS.len() * places.len()];
        for (column, &place) in places.iter().enumerate() {
            let (file, unit, index) = (place.file(), place.unit(), place.index_in_file());
            let of_file = &scores.files[place.file_number() as usize];
            let sibling = |index| {
                self.corpus
                    .sibling(place, index)
                    .map_or(0.0, |s| scores.passages[s.number() as usize] / ideal)
            };
            let label = file.units.len() - 1;
            let cosine = self.plan.meaning.as_ref().and_then(|meaning| {
                let vectors = place.part.segment.vectors_of(&meaning.table.model)?;
                Some(dot(&meaning.vector, vectors.row(place.doc, &mut row)) as f32 / UNIT)
            });
            let values: [f32; SIGNALS.len()] = [
                scores.passages[place.number() as usize] / ideal,
                of_file.bm25 / file_ideal,
                sibling(label),
                index.checked_sub(1).map_or(0.0, sibling),
                if index + 1 < label { sibling(index + 1) } else { 0.0 },
                covered[column] / ideal,
                of_file.covered / ideal,
                (findable - of_file.terms) as f32,
                closeness[column],
                cosine.unwrap_or(f32::NAN),
                late[column],
                self.deep_cosine(place),
                file.day_of(unit) as f32,
                f32::from(unit.day.or(file.stated_day).is_some()),
                f32::from(unit.kind == Kind::Frontmatter),
                f32::from(file.is_cold(unit, self.plan.filter.hot_since)),
                place.part.segment.words.columns.lengths[place.doc as usize].into(),
            ];
            for (signal, value) in values.into_iter().enumerate() {
                matrix[signal * places.len() + column] = value;
            }
        }
        Ok(matrix)
    }

    /// A word's IDF is shared among its tokens.
    fn late_interaction(&self, places: &[Place]) -> Vec<f32> {
        let Some(meaning) = &self.plan.meaning else { return vec![f32::NAN; places.len()] };
        let weighted =
            meaning.tokens.iter().zip(&self.keywords.clauses).flat_map(|(tokens, clause)| {
                tokens.iter().map(|&token| (token, clause.idf / tokens.len() as f32))
            });
        meaning.table.interaction(weighted.collect(), places)
    }
}
