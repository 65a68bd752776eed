//! Files with a setting on each line: INI and its dialects, and prose. A credential is emptied
//! where the dialect has an empty value, and its line is commented out where it has none.

use ini_roundtrip::{Item, Parser};
use memchr::memmem;

use super::value::Place;
use super::{Format, WITHHELD, lines_of};
use crate::Redactor;

pub(super) fn redact(redactor: &Redactor, format: Format, text: &[u8]) -> Vec<u8> {
    let mut output = Vec::new();
    // What the rest of a withheld value looks like, if it goes on.
    let (mut in_key_block, mut continued, mut deeper_than) = (false, false, usize::MAX);
    for (line, end) in lines_of(text) {
        let indent = line.len() - line.trim_ascii_start().len();
        in_key_block |= opens_key_block(line);
        let is_rest = in_key_block || continued || indent > deeper_than;
        let verdict = if is_rest { Line::Withheld } else { judge(redactor, format, line) };
        match &verdict {
            Line::Kept => output.extend(line),
            Line::Cleaned(text) | Line::Emptied(text) => output.extend(text.bytes()),
            Line::Withheld => output.extend([&line[..indent], b"# ", WITHHELD.as_bytes()].concat()),
        }
        output.extend(end);
        in_key_block &= memmem::find(line, b"-----END").is_none();
        let is_credential = matches!(verdict, Line::Withheld | Line::Emptied(_));
        continued = is_credential && line.ends_with(b"\\");
        if !is_rest {
            deeper_than =
                if is_credential && format == Format::Settings { indent } else { usize::MAX };
        }
    }
    output
}

pub(super) fn opens_key_block(line: &[u8]) -> bool {
    ["-----BEGIN", "PRIVATE KEY"].iter().all(|word| memmem::find(line, word.as_bytes()).is_some())
}

enum Line {
    Kept,
    /// Without the credentials within its value.
    Cleaned(String),
    /// Without its value.
    Emptied(String),
    Withheld,
}

fn judge(redactor: &Redactor, format: Format, bytes: &[u8]) -> Line {
    let line = String::from_utf8_lossy(bytes);
    // A secret that is not UTF-8 could not be found in `line`.
    if line.as_bytes() != bytes && redactor.holds_known_secret(bytes) {
        return Line::Withheld;
    }
    // Some programs end a line there and others do not, so it has no one meaning.
    if line.contains('\r') && matches!(format, Format::Settings | Format::Git) {
        return Line::Withheld;
    }
    if format == Format::Code {
        let emptied = without_secret_strings(redactor, &line);
        let cleaned = redactor.without_credentials(&emptied, Place::Prose).unwrap_or(emptied);
        return if cleaned == line { Line::Kept } else { Line::Cleaned(cleaned) };
    }
    match setting(&line).filter(|_| format != Format::Prose) {
        Some((key, _)) if format == Format::Settings && redactor.reveals(key.as_bytes(), bytes) => {
            return Line::Kept;
        }
        // It names a key, or is the public half of one.
        Some((key, _)) if format == Format::Git && key.eq_ignore_ascii_case("signingkey") => {}
        Some((key, value)) if redactor.is_credential(key.as_bytes(), value.as_bytes()) => {
            let before = &line[..line.trim_end().len() - value.len()];
            // To git, an empty value overrides the one in another file.
            let can_be_empty = format == Format::Settings
                && before.trim_end().ends_with('=')
                && !redactor.holds_credential(before.as_bytes());
            return if can_be_empty { Line::Emptied(before.into()) } else { Line::Withheld };
        }
        _ => {}
    }
    let place = if format == Format::Settings { Place::Setting } else { Place::Prose };
    let is_command = setting(&line).is_some_and(|(key, _)| key.to_lowercase().ends_with("command"));
    let cleaned = match is_command {
        true => redactor.without_passwords(&line, place),
        false => redactor.without_credentials(&line, place),
    };
    let Some(cleaned) = cleaned else { return Line::Kept };
    // A remote shows that it had one, which explains why a push is refused.
    let is_remote =
        format == Format::Git && setting(&line).is_some_and(|(key, _)| key.ends_with("url"));
    match cleaned.contains(WITHHELD) {
        _ if cleaned == WITHHELD => Line::Withheld,
        false if is_remote => Line::Cleaned(cleaned.replacen("://", &format!("://{WITHHELD}@"), 1)),
        _ => Line::Cleaned(cleaned),
    }
}

/// A line of code, less each string that follows a credential's name, as in `setPassword("x")`.
fn without_secret_strings(redactor: &Redactor, line: &str) -> String {
    let (mut output, mut rest) = (String::new(), line);
    while let Some(at) = rest.find(['"', '\''])
        && let Some((string, after)) = rest[at + 1..].split_once(&rest[at..=at])
    {
        let mut names = rest[..at].rsplit(|own: char| !own.is_alphanumeric() && own != '_');
        let name = names.find(|own| !own.is_empty()).unwrap_or_default();
        let kept =
            if redactor.is_credential(name.as_bytes(), string.as_bytes()) { "" } else { string };
        output.extend([&rest[..=at], kept, &rest[at..=at]]);
        rest = after;
    }
    output + rest
}

/// A comment of any format, without its credentials.
pub(super) fn cleaned_comment(redactor: &Redactor, comment: &str) -> String {
    let text = comment.trim_start_matches(|own: char| own.is_whitespace() || "#/*,".contains(own));
    let value = setting(&format!("#{text}"))
        .filter(|(key, value)| {
            redactor.is_credential(key.as_bytes(), value.trim_end_matches(',').as_bytes())
        })
        .map_or(0, |(_, value)| value.len());
    let kept = if value > 0 { &comment[..comment.trim_end().len() - value] } else { comment };
    let mark = if value > 0 { WITHHELD } else { "" };
    redactor.without_credentials(kept, Place::Setting).unwrap_or_else(|| kept.into()) + mark
}

/// A line's key, and the value that it ends in. Even a comment has them: a credential there is one
/// all the same.
fn setting(line: &str) -> Option<(&str, &str)> {
    let text = line.trim_start_matches(|own: char| own.is_whitespace() || "#;-".contains(own));
    let text = Some(text.trim_end()).filter(|own| !own.contains('\r'))?;
    let is_comment = line[..line.trim_end().len().saturating_sub(text.len())].contains(['#', ';']);
    let Item::Property { key, val, .. } = Parser::new(text).next()? else { return None };
    let (key, value) = match (key.split_once([' ', '\t']), val) {
        (None, Some(value)) => (key, value),
        // ssh and Yarn put a space after the key, and Java may put a colon.
        (Some((word, _)), _) if !is_comment || word.ends_with(':') => {
            (word.trim_end_matches(':'), text[word.len()..].trim_start())
        }
        (None, None) => key.split_once(':')?,
        _ => return None,
    };
    // npm's keys hold colons and slashes, as in `//host/:_authToken`.
    Some((key.rsplit(':').next()?, value))
}
