//! Finds a calendar date in a file name, a heading or a frontmatter value.

use jiff::civil::Date;

/// Days since 1970-01-01.
pub type Day = i32;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy)]
enum Piece {
    Number { value: u32, digits: usize },
    Month(u32),
    Other,
}

/// The first whole date. `03/04/2026` is none, since it could be either of two days.
pub fn find_date(text: &str) -> Option<Day> {
    use Piece::{Month, Number};
    if !text.as_bytes().windows(4).any(|run| run.iter().all(u8::is_ascii_digit)) {
        return None;
    }
    let pieces = pieces(text);
    (0..pieces.len()).find_map(|start| {
        let (kinds, separators): (Vec<_>, Vec<_>) = pieces[start..].iter().take(3).copied().unzip();
        match kinds[..] {
            [Number { value, digits: 8 }, ..] => day(value / 10000, value / 100 % 100, value % 100),
            [
                Number { value: y, digits: 4 },
                Number { value: m, digits: 1..=2 } | Month(m),
                Number { value: d, digits: 1..=2 },
            ]
            | [Number { value: d, digits: 1..=2 }, Month(m), Number { value: y, digits: 4 }]
            | [Month(m), Number { value: d, digits: 1..=2 }, Number { value: y, digits: 4 }] => {
                day(y, m, d)
            }
            [
                Number { value: a, digits: 1..=2 },
                Number { value: b, digits: 1..=2 },
                Number { value: y, digits: 4 },
            ] => match (a > 12 || a == b || separators[1] == '.', b > 12) {
                (_, true) => day(y, a, b),
                (true, _) => day(y, b, a),
                _ => None,
            },
            _ => None,
        }
    })
}

/// Numbers and words, each with the character before it.
fn pieces(text: &str) -> Vec<(Piece, char)> {
    let mut found = Vec::new();
    let (mut rest, mut before) = (text, ' ');
    while let Some(first) = rest.chars().next() {
        let run = |test: fn(&char) -> bool| rest.find(|c| !test(&c)).unwrap_or(rest.len());
        let length = if first.is_ascii_digit() {
            let digits = run(char::is_ascii_digit);
            let number = rest[..digits].parse().map(|value| Piece::Number { value, digits });
            found.push((number.unwrap_or(Piece::Other), before));
            digits
        } else if first.is_ascii_alphabetic() {
            let word = rest[..run(char::is_ascii_alphabetic)].to_ascii_lowercase();
            let month = MONTHS.iter().position(|name| word.len() >= 3 && name.starts_with(&word));
            if !matches!(word.as_str(), "st" | "nd" | "rd" | "th" | "of") {
                found.push((month.map_or(Piece::Other, |m| Piece::Month(m as u32 + 1)), before));
            }
            word.len()
        } else {
            first.len_utf8()
        };
        before = first;
        rest = &rest[length..];
    }
    found
}

fn day(year: u32, month: u32, day: u32) -> Option<Day> {
    if !(1970..=2199).contains(&year) {
        return None;
    }
    Date::new(year as i16, month as i8, day as i8).ok().map(since_epoch)
}

fn since_epoch(date: Date) -> Day {
    (date.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24) as Day
}

/// The local date of a modification time. It asks the C library, as Python does, so that the two
/// agree on the time zone even after it has changed.
#[allow(clippy::unnecessary_cast)] // The field types differ between platforms.
pub fn local_day(nanoseconds: i64) -> Day {
    let seconds = nanoseconds.div_euclid(1_000_000_000);
    // SAFETY: all zeroes are a valid `tm`, and both pointers are to live values.
    let offset = unsafe {
        let mut local: libc::tm = std::mem::zeroed();
        libc::localtime_r(&(seconds as _), &mut local);
        local.tm_gmtoff as i64
    };
    (seconds + offset).div_euclid(86_400) as Day
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_day() {
        for text in [
            "2026-03-14",
            "2026-3-14-standup",
            "2026_03_14",
            "20260314",
            "2026/03/14",
            "2026-03-14T21:07:00Z",
            "Saturday, March 14, 2026",
            "14th of March 2026",
            "14 MAR 2026",
            "14.03.2026",
            "03/14/2026",
            "14/3/2026",
            "2026年3月14日",
            "Log 2 for 2026.03.14",
        ] {
            assert_eq!(find_date(text), Some(20526), "{text}");
        }
    }

    #[test]
    fn doubtful_or_impossible_dates_are_none() {
        for text in ["03/04/2026", "2026-02-30", "March 2026", "12345678", "RFC 2026 part 3 4"] {
            assert_eq!(find_date(text), None, "{text}");
        }
    }
}
