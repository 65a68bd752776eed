//! Writes config files. Every value is quoted and escaped as it needs, so none can spell a key.

use std::collections::BTreeMap;
use std::mem;

use super::{Key, Section, Values, parse};

/// A whole file with these entries, in this order.
pub fn serialize<'a>(entries: impl IntoIterator<Item = (&'a Key, &'a [u8])>) -> Vec<u8> {
    let (mut text, mut current) = (Vec::new(), None);
    for (key, value) in entries {
        if current.replace(&key.section) != Some(&key.section) {
            add_header(&mut text, &key.section);
        }
        add_entry(&mut text, key, value);
    }
    text
}

/// `text` with `changes` made, and its comments and layout kept. `None` unless the result reads
/// back as exactly that.
pub fn edit(text: &[u8], changes: &Values) -> Option<Vec<u8>> {
    let config = parse(text);
    let mut expected = config.values();
    // The keys that the file lacks go at the end of their section.
    let mut new = BTreeMap::<&Section, Vec<(&Key, &[u8])>>::new();
    for (key, values) in changes.iter().filter(|(key, _)| !expected.contains_key(key)) {
        new.entry(&key.section).or_default().extend(values.iter().map(|value| (key, &value[..])));
    }
    let mut unwritten = changes.clone();
    let mut entries = config.entries.iter().peekable();
    let ends = config.headers.iter().map(|(start, _)| *start).chain([text.len()]);
    let sections = [None].into_iter().chain(config.headers.iter().map(|(_, own)| Some(&**own)));
    let (mut edited, mut copied) = (Vec::new(), 0);
    for (section, end) in sections.zip(ends) {
        let (start, mut is_emptied) = (edited.len(), None);
        while let Some(entry) = entries.next_if(|entry| entry.span.start < end) {
            edited.extend(&text[copied..entry.span.start]);
            copied = entry.span.end;
            let before = edited.len();
            match unwritten.get_mut(&entry.key).map(mem::take) {
                Some(values) => {
                    values.iter().for_each(|own| add_entry(&mut edited, &entry.key, own))
                }
                None => edited.extend(&text[entry.span.clone()]),
            }
            is_emptied = Some(is_emptied != Some(false) && edited.len() == before);
        }
        let added = section.and_then(|section| new.remove(section)).unwrap_or_default();
        edited.extend(&text[copied..end]);
        copied = end;
        added.iter().for_each(|(key, value)| add_entry(&mut edited, key, value));
        // As git does, drop a header under which nothing is left, not even a comment.
        let has_comment = edited[start..].iter().any(|byte| b"#;".contains(byte));
        if is_emptied == Some(true) && added.is_empty() && !has_comment {
            edited.truncate(start);
        }
    }
    if !new.is_empty() {
        end_line(&mut edited);
        edited.extend(serialize(new.into_values().flatten()));
    }

    expected.extend(changes.clone());
    expected.retain(|_, values| !values.is_empty());
    let result = parse(&edited);
    (config.is_valid && result.is_valid && result.values() == expected).then_some(edited)
}

fn add_header(text: &mut Vec<u8>, section: &Section) {
    text.extend([b"[", section.name.as_bytes()].concat());
    if let Some(subsection) = &section.subsection {
        text.extend(b" \"");
        for &byte in subsection {
            text.extend(b"\"\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
        }
        text.push(b'"');
    }
    text.extend(b"]\n");
}

fn add_entry(text: &mut Vec<u8>, key: &Key, value: &[u8]) {
    let needs_quotes =
        value.trim_ascii() != value || value.iter().any(|byte| b"#;\r".contains(byte));
    let quote: &[u8] = if needs_quotes { b"\"" } else { b"" };
    end_line(text);
    text.extend([b"\t", key.name.as_bytes(), b" = ", quote].concat());
    for &byte in value {
        match byte {
            b'\n' => text.extend(b"\\n"),
            b'\t' => text.extend(b"\\t"),
            b'"' | b'\\' => text.extend([b'\\', byte]),
            _ => text.push(byte),
        }
    }
    text.extend([quote, b"\n"].concat());
}

fn end_line(text: &mut Vec<u8>) {
    text.extend(text.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
}
