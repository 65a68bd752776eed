//! Takes the credentials out of a file that mixes them with settings.

mod dotenv;
mod harmless;
mod lines;
mod structured;
mod syntax;
mod value;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

pub use self::structured::Setting;
use crate::environment::Classifier;
use crate::{Class, Selection, class, pattern};

const WITHHELD: &str = "<secret-hidden>";

/// How a file is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[non_exhaustive]
pub enum Format {
    /// `NAME=value` lines. Only those that are plainly harmless are kept.
    Dotenv,
    /// A setting on each line: INI, `.npmrc`, `ssh_config`.
    Settings,
    /// The same, in git's dialect.
    Git,
    /// TOML.
    Toml,
    /// JSON, with or without comments.
    Json,
    /// XML.
    Xml,
    /// Text for people. Only the shape of a credential counts.
    Prose,
    /// YAML.
    Yaml,
    /// A build script: Groovy, Kotlin or Scala. Only its strings change.
    Code,
}

impl Format {
    /// The format that a file's name suggests.
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().as_bytes();
        let is_git = |step: &Path| {
            step.file_name().is_some_and(|name| name == "git" || name.as_bytes().ends_with(b".git"))
        };
        match path.extension().map(OsStr::as_bytes) {
            Some(b"json" | b"jsonc") => Self::Json,
            Some(b"toml") => Self::Toml,
            Some(b"xml") => Self::Xml,
            Some(b"yml" | b"yaml") => Self::Yaml,
            _ if [&b".condarc"[..], b".gemrc", b".mambarc"].contains(&name) => Self::Yaml,
            _ if name.eq_ignore_ascii_case(b"nuget.config") => Self::Xml,
            Some(b"md" | b"txt" | b"rules") => Self::Prose,
            Some(b"gradle" | b"kts" | b"groovy" | b"sbt") => Self::Code,
            Some(b"env") => Self::Dotenv,
            _ if path.ends_with(".cargo/config") => Self::Toml,
            _ if name.starts_with(b".env") => Self::Dotenv,
            _ if name.starts_with(b".gitconfig")
                || name.starts_with(b"config") && path.ancestors().any(is_git) =>
            {
                Self::Git
            }
            _ => Self::Settings,
        }
    }
}

/// Takes credentials out of files: those that their key or their shape gives away, and the values
/// of the caller's own secrets.
#[derive(Clone)]
#[non_exhaustive]
pub struct Redactor {
    classifier: Arc<Classifier>,
    /// Globs of the keys whose values stay.
    revealed: Vec<String>,
    delivered: Arc<BTreeSet<OsString>>,
}

impl Redactor {
    /// One that knows the secrets that `selection` was made from.
    pub fn new(selection: &Selection) -> Self {
        let secrets = selection.variables().filter(|own| own.passed && own.class == Class::Secret);
        let delivered = Arc::new(secrets.map(|own| own.name.clone()).collect());
        Self { classifier: Arc::clone(&selection.classifier), revealed: Vec::new(), delivered }
    }

    /// The same, but it keeps the values of exactly these `keys`, which may be globs.
    pub fn revealing(&self, keys: &[String]) -> Self {
        Self { revealed: keys.into(), ..self.clone() }
    }

    /// `text` without its credentials, or `None` if it cannot be understood well enough for that.
    pub fn redact(&self, format: Format, text: &[u8]) -> Option<Vec<u8>> {
        // UTF-16 and binary files would slip past every rule.
        if text.contains(&0) {
            return (format == Format::Dotenv).then(|| format!("# {WITHHELD}\n").into_bytes());
        }
        let (bom, text) = text.split_at(text.len() - without_bom(text).len());
        let redacted = match format {
            Format::Dotenv => return Some(dotenv::redact(self, text)),
            Format::Settings | Format::Git | Format::Prose | Format::Code => {
                lines::redact(self, format, text)
            }
            _ => structured::redact(self, format, str::from_utf8(text).ok()?)?.into_bytes(),
        };
        Some([bom, &redacted].concat())
    }

    /// Whether the command gets a secret of this name.
    fn delivers(&self, name: &str) -> bool {
        self.delivered.contains(OsStr::new(name))
    }

    fn class_of_name(&self, name: &OsStr) -> Class {
        self.classifier.rules.class_by_name(name)
    }

    /// A `never` variable is revealed by no route.
    fn reveals(&self, key: &[u8], value: &[u8]) -> bool {
        self.revealed.iter().any(|own| pattern::matches(own.as_bytes(), key))
            && self.classifier.by_value(self.class_of_name(OsStr::from_bytes(key)), value)
                != Class::Never
    }

    /// Whether `text` holds the value of one of the caller's secrets.
    fn holds_known_secret(&self, text: &[u8]) -> bool {
        self.classifier.by_value(Class::Ordinary, text) != Class::Ordinary
    }

    fn holds_credential(&self, text: &[u8]) -> bool {
        class::credential_in(text).is_some() || self.holds_known_secret(text)
    }
}

fn unquote(value: &[u8]) -> &[u8] {
    match value {
        [first @ (b'"' | b'\'' | b'`'), inner @ .., last] if first == last => inner,
        _ => value,
    }
}

/// A line's text, and its ending.
fn lines_of(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    text.split_inclusive(|byte| *byte == b'\n').map(|line| {
        let ending = line.iter().rev().take_while(|byte| b"\r\n".contains(byte)).count();
        line.split_at(line.len() - ending)
    })
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

#[cfg(test)]
mod tests;
