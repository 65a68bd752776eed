//! YAML.

use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle};

use super::{MAX_DEPTH, Role, Walk};

pub(super) fn walk(text: &str, walk: &mut Walk<'_>) -> Option<()> {
    // The parser counts characters.
    let offsets: Vec<usize> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
    // What comes next in each collection that is open.
    let mut open = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.ok()?;
        let at = |index: usize| offsets.get(index).copied().unwrap_or(text.len());
        let (span, role) = (at(span.start.index())..at(span.end.index()), open.last().copied());
        let mut key = "";
        match &event {
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                let is_list = matches!(event, Event::SequenceStart(..));
                open.push(if is_list { Role::Item } else { Role::Key });
                (open.len() <= MAX_DEPTH).then_some(())?;
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => drop(open.pop()),
            Event::Scalar(value, style, ..) => {
                key = value;
                if !value.is_empty() {
                    walk.found(role.unwrap_or(Role::Value), value, own_span(text, span, *style)?);
                }
            }
            Event::Alias(_) => {}
            _ => continue,
        }
        // A node is complete.
        match open.last_mut() {
            Some(next @ Role::Key) => {
                *next = Role::Value;
                walk.enter(key)?;
            }
            Some(next @ Role::Value) => {
                *next = Role::Key;
                walk.leave();
            }
            _ => {}
        }
    }
    Some(())
}

/// The parser's span takes in the blanks and the comment that follow a block or a quote.
fn own_span(text: &str, span: Range<usize>, style: ScalarStyle) -> Option<Range<usize>> {
    let own = text.get(span.clone())?;
    let is_quoted = matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted);
    Some(
        span.start..span.start + if is_quoted { quoted_length(own)? } else { own.trim_end().len() },
    )
}

fn quoted_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().peekable();
    let (_, quote) = bytes.next()?;
    loop {
        match bytes.next()? {
            (_, b'\\') if quote == b'"' => drop(bytes.next()),
            (_, b'\'') if quote == b'\'' && bytes.next_if(|(_, next)| *next == quote).is_some() => {
            }
            (at, byte) if byte == quote => return Some(at + 1),
            _ => {}
        }
    }
}
