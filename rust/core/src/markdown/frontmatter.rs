//! Title, date and tags from a note's header.
//!
//! Read line by line rather than as YAML: real headers often are not valid YAML, and nothing here
//! can be made to expand.

use crate::dates::{Day, find_date};
use crate::text::clip;

const LONGEST_HEADER: usize = 64 << 10;
const MOST_TAGS: usize = 100;

#[derive(Default)]
pub struct Frontmatter {
    /// The offset of the first byte after it; 0 if there is none.
    pub end: usize,
    pub title: Option<String>,
    pub day: Option<Day>,
    pub tags: Vec<String>,
}

pub fn parse(text: &str) -> Frontmatter {
    try_parse(text).unwrap_or_default()
}

fn try_parse(text: &str) -> Option<Frontmatter> {
    let mut lines = text.split_inclusive('\n');
    let opening = lines.next().filter(|line| matches!(line.trim_end(), "---" | "+++"))?;
    let separator = if opening.starts_with('+') { '=' } else { ':' };
    let mut found = Frontmatter { end: opening.len(), ..Default::default() };
    let (mut key, mut created) = (String::new(), None);
    for line in lines {
        found.end += line.len();
        let line = line.trim_end();
        if found.end > LONGEST_HEADER {
            return None;
        }
        if line == opening.trim_end() || line == "..." {
            found.day = found.day.or(created);
            found.tags.truncate(MOST_TAGS);
            return (!key.is_empty()).then_some(found);
        }
        let value = match line.split_once(separator) {
            Some((name, value)) if !line.starts_with([' ', '\t', '-', '#']) => {
                key = unquote(name).to_lowercase();
                value
            }
            _ if line.is_empty() || line.starts_with('#') => continue,
            // Prose after a rule, not a header.
            _ if key.is_empty() => return None,
            _ => line.trim_start().trim_start_matches("- "),
        };
        let value = unquote(value);
        match key.as_str() {
            _ if matches!(value, "" | ">" | "|" | ">-" | "|-") => {}
            "title" => drop(found.title.get_or_insert_with(|| clip(value, 200).to_owned())),
            "date" => found.day = found.day.or_else(|| find_date(value)),
            "created" => created = created.or_else(|| find_date(value)),
            "tags" | "tag" => found.tags.extend(tags(value)),
            _ => {}
        }
    }
    None
}

fn tags(value: &str) -> impl Iterator<Item = String> {
    let listed = value.trim_matches(['[', ']']).split(',').flat_map(|item| item.split(" #"));
    listed.map(crate::rules::normalise_tag).filter(|tag| !tag.is_empty())
}

fn unquote(value: &str) -> &str {
    let value = value.trim();
    let inner = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    inner('"').or_else(|| inner('\'')).unwrap_or(value)
}
