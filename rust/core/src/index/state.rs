//! What a search reads: the files, the segments, and which file owns which unit.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};

use ahash::AHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::record::FileRecord;
use super::vectors::Vectors;
use super::words::Words;
use crate::disk::rules::Skip;
use crate::disk::stamp::Stamp;
use crate::paths::file_name;
use crate::text::audience::Audience;
use crate::text::dates::{Day, local_day};
use crate::text::markdown::Kind;

/// The owner of a unit that no file holds any more.
pub const NOBODY: u32 = u32::MAX;
/// Set in the place of a file's label, so that a search can tell without looking the file up.
const LABEL: u32 = 1 << 31;

pub struct Segment {
    pub words: Arc<Words>,
    pub vectors: Option<Arc<Vectors>>,
    /// For each document, its file's slot and its place among that file's units.
    pub owners: Vec<u32>,
    pub(super) places: Vec<u32>,
    pub live: usize,
    /// A merge, a graph or vectors are being made from it.
    pub busy: bool,
}

impl Segment {
    pub fn new(words: Words, vectors: Option<Vectors>) -> Self {
        let (owners, places) = (vec![NOBODY; words.len()], vec![0; words.len()]);
        Self {
            words: words.into(),
            vectors: vectors.map(Arc::new),
            owners,
            places,
            live: 0,
            busy: false,
        }
    }

    pub fn vectors_of(&self, model: &str) -> Option<&Arc<Vectors>> {
        self.vectors.as_ref().filter(|vectors| vectors.model() == model)
    }

    /// Fails if what was read from its files may have been wrong.
    pub fn verify(&self) -> anyhow::Result<()> {
        self.words.blob.verify()?;
        self.vectors.iter().try_for_each(|vectors| vectors.blob.verify())
    }

    pub fn is_live(&self, doc: u32) -> bool {
        self.owners[doc as usize] != NOBODY
    }

    pub fn is_label(&self, doc: u32) -> bool {
        self.places[doc as usize] & LABEL != 0
    }

    pub fn place(&self, doc: u32) -> usize {
        (self.places[doc as usize] & !LABEL) as usize
    }

    pub fn live_docs(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.owners).filter(|(_, owner)| **owner != NOBODY).map(|(doc, _)| doc)
    }
}

#[derive(Default)]
pub struct State {
    /// Ordered by unit id; only neighbours are ever merged.
    pub segments: Vec<Segment>,
    pub files: Vec<Option<Arc<FileRecord>>>,
    /// In terms, by slot.
    pub file_lengths: Vec<u32>,
    pub slots: BTreeMap<String, u32>,
    pub skipped: BTreeMap<String, Skip>,
    pub units: usize,
    pub total_length: u64,
    /// How many files are of a shared chat.
    pub chats: usize,
    /// How many files have each name, by its hash.
    names: AHashMap<u32, u32>,
    /// Of each record, by slot. They are worked out for a save, which no search waits for.
    pub(super) checksums: Vec<OnceLock<u64>>,
    /// Shared with a walk, which holds no lock on the state.
    pub(super) stamps: Arc<Stamps>,
    free_slots: Vec<u32>,
}

impl State {
    pub fn get(&self, path: &str) -> Option<&Arc<FileRecord>> {
        self.slots.get(path).map(|&slot| self.file(slot))
    }

    pub fn file(&self, slot: u32) -> &Arc<FileRecord> {
        self.files[slot as usize].as_ref().expect("an owner's slot is filled")
    }

    /// In any folder. Rarely, it says so of a name that no file has.
    pub fn may_have_name(&self, name: &str) -> bool {
        self.names.contains_key(&name_hash(name))
    }

    pub fn passages(&self) -> usize {
        self.units - self.slots.len()
    }

    /// The segment and the document of a unit.
    pub fn locate(&self, id: u64) -> Option<(usize, usize)> {
        let segment =
            self.segments.partition_point(|s| s.words.columns.ids[0] <= id).checked_sub(1)?;
        let ids = &self.segments[segment].words.columns.ids;
        // Ids are consecutive but for those that merges dropped, which bounds where one can be.
        let end = ids.len().min((id - ids[0]) as usize + 1);
        let start = (ids.len() - 1).saturating_sub(ids[ids.len() - 1].checked_sub(id)? as usize);
        Some((segment, start + ids.get(start..end)?.binary_search(&id).ok()?))
    }

    /// Of all records, in any order. It shows whether the manifest returned what it was given.
    pub fn checksum(&self) -> u64 {
        let sums = self.files.iter().zip(&self.checksums).filter_map(|(file, sum)| {
            file.as_ref().map(|file| sum.get_or_init(|| xxh3_64(&file.to_bytes())))
        });
        sums.fold(0, |all, sum| all ^ sum)
    }

    /// Its first `kept` units are those that `release` left. Returns its slot; None if a unit is in
    /// no segment, which only a damaged manifest can cause.
    pub fn insert(&mut self, record: FileRecord, kept: usize) -> Option<u32> {
        let slot = match kept {
            0 => self.free_slots.pop().unwrap_or(self.files.len() as u32),
            _ => self.slots[&record.path],
        };
        if slot as usize == self.files.len() {
            self.files.push(None);
            self.file_lengths.push(0);
            self.checksums.push(OnceLock::new());
        }
        let mut length = 0;
        for (place, unit) in (kept as u32..).zip(&record.units[kept..]) {
            let (segment, doc) = self.locate(unit.id)?;
            let segment = &mut self.segments[segment];
            let mark = if unit.kind == Kind::Label { LABEL } else { 0 };
            (segment.owners[doc], segment.places[doc]) = (slot, place | mark);
            segment.live += 1;
            length += u32::from(segment.words.columns.lengths[doc]);
        }
        self.units += record.units.len() - kept;
        self.total_length += u64::from(length);
        self.checksums[slot as usize] = OnceLock::new();
        let key = sweep_key(&record.path, &record.stamp, record.modified_day);
        Arc::make_mut(&mut self.stamps).0.insert(key, slot);
        self.slots.insert(record.path.clone(), slot);
        self.chats += usize::from(matches!(record.audience, Audience::Chat(_)));
        *self.names.entry(name_hash(&record.path)).or_default() += 1;
        self.file_lengths[slot as usize] += length;
        self.files[slot as usize] = Some(Arc::new(record));
        Some(slot)
    }

    /// As if the folder held only these files: to a search, the others' units have been removed.
    /// A file whose audience has changed meanwhile is left out.
    pub fn only<'a>(&self, files: impl Iterator<Item = &'a FileRecord>) -> Self {
        let emptied = |segment: &Segment| Segment {
            words: segment.words.clone(),
            vectors: segment.vectors.clone(),
            owners: vec![NOBODY; segment.owners.len()],
            places: vec![0; segment.owners.len()],
            live: 0,
            busy: false,
        };
        let segments = self.segments.iter().map(emptied).collect();
        let mut view = Self { segments, ..Default::default() };
        for file in files {
            if let Some(now) = self.get(&file.path).filter(|now| now.audience == file.audience) {
                view.insert(FileRecord::clone(now), 0);
            }
        }
        view.segments.retain(|segment| segment.live > 0);
        view
    }

    /// Removes a file but for its first `kept` units, so that an append costs only what it adds.
    /// If any are kept, `insert` must follow.
    pub fn release(&mut self, path: &str, kept: usize) {
        let Some(&slot) = self.slots.get(path) else { return };
        let record = self.files[slot as usize].take().expect("a listed slot is filled");
        let mut length = 0;
        for unit in &record.units[kept..] {
            let (segment, doc) = self.locate(unit.id).expect("a live unit is in a segment");
            let segment = &mut self.segments[segment];
            segment.owners[doc] = NOBODY;
            segment.live -= 1;
            length += u32::from(segment.words.columns.lengths[doc]);
        }
        self.units -= record.units.len() - kept;
        self.total_length -= u64::from(length);
        self.file_lengths[slot as usize] -= length;
        let key = sweep_key(path, &record.stamp, record.modified_day);
        Arc::make_mut(&mut self.stamps).0.remove(&key);
        self.chats -= usize::from(matches!(record.audience, Audience::Chat(_)));
        match self.names.entry(name_hash(path)) {
            Entry::Occupied(last) if *last.get() == 1 => drop(last.remove()),
            others => *others.or_default() -= 1,
        }
        if kept == 0 {
            self.slots.remove(path);
            self.free_slots.push(slot);
        }
    }

    pub fn position_of(&self, words: &Arc<Words>) -> Option<usize> {
        self.segments.iter().position(|segment| Arc::ptr_eq(&segment.words, words))
    }
}

/// Slots by `sweep_key`, so that a sweep need not fetch the record of each file.
#[derive(Clone, Default)]
pub(super) struct Stamps(AHashMap<u64, u32>);

impl Stamps {
    pub fn slot_if_current(&self, path: &str, stamp: &Stamp) -> Option<u32> {
        self.0.get(&sweep_key(path, stamp, local_day(stamp.modified))).copied()
    }
}

fn name_hash(path: &str) -> u32 {
    xxh3_64(file_name(path).as_bytes()) as u32
}

/// Of all that `FileRecord::is_current` compares, and of the path.
fn sweep_key(path: &str, stamp: &Stamp, modified_day: Day) -> u64 {
    let mut bytes = [0; 40];
    borsh::to_writer(&mut bytes[..], &(stamp, modified_day)).expect("there is room");
    xxh3_64_with_seed(path.as_bytes(), xxh3_64(&bytes))
}
