//! Shares an agent's login between its homes in different workspaces, and nothing else.
//!
//! The login is kept in the profile's own home. Each workspace's home has `login/v1/DIGEST` beside
//! it, for each shared file: the SHA-1 of what both last held, which tells who has changed it since.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use plan::internal::Login;
use serde_json::{Map, Value};
use sha1_smol::Sha1;

use crate::folder::{self, Folder, Owner};

pub(crate) struct SharedLogin {
    pub(crate) login: Login,
    /// The entry of this workspace's home.
    pub(crate) entry: PathBuf,
    pub(crate) owner: Owner,
}

impl SharedLogin {
    /// Each shared file, in both homes.
    pub(crate) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let homes = [&self.entry, &self.login.entry].map(|entry| entry.join("home"));
        self.login.files.keys().flat_map(move |file| homes.clone().map(|home| home.join(file)))
    }

    /// While the agent runs, it may be rewriting a file of which only some keys are shared. So
    /// that one is only read.
    pub(crate) fn exchange(&self, is_running: bool) -> io::Result<()> {
        let (own, shared) = (
            Folder::own(&self.entry, self.owner)?,
            Folder::own(&self.login.entry.join("home"), self.owner)?,
        );
        // On a folder that no sandbox can reach, and that `clean` does not lock.
        let homes = Folder::own(self.entry.parent().unwrap_or(&self.entry), None)?;
        homes.lock()?;
        for (file, keys) in &self.login.files {
            let (ours, note) = (
                Path::new("home").join(file),
                Path::new("login/v1").join(digest(file.as_os_str().as_bytes())),
            );
            let format = Format::of(file, keys);
            // What a command has made of a file, such as a link, is no login.
            let (Ok(our_text), Ok(their_text)) = (own.read(&ours), shared.read(file)) else {
                continue;
            };
            let (Some(our_part), Some(their_part)) =
                (format.part(our_text.as_deref()), format.part(their_text.as_deref()))
            else {
                continue;
            };
            let base = own.read(&note)?;
            let is_base = |part: &Part| {
                base.as_ref().map_or(part.is_empty(), |base| *base == fingerprint(part).as_bytes())
            };
            let age = |folder: &Folder, path: &Path| {
                folder.stat(path).map(|stat| stat.map(|own| (own.st_mtime, own.st_mtime_nsec)))
            };
            let agreed = match (is_base(&our_part), is_base(&their_part)) {
                (true, true) => continue,
                _ if our_part == their_part => our_part,
                // Two logins were made apart, and both stay.
                (false, false) if base.is_none() => continue,
                (is_ours_old, is_theirs_old)
                    if is_theirs_old || !is_ours_old && age(&own, &ours)? > age(&shared, file)? =>
                {
                    format.write(&shared, file, their_text, &our_part)?;
                    our_part
                }
                _ if is_running && !matches!(format, Format::Whole | Format::Entries(_)) => {
                    continue;
                }
                _ => {
                    format.write(&own, &ours, our_text, &their_part)?;
                    their_part
                }
            };
            own.replace(&note, fingerprint(&agreed).as_bytes())?;
        }
        Ok(())
    }
}

/// What is shared of one file, by key.
type Part = BTreeMap<String, Vec<u8>>;

enum Format<'a> {
    Whole,
    /// With keys such as `a.b`.
    Json(&'a [String]),
    /// Those entries of a JSON object that have a field as one of these `field=value` says.
    Entries(&'a [String]),
    /// `NAME=value` lines, with names that may start with a `*`.
    Variables(&'a [String]),
}

impl<'a> Format<'a> {
    fn of(file: &Path, keys: &'a [String]) -> Self {
        match keys {
            [] => Self::Whole,
            _ if file.as_os_str().as_bytes().ends_with(b".env") => Self::Variables(keys),
            [first, ..] if first.contains('=') => Self::Entries(keys),
            _ => Self::Json(keys),
        }
    }

    /// `None` if the file makes no sense, as while it is being written.
    fn part(&self, text: Option<&[u8]>) -> Option<Part> {
        let Some(text) = text else { return Some(Part::new()) };
        Some(match self {
            Self::Whole if text.is_empty() => return None,
            Self::Whole => [(String::new(), text.into())].into(),
            Self::Json(keys) => {
                let tree = Value::Object(serde_json::from_slice(text).ok()?);
                let value = |key: &String| key.split('.').try_fold(&tree, |at, name| at.get(name));
                keys.iter()
                    .filter_map(|key| Some((key.clone(), value(key)?.to_string().into())))
                    .collect()
            }
            Self::Entries(keys) => {
                let entries = serde_json::from_slice::<Map<_, _>>(text).ok()?.into_iter();
                let shared = entries.filter(|(_, entry)| is_shared(entry, keys));
                shared.map(|(name, entry)| (name, entry.to_string().into())).collect()
            }
            Self::Variables(keys) => {
                let lines = str::from_utf8(text).ok()?.lines();
                lines
                    .filter_map(|line| Some((shared_name(line, keys)?.into(), line.into())))
                    .collect()
            }
        })
    }

    /// Puts `part` in place of what the file, now `text`, has of it.
    fn write(
        &self,
        folder: &Folder,
        path: &Path,
        text: Option<Vec<u8>>,
        part: &Part,
    ) -> io::Result<()> {
        let text = match self {
            Self::Whole => match part.get("") {
                Some(text) => text.clone(),
                None => return folder::missing(folder.remove(path)).map(drop),
            },
            Self::Json(keys) => {
                let mut tree = text.map_or(Ok(Map::new()), |text| serde_json::from_slice(&text))?;
                for key in *keys {
                    set(
                        &mut tree,
                        key,
                        part.get(key).map(|value| serde_json::from_slice(value)).transpose()?,
                    );
                }
                serde_json::to_vec_pretty(&tree)?
            }
            Self::Entries(keys) => {
                let mut tree = text.map_or(Ok(Map::new()), |text| serde_json::from_slice(&text))?;
                tree.retain(|_, entry| !is_shared(entry, keys));
                for (name, entry) in part {
                    tree.insert(name.clone(), serde_json::from_slice(entry)?);
                }
                serde_json::to_vec_pretty(&tree)?
            }
            Self::Variables(keys) => {
                let text =
                    String::from_utf8_lossy(text.as_deref().unwrap_or_default()).into_owned();
                let others = text
                    .lines()
                    .filter(|line| shared_name(line, keys).is_none())
                    .map(str::as_bytes);
                others
                    .chain(part.values().map(Vec::as_slice))
                    .flat_map(|line| [line, b"\n"].concat())
                    .collect()
            }
        };
        folder.replace(path, &text)
    }
}

fn is_shared(entry: &Value, keys: &[String]) -> bool {
    keys.iter().filter_map(|key| key.split_once('=')).any(|(field, value)| entry[field] == value)
}

fn set(tree: &mut Map<String, Value>, key: &str, value: Option<Value>) {
    match (key.split_once('.'), value) {
        (None, Some(value)) => _ = tree.insert(key.into(), value),
        (None, None) => _ = tree.remove(key),
        (Some((first, _)), None) if !tree.contains_key(first) => {}
        (Some((first, rest)), value) => {
            if let Value::Object(inner) = tree.entry(first).or_insert(Map::new().into()) {
                set(inner, rest, value);
            }
        }
    }
}

/// Only of a line with one plain value, which cannot go on to set another variable.
fn shared_name<'l>(line: &'l str, keys: &[String]) -> Option<&'l str> {
    let (name, value) = line.split_once('=')?;
    let is_plain = |text: &str| {
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.+/=".contains(&byte))
    };
    let value = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value);
    let is_listed =
        keys.iter().any(|key| key.strip_prefix('*').map_or(name == key, |end| name.ends_with(end)));
    (is_listed && is_plain(name) && is_plain(value)).then_some(name)
}

fn fingerprint(part: &Part) -> String {
    digest(
        &part
            .iter()
            .flat_map(|(key, value)| [key.as_bytes(), b"\0", value, b"\0"].concat())
            .collect::<Vec<u8>>(),
    )
}

fn digest(bytes: &[u8]) -> String {
    Sha1::from(bytes).digest().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_listed_keys_are_read_and_written() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder::own(scratch.path(), None).unwrap();
        for (file, key, from, into, expected) in [
            (
                "a.json",
                "a.b",
                r#"{"a":{"b":1,"hook":2},"c":3}"#,
                r#"{"d":4}"#,
                r#"{"a":{"b":1},"d":4}"#,
            ),
            (
                "b.json",
                "type=api",
                r#"{"a":{"type":"api"},"b":{"type":"run"},"c":1}"#,
                r#"{"d":{"type":"api"},"e":2}"#,
                r#"{"a":{"type":"api"},"e":2}"#,
            ),
            (
                "a.env",
                "*_KEY",
                "A_KEY=\"1\"\nLOAD=x\nB_KEY=\"\n",
                "C=1\nD_KEY=2\n",
                "C=1A_KEY=\"1\"",
            ),
        ] {
            let (keys, file) = ([key.to_string()], Path::new(file));
            let format = Format::of(file, &keys);
            format
                .write(
                    &folder,
                    file,
                    Some(into.into()),
                    &format.part(Some(from.as_bytes())).unwrap(),
                )
                .unwrap();
            let written = String::from_utf8(folder.read(file).unwrap().unwrap()).unwrap();
            assert_eq!(written.replace([' ', '\n'], ""), expected);
        }
    }
}
