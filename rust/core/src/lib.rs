//! recalld's per-byte and per-token work. Policy lives in Python; see docs/internals/architecture.md.

pub mod analyzer;
pub mod dates;
mod evicted;
pub mod gitignore;
pub mod index;
mod language;
pub mod markdown;
pub mod names;
#[cfg(feature = "python")]
mod python;
pub mod rules;
pub mod scan;
pub mod search;
pub mod text;
pub mod watch;
