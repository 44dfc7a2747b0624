//! Shares one search's steps between two threads.
//!
//! They are not those that index, so a search never queues behind a build. Nor does it queue behind
//! another search: while the threads are taken, it runs on its caller's alone.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// In a smaller corpus, waking the threads takes as long as they save.
const LEAST_UNITS: usize = 20_000;

static POOL: LazyLock<Mutex<Option<ThreadPool>>> = LazyLock::new(|| {
    let has_cores = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    let builder = ThreadPoolBuilder::new().num_threads(2).thread_name(|_| "search".into());
    Mutex::new(has_cores.then(|| builder.build().ok()).flatten())
});

/// `both` and `each` run in parallel only inside `search`.
pub fn run<T: Send>(units: usize, search: impl FnOnce() -> T + Send) -> T {
    let pool = (units >= LEAST_UNITS).then(|| POOL.try_lock()).flatten();
    match pool.as_deref() {
        Some(Some(pool)) => pool.install(search),
        _ => search(),
    }
}

pub fn both<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if is_shared() { rayon::join(first, second) } else { (first(), second()) }
}

pub fn each<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    if is_shared() {
        items.into_par_iter().with_max_len(1).map(work).collect()
    } else {
        items.into_iter().map(work).collect()
    }
}

fn is_shared() -> bool {
    rayon::current_thread_index().is_some()
}
