//! Small operations on text that every other module shares.

use std::borrow::Cow;
use std::ops::Range;

use crate::Fault;

/// How a file was saved, so that an edit can be saved the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let marked = || std::iter::once(0xfeff).chain(text.encode_utf16());
        match self {
            Self::Utf8 => text.into(),
            Self::Utf8WithBom => format!("\u{feff}{text}").into(),
            Self::Utf16Le => marked().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => marked().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// Text for reading only: bytes that do not decode are replaced.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Text that encodes back to the very same bytes.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding), Fault> {
    let (text, found, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let at = text.find('\u{fffd}').unwrap_or(0);
        return Err(Fault::at(at..at, "this is not UTF-8 text").help("save the file as UTF-8"));
    }
    let encoding = match found.name() {
        "UTF-16LE" => Encoding::Utf16Le,
        "UTF-16BE" => Encoding::Utf16Be,
        _ if text.len() < bytes.len() => Encoding::Utf8WithBom,
        _ => Encoding::Utf8,
    };
    Ok((text.into_owned(), encoding))
}

/// Each line with its offset, less its ending: LF, CRLF or CR.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (next, text.get(next..).filter(|rest| !rest.is_empty())?);
        let length = rest.bytes().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len());
        next += length + if rest[length..].starts_with("\r\n") { 2 } else { 1 };
        Some((start, &rest[..length]))
    })
}

/// The line ending that `text` uses first.
pub fn line_ending(text: &str) -> &'static str {
    match text.find(['\n', '\r']).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    }
}

pub fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1)
}

pub fn line_end(text: &str, offset: usize) -> usize {
    text[offset..].find(['\n', '\r']).map_or(text.len(), |length| offset + length)
}

/// The number, from 1, of the line that holds `offset`.
pub fn line_number(text: &str, offset: usize) -> usize {
    lines(&text[..line_start(text, text.floor_char_boundary(offset))]).count() + 1
}

pub fn with_unix_endings(text: &str) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.to_owned() }
}

/// A replacement of some bytes of a text.
pub type Splice = (Range<usize>, String);

/// Applies splices that do not overlap.
pub fn splice(text: &str, mut splices: Vec<Splice>) -> String {
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut copied) = (String::with_capacity(text.len() + 64), 0);
    for (range, replacement) in splices {
        result.push_str(&text[copied..range.start.max(copied)]);
        result.push_str(&replacement);
        copied = range.end.max(copied);
    }
    result + &text[copied..]
}

/// At most about `limit` bytes from the start.
pub fn head(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(limit)]).into() }
}

/// At most about `limit` bytes from the end, in whole lines where there are any.
pub fn tail(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let end = &text[text.ceil_char_boundary(text.len() - limit)..];
    match end.split_once('\n') {
        Some((_, whole_lines)) if whole_lines.len() > limit / 2 => format!("…\n{whole_lines}").into(),
        _ => format!("…{end}").into(),
    }
}

/// Text that cannot drive a terminal: no escape sequences and no control characters but newline and tab.
pub fn printable(text: &str) -> String {
    let escapes = regex!(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))");
    let plain = if text.contains('\x1b') { escapes.replace_all(text, "") } else { text.into() };
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    with_unix_endings(&plain)
        .chars()
        .filter(|&c| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(c)))
        .collect()
}

pub fn one_line(text: &str) -> String {
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Lower-case ASCII words joined by dashes: safe in a file name and in a ref.
pub fn slug(text: &str, limit: usize) -> String {
    let mut slug = String::new();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if !slug.is_empty() {
            if slug.len() + 1 + word.len() > limit {
                break;
            }
            slug.push('-');
        }
        slug.push_str(&word[..word.len().min(limit)]);
    }
    slug.to_ascii_lowercase()
}

/// A hash in hex that stays the same from release to release.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    sha1_smol::Sha1::from(bytes).digest().to_string()
}

/// A readable name for `text` that no other text shares.
pub fn file_name(text: &str) -> String {
    format!("{}-{}", slug(text, 28), &digest(text)[..6]).trim_start_matches('-').to_owned()
}

/// Whether two keys are the same but for letter case and separators: `dependsOn`, `depends_on`.
pub fn same_key(a: &str, b: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = u8> {
        key.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// The known word that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let scored = known.into_iter().map(|word| (strsim::jaro_winkler(&typed, &word.to_lowercase()), word));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, word)| word)
}

/// `1 task`, `2 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn list<T: AsRef<str>>(items: &[T]) -> String {
    const SHOWN: usize = 12;
    let shown = items.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if items.len() > SHOWN { format!("{shown} and {} more", items.len() - SHOWN) } else { shown }
}

/// `text` inside a code fence that nothing in it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// Follows code fences through a text, a line at a time.
#[derive(Debug, Default, Clone)]
pub struct Fences {
    open: Option<String>,
}

impl Fences {
    /// Whether `line` is a fence or lies inside one.
    pub fn covers(&mut self, line: &str) -> bool {
        let line = line.trim();
        let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'));
        let (run, rest) = line.split_at(mark.map_or(0, |mark| line.len() - line.trim_start_matches(mark).len()));
        match &self.open {
            Some(open) if run.starts_with(open.as_str()) && rest.is_empty() => self.open = None,
            Some(_) => {}
            None if run.len() >= 3 && !rest.contains('`') => self.open = Some(run.to_owned()),
            None => return false,
        }
        true
    }

    pub fn open(&self) -> Option<&str> {
        self.open.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_comes_back_as_it_was() {
        for encoding in [Encoding::Utf8, Encoding::Utf8WithBom, Encoding::Utf16Le, Encoding::Utf16Be] {
            assert_eq!(decode(&encoding.encode("茶\r\n")).unwrap(), ("茶\r\n".to_owned(), encoding));
        }
        assert_eq!(decode(b"ok\ncaf\xe9").unwrap_err().span, Some(6..6));
    }

    #[test]
    fn lines_end_in_three_ways() {
        assert_eq!(lines("a\r\nb\rc\n\nd").collect::<Vec<_>>(), [(0, "a"), (3, "b"), (5, "c"), (7, ""), (8, "d")]);
        assert_eq!(line_number("a\r\nb\rc", 5), 3);
    }

    #[test]
    fn escapes_are_not_printed() {
        assert_eq!(printable("\x1b[31mred\x1b[0m \x1b]0;title\x07\u{9b}x\x1b\n"), "red x\n");
    }

    #[test]
    fn a_fence_holds_other_fences() {
        let mut fences = Fences::default();
        assert!(fenced("```\ninside\n~~~").lines().all(|line| fences.covers(line)));
        assert!(!fences.covers("outside"));
    }
}
