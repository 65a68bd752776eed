//! JSON, TOML, YAML and XML. Only the bytes of a withheld value change.

use std::ops::Range;

use super::syntax::{self, Role, Scalar};
use super::value::Place;
use super::{Format, Redactor, WITHHELD, lines};
use crate::class::listed;

/// One string of a settings file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The keys that lead to it, the outermost first. A list adds none.
    pub keys: Vec<String>,
    /// What it says.
    pub value: String,
}

impl Setting {
    /// Those of a JSON, TOML, YAML or XML file whose keys are `wanted`. `None` if it is not valid.
    pub fn all_in(
        format: Format,
        text: &[u8],
        wanted: impl Fn(&[String]) -> bool,
    ) -> Option<Vec<Self>> {
        let mut settings = Vec::new();
        syntax::walk(format, str::from_utf8(super::without_bom(text)).ok()?, &mut |scalar| {
            if scalar.role != Role::Key && wanted(scalar.keys) {
                settings.push(Self { keys: scalar.keys.into(), value: scalar.text.into() });
            }
        })?;
        Some(settings)
    }

    /// Whether these keys lead to a rule or a hook that forbids something.
    pub fn is_guard(keys: &[String]) -> bool {
        // A server's name is the user's choice.
        let mut above_servers = keys.iter().take_while(|key| !key.starts_with("mcp"));
        above_servers.any(|key| listed!(GUARD_KEYS, key.as_bytes()))
    }
}

pub(super) fn redact(redactor: &Redactor, format: Format, text: &str) -> Option<String> {
    let (mut spans, mut flag) = (Vec::<(Range<usize>, Option<String>)>::new(), None);
    let mut name = None::<String>;
    syntax::walk(format, text, &mut |scalar| {
        let key = scalar.keys.last().filter(|_| scalar.role != Role::Key).map(String::as_str);
        // As in `{"name": "DB_PASSWORD", "value": ...}`.
        let is_credential =
            |name: String| redactor.is_credential(name.as_bytes(), scalar.text.as_bytes());
        let replacement = match name.take_if(|_| key == Some("value")).is_some_and(is_credential) {
            true => Some(String::new()),
            false => replacement(redactor, &scalar, flag.as_deref()),
        };
        if key == Some("name") {
            name = Some(scalar.text.into());
        }
        // In YAML, a value's span takes in its tag, anchor or `|`, and any comment after that.
        let source = text.get(scalar.span.clone()).unwrap_or_default();
        let has_secret_before = format == Format::Yaml
            && source.starts_with(['!', '&', '|', '>'])
            && comments(redactor, format, source) != source;
        let is_number = scalar.role == Role::Number;
        let written = replacement
            .or_else(|| has_secret_before.then(|| scalar.text.into()))
            .map(|own| if is_number { "0".into() } else { syntax::quoted(format, &own) });
        flag = (scalar.role == Role::Item && scalar.text.starts_with('-'))
            .then(|| scalar.text.to_owned());
        spans.push((scalar.span, written));
    })?;
    spans.sort_by_key(|(span, _)| span.start);

    // Between the scalars there is only punctuation, and comments.
    let (mut output, mut at) = (String::new(), 0);
    let mut is_sound = true;
    for (span, written) in spans.into_iter().chain([(text.len()..text.len(), None)]) {
        let between = match (format, text.get(at..span.start)?) {
            (Format::Xml, between) => xml_comments(redactor, between),
            (_, between) => comments(redactor, format, between),
        };
        is_sound &= !redactor.holds_known_secret(between.as_bytes());
        output += &between;
        output += written.as_deref().unwrap_or(text.get(span.clone())?);
        at = span.end;
    }
    (is_sound && (output == text || syntax::walk(format, &output, &mut |_| {}).is_some()))
        .then_some(output)
}

/// What a scalar says instead, if it cannot stay. `flag` is the item before it, such as `--token`.
fn replacement(redactor: &Redactor, scalar: &Scalar<'_>, flag: Option<&str>) -> Option<String> {
    let (text, is_guard) = (scalar.text, Setting::is_guard(scalar.keys));
    let key = scalar.keys.last().map_or("", String::as_str);
    let parent = scalar.keys.iter().rev().nth(1).map_or("", String::as_str);
    if scalar.role == Role::Key {
        return match redactor.without_credentials(text, Place::Rule) {
            // Emptied, it would override the variable that the command has been given.
            None if matches!(key, "env" | "environment") && redactor.delivers(text) => {
                Some(format!("WITHHELD_{text}"))
            }
            cleaned => cleaned,
        };
    }
    if redactor.reveals(key.as_bytes(), text.as_bytes()) {
        return None;
    }
    if key == "command" && scalar.role == Role::Value {
        let place = if is_guard { Place::Rule } else { Place::Setting };
        // To a shell, the angle brackets would be redirections.
        let cleaned = redactor.without_passwords(text, place)?;
        return Some(cleaned.replace(WITHHELD, WITHHELD.trim_matches(['<', '>'])));
    }
    // Among mise's `tools`, `git-secret` is a program.
    if is_guard && !["headers", "env"].contains(&parent)
        || scalar.keys.len() == 2 && parent == "tools"
    {
        return redactor.without_credentials(text, Place::Rule);
    }
    let has = |word: &str| {
        scalar
            .keys
            .iter()
            .rev()
            .skip(1)
            .take(2)
            .find(|own| own.to_ascii_lowercase().ends_with(word))
    };
    // codex's `env_http_headers` names a variable for each header.
    let key = if parent.starts_with("env_") { parent } else { key };
    let is_header = has("headers").is_some_and(|own| !own.contains("env"))
        && !listed!(PLAIN_HEADERS, key.as_bytes());
    let is_credential = match flag.filter(|_| scalar.role == Role::Item) {
        Some(flag) if !is_flag(text) && !flag.contains('=') => {
            redactor.is_argument_credential(flag, text)
        }
        _ => false,
    } || redactor
        .is_credential(if is_header { b"header" } else { key.as_bytes() }, text.as_bytes())
        || redactor.is_argument_credential(parent, text)
            && crate::class::wording::is_generated(text.as_bytes());
    match scalar.role {
        // aider wants each of its keys as `provider=key`.
        Role::Item if is_credential && flag.is_none() && text.contains('=') => {
            Some(format!("{WITHHELD}="))
        }
        Role::Item if is_credential => Some(WITHHELD.into()),
        // pi rejects its whole file for an empty one.
        _ if is_credential
            && matches!(scalar.keys, [top, _, own] if top == "providers" && own == "apiKey") =>
        {
            Some(WITHHELD.into())
        }
        // Tools take an empty credential for none, and would send any other.
        _ if is_credential => Some(String::new()),
        _ => redactor.without_credentials(text, Place::Setting),
    }
}

fn is_flag(word: &str) -> bool {
    word.starts_with("--") || word.starts_with('-') && word.len() <= 4
}

/// The same for XML, where a comment often holds elements.
fn xml_comments(redactor: &Redactor, between: &str) -> String {
    let mut pieces = between.split("<!--");
    let mut output = comments(redactor, Format::Xml, pieces.next().unwrap_or_default());
    for piece in pieces {
        let (body, rest) = piece.split_at(piece.find("-->").unwrap_or(piece.len()));
        let elements = body.contains('<').then(|| redact(redactor, Format::Xml, body)).flatten();
        output += "<!--";
        output += &elements.unwrap_or_else(|| comments(redactor, Format::Xml, body));
        output += &comments(redactor, Format::Xml, rest);
    }
    output
}

fn comments(redactor: &Redactor, format: Format, between: &str) -> String {
    if between.len() < 8 {
        return between.into();
    }
    let pieces: Vec<&str> = match format {
        Format::Xml => between.split_inclusive(['\n', '\r', '<', '>']).collect(),
        _ => between.split_inclusive(['\n', '\r']).collect(),
    };
    let (mut output, mut in_key_block, mut after_secret_tag) = (String::new(), false, None);
    for piece in pieces {
        let body = piece.trim_end_matches(|end: char| end.is_whitespace() || "<>".contains(end));
        let body = body.strip_suffix("--").or_else(|| body.strip_suffix("*/")).unwrap_or(body);
        in_key_block |= lines::opens_key_block(body.as_bytes());
        let start = body.len()
            - body.trim_start_matches(|own: char| own.is_whitespace() || "#/*".contains(own)).len();
        let is_credential = |tag: &str| redactor.is_credential(tag.as_bytes(), body.as_bytes());
        if in_key_block || after_secret_tag.is_some_and(is_credential) {
            output += &body[..start];
            output += if start < body.len() { "secret-hidden" } else { "" };
        } else {
            output += &lines::cleaned_comment(redactor, body);
        }
        output += &piece[body.len()..];
        in_key_block &= !piece.contains("-----END");
        // As in a `<password>` that has been commented out.
        after_secret_tag =
            (piece.ends_with('>') && body.starts_with(char::is_alphabetic) && !body.contains(' '))
                .then_some(body);
    }
    output
}
