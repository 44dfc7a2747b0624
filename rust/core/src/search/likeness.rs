//! How like each other the candidates are, by their static vectors.

use crate::index::vectors::{dot, dots};

/// Few candidates say little about what they all share, so their mean counts this many zeros too.
const ZEROS_IN_MEAN: usize = 10;

pub struct Likeness {
    /// A row for each candidate; zeros if it has no vector.
    vectors: Vec<u8>,
    dimensions: usize,
    /// Of each row with the mean, less half of the mean's with itself.
    products_with_mean: Vec<f64>,
    /// From the mean.
    inverse_distances: Vec<f64>,
}

impl Likeness {
    pub fn new(vectors: Vec<u8>, dimensions: usize) -> Self {
        let rows = vectors.chunks_exact(dimensions);
        let mut sum = vec![0i32; dimensions];
        for row in rows.clone() {
            sum.iter_mut().zip(row).for_each(|(sum, &value)| *sum += i32::from(value as i8));
        }
        let count = (rows.len() + ZEROS_IN_MEAN) as f64;
        let mean_square = sum.iter().map(|&value| (f64::from(value) / count).powi(2)).sum::<f64>();
        let with_mean = |row: &[u8]| {
            let products = row.iter().zip(&sum).map(|(&a, &b)| i64::from(a as i8) * i64::from(b));
            products.sum::<i64>() as f64 / count - mean_square / 2.0
        };
        let products_with_mean: Vec<f64> = rows.clone().map(with_mean).collect();
        let squares =
            rows.zip(&products_with_mean).map(|(row, p)| f64::from(dot(row, row)) - 2.0 * p);
        let inverse_distances = squares.map(|square| square.max(1e-12).sqrt().recip()).collect();
        Self { vectors, dimensions, products_with_mean, inverse_distances }
    }

    /// Of every candidate with this one, once what they all share is taken out of their vectors.
    pub fn centred_cosines(&self, index: usize) -> Vec<f32> {
        let mut cosines = Vec::with_capacity(self.inverse_distances.len());
        dots(self.row(index), &self.vectors, |other, product| {
            cosines.push(self.centred(index, other, product));
        });
        cosines
    }

    /// Each candidate's centred cosine with the likest other one.
    pub fn to_nearest(&self) -> Vec<f32> {
        let mut best = vec![0f32; self.inverse_distances.len()];
        for index in 1..best.len() {
            dots(self.row(index), &self.vectors[..index * self.dimensions], |other, product| {
                let cosine = self.centred(index, other, product);
                (best[index], best[other]) = (best[index].max(cosine), best[other].max(cosine));
            });
        }
        best
    }

    fn centred(&self, one: usize, other: usize, product: i32) -> f32 {
        let (with_mean, inverse) = (&self.products_with_mean, &self.inverse_distances);
        let centred = f64::from(product) - with_mean[one] - with_mean[other];
        (centred * inverse[one] * inverse[other]) as f32
    }

    fn row(&self, index: usize) -> &[u8] {
        &self.vectors[index * self.dimensions..][..self.dimensions]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn centred_cosines_are_those_of_the_vectors_less_their_mean() {
        let (mut random, count, dimensions) = (fastrand::Rng::with_seed(1), 9, 32);
        let values: Vec<i8> = (0..count * dimensions).map(|_| random.i8(-40..=127)).collect();
        let likeness = Likeness::new(values.iter().map(|&v| v as u8).collect(), dimensions);
        let value = |row: usize, column: usize| f32::from(values[row * dimensions + column]);
        let mean = |column| (0..count).map(|row| value(row, column)).sum::<f32>() / 19.0;
        let product = |a, b| {
            (0..dimensions)
                .map(|at| (value(a, at) - mean(at)) * (value(b, at) - mean(at)))
                .sum::<f32>()
        };
        for (other, found) in likeness.centred_cosines(2).into_iter().enumerate() {
            let expected = product(2, other) / (product(2, 2) * product(other, other)).sqrt();
            assert!((found - expected).abs() < 1e-5, "{other}: {found} {expected}");
        }
        for (index, found) in likeness.to_nearest().into_iter().enumerate() {
            let mut others = likeness.centred_cosines(index);
            others.remove(index);
            assert!((found - others.into_iter().fold(0.0, f32::max)).abs() < 1e-6, "{index}");
        }
    }
}
