//! Says what is wrong with a config file in the words of somebody who edits one.

use std::ops::Range;

use crate::error::unknown;

/// serde's names for types, and ours.
const TYPES: &[(&str, &str)] = &[
    ("sequence", "list [...]"),
    ("map", "table"),
    ("nonzero u16", "number from 1 to 65535"),
    ("u16", "a whole number up to 65535"),
    ("nonzero u32", "whole number above 0"),
    ("usize", "a whole number"),
];

/// What a browser, a chat or a word processor has left on the line of the error, if it looks so.
pub(crate) fn cause(text: &str, span: Range<usize>, problem: &str) -> Option<&'static str> {
    let start = text.get(..span.start)?.rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].split(['\n', '#']).next()?.trim_ascii();
    let is_quoted = |word: &str| word.starts_with(['"', '\'']) && word.len() > 2;
    let quoted =
        text.get(span).filter(|own| is_quoted(own)).map(|own| own.trim_matches(['"', '\'']));
    let is_misquoted = problem.contains("found string") && !problem.contains("list");
    Some(if line.starts_with("```") || line.starts_with("~~~") {
        "this line is a Markdown fence; remove it, and the one at the other end"
    } else if line.contains(['\u{a0}', '\u{2007}', '\u{202f}']) {
        "this line has a no-break space, as text from a web page may; type it again"
    } else if line.contains(|own: char| {
        own.is_whitespace() && !own.is_ascii()
            || matches!(own, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
    }) {
        "this line has an invisible character or an unusual space; type it again"
    } else if line.contains(['“', '”', '„', '‘', '’']) && !line.contains('"') {
        "this line has curly quotes; use straight ones (\")"
    } else if is_misquoted && quoted.is_some_and(|own| own.parse::<f64>().is_ok()) {
        "this number is in quotes; remove them"
    } else if is_misquoted && quoted.is_some_and(|own| own.parse::<bool>().is_ok()) {
        "true and false take no quotes; remove them"
    } else if problem.starts_with("key with no value") && line.contains(':') {
        "the file is TOML, so write `key = value` and not `key: value`"
    } else {
        return None;
    })
}

/// Adds the nearest valid word to serde's message, and takes out the value that it quotes: a
/// value in the wrong place is often a pasted secret.
pub(crate) fn reword(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else {
        return message.into();
    };
    let valid: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
    for (start, kind) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some(word) = found.strip_prefix(start) {
            return unknown(kind, word.trim_end_matches('`'), &valid);
        }
    }
    let Some(found) =
        found.strip_prefix("invalid type: ").or(found.strip_prefix("invalid value: "))
    else {
        return message.into();
    };
    let found = found.split(['"', '`']).next().unwrap_or_default().trim();
    let in_toml =
        |text: &str| TYPES.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new));
    format!("wrong type: found {}, expected {}", in_toml(found), in_toml(expected))
}
