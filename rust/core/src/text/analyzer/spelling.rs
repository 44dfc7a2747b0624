//! One spelling for a word, however it was typed.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{canonical_combining_class, is_combining_mark};
use unicode_properties::UnicodeEmoji;

/// In one width and composition, without invisible characters. Case and marks stay.
pub fn normalise(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let visible = |run: &str, out: &mut String| {
        out.extend(run.chars().filter_map(visible_form).nfkc());
    };
    map_outside_ascii(text, visible).into()
}

/// Without marks, too, and in lower case outside ASCII.
pub fn fold(text: &str) -> String {
    map_outside_ascii(text, |run, out| {
        let letters = run.chars().filter_map(visible_form).nfkd().filter(|&c| !is_optional_mark(c));
        for c in letters.flat_map(char::to_lowercase).nfc() {
            match plain_letters(c) {
                Some(plain) => out.push_str(plain),
                None => out.push(ascii_digit(c).unwrap_or(c)),
            }
        }
    })
}

fn map_outside_ascii(text: &str, map: impl Fn(&str, &mut String)) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    let mut mapped = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.bytes().position(|byte| !byte.is_ascii()) {
        let end =
            rest[start..].bytes().position(|b| b.is_ascii()).map_or(rest.len(), |n| start + n);
        mapped.push_str(&rest[..start]);
        map(&rest[start..end], &mut mapped);
        rest = &rest[end..];
    }
    mapped + rest
}

fn visible_form(c: char) -> Option<char> {
    match c {
        // These would decompose into letters and join the word before them.
        '™' | '℠' => Some(' '),
        '’' | 'ʼ' => Some('\''),
        // A soft hyphen, Arabic's stretching stroke, joiners, variation selectors and skin tones.
        '\u{AD}' | '\u{640}' | '\u{200D}' | '\u{2060}' => None,
        '\u{FE00}'..='\u{FE0F}' | '\u{1F3FB}'..='\u{1F3FF}' => None,
        _ => Some(c),
    }
}

/// Accents, Hebrew's points and Arabic's vowels, but not the marks that nobody leaves out: kana's
/// voicing (class 8), viramas (9), and the vowels and tones of Thai and its like (84 to 132).
fn is_optional_mark(c: char) -> bool {
    c == '\u{34F}' || !matches!(canonical_combining_class(c), 0 | 8 | 9 | 84..=132)
}

/// For letters that Unicode does not take apart, and those that writers use for one another.
fn plain_letters(c: char) -> Option<&'static str> {
    Some(match c {
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'þ' => "th",
        'ø' => "o",
        'ł' => "l",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ŧ' => "t",
        'ı' => "i",
        'ς' => "σ",
        'ґ' => "г",
        'ٱ' => "ا",
        'ى' | 'ی' => "ي",
        'ک' => "ك",
        'ة' => "ه",
        '\u{901}' => "\u{902}", // Devanagari's two marks for a nasal
        _ => return None,
    })
}

fn ascii_digit(c: char) -> Option<char> {
    const ZEROS: [u32; 4] = [0x660, 0x6F0, 0x966, 0x9E6]; // Arabic, Persian, Devanagari, Bengali
    ZEROS.iter().find_map(|&zero| char::from_digit((c as u32).checked_sub(zero)?, 10))
}

pub fn is_in_word(c: char) -> bool {
    (c.is_alphanumeric() || is_combining_mark(c)) && !is_unspaced(c)
}

pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{E01}'..='\u{EFF}' // Thai, Lao
        | '\u{1000}'..='\u{1049}' | '\u{1780}'..='\u{17D3}' // Burmese, Khmer
        | '\u{3005}' | '\u{3041}'..='\u{30FA}' | '\u{30FC}'..='\u{30FF}' // kana
        | '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{323AF}' // Han
        | '\u{AC00}'..='\u{D7AF}' // Hangul, whose particles join the word
    )
}

/// Emoji, and the symbols and keyboard keys that share their blocks, such as `✓` and `⌘`.
pub fn is_pictograph(c: char) -> bool {
    matches!(c, '\u{2300}'..='\u{23FF}' | '\u{2600}'..='\u{27BF}' | '\u{1F000}'..='\u{1FAFF}')
        || c > '®' && c.is_emoji_char()
}

/// A flag is two of these.
pub fn is_half_of_flag(c: char) -> bool {
    matches!(c, '\u{1F1E6}'..='\u{1F1FF}')
}
