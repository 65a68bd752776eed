//! Whether one value is a credential, and what is left of one that holds some.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use memchr::memmem;

use super::{Redactor, WITHHELD, unquote};
use crate::Class;
use crate::class::{self, listed, wording};

/// A value with more credentials than this is withheld whole.
const MAX_CREDENTIALS: usize = 16;

/// The length from which a generated part of a URL's path is taken for a token.
const PATH_TOKEN: usize = 16;

/// Where a text stands, which decides how little it takes to be withheld.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// A rule or a hook, which must keep the words that it looks for.
    Rule,
    Prose,
    Setting,
}

impl Redactor {
    /// Whether a setting is a credential by its key. A switch, a number of few digits, and a
    /// reference such as `Bearer ${TOKEN}` are not.
    pub(super) fn is_credential(&self, key: &[u8], value: &[u8]) -> bool {
        let (lower, value) = (key.to_ascii_lowercase(), unquote(value.trim_ascii()));
        let is_secrets_key = lower.ends_with(b"header")
            || matches!(self.class_of_name(OsStr::from_bytes(key)), Class::Secret | Class::Never);
        let names_variable = || {
            wording::runs(&lower).any(|word| word.starts_with(b"env") || word.ends_with(b"env"))
                && value
                    .iter()
                    .all(|byte| byte.is_ascii_uppercase() || b"_0123456789".contains(byte))
                && !wording::is_generated(value)
        };
        let is_small_number = value.len() < 4 && value.iter().all(u8::is_ascii_digit);
        is_secrets_key
            && !(is_small_number
                || listed!(PLAIN_VALUES, value)
                || listed!(PLAIN_SETTINGS, value)
                || is_only_references(value)
                || names_variable())
    }

    /// The same for the word after a flag, which may as well be a file or the next argument.
    pub(super) fn is_argument_credential(&self, flag: &str, value: &str) -> bool {
        let is_path = ["/", "./", "~/"].iter().any(|start| value.starts_with(start))
            && !wording::is_generated(value.as_bytes());
        !is_path
            && !flag.ends_with("header")
            && self.is_credential(flag.as_bytes(), value.as_bytes())
    }

    /// `text` with a mark in place of each credential within it, or `None` if it has none. A URL
    /// only loses its user and password, so that a mirror is still the mirror.
    pub(super) fn without_credentials(&self, text: &str, place: Place) -> Option<String> {
        let mut found = self.credential_within(text.as_bytes(), place)?;
        let mut text = text.as_bytes().to_vec();
        for _ in 0..MAX_CREDENTIALS {
            match userinfo_around(&text, &found) {
                Some(userinfo) => drop(text.drain(userinfo)),
                None => drop(text.splice(found, WITHHELD.bytes())),
            }
            let Some(next) = self.credential_within(&text, place) else {
                return Some(String::from_utf8_lossy(&text).into());
            };
            found = next;
        }
        Some(WITHHELD.into())
    }

    /// The same for a command line, in which some programs take a password after a short flag.
    pub(super) fn without_passwords(&self, command: &str, place: Place) -> Option<String> {
        let has = |program: &str| command.contains(program);
        let (for_curl, for_mysql) = (has("curl "), has("mysql") || has("mariadb"));
        let (mut output, mut before) = (String::new(), ["", ""]);
        for word in command.split(' ') {
            let password = match (before, word.split_once('=')) {
                (["sshpass", "-p"], _) => Some(word),
                ([_, "-u" | "--user"], _) if for_curl => word.split_once(':').map(|own| own.1),
                ([_, "" | "env" | "export"], Some((name, value)))
                    if !name.contains(char::is_lowercase) =>
                {
                    self.is_credential(name.as_bytes(), value.as_bytes()).then_some(value)
                }
                _ => word.strip_prefix("-p").filter(|_| for_mysql),
            };
            let password = password.map(|own| own.trim_matches(['"', '\'', ';']));
            output += &match password.filter(|own| !own.is_empty() && !own.starts_with('$')) {
                Some(password) => word.replace(password, WITHHELD),
                None => word.into(),
            };
            output.push(' ');
            before = [before[1].rsplit('/').next().unwrap_or_default(), word];
        }
        output.pop();
        self.without_credentials(&output, place).or((output != command).then_some(output))
    }

    fn credential_within(&self, text: &[u8], place: Place) -> Option<Range<usize>> {
        let by_shape = || match place {
            Place::Rule => class::sure_credential_in(text),
            Place::Prose => class::credential_in(text),
            Place::Setting => class::credential_in(text).or_else(|| token_in_path(text)),
        };
        self.classifier.find_in(text, place == Place::Rule).or_else(|| {
            let found = by_shape()?;
            let start = found.as_ptr().addr() - text.as_ptr().addr();
            Some(start..start + found.len())
        })
    }
}

/// As in `${A}`, `Bearer $A` and `${A}:${B}`, but not `${A:-default}`.
fn is_only_references(value: &[u8]) -> bool {
    let is_reference = |word: &[u8]| {
        let is_closed = word.ends_with(b"}") || !word.contains(&b'{');
        let has_default = memmem::find(word, b":-").is_some_and(|at| at + 3 < word.len());
        let is_named =
            [&b"{env:"[..], b"{file:", b"op://"].iter().any(|start| word.starts_with(start))
                || matches!(word, [b'%', .., b'%']);
        (class::is_reference(word) || is_named)
            && is_closed
            && !has_default
            && !wording::is_generated(word)
    };
    // A variable's name is in capitals, unless braces show that it is one.
    if matches!(value, [b'$', first, ..] if first.is_ascii_lowercase()) {
        return false;
    }
    let rest = match value.iter().position(|byte| *byte == b' ') {
        Some(space) if listed!(AUTH_SCHEMES, &value[..space]) => value[space..].trim_ascii(),
        _ => value,
    };
    rest.is_empty() || is_reference(rest)
}

/// The `user:password@` of a URL, if `found` lies in it.
fn userinfo_around(text: &[u8], found: &Range<usize>) -> Option<Range<usize>> {
    let ends = |byte: &u8| b"/ \t\"'".contains(byte);
    let start = memmem::rfind(&text[..found.start], b"://")? + 3;
    let rest = text[found.end..].split(ends).next()?;
    let end = found.end + memchr::memrchr(b'@', rest)? + 1;
    (!text[start..found.start].iter().any(ends)).then_some(start..end)
}

/// Some registries and servers put the token in the path: conda's after `/t/`.
fn token_in_path(text: &[u8]) -> Option<&[u8]> {
    let fields = text.split(|byte| byte.is_ascii_whitespace() || b"\"',".contains(byte));
    let urls = fields.filter_map(|field| Some(&field[memmem::find(field, b"://")? + 3..]));
    urls.filter(|url| !listed!(PUBLIC_PATHS, url)).find_map(|url| {
        let path = url.split(|byte| b"?#@".contains(byte)).next()?;
        let steps = || path.split(|byte| *byte == b'/');
        let is_token = |(before, step): &(&[u8], &[u8])| {
            let is_word = !step.is_empty()
                && step.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_=".contains(byte));
            is_word && (*before == b"t" || step.len() >= PATH_TOKEN && wording::is_generated(step))
        };
        steps().zip(steps().skip(1)).find(is_token).map(|(_, step)| step)
    })
}
