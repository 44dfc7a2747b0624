//! Splits a note into passages. Any text gives a result.

mod cuts;
pub mod frontmatter;
mod outline;
mod page;
mod prose;

use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::dates::{Day, find_date};
pub use cuts::speaker;
use outline::{Heading, Outline};
pub use page::page;
pub use prose::prose;

pub const HEADING_SEPARATOR: &str = " > ";

#[derive(Clone, Copy, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub enum Kind {
    Prose,
    /// Found by keyword only: headers that look alike would crowd the vectors.
    Frontmatter,
    /// A file's path, title and tags. The index adds it; it is never shown.
    Label,
}

#[derive(Debug)]
pub struct Passage {
    pub bytes: Range<usize>,
    pub start_line: u32,
    pub end_line: u32,
    pub heading: String,
    /// From the innermost dated heading above it.
    pub day: Option<Day>,
    pub kind: Kind,
}

#[derive(Debug, Default)]
pub struct Note {
    pub title: Option<String>,
    pub day: Option<Day>,
    pub tags: Vec<String>,
    /// As qmd counts them: the empty piece after a final line feed is a line.
    pub lines: u32,
    pub passages: Vec<Passage>,
}

/// `text` has line feeds only, as `text::decode` leaves it.
pub fn chunk(text: &str) -> Note {
    let header = frontmatter::parse(text);
    let outline = Outline::of(text, header.end);
    let first_heading = outline.headings.iter().find(|h| h.level <= 2 && !h.text.is_empty());
    let mut chunker =
        Chunker { text, outline: &outline, counted: 0, line: 1, passages: Vec::new() };

    chunker.section(0..header.end, header.end, &[], Kind::Frontmatter);
    let mut path: Vec<&Heading> = Vec::new();
    let (mut start, mut body) = (header.end, header.end);
    for heading in &outline.headings {
        // A heading with nothing under it but a deeper one opens that one's passage.
        let is_bare = text[body.min(heading.bytes.start)..heading.bytes.start].trim().is_empty();
        if !(is_bare && path.last().is_some_and(|above| above.level < heading.level)) {
            chunker.section(start..heading.bytes.start, body, &path, Kind::Prose);
            start = heading.bytes.start;
        }
        path.retain(|above| above.level < heading.level);
        path.push(heading);
        body = heading.bytes.end;
    }
    chunker.section(start..text.len(), body, &path, Kind::Prose);

    Note {
        title: header.title().or_else(|| first_heading.map(|heading| heading.text.clone())),
        day: header.day(),
        tags: header.tags(),
        lines: chunker.line_at(text.len()),
        passages: chunker.passages,
    }
}

struct Chunker<'a> {
    text: &'a str,
    outline: &'a Outline,
    counted: usize,
    line: u32,
    passages: Vec<Passage>,
}

impl Chunker<'_> {
    fn section(&mut self, bytes: Range<usize>, body: usize, path: &[&Heading], kind: Kind) {
        let names: Vec<&str> = path.iter().map(|heading| heading.text.as_str()).collect();
        let heading = names.join(HEADING_SEPARATOR);
        let day = names.iter().rev().find_map(|name| find_date(name));
        for piece in cuts::split(self.text, bytes, body, self.outline) {
            if let Some(bytes) = without_blank_lines(self.text, piece) {
                let (start_line, end_line) = (self.line_at(bytes.start), self.line_at(bytes.end));
                let heading = heading.clone();
                self.passages.push(Passage { bytes, start_line, end_line, heading, day, kind });
            }
        }
    }

    /// Offsets only ever grow, so each byte is counted once.
    fn line_at(&mut self, offset: usize) -> u32 {
        let passed = &self.text.as_bytes()[self.counted..offset];
        self.line += memchr::memchr_iter(b'\n', passed).count() as u32;
        self.counted = offset;
        self.line
    }
}

fn without_blank_lines(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let piece = &text[range.clone()];
    let first = piece.find(|c: char| !c.is_whitespace())?;
    let last = piece.trim_end().len();
    let start = piece[..first].rfind('\n').map_or(0, |feed| feed + 1);
    let end = piece[last..].find('\n').map_or(piece.len(), |feed| last + feed);
    Some(range.start + start..range.start + end)
}
