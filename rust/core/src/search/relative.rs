//! The signals that compare a candidate with the others of its search.

use std::ops::{Index, IndexMut};

use super::likeness::Likeness;

/// As shares of the best candidate's, since a hard question's candidates all match little.
const OF_WORDS: [&str; 5] = ["coverage", "passage", "words", "around", "file"];
/// Added to the best candidate's value, so that noise is not scaled up to a match.
const LEAST_BEST: f32 = 0.1;
/// A paraphrase has 1. Far above that, a passage only repeats the query.
const MOST_COSINE: f32 = 2.0;
const LEADERS: usize = 12;
/// Of the leaders' best match. An update seldom repeats all the words of what it updates.
const FULL_ANSWER: f32 = 2.0 / 3.0;
/// It keeps a leader ahead of its like.
const AGREEMENT_CAP: f32 = 0.3;

/// By name, each with a value for each candidate.
#[derive(Default)]
pub struct Signals(pub Vec<(&'static str, Vec<f32>)>);

impl Index<&str> for Signals {
    type Output = [f32];

    fn index(&self, name: &str) -> &[f32] {
        self.get(name).expect("a measured signal")
    }
}

impl IndexMut<&str> for Signals {
    fn index_mut(&mut self, name: &str) -> &mut [f32] {
        &mut self.0.iter_mut().find(|row| row.0 == name).expect("a measured signal").1
    }
}

impl Signals {
    /// From the signals of each candidate, of which there is one at least.
    pub fn of<const COUNT: usize>(columns: &[[(&'static str, f32); COUNT]]) -> Self {
        let row = |at: usize| (columns[0][at].0, columns.iter().map(|all| all[at].1).collect());
        Self((0..COUNT).map(row).collect())
    }

    pub fn get(&self, name: &str) -> Option<&[f32]> {
        self.0.iter().find(|row| row.0 == name).map(|row| &row.1[..])
    }

    /// The vectors of words that the model lacks are only noise, so `familiar_share` scales them.
    pub fn relate(&mut self, familiar_share: f32) {
        self["cosine"].iter_mut().for_each(|cosine| *cosine = cosine.min(MOST_COSINE));
        let trust = (1.5 * familiar_share).min(1.0);
        let pairs = self["cosine"].iter().zip(&self["related"]);
        let meaning = pairs.map(|(cosine, related)| (cosine + related) * trust / 2.0).collect();
        let (held, lateness) = (self["coverage"].to_vec(), self.lateness());
        self.0.extend([("meaning", meaning), ("held", held), ("lateness", lateness)]);
        // Beside a paraphrase of the whole query, one stray word of it is no good match.
        let (in_words, in_other_words) = (best(&self["coverage"]), best(&self["related"]));
        let of_words = if in_other_words > in_words { in_words / in_other_words } else { 1.0 };
        let of_meaning = ["related", "cosine"].map(|name| (name, familiar_share.powi(2)));
        for (name, most) in OF_WORDS.map(|name| (name, of_words)).into_iter().chain(of_meaning) {
            let factor = most / (best(&self[name]) + LEAST_BEST);
            self[name].iter_mut().for_each(|value| *value *= factor);
        }
        // Among good matches, the fullest is seldom the one that answers.
        self["passage"].iter_mut().for_each(|share| *share *= 2.0 - *share);
    }

    /// From -1 to 1: whether each is newer than the leaders, as far as both have the signal `by`.
    pub fn newness(&self, points: &[f32], by: &str) -> Vec<f32> {
        let (leaders, sequence) = (leaders(points), &self["sequence"]);
        let answers = Vec::from_iter(self[by].iter().zip(&self["dated"]).map(|(a, d)| a * d));
        let full = FULL_ANSWER * leaders.iter().map(|&(at, _)| answers[at]).fold(1e-6, f32::max);
        let against = |own: usize, (at, vote): (usize, f32)| {
            let both = answers[own].min(answers[at]).min(full) / full;
            vote * both * (sequence[own] - sequence[at]).clamp(-1.0, 1.0)
        };
        (0..points.len()).map(|own| leaders.iter().map(|&it| against(own, it)).sum()).collect()
    }

    /// From -0.5 to 0.5, by its day's place among those of an agent's dated candidates.
    fn lateness(&self) -> Vec<f32> {
        let rows = self["day"].iter().zip(&self["dated"]).zip(&self["in_memory"]);
        let days = rows.map(|((&day, dated), own)| (dated * own > 0.0).then_some(day as i32));
        let mut all = Vec::from_iter(days.clone().flatten());
        all.sort_unstable();
        let place =
            |day| all.partition_point(|&it| it < day) + all.partition_point(|&it| it <= day);
        days.map(|day| day.map_or(0.0, |day| (place(day) as f32 / all.len() as f32 - 1.0) / 2.0))
            .collect()
    }
}

/// Up to 0: each one's likeness to the leaders.
pub fn agreement(likeness: Option<&Likeness>, points: &[f32]) -> Vec<f32> {
    let mut sums = vec![0.0; points.len()];
    for (leader, vote) in leaders(points) {
        let cosines = likeness.into_iter().flat_map(|it| it.centred_cosines(leader));
        for (sum, cosine) in sums.iter_mut().zip(cosines) {
            *sum += vote * (cosine - AGREEMENT_CAP).min(0.0);
        }
    }
    sums
}

/// With the chance of each to be the answer.
fn leaders(points: &[f32]) -> Vec<(usize, f32)> {
    let mut leaders = Vec::from_iter(points.iter().copied().enumerate());
    leaders.sort_by(|a, b| b.1.total_cmp(&a.1));
    leaders.truncate(LEADERS);
    let odds = |points: f32| (points - leaders[0].1).exp();
    let total: f32 = leaders.iter().map(|&(_, points)| odds(points)).sum();
    leaders.iter().map(|&(at, points)| (at, odds(points) / total)).collect()
}

fn best(values: &[f32]) -> f32 {
    values.iter().copied().fold(0.0, f32::max)
}
