//! Finds files that are nothing but a credential, and reflogs that hold one.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::parallel;
use crate::error::Error;
use crate::host::disk;
use crate::model::Search;

/// A key starts this early in its file, even behind its certificates.
const HEAD: u64 = 16 << 10;

/// `localhost` in base64, at each of the three offsets that it can have in a certificate.
const LOCALHOST: [&[u8]; 3] = [b"bG9jYWxob3N0", b"xvY2FsaG9z", b"sb2NhbGhvc3"];

pub(super) struct Credential {
    pub(super) path: PathBuf,
    /// A development server needs such a key, and it opens nothing elsewhere.
    pub(super) is_for_localhost: bool,
}

pub(super) fn files(search: &Search) -> Result<Vec<Credential>, Error> {
    let judged = parallel::map(&search.possible_keys, |path| judge(path));
    judged.into_iter().filter_map(Result::transpose).collect()
}

/// `None` for any other file.
pub(super) fn judge(path: &Path) -> Result<Option<Credential>, Error> {
    let head = disk::read(path, HEAD)?.unwrap_or_default();
    let is_key = has_key(&head);
    if !is_key && !is_terraform_state(&head) && !is_service_account(&head) {
        return Ok(None);
    }
    Ok(Some(Credential {
        path: path.into(),
        is_for_localhost: is_key && is_for_localhost(path, &head)?,
    }))
}

/// The reflogs below `folders` in which a URL has a user or a password. git logs a `fetch` or a
/// `pull` with its arguments.
pub(super) fn reflogs(folders: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let (mut pending, mut logs) = (folders.to_vec(), Vec::new());
    while let Some(folder) = pending.pop() {
        for (name, kind) in disk::list(&folder)?.unwrap_or_default() {
            if kind.is_dir() { &mut pending } else { &mut logs }.push(folder.join(name));
        }
    }
    let has_login = |log: &PathBuf| {
        let text = disk::read(log, git::config::MAX_SIZE)?.unwrap_or_default();
        let authority = |at: usize| text[at + 3..].split(|byte| b"/ \n".contains(byte)).next();
        let mut authorities = memchr::memmem::find_iter(&text, b"://").filter_map(authority);
        Ok(authorities.any(|own| own.contains(&b'@')).then(|| log.clone()))
    };
    parallel::map(&logs, has_login).into_iter().filter_map(Result::transpose).collect()
}

/// PEM, OpenSSH, OpenPGP, PuTTY and age. Source code only mentions such a line.
fn has_key(text: &[u8]) -> bool {
    text.split(|byte| *byte == b'\n').any(|line| {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        line.starts_with(b"-----BEGIN ") && has(line, b"PRIVATE KEY")
            || line.starts_with(b"PuTTY-User-Key-File-")
            || line.starts_with(b"AGE-SECRET-KEY-1")
    })
}

fn is_terraform_state(text: &[u8]) -> bool {
    has(text, b"\"terraform_version\"") && has(text, b"\"lineage\"")
}

/// Google's files for a service account and for a user.
fn is_service_account(text: &[u8]) -> bool {
    has(text, b"\"service_account\"") && has(text, b"\"private_key\"")
        || has(text, b"\"authorized_user\"") && has(text, b"\"refresh_token\"")
}

/// By its name, or by the certificate in it or beside it.
fn is_for_localhost(key: &Path, head: &[u8]) -> Result<bool, Error> {
    let names_it = |text: &[u8]| {
        let joined: Vec<u8> =
            text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
        has(text, b"BEGIN CERTIFICATE") && LOCALHOST.iter().any(|own| has(&joined, own))
    };
    if has(key.file_name().unwrap_or_default().as_bytes(), b"localhost") || names_it(head) {
        return Ok(true);
    }
    if has(head, b"OPENSSH") {
        return Ok(false);
    }
    let stem = key.file_stem().unwrap_or_default().to_string_lossy();
    let stems = [stem.to_string(), stem.replace("key", "cert"), stem.replace("-key", "")];
    for name in
        stems.iter().flat_map(|stem| ["crt", "cert", "pem"].map(|end| format!("{stem}.{end}")))
    {
        if disk::read(&key.with_file_name(name), HEAD)?.is_some_and(|text| names_it(&text)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn has(text: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(text, part).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn a_credential_is_known_by_its_contents() {
        let machine = Machine::new();
        let key = "-----BEGIN EC PRIVATE KEY-----\n";
        for (path, text) in [
            ("deploy", key),
            ("server.key", key),
            ("server.crt", "-----BEGIN CERTIFICATE-----\nAbG9jYW\nxob3N0\n"),
            ("a.tfstate.backup", r#"{"terraform_version": "1", "lineage": "a"}"#),
            ("a.json", r#"{"type": "service_account", "private_key": "a"}"#),
            ("script", "grep '-----BEGIN PRIVATE KEY' *"),
        ] {
            machine.write(path, text);
        }
        let found = files(&machine.search(5000)).unwrap();
        let mut found: Vec<_> =
            found.iter().map(|own| (machine.name(&own.path), own.is_for_localhost)).collect();
        found.sort();
        let expected = [
            ("a.json", false),
            ("a.tfstate.backup", false),
            ("deploy", false),
            ("server.key", true),
        ];
        assert_eq!(found, expected.map(|(name, is_local)| (name.into(), is_local)));
    }
}
