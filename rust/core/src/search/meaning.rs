//! What a query means to the static model: one vector for all of it, and one for each word.

use std::ops::{Deref, Range};

use super::clause::Clause;
use super::corpus::UnitRef;
use super::keywords::Held;
use super::likeness::Likeness;
use super::query::QueryTerm;
use crate::index::vectors::{UNIT, dot, dots, quantise};

/// Late interaction compares this many words at a time; the lightest of any more are left out.
const LANES: usize = 16;
const GATHERED: usize = 64;
/// How much the words, weighted by this corpus, count beside the model's reading of the sentence.
const WORDS_WEIGHT: f32 = 2.0;
/// A tokenizer cuts a word that it has never seen into pieces shorter than this.
const FAMILIAR_PIECE_CHARS: usize = 3;

/// The model's vector of every token: an int8 row, times a weight.
pub struct TokenTable {
    pub model: String,
    dimensions: usize,
    /// Borrowed from Python, which saves a copy.
    rows: Box<dyn Deref<Target = [u8]> + Send + Sync>,
    weights: Vec<f32>,
    inverse_norms: Vec<f32>,
    typical_length: f32,
    /// It has learnt Chinese and Japanese, and not only a few of their characters.
    knows_grams: bool,
}

impl TokenTable {
    pub fn new(
        model: String,
        rows: impl Deref<Target = [u8]> + Send + Sync + 'static,
        weights: Vec<f32>,
        knows_grams: bool,
    ) -> Self {
        let dimensions = rows.len() / weights.len();
        let norms = rows.chunks_exact(dimensions).map(|row| (dot(row, row).max(1) as f32).sqrt());
        let inverse_norms: Vec<f32> = norms.map(f32::recip).collect();
        let mut lengths: Vec<f32> =
            weights.iter().zip(&inverse_norms).map(|(w, n)| w / n).collect();
        let (_, median, _) = lengths.select_nth_unstable_by(weights.len() / 2, f32::total_cmp);
        let typical_length = median.max(f32::MIN_POSITIVE);
        Self {
            model,
            dimensions,
            rows: Box::new(rows),
            weights,
            inverse_norms,
            typical_length,
            knows_grams,
        }
    }

    fn row(&self, token: u32) -> &[u8] {
        &self.rows[token as usize * self.dimensions..][..self.dimensions]
    }

    /// Each token's cosine with each of `vectors`.
    fn similarities(&self, tokens: &[u32], vectors: &[u8]) -> Vec<[f32; LANES]> {
        // The rows lie all over the table. Copying them first lets the processor fetch many at once.
        let mut rows = Vec::with_capacity(GATHERED * self.dimensions);
        let mut all = vec![[0.0; LANES]; tokens.len()];
        for (tokens, lanes) in tokens.chunks(GATHERED).zip(all.chunks_mut(GATHERED)) {
            rows.clear();
            tokens.iter().for_each(|&token| rows.extend_from_slice(self.row(token)));
            for (lane, vector) in vectors.chunks_exact(self.dimensions).enumerate() {
                dots(vector, &rows, |index, product| lanes[index][lane] = product as f32);
            }
            for (&token, lanes) in tokens.iter().zip(lanes) {
                let scale = self.inverse_norms[token as usize] / UNIT.sqrt();
                lanes.iter_mut().for_each(|lane| *lane *= scale);
            }
        }
        all
    }

    pub fn likeness_of(&self, places: &[UnitRef]) -> Likeness {
        let (mut all, mut buffer) = (vec![0; places.len() * self.dimensions], Vec::new());
        for (place, row) in places.iter().zip(all.chunks_exact_mut(self.dimensions)) {
            if let Some(vectors) = place.part.segment.vectors_of(&self.model) {
                row.copy_from_slice(vectors.row(place.doc, &mut buffer));
            }
        }
        Likeness::new(all, self.dimensions)
    }

    /// Unit length, or zeros.
    pub fn embed(&self, tokens: &[u32]) -> Vec<f32> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            #[target_feature(enable = "avx2")]
            fn fast(table: &TokenTable, tokens: &[u32]) -> Vec<f32> {
                table.embed_portably(tokens)
            }
            // SAFETY: the processor has AVX2.
            return unsafe { fast(self, tokens) };
        }
        self.embed_portably(tokens)
    }

    #[inline(always)]
    fn embed_portably(&self, tokens: &[u32]) -> Vec<f32> {
        let mut sum = vec![0.0; self.dimensions];
        // Several rows at once, so that the sum is stored less often and the fetches overlap.
        let (fours, rest) = tokens.as_chunks::<4>();
        for four in fours {
            let [a, b, c, d] = four.map(|token| self.row(token));
            let weights = four.map(|token| self.weights[token as usize]);
            for ((((sum, a), b), c), d) in sum.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                let value = |byte: &u8, index: usize| weights[index] * f32::from(*byte as i8);
                *sum += (value(a, 0) + value(b, 1)) + (value(c, 2) + value(d, 3));
            }
        }
        for &token in rest {
            let row = self.row(token).iter().map(|&value| f32::from(value as i8));
            add_scaled(&mut sum, row, self.weights[token as usize]);
        }
        normalised(sum)
    }

    fn is_familiar(&self, term: &QueryTerm, tokens: &[u32]) -> bool {
        let characters = term.word.chars().count();
        let most_pieces = if term.is_gram && self.knows_grams {
            // A token for each character, and with some tokenizers one for the start of a word.
            characters + 1
        } else {
            (characters / FAMILIAR_PIECE_CHARS).clamp(1, 3)
        };
        (1..=most_pieces).contains(&tokens.len())
    }

    /// About 1 for most words, and less for those that are common in the language at large, which
    /// a small corpus cannot tell. Static models give such words short vectors.
    pub fn importance(&self, tokens: &[u32]) -> f32 {
        let length =
            |&token: &u32| self.weights[token as usize] / self.inverse_norms[token as usize];
        let longest = tokens.iter().map(length).reduce(f32::max);
        longest.map_or(1.0, |length| (length / self.typical_length).clamp(0.05, 2.0).sqrt())
    }
}

/// For an unrelated text and for a paraphrase: its cosine with a query, and then how like a word
/// its nearest token is.
pub type Scales = [(f32, f32); 2];

/// The model's tokens for the whole query, and for each of its terms.
pub struct Reading<'a> {
    pub table: &'a TokenTable,
    pub sentence: Vec<u32>,
    pub words: Vec<Vec<u32>>,
    pub scales: Scales,
}

struct Word {
    term: usize,
    vector: Vec<u8>,
    weight: f32,
}

pub struct Meaning<'a> {
    pub table: &'a TokenTable,
    pub vector: Vec<u8>,
    /// The share of the query's weight on words that the model knows. The vectors of other words,
    /// such as codes, gibberish or another language, are little but noise.
    pub familiar_share: f32,
    /// The familiar ones. The weights of all words add up to 1.
    words: Vec<Word>,
    scales: Scales,
}

impl<'a> Meaning<'a> {
    pub fn new(reading: &Reading<'a>, terms: &[QueryTerm], clauses: &[Clause]) -> Self {
        let table = reading.table;
        let mut weighted = vec![0.0; table.dimensions];
        let mut words = Vec::new();
        let total = clauses[..terms.len()].iter().map(Clause::worth).sum::<f32>();
        for (term, (tokens, clause)) in reading.words.iter().zip(clauses).enumerate() {
            let (vector, weight) = (table.embed(tokens), clause.worth() / total);
            add_scaled(&mut weighted, vector.iter().copied(), weight);
            if table.is_familiar(&terms[term], tokens) {
                words.push(Word { term, vector: quantise(&vector).collect(), weight });
            }
        }
        let familiar_share = words.iter().map(|word| word.weight).sum();
        words.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        words.truncate(LANES);
        let mut vector = table.embed(&reading.sentence);
        add_scaled(&mut vector, normalised(weighted).into_iter(), WORDS_WEIGHT);
        let vector = quantise(&normalised(vector)).collect();
        Self { table, vector, familiar_share, words, scales: reading.scales }
    }

    /// With a passage's vector: about 0 if it is unrelated, and 1 for a paraphrase.
    pub fn cosine(&self, vector: &[u8]) -> f32 {
        let (noise, paraphrase) = self.scales[0];
        (dot(&self.vector, vector) as f32 / UNIT - noise) / (paraphrase - noise)
    }

    /// For each place that has tokens, each word's best cosine with one of them.
    pub fn nearest_tokens(&self, places: &[UnitRef]) -> Vec<Option<[f32; LANES]>> {
        let asked: Vec<u8> = self.words.iter().flat_map(|word| &word.vector).copied().collect();
        // Passages share many tokens, so each is compared once. `slots` says where in `distinct`
        // a token is, from 1.
        let mut slots = vec![0u32; self.table.weights.len()];
        let (mut distinct, mut all, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        for place in places {
            let vectors = place.part.segment.vectors_of(&self.table.model);
            let start = all.len();
            vectors.inspect(|vectors| vectors.read_tokens(place.doc, &mut all));
            ends.push(vectors.map(|_| start..all.len()));
        }
        for token in &mut all {
            let slot = &mut slots[*token as usize];
            if *slot == 0 {
                distinct.push(*token);
                *slot = distinct.len() as u32;
            }
            *token = *slot - 1;
        }
        let similarities = self.table.similarities(&distinct, &asked);
        let best_of = |tokens: Range<usize>| {
            let mut best = [0.0f32; LANES];
            for &slot in &all[tokens] {
                for (best, &lane) in best.iter_mut().zip(&similarities[slot as usize]) {
                    *best = if lane > *best { lane } else { *best };
                }
            }
            best
        };
        ends.into_iter().map(|tokens| tokens.map(best_of)).collect()
    }

    /// Late interaction: how much of the query a place says in other words, from the `nearest`
    /// token to each word that it lacks. 1 is a typical paraphrase of every word.
    pub fn related(&self, nearest: &[f32; LANES], held: &Held) -> f32 {
        let (noise, paraphrase) = self.scales[1];
        let words = self.words.iter().zip(nearest);
        let lacking = words.filter(|(word, _)| held.terms >> word.term & 1 == 0);
        lacking.map(|(word, best)| word.weight * (best - noise)).sum::<f32>() / (paraphrase - noise)
    }
}

fn add_scaled(sum: &mut [f32], values: impl Iterator<Item = f32>, scale: f32) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}

fn normalised(mut vector: Vec<f32>) -> Vec<f32> {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    vector.iter_mut().for_each(|value| *value /= length.max(1e-20));
    vector
}
