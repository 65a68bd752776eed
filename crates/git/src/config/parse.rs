//! The syntax in git-config(1). A key that git saw and we did not would escape every guard, so the
//! tests compare the two.

use std::sync::Arc;

use super::{Config, Entry, Key, Section};

/// Keys are compared with each other, so a longer header would cost more than its size.
const MAX_HEADER: usize = 4096;

/// Reads `text` up to its first mistake.
pub fn parse(text: &[u8]) -> Config {
    let start = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let mut config = Config::default();
    // git would cut a key short at a NUL, and so read another one.
    config.is_valid = Reader { text, at: start }.file(&mut config).is_some() && !text.contains(&0);
    config
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    fn file(&mut self, config: &mut Config) -> Option<()> {
        let mut section = Arc::new(Section { name: String::new(), subsection: None });
        // Where the blanks before the next word start.
        let mut indent = self.at;
        while self.at < self.text.len() {
            match self.next() {
                b' ' | b'\t' | b'\r' => continue,
                b'\n' => {}
                b'#' | b';' => while self.next() != b'\n' {},
                b'[' => {
                    section = Arc::new(self.header()?);
                    config.headers.push((indent, Arc::clone(&section)));
                }
                first if first.is_ascii_alphabetic() => {
                    self.at -= 1;
                    let key = Key { section: Arc::clone(&section), name: self.word(b"-") };
                    let value = match self.after_blanks() {
                        b'\n' => b"true".into(),
                        b'=' => self.value()?,
                        _ => return None,
                    };
                    config.entries.push(Entry { key, value, span: indent..self.at });
                }
                _ => return None,
            }
            indent = self.at;
        }
        Some(())
    }

    /// After the `[`.
    fn header(&mut self) -> Option<Section> {
        let (start, dotted) = (self.at, self.word(b"-."));
        // The old form, `[section.subsection]`.
        let (name, mut subsection) = match dotted.split_once('.') {
            Some((name, rest)) => (name.into(), Some(Vec::from(rest))),
            None => (dotted.clone(), None),
        };
        match self.next() {
            b']' if !dotted.is_empty() => {}
            b' ' | b'\t' | b'\r' => {
                while let Some(b' ' | b'\t' | b'\r') = self.text.get(self.at) {
                    self.at += 1;
                }
                (self.next() == b'"').then_some(())?;
                subsection.iter_mut().for_each(|before| before.push(b'.'));
                let subsection = subsection.get_or_insert_default();
                loop {
                    let byte = match self.next() {
                        b'"' => break,
                        b'\\' => self.next(),
                        byte => byte,
                    };
                    (byte != b'\n').then(|| subsection.push(byte))?;
                }
                (self.next() == b']').then_some(())?;
            }
            _ => return None,
        }
        (self.at - start <= MAX_HEADER).then_some(Section { name, subsection })
    }

    /// After the `=`, up to the end of its line.
    fn value(&mut self) -> Option<Vec<u8>> {
        // `kept` is the value's length without the blanks at its end.
        let (mut value, mut kept, mut is_quoted) = (Vec::new(), 0, false);
        loop {
            match self.next() {
                b'\n' => break,
                blank @ (b' ' | b'\t' | b'\r') if !is_quoted => {
                    value.extend((!value.is_empty()).then_some(blank));
                    continue;
                }
                b'#' | b';' if !is_quoted => {
                    while self.next() != b'\n' {}
                    break;
                }
                b'"' => is_quoted = !is_quoted,
                b'\\' => match self.next() {
                    b'\n' => {}
                    b't' => value.push(b'\t'),
                    b'b' => value.push(8),
                    b'n' => value.push(b'\n'),
                    byte @ (b'\\' | b'"') => value.push(byte),
                    _ => return None,
                },
                byte => value.push(byte),
            }
            kept = value.len();
        }
        // To git a value is a C string.
        value.truncate(value[..kept].iter().position(|byte| *byte == 0).unwrap_or(kept));
        (!is_quoted).then_some(value)
    }

    /// Letters, digits and `more`, in lower case.
    fn word(&mut self, more: &[u8]) -> String {
        let rest = self.text[self.at..].iter();
        let word = rest.take_while(|byte| byte.is_ascii_alphanumeric() || more.contains(byte));
        let word: String = word.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
        self.at += word.len();
        word
    }

    fn after_blanks(&mut self) -> u8 {
        loop {
            match self.next() {
                b' ' | b'\t' => {}
                byte => return byte,
            }
        }
    }

    /// CRLF reads as one newline, and so does the end of the text.
    fn next(&mut self) -> u8 {
        let (byte, length) = match self.text[self.at..] {
            [] => (b'\n', 0),
            [b'\r', b'\n', ..] => (b'\n', 2),
            [byte, ..] => (byte, 1),
        };
        self.at += length;
        byte
    }
}
