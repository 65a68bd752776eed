//! JSON and TOML. These are parsed, and written out again only if something had to go.

use serde_json::Value;

use super::lines::without_userinfo;
use super::{Format, without_bom};
use crate::Redactor;

pub(super) fn redact(redactor: &Redactor, format: Format, bytes: &[u8]) -> Option<Vec<u8>> {
    let mut text = String::from_utf8(without_bom(bytes).into()).ok()?;
    let mut tree: Value = if format == Format::Toml {
        toml::from_str(&text).ok()?
    } else {
        json_strip_comments::strip(&mut text).ok()?;
        serde_json::from_str(&text).ok()?
    };
    let before = tree.clone();
    prune(redactor, "", &mut tree);
    // A comment may hold one too, and goes when the file is written out.
    let in_comment = || {
        bytes.split(|byte| *byte == b'\n').any(|line| {
            is_comment(line)
                && redactor.redact(Format::Settings, uncommented(line)).as_deref()
                    != Some(uncommented(line))
        })
    };
    if tree == before && !redactor.holds_credential(bytes) && !in_comment() {
        return Some(bytes.into());
    }
    let text =
        if format == Format::Toml { toml::to_string(&tree).ok()? } else { format!("{tree:#}\n") };
    Some(text.into_bytes())
}

fn is_comment(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"#") || line.trim_ascii_start().starts_with(b"//")
}

fn uncommented(line: &[u8]) -> &[u8] {
    line.trim_ascii_start().strip_prefix(b"//").unwrap_or(line)
}

/// Takes the credentials out of `value`, and returns whether what is left may stay.
fn prune(redactor: &Redactor, key: &str, value: &mut Value) -> bool {
    match value {
        Value::String(text) if redactor.reveals(key.as_bytes(), text.as_bytes()) => true,
        Value::String(text) => {
            if redactor.holds_credential(text.as_bytes()) {
                *text = String::from_utf8_lossy(&without_userinfo(text.as_bytes(), "")).into();
            }
            !redactor.is_credential(key.as_bytes(), text.as_bytes())
                && !redactor.holds_credential(text.as_bytes())
        }
        Value::Array(items) => {
            // As in ["--token", "..."].
            let words: Vec<&str> = items.iter().filter_map(Value::as_str).collect();
            let is_pair = |pair: &[&str]| {
                pair[0].starts_with('-') && redactor.holds_credential(pair.join(" ").as_bytes())
            };
            let has_pair = words.windows(2).any(is_pair);
            items.retain_mut(|item| prune(redactor, key, item));
            !has_pair
        }
        Value::Object(entries) => {
            let are_headers = key.to_ascii_lowercase().ends_with("headers") && !key.contains("env");
            entries.retain(|key, value| {
                let is_revealed = redactor.reveals(key.as_bytes(), b"");
                !redactor.holds_credential(key.as_bytes())
                    && prune(
                        redactor,
                        if are_headers && !is_revealed { "header" } else { key },
                        value,
                    )
            });
            true
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => true,
    }
}
