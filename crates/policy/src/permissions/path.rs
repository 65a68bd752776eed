//! The path of a URL, in the one spelling in which it is judged and sent on.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, percent_encode};

const MAX_LENGTH: usize = 8192;

/// Only a rule that spells it matches it.
pub(super) const ENCODED_SLASH: &str = "%2F";

/// What may not stand for itself in a path (RFC 3986, 3.3).
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}')
    .add(b'#')
    .add(b'?');

/// It starts with a slash. Letters, digits and `-._~` are never escaped, and every escape is in upper
/// case (RFC 3986, 6.2.2).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UrlPath(String);

/// Why servers could disagree on what a path means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ambiguous(pub &'static str);

impl UrlPath {
    /// From the text before any `?`.
    pub fn parse(text: &str) -> Result<Self, Ambiguous> {
        let text = if text.is_empty() { "/" } else { text };
        let rest = text.strip_prefix('/').ok_or(Ambiguous("its path does not start with /"))?;
        if rest.contains(['?', '#']) {
            return Err(Ambiguous("its path has a bare ? or #"));
        }
        let mut path = String::new();
        for segment in rest.split('/') {
            path.push('/');
            normalise(segment, &mut path)?;
            if path.len() > MAX_LENGTH {
                return Err(Ambiguous("its path is over 8,192 bytes"));
            }
        }
        // A server may take an encoded slash for a real one.
        let parted = path.replace(ENCODED_SLASH, "/");
        if parted.contains("//") {
            return Err(Ambiguous("its path has two slashes in a row"));
        }
        parted.split('/').try_for_each(|own| check(own.as_bytes()))?;
        Ok(Self(path))
    }

    /// As it is sent.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The parts between its slashes.
    pub fn segments(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').skip(1)
    }

    /// The path of a repository, less the `.git` that it may or may not be asked for with.
    pub fn without_dot_git(&self) -> Self {
        let path = self.0.trim_end_matches('/');
        Self(
            path.strip_suffix(".git")
                .filter(|own| !own.ends_with(['/', '.']))
                .unwrap_or(path)
                .into(),
        )
    }

    pub(super) fn join(&self, rest: &str) -> Self {
        Self(format!("{}/{rest}", self.0))
    }
}

impl fmt::Display for UrlPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn normalise(segment: &str, path: &mut String) -> Result<(), Ambiguous> {
    let mut parts = segment.split('%');
    path.extend(percent_encode(parts.next().unwrap_or_default().as_bytes(), ESCAPED));
    for part in parts {
        let digits = part.get(..2).filter(|own| own.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let byte = digits.and_then(|own| u8::from_str_radix(own, 16).ok());
        match byte.ok_or(Ambiguous("its path has a % that starts no escape"))? {
            byte if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                path.push(byte.into())
            }
            byte => *path += &format!("%{byte:02X}"),
        }
        path.extend(percent_encode(&part.as_bytes()[2..], ESCAPED));
    }
    Ok(())
}

/// A proxy in front of a server may decode a path too, so that it is decoded more than once.
fn check(segment: &[u8]) -> Result<(), Ambiguous> {
    let once: Vec<u8> = percent_decode(segment).collect();
    let twice: Vec<u8> = percent_decode(&once).collect();
    // Some servers drop what follows a `;`, and spaces at the end.
    let name = twice.split(|byte| *byte == b';').next().unwrap_or_default().trim_ascii();
    let problem = if twice.iter().any(|byte| b"/\\".contains(byte)) {
        "its path has a backslash, or a twice encoded slash"
    } else if matches!(name, b"." | b"..") || name.is_empty() && !segment.is_empty() {
        "its path has a `.`, `..` or blank segment, between plain or encoded slashes"
    } else if twice.iter().any(u8::is_ascii_control) || str::from_utf8(&once).is_err() {
        "its path has a control character, or is not UTF-8"
    } else if percent_decode(&twice).ne(twice.iter().copied()) {
        "its path is encoded three times"
    } else {
        return Ok(());
    };
    Err(Ambiguous(problem))
}
