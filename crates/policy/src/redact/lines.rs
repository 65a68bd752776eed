//! Files with a setting on each line. A credential's line is commented out; a URL only loses its
//! user and password, so that a mirror is still the mirror.

use memchr::memmem;

use super::{Format, WITHHELD, lines_of, without_bom};
use crate::Redactor;

pub(super) fn redact(redactor: &Redactor, format: Format, text: &[u8]) -> Vec<u8> {
    let mut output = text[..text.len() - without_bom(text).len()].to_vec();
    // What the rest of a withheld value looks like, if it goes on.
    let (mut in_key_block, mut continued, mut deeper_than) = (false, false, usize::MAX);
    for (line, end) in lines_of(without_bom(text)) {
        let indent = line.len() - line.trim_ascii_start().len();
        let has = |word: &str| memmem::find(line, word.as_bytes()).is_some();
        in_key_block |= has("-----BEGIN") && has("PRIVATE KEY");
        let is_rest = in_key_block || continued || indent > deeper_than;
        let kept = if is_rest { None } else { cleaned(redactor, format, line) };
        match &kept {
            Some(line) => output.extend(line),
            None if format == Format::Xml => {}
            None => output.extend([&line[..indent], b"# ", WITHHELD.as_bytes()].concat()),
        }
        output.extend(end);
        in_key_block &= !has("-----END");
        continued = kept.is_none() && line.ends_with(b"\\");
        if !is_rest {
            deeper_than =
                if kept.is_none() && format == Format::Settings { indent } else { usize::MAX };
        }
    }
    output
}

/// The line as it may be shown, if it may.
fn cleaned(redactor: &Redactor, format: Format, line: &[u8]) -> Option<Vec<u8>> {
    match setting(line).filter(|_| !matches!(format, Format::Prose | Format::Xml)) {
        Some((key, value)) if format == Format::Settings && redactor.reveals(key, value) => {
            return Some(line.into());
        }
        // It names a key, or is the public half of one.
        Some((key, _)) if format == Format::Git && key.eq_ignore_ascii_case(b"signingkey") => {}
        Some((key, value)) if redactor.is_credential(key, value) => return None,
        _ => {}
    }
    // conda puts a channel's token in its path.
    let url = memmem::find(line, b"://").map_or(&[][..], |start| &line[start..]);
    if format == Format::Settings && memmem::find(url, b"/t/").is_some() {
        return None;
    }
    if !redactor.holds_credential(line) {
        return Some(line.into());
    }
    let bare = without_userinfo(line, "");
    // A remote shows that it had one, which explains why a push is refused.
    let is_remote = format == Format::Git
        && memmem::find(line.split(|byte| *byte == b'=').next()?, b"url").is_some()
        && !line.contains(&b'[');
    let marked = || without_userinfo(line, &format!("{WITHHELD}@"));
    (!redactor.holds_credential(&bare)).then(|| if is_remote { marked() } else { bare.clone() })
}

/// A line's key and value, even in a comment: a credential there is one all the same.
fn setting(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let start = line.iter().position(|byte| !b" \t#;-".contains(byte)).unwrap_or(line.len());
    let (is_comment, text) =
        (line[..start].iter().any(|byte| b"#;".contains(byte)), &line[start..]);
    // npm's keys hold colons and slashes, as in `//host/:_authToken=`.
    let ends_key = |at: &usize| text[*at] == b'=' || text[*at].is_ascii_whitespace();
    // Java's properties may have a bare colon instead.
    let after_colon = || text.iter().position(|byte| *byte == b':').map(|at| at + 1);
    let split = (0..text.len()).find(ends_key).or_else(after_colon)?;
    let value = text[split..].trim_ascii_start();
    let is_sentence = is_comment && !value.starts_with(b"=") && !text[..split].ends_with(b":");
    let key = text[..split].strip_suffix(b":").unwrap_or(&text[..split]);
    let key = key.rsplit(|byte| *byte == b':').next().unwrap_or(key);
    (!is_sentence && !text.starts_with(b"["))
        .then(|| (key, value.strip_prefix(b"=").unwrap_or(value)))
}

/// Puts `instead` in place of the `user:password@` of every URL.
pub(super) fn without_userinfo(mut text: &[u8], instead: &str) -> Vec<u8> {
    let mut output = Vec::new();
    while let Some(scheme) = memmem::find(text, b"://") {
        let (before, rest) = text.split_at(scheme + 3);
        let authority = rest.split(|byte| b"/ \t\"'<".contains(byte)).next().unwrap_or_default();
        let userinfo = memchr::memrchr(b'@', authority).map_or(0, |at| at + 1);
        output.extend(before);
        output.extend(if userinfo > 0 { instead.as_bytes() } else { b"" });
        text = &rest[userinfo..];
    }
    output.extend(text);
    output
}

/// Empties the elements in which Maven keeps credentials.
pub(super) fn empty_xml_secrets(redactor: &Redactor, mut text: &[u8]) -> Vec<u8> {
    let mut output = Vec::new();
    while let Some(end) = memchr::memchr(b'>', text) {
        let (before, inner) = text.split_at(end + 1);
        let tag = before[..end].rsplit(|byte| *byte == b'<').next().unwrap_or_default();
        let name = tag.split(u8::is_ascii_whitespace).next().unwrap_or_default();
        let opens = name.first().is_some_and(u8::is_ascii_alphabetic) && !tag.ends_with(b"/");
        let value = inner.split(|byte| *byte == b'<').next().unwrap_or_default();
        let is_password = [&b"password"[..], b"passphrase", b"value"].contains(&name);
        output.extend(before);
        text = inner;
        if opens && (is_password || redactor.is_credential(name, value)) {
            let close = memmem::find(inner, &[b"</", name].concat());
            // A name in a comment is never closed.
            text = &inner[close.unwrap_or(value.len())..];
        }
    }
    [&output, text].concat()
}
