//! Enough of git's config syntax to find the paths that it names.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// How deep includes go: git's own limit.
pub(crate) const MAX_INCLUDES: usize = 10;

pub(crate) struct Entry {
    /// In lower case, without its subsection.
    pub(crate) section: Rc<str>,
    /// As it is written, less quotes and escapes. Empty if there is none.
    pub(crate) subsection: Rc<[u8]>,
    /// In lower case.
    pub(crate) key: String,
    pub(crate) value: PathBuf,
}

impl Entry {
    pub(crate) fn is(&self, section: &str, key: &str) -> bool {
        *self.section == *section && self.key == key
    }

    pub(crate) fn is_include(&self) -> bool {
        self.is("include", "path") || self.is("includeif", "path")
    }

    /// Whether it is one of the everyday entries that cannot make git run anything.
    pub(crate) fn is_harmless(&self) -> bool {
        // `NAME::ADDRESS` runs the remote helper of that name.
        let names_helper =
            self.value.as_os_str().as_encoded_bytes().windows(2).any(|pair| pair == b"::");
        !names_helper
            && match &*self.section {
                "branch" => self.key != "mergeoptions",
                "remote" => ["url", "pushurl", "fetch", "gh-resolved"].contains(&&*self.key),
                "user" => ["name", "email"].contains(&&*self.key),
                _ => false,
            }
    }

    /// The value as a path, where a relative one starts at `base`.
    pub(crate) fn path(&self, base: &Path, home: Option<&Path>) -> Option<PathBuf> {
        match self.value.strip_prefix("~") {
            _ if self.value.as_os_str().is_empty() => None,
            Ok(rest) => Some(home?.join(rest)),
            Err(_) => Some(base.join(&self.value)),
        }
    }
}

pub(crate) fn parse(text: &[u8]) -> Vec<Entry> {
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let (mut section, mut subsection, mut entries) = (Rc::from(""), Rc::from([]), Vec::new());
    loop {
        rest = rest.trim_ascii_start();
        match rest.split_first() {
            None => return entries,
            Some((b'[', header)) => {
                rest = header;
                section = take_word(&mut rest).into();
                subsection = take_value(&mut rest, b']').into();
            }
            Some(_) => {
                let key = take_word(&mut rest);
                let value = take_value(&mut rest, b'\n');
                let value = value.strip_prefix(b"=").map_or(&b"true"[..], <[u8]>::trim_ascii);
                // To git a value is a C string.
                let value = value.split(|byte| *byte == 0).next().unwrap_or_default();
                if !key.is_empty() {
                    entries.push(Entry {
                        section: Rc::clone(&section),
                        subsection: Rc::clone(&subsection),
                        key,
                        value: OsString::from_vec(value.into()).into(),
                    });
                }
            }
        }
    }
}

/// Signing needs a key, which stays outside; git would refuse to commit at all.
pub(crate) fn without_signing(mut text: Vec<u8>) -> Vec<u8> {
    let signs = |entry: &Entry| {
        entry.key == "gpgsign"
            && !["false", "no", "off", "0"]
                .iter()
                .any(|no| entry.value.as_os_str().eq_ignore_ascii_case(no))
    };
    if parse(&text).iter().any(signs) {
        text.extend(b"\n[commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n");
    }
    text
}

fn take_word(rest: &mut &[u8]) -> String {
    let length =
        rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-').count();
    String::from_utf8_lossy(rest.split_off(..length).unwrap_or_default()).to_ascii_lowercase()
}

/// Up to `end`, without quotes, escapes and comment.
fn take_value(rest: &mut &[u8], end: u8) -> Vec<u8> {
    let (mut value, mut quoted, mut comment) = (Vec::new(), false, false);
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b'\n' => break,
            _ if comment => {}
            b'"' => quoted = !quoted,
            b'#' | b';' if !quoted => comment = true,
            b'\\' => {
                *rest = rest.strip_prefix(b"\r").unwrap_or(rest);
                value.extend(rest.split_off_first().filter(|next| **next != b'\n'));
            }
            _ if byte == end && !quoted => break,
            _ => value.push(byte),
        }
    }
    value.trim_ascii().into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn paths_are_found_however_they_are_written() {
        let text = "# a\n[Core] HooksPath = \"my hooks\" ; why\r\n[includeIf \"gitdir:~/a]b/\"]\n\tpath=one\\\ntwo\n\tbare\n";
        let entries = super::parse(text.as_bytes());
        let found: Vec<_> = entries
            .iter()
            .map(|e| format!("{}.{}={}", e.section, e.key, e.value.display()))
            .collect();
        assert_eq!(
            found,
            ["core.hookspath=my hooks", "includeif.path=onetwo", "includeif.bare=true"]
        );
    }

    #[test]
    fn only_everyday_entries_are_harmless() {
        let text = "[branch \"a\"]\nmerge=b\nmergeOptions=-s x\n[remote \"o\"]\nurl=https://h/a\n\
            url=ext::sh\nuploadpack=x\n[core]fsmonitor=x\0y\n[unheard]of";
        let entries = super::parse(text.as_bytes());
        let harmless: Vec<bool> = entries.iter().map(super::Entry::is_harmless).collect();
        assert_eq!(harmless, [true, false, true, false, false, false, false]);
    }
}
