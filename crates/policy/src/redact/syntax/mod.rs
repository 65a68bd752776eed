//! Finds the strings of a structured file, and where each stands. A crate parses each format.

mod json;
mod toml;
mod xml;
mod yaml;

use std::ops::Range;

use super::Format;

/// A file that nests deeper is not understood.
const MAX_DEPTH: usize = 100;
const LONGEST_KEY: usize = 256;

pub(super) struct Scalar<'a> {
    /// The keys that lead to it, the outermost first. A list adds none.
    pub(super) keys: &'a [String],
    pub(super) role: Role,
    /// What it says, without quotes or escapes.
    pub(super) text: &'a str,
    /// The bytes that [`quoted`] text can replace.
    pub(super) span: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Key,
    Value,
    /// One of a list.
    Item,
    Number,
}

type Visit<'v> = &'v mut dyn FnMut(Scalar<'_>);

/// Calls `visit` with each scalar, a list's in order. `None` if the text is not of this format.
pub(super) fn walk(format: Format, text: &str, visit: Visit<'_>) -> Option<()> {
    let mut walk = Walk { keys: Vec::new(), visit };
    match format {
        Format::Json => json::walk(text, &mut walk),
        Format::Toml => toml::walk(text, &mut walk),
        Format::Xml => xml::walk(text, &mut walk),
        Format::Yaml => yaml::walk(text, &mut walk),
        _ => None,
    }
}

/// `text` as a string of this format. TOML and YAML both read JSON's.
pub(super) fn quoted(format: Format, text: &str) -> String {
    match format {
        Format::Xml => quick_xml::escape::escape(text).into(),
        _ => serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f"),
    }
}

struct Walk<'v> {
    keys: Vec<String>,
    visit: Visit<'v>,
}

impl Walk<'_> {
    fn found(&mut self, role: Role, text: &str, span: Range<usize>) {
        (self.visit)(Scalar { keys: &self.keys, role, text, span });
    }

    fn enter(&mut self, key: &str) -> Option<()> {
        // Each value below it is judged by it, and its last words decide.
        self.keys.push(key[key.ceil_char_boundary(key.len().saturating_sub(LONGEST_KEY))..].into());
        (self.keys.len() <= MAX_DEPTH).then_some(())
    }

    fn leave(&mut self) {
        self.keys.pop();
    }
}
