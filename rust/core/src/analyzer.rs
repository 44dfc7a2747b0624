//! Turns text into index terms, the same way for notes and for queries.

use ahash::AHashMap;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::text::clip;

const LONGEST_TERM: usize = 128;

pub struct Token<'a> {
    pub term: &'a str,
    /// Lower-cased and without accents, but not stemmed.
    pub word: &'a str,
    /// A bigram shares the position of its second character.
    pub position: u32,
    pub shape: Shape,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Word,
    /// One character of a script that is written without spaces.
    Unigram,
    Bigram,
}

/// Remembers stems, since a few thousand words make up most text.
#[derive(Clone, Default)]
pub struct Analyzer {
    stems: AHashMap<Box<str>, Box<str>>,
    word: String,
}

impl Analyzer {
    pub fn analyze(&mut self, text: &str, mut emit: impl FnMut(Token)) {
        let folded;
        let text = if text.is_ascii() {
            text
        } else {
            folded = fold(text);
            &folded
        };
        let bytes = text.as_bytes();
        let (mut at, mut position) = (0, 0);
        let mut unspaced_before: Option<std::ops::Range<usize>> = None;
        while at < bytes.len() {
            if bytes[at].is_ascii() && !bytes[at].is_ascii_alphanumeric() {
                at += 1;
                continue;
            }
            let first = text[at..].chars().next().unwrap_or_default();
            let mut end = at + first.len_utf8();
            if is_unspaced(first) {
                if let Some(before) = unspaced_before.filter(|before| before.end == at) {
                    let pair = &text[before.start..end];
                    emit(Token { term: pair, word: pair, position, shape: Shape::Bigram });
                }
                let single = &text[at..end];
                emit(Token { term: single, word: single, position, shape: Shape::Unigram });
                unspaced_before = Some(at..end);
                position += 1;
            } else if first.is_alphanumeric() || is_pictograph(first) {
                end = self.read_word(text, at);
                self.emit_word(position, &mut emit);
                position += 1;
            }
            at = end;
        }
    }

    /// Fills `self.word`, and returns where the word ends.
    fn read_word(&mut self, text: &str, start: usize) -> usize {
        let mut end = word_end(text, start);
        if end == start {
            end += text[start..].chars().next().map_or(1, char::len_utf8);
        }
        self.word.clear();
        self.word.push_str(clip(&text[start..end], LONGEST_TERM));
        self.word.make_ascii_lowercase();
        let stands_alone = |suffix: &str| {
            text[end..].starts_with(suffix)
                && word_end(text, end + suffix.len()) == end + suffix.len()
        };
        match text.as_bytes().get(end) {
            Some(b'\'') => {
                // "Ann's" and "we'll" are "ann" and "we"; "don't" is one word.
                let tail = &text[end + 1..word_end(text, end + 1)];
                let is = |endings: &[&str]| endings.iter().any(|e| tail.eq_ignore_ascii_case(e));
                if is(&["t"]) {
                    self.word.push('t');
                }
                if is(&["t", "s", "d", "m", "ll", "re", "ve"]) {
                    end += 1 + tail.len();
                }
            }
            Some(b'+') if stands_alone("++") => self.word.push_str("++"),
            Some(b'#') if self.word.len() == 1 && stands_alone("#") => self.word.push('#'),
            _ => {}
        }
        end
    }

    fn emit_word(&mut self, position: u32, emit: &mut impl FnMut(Token)) {
        let word = self.word.as_str();
        let mut send = |term: &str| emit(Token { term, word, position, shape: Shape::Word });
        if word.len() <= 2 || word.len() > 32 {
            send(word);
        } else if let Some(stem) = self.stems.get(word) {
            send(stem);
        } else {
            let stem = stem(word);
            send(&stem);
            self.stems.insert(word.into(), stem);
        }
    }
}

fn stem(word: &str) -> Box<str> {
    if !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return word.into();
    }
    Stemmer::create(Algorithm::English).stem(crate::language::base_form(word)).into()
}

fn word_end(text: &str, start: usize) -> usize {
    let bytes = &text.as_bytes()[start..];
    let ascii = bytes.iter().position(|byte| !byte.is_ascii_alphanumeric()).unwrap_or(bytes.len());
    if bytes.get(ascii).is_none_or(u8::is_ascii) {
        return start + ascii;
    }
    let inside = |c: char| (c.is_alphanumeric() || is_combining_mark(c)) && !is_unspaced(c);
    text[start..].find(|c| !inside(c)).map_or(text.len(), |length| start + length)
}

/// One spelling for every case, accent, width and composition.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find(|c: char| !c.is_ascii()) {
        let end = rest[start..].find(|c: char| c.is_ascii()).map_or(rest.len(), |n| start + n);
        folded.push_str(&rest[..start]);
        // A trade mark sign would decompose into letters and join the word before it.
        let run = rest[start..end].chars().map(|c| if matches!(c, '™' | '℠') { ' ' } else { c });
        let unaccented = run
            .nfkd()
            .filter(|c| !matches!(c, '\u{300}'..='\u{36F}' | '\u{AD}' | '\u{FE00}'..='\u{FE0F}'));
        for c in unaccented.flat_map(char::to_lowercase).nfc() {
            match c {
                '’' | 'ʼ' => folded.push('\''),
                'ß' => folded.push_str("ss"),
                'ς' => folded.push('σ'),
                _ => folded.push(c),
            }
        }
        rest = &rest[end..];
    }
    folded + rest
}

fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{E01}'..='\u{EFF}' // Thai, Lao
        | '\u{3005}' | '\u{3041}'..='\u{30FA}' | '\u{30FC}'..='\u{30FF}' // kana
        | '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{323AF}' // Han
        | '\u{AC00}'..='\u{D7AF}' // Hangul, whose particles join the word
    )
}

pub fn is_pictograph(c: char) -> bool {
    matches!(c, '\u{2600}'..='\u{27BF}' | '\u{1F300}'..='\u{1FAFF}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str) -> String {
        let mut found = Vec::new();
        Analyzer::default().analyze(text, |token| found.push(token.term.to_owned()));
        found.join(" ")
    }

    #[test]
    fn words_are_folded_and_stemmed() {
        assert_eq!(terms("Running CAFÉS, cafe\u{301}s; Ann’s went"), "run cafe cafe ann go");
        assert_eq!(terms("don't O'Neil Straße ＡＢＣ"), "dont o neil strass abc");
    }

    #[test]
    fn code_keeps_its_identity() {
        assert_eq!(terms("C++ C# c a+b gpt-4o src/foo.ts"), "c++ c# c a b gpt 4o src foo ts");
    }

    #[test]
    fn unspaced_scripts_give_unigrams_and_bigrams() {
        assert_eq!(terms("用GPU学习。好"), "用 gpu 学 学习 习 好");
        assert_eq!(terms("か\u{3099}"), terms("が"));
    }
}
