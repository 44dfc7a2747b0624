//! Text as people save it. `recalld/files/text.py` decodes the same way for readers and writers.

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};

const SAMPLE_BYTES: usize = 4096;

/// The text without a byte order mark, every line ending in a line feed. None for binary data.
pub fn decode(data: Vec<u8>) -> Option<String> {
    let text = decode_characters(data);
    let sample = &text.as_bytes()[..text.len().min(SAMPLE_BYTES)];
    let controls = sample.iter().filter(|&&byte| byte < 7 || (14..27).contains(&byte)).count();
    if controls > 4 && controls * 50 > sample.len() {
        return None;
    }
    if memchr::memchr(b'\r', text.as_bytes()).is_none() {
        return Some(text);
    }
    Some(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn decode_characters(mut data: Vec<u8>) -> String {
    let utf16 = |encoding: &'static encoding_rs::Encoding, bytes| {
        encoding.decode_without_bom_handling(bytes).0.into_owned()
    };
    match data.as_slice() {
        [0xFF, 0xFE, 0, 0, rest @ ..] => return utf32(rest, u32::from_le_bytes),
        [0, 0, 0xFE, 0xFF, rest @ ..] => return utf32(rest, u32::from_be_bytes),
        [0xFF, 0xFE, rest @ ..] => return utf16(UTF_16LE, rest),
        [0xFE, 0xFF, rest @ ..] => return utf16(UTF_16BE, rest),
        [0xEF, 0xBB, 0xBF, rest @ ..] => return String::from_utf8_lossy(rest).into_owned(),
        _ => {}
    }
    let sample = &data[..data.len().min(SAMPLE_BYTES)];
    if memchr::memchr(0, sample).is_some() {
        let zeros = |start| sample.iter().skip(start).step_by(2).filter(|&&b| b == 0).count();
        let (even, odd) = (zeros(0), zeros(1));
        if even.max(odd) * 4 > sample.len() && even.min(odd) * 8 < even.max(odd) {
            return utf16(if odd > even { UTF_16LE } else { UTF_16BE }, &data);
        }
    }
    data = match String::from_utf8(data) {
        Ok(text) => return text,
        Err(error) => error.into_bytes(),
    };
    // A stray or torn byte in UTF-8 must not turn the rest into mojibake.
    if data.utf8_chunks().any(|chunk| !chunk.valid().is_ascii()) {
        return String::from_utf8_lossy(&data).into_owned();
    }
    WINDOWS_1252.decode_without_bom_handling(&data).0.into_owned()
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> String {
    let (units, _) = bytes.as_chunks();
    units.iter().map(|&bytes| char::from_u32(unit(bytes)).unwrap_or('\u{FFFD}')).collect()
}

/// At most `limit` bytes of `text`, cut between characters.
pub fn clip(text: &str, limit: usize) -> &str {
    let end = (0..=limit.min(text.len())).rev().find(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}
