//! A BERT encoder with threads of its own, so that a query never waits behind indexing.

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use recalld_bert::Encoder;

#[pyclass(frozen)]
pub struct BertEncoder {
    encoder: Encoder,
    pool: ThreadPool,
}

#[pymethods]
impl BertEncoder {
    #[new]
    fn new(
        tensor: &Bound<PyAny>,
        layers: usize,
        heads: usize,
        epsilon: f32,
        threads: usize,
    ) -> anyhow::Result<Self> {
        let (py, tensor) = (tensor.py(), tensor.as_unbound());
        let values = |name: &str| {
            Python::attach(|py| Ok(PyBuffer::get(&tensor.bind(py).call1((name,))?)?.to_vec(py)?))
        };
        let encoder = py.detach(|| Encoder::load(&values, layers, heads, epsilon))?;
        let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "bert".into());
        Ok(Self { encoder, pool: pool.build()? })
    }

    fn encode<'py>(
        &self,
        py: Python<'py>,
        batches: Vec<PyBuffer<f32>>,
        length: usize,
    ) -> anyhow::Result<Bound<'py, PyBytes>> {
        self.run(py, &batches, length, |states| self.encoder.encode(states, length))
    }

    fn encode_first<'py>(
        &self,
        py: Python<'py>,
        texts: Vec<PyBuffer<f32>>,
    ) -> anyhow::Result<Bound<'py, PyBytes>> {
        self.run(py, &texts, 1, |states| self.encoder.encode_first(states))
    }
}

impl BertEncoder {
    /// Each input holds a positive multiple of `tokens` embeddings.
    fn run<'py>(
        &self,
        py: Python<'py>,
        inputs: &[PyBuffer<f32>],
        tokens: usize,
        encode: impl Fn(Vec<f32>) -> Vec<f32> + Send + Sync,
    ) -> anyhow::Result<Bound<'py, PyBytes>> {
        let inputs: Vec<_> =
            inputs.iter().map(|input| input.to_vec(py)).collect::<Result<_, _>>()?;
        let unit = tokens * self.encoder.width();
        anyhow::ensure!(
            inputs.iter().all(|input| !input.is_empty() && input.len().is_multiple_of(unit)),
            "its embeddings do not fit its layers"
        );
        let bytes: Vec<u8> = py.detach(|| {
            let outputs = inputs.into_par_iter().with_max_len(1).map(encode);
            let outputs: Vec<_> = self.pool.install(|| outputs.collect());
            recalld_bert::to_bytes(&outputs.concat())
        });
        Ok(PyBytes::new(py, &bytes))
    }
}
