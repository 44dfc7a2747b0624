//! How close together a passage has the words that stand together in the query.

use anyhow::Result;
use tantivy::postings::Postings;

use super::corpus::UnitRef;
use super::keywords::Keywords;
use super::postings::{seek, with_positions};
use super::query::Query;

const MOST_TERMS: usize = 12;
const WINDOW: u32 = 8;

/// From 0 to 1, for each of `places`, which ascend. None unless the query has two words.
pub fn proximity(
    query: &Query,
    keywords: &Keywords,
    places: &[UnitRef],
) -> Result<Option<Vec<f32>>> {
    let words = || query.terms.iter().zip(&keywords.clauses).filter(|(term, _)| !term.is_gram);
    if words().count() < 2 {
        return Ok(None);
    }
    let terms: Vec<_> = words().filter(|(_, clause)| clause.is_found()).take(MOST_TERMS).collect();
    let weights: Vec<f32> =
        terms.windows(2).map(|pair| pair[0].1.worth().min(pair[1].1.worth())).collect();
    let known_share =
        words().filter(|(_, clause)| clause.is_found()).count() as f32 / words().count() as f32;
    let total = weights.iter().sum::<f32>() / known_share;
    if weights.is_empty() {
        return Ok(Some(vec![0.0; places.len()]));
    }
    let mut positions = vec![Vec::new(); terms.len()];
    let mut scores = Vec::with_capacity(places.len());
    for same_part in places.chunk_by(|a, b| std::ptr::eq(a.part, b.part)) {
        let lists = terms.iter().map(|(term, clause)| {
            with_positions(same_part[0].part, clause.stem.as_ref().unwrap_or(&term.term))
        });
        let mut lists = lists.collect::<Result<Vec<_>>>()?;
        for place in same_part {
            for (list, positions) in lists.iter_mut().zip(&mut positions) {
                positions.clear();
                if let Some(list) = list
                    && seek(list, place.doc) == place.doc
                {
                    list.positions(positions);
                }
            }
            let pairs = positions.windows(2).zip(&weights);
            scores.push(
                pairs.map(|(pair, weight)| weight * closeness(&pair[0], &pair[1])).sum::<f32>()
                    / total,
            );
        }
    }
    Ok(Some(scores))
}

fn closeness(first: &[u32], second: &[u32]) -> f32 {
    let gaps = first.iter().flat_map(|&a| {
        let next = second.partition_point(|&b| b < a);
        // The query's own order is a little better than the reverse.
        [second.get(next).map(|b| b - a), next.checked_sub(1).map(|before| a - second[before] + 1)]
    });
    gaps.flatten()
        .min()
        .filter(|&gap| gap <= WINDOW)
        .map_or(0.0, |gap| (gap.max(1) as f32).sqrt().recip())
}
