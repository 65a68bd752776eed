//! XML. A value's key is the name of its element or attribute. A `value` has instead the `name` or
//! `key` before it, as in Maven's properties and NuGet's settings.

use std::ops::Range;

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::reader::Reader;

use super::{Role, Walk};
use crate::class::wording::is_generated;

pub(super) fn walk(text: &str, walk: &mut Walk<'_>) -> Option<()> {
    let mut reader = Reader::from_str(text);
    // The text since the last tag, and where it began.
    let (mut content, mut start) = (String::new(), 0);
    let mut last_name = None;
    loop {
        let before = usize::try_from(reader.buffer_position()).ok()?;
        let event = reader.read_event().ok()?;
        match &event {
            Event::Text(part) => content += part,
            Event::CData(part) => content += part,
            Event::GeneralRef(name) => content += &unescaped(&format!("&{};", &**name)),
            _ => {
                if !content.trim().is_empty() {
                    let name = walk.keys.last().filter(|key| is_name(key));
                    let name = name.filter(|_| !is_generated(content.as_bytes()));
                    last_name = name.map(|_| content.trim().to_owned()).or(last_name);
                    // A name is no secret, although its element may be called `key`.
                    let role = if name.is_some() { Role::Key } else { Role::Value };
                    walk.found(role, content.trim(), start..before);
                }
                content.clear();
                start = usize::try_from(reader.buffer_position()).ok()?;
            }
        }
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let name = tag.local_name();
                walk.enter(&key_of(name.as_ref(), &mut last_name))?;
                attributes(text, tag, walk)?;
                if matches!(event, Event::Empty(_)) {
                    walk.leave();
                }
            }
            Event::End(_) => {
                last_name.take_if(|_| !walk.keys.last().is_some_and(|key| is_name(key)));
                walk.leave();
            }
            Event::Eof => return walk.keys.is_empty().then_some(()),
            _ => {}
        }
    }
}

fn attributes(text: &str, tag: &BytesStart<'_>, walk: &mut Walk<'_>) -> Option<()> {
    let all: Vec<_> = tag.attributes().with_checks(false).collect::<Result<_, _>>().ok()?;
    let mut name = all.iter().find(|own| is_name(own.key.0)).map(|own| own.value.to_string());
    for attribute in &all {
        let role = if is_name(attribute.key.0) { Role::Key } else { Role::Value };
        walk.enter(&key_of(attribute.key.0, &mut name))?;
        walk.found(role, &unescaped(&attribute.value), span_in(text, &attribute.value)?);
        walk.leave();
    }
    Some(())
}

fn is_name(key: &str) -> bool {
    key == "name" || key == "key"
}

fn key_of(own: &str, name: &mut Option<String>) -> String {
    name.take_if(|_| own == "value").unwrap_or_else(|| own.into())
}

/// An entity that only the file's DTD defines stays as it is written.
fn unescaped(raw: &str) -> String {
    unescape(raw).unwrap_or(raw.into()).into()
}

fn span_in(text: &str, part: &str) -> Option<Range<usize>> {
    let start = part.as_ptr().addr().checked_sub(text.as_ptr().addr())?;
    (start + part.len() <= text.len()).then(|| start..start + part.len())
}
