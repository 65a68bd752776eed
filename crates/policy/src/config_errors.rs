//! Says what is wrong with a config file in the words of somebody who edits one.

use std::ops::Range;

use crate::error::unknown;
use crate::profile::Profile;

/// serde's names for types, and ours.
const TYPES: &[(&str, &str)] = &[
    ("sequence", "list [...]"),
    ("map", "table"),
    ("nonzero u16", "number from 1 to 65535"),
    ("u16", "a whole number up to 65535"),
    ("nonzero u32", "whole number above 0"),
    ("usize", "a whole number"),
];

/// The key for each flag whose name is not its key's.
#[rustfmt::skip]
const KEYS_OF_FLAGS: &[(&str, &str)] = &[
    ("allow_host", "net.allow"), ("deny_host", "net.deny"), ("host_port", "net.host_ports"),
    ("publish", "net.publish"), ("inherit", "env.inherit"), ("unset", "env.unset"),
    ("timeout", "limits.timeout"), ("memory", "limits.memory"), ("processes", "limits.processes"),
    ("cpus", "limits.cpus"), ("tmp_size", "limits.tmp_size"),
];

const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

fn is_invisible(letter: char) -> bool {
    letter.is_whitespace() && !letter.is_ascii()
        || matches!(letter, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
}

/// The number of the first line on which a string starts or ends with what cannot be seen. That is
/// valid TOML, and names another path or variable than it seems to.
pub(crate) fn line_with_invisible_edge(text: &str) -> Option<usize> {
    let has_one = |line: &str| {
        let mut strings = line.split('#').take(1).flat_map(|own| own.split(['"', '\''])).skip(1);
        strings.any(|own| own.starts_with(is_invisible) || own.ends_with(is_invisible))
    };
    text.lines().position(has_one).map(|index| index + 1)
}

/// What a browser, a chat or a word processor has left on the line of the error, if it looks so.
pub(crate) fn cause(text: &str, span: Range<usize>, problem: &str) -> Option<&'static str> {
    let start = text.get(..span.start)?.rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].split(['\n', '#']).next()?.trim_ascii();
    let is_quoted = |word: &str| word.starts_with(['"', '\'']) && word.len() > 2;
    let quoted =
        text.get(span).filter(|own| is_quoted(own)).map(|own| own.trim_matches(['"', '\'']));
    let is_misquoted = problem.contains("found string") && !problem.contains("list");
    let is_bare_word = line.split_once('=').is_some_and(|(_, value)| {
        value.trim_ascii().starts_with(char::is_alphabetic)
            && value.trim_ascii().parse::<bool>().is_err()
    });
    Some(if line.starts_with("```") || line.starts_with("~~~") {
        "this line is a Markdown fence; remove it, and the one at the other end"
    } else if line.contains(NO_BREAK_SPACES) {
        "this line has a no-break space, as text from a web page may; type it again"
    } else if line.contains(is_invisible) {
        "this line has an invisible character or an unusual space; type it again"
    } else if line.contains(['“', '”', '„', '‘', '’']) && !line.contains('"') {
        "this line has curly quotes; use straight ones (\")"
    } else if is_misquoted && quoted.is_some_and(|own| own.parse::<f64>().is_ok()) {
        "this number is in quotes; remove them"
    } else if is_misquoted && quoted.is_some_and(|own| own.parse::<bool>().is_ok()) {
        "true and false take no quotes; remove them"
    } else if problem.starts_with("key with no value") && line.contains(':') {
        "the file is TOML, so write `key = value` and not `key: value`"
    } else if problem.starts_with("duplicate key") && line.starts_with('[') {
        "this table is already in the file; move these lines there"
    } else if problem.starts_with("invalid") && is_bare_word {
        "this word needs quotes around it"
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
            let word = word.trim_end_matches('`');
            return misplaced(word, &valid).unwrap_or_else(|| unknown(kind, word, &valid));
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

/// Where `key` belongs, if it is one of ours and only the `valid` keys may stand where it does.
fn misplaced(key: &str, valid: &[&str]) -> Option<String> {
    let (is_in_profile, is_at_top) = (valid.contains(&"extends"), valid.contains(&"profiles"));
    let of_flag = KEYS_OF_FLAGS.iter().find(|(flag, _)| *flag == key.replace('-', "_"));
    let is_profiles =
        || schemars::schema_for!(Profile).pointer(&format!("/properties/{key}")).is_some();
    let fix = match (key, of_flag) {
        (_, Some((_, own))) if is_in_profile => format!("write `{own}`"),
        (_, Some((_, own))) if is_at_top => format!("write `{own}`, under [profiles.default]"),
        ("never" | "checkpoints", _) if is_in_profile => {
            "it goes at the top of your own config file, above any [profiles.NAME]".into()
        }
        ("profiles", _) if is_in_profile => {
            "a project's file has only a profile's keys, so drop the [profiles.NAME] header".into()
        }
        _ if is_at_top && is_profiles() => {
            "put it under [profiles.default], or another profile".into()
        }
        _ => return None,
    };
    Some(format!("unknown key `{key}` here; {fix}"))
}
