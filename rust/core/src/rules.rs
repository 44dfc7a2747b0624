//! Which paths below a root are memory. The walker and the event handler share these rules.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use borsh::{BorshDeserialize, BorshSerialize};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use unicode_normalization::UnicodeNormalization;

const DEPENDENCY_FOLDERS: [&str; 4] = ["node_modules", "vendor", "dist", "build"];
const DEEPEST_FOLDER: usize = 64;

/// Why a path is not indexed.
#[derive(Clone, Debug, PartialEq)]
pub enum Skip {
    Hidden,
    Dependencies,
    Ignored,
    Unmatched,
    Fenced,
    Empty,
    Generated,
    Conflict,
    Link,
    Cycle,
    TooDeep,
    Special,
    Binary,
    TooLarge,
    BadName,
    /// It stays so until someone acts, as without the permission.
    Unreadable(String),
    /// A read went wrong, and the next may work.
    Failed(String),
}

impl Skip {
    /// The key of its explanation in `recalld/sync/reasons.py`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Hidden => "hidden",
            Self::Dependencies => "dependencies",
            Self::Ignored => "ignored",
            Self::Unmatched => "unmatched",
            Self::Fenced => "fenced",
            Self::Empty => "empty",
            Self::Generated => "generated",
            Self::Conflict => "conflict",
            Self::Link => "symlink",
            Self::Cycle => "link_cycle",
            Self::TooDeep => "too_deep",
            Self::Special => "special",
            Self::Binary => "binary",
            Self::TooLarge => "too_large",
            Self::BadName => "bad_name",
            Self::Unreadable(_) | Self::Failed(_) => "unreadable",
        }
    }

    pub fn detail(&self) -> &str {
        if let Self::Unreadable(detail) | Self::Failed(detail) = self { detail } else { "" }
    }
}

/// How a file's passages move between the hot and the cold tier.
#[derive(Clone, Copy, PartialEq, BorshSerialize, BorshDeserialize)]
pub enum Ageing {
    Never,
    ByDate,
    Archived,
}

/// Globs that ignore letter case and take `.markdown` for `.md`. Each may be a comma list.
#[derive(Clone)]
pub struct Globs {
    set: GlobSet,
    /// How many folders deep a match can lie.
    depth: usize,
}

impl Globs {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut builder = GlobSetBuilder::new();
        let mut depth = 0;
        for pattern in patterns.iter().flat_map(|list| split_list(list)) {
            let lowered = comparable(pattern.trim_start_matches("./").trim_matches('/'));
            let glob = GlobBuilder::new(&lowered).literal_separator(true).build();
            builder.add(glob.map_err(|error| anyhow!("bad glob {pattern:?}: {}", error.kind()))?);
            let levels =
                if pattern.contains("**") { usize::MAX } else { pattern.matches('/').count() };
            depth = depth.max(levels);
        }
        Ok(Self { set: builder.build()?, depth })
    }

    pub fn matches(&self, path: &str) -> bool {
        if self.set.is_empty() {
            return false;
        }
        let path = comparable(path);
        let as_md = || path.strip_suffix(".markdown").map(|stem| format!("{stem}.md"));
        self.set.is_match(&*path) || as_md().is_some_and(|path| self.set.is_match(path))
    }
}

fn comparable(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        text.to_lowercase().nfc().collect()
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}

fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut open = 0;
    let items = list.split(move |c| {
        open += i32::from(matches!(c, '{' | '[')) - i32::from(matches!(c, '}' | ']'));
        c == ',' && open == 0
    });
    items.map(str::trim).filter(|item| !item.is_empty())
}

pub fn normalise_tag(tag: &str) -> String {
    comparable(tag.trim_matches([' ', '\t', '"', '\'', '#'])).into_owned()
}

pub struct Rules {
    pub root: PathBuf,
    pub include: Globs,
    pub ignore: Globs,
    pub archived: Globs,
    pub ageing: Globs,
    pub follow_links: bool,
    /// A folder that is never entered, by any route.
    pub fence: Option<PathBuf>,
    pub largest_file: u64,
}

impl Rules {
    /// For a folder whose parent is known to be allowed.
    pub fn folder(&self, path: &str) -> Result<(), Skip> {
        let name = visible_name(path)?;
        let depth = path.matches('/').count() + 1;
        if DEPENDENCY_FOLDERS.contains(&name) {
            Err(Skip::Dependencies)
        } else if self.ignore.matches(path) || self.ignore.matches(&format!("{path}/\0")) {
            Err(Skip::Ignored)
        } else if depth > self.include.depth {
            Err(Skip::Unmatched)
        } else if self.fence.as_ref().is_some_and(|fence| *fence == self.root.join(path)) {
            Err(Skip::Fenced)
        } else if depth > DEEPEST_FOLDER {
            Err(Skip::TooDeep)
        } else {
            Ok(())
        }
    }

    /// For a file whose folder is known to be allowed.
    pub fn file(&self, path: &str) -> Result<(), Skip> {
        let name = visible_name(path)?;
        if !self.include.matches(path) {
            Err(Skip::Unmatched)
        } else if self.ignore.matches(path) {
            Err(Skip::Ignored)
        } else if name.contains(".sync-conflict-") || name.contains("conflicted copy") {
            Err(Skip::Conflict)
        } else {
            Ok(())
        }
    }

    pub fn ancestors(&self, path: &str) -> Result<(), Skip> {
        path.match_indices('/').try_for_each(|(end, _)| self.folder(&path[..end]))
    }

    pub fn ageing_of(&self, path: &str) -> Ageing {
        if self.archived.matches(path) {
            Ageing::Archived
        } else if self.ageing.matches(path) {
            Ageing::ByDate
        } else {
            Ageing::Never
        }
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn visible_name(path: &str) -> Result<&str, Skip> {
    Some(file_name(path)).filter(|name| !name.starts_with('.')).ok_or(Skip::Hidden)
}
