//! The folders that the agent's own flags name, as in `claude --add-dir ../lib`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Found, resolve};
use crate::error::Error;
use crate::model::Request;

/// Those that exist. A flag takes every word after it that names one.
pub(crate) fn find(request: &Request<'_>) -> Result<Vec<Found>, Error> {
    let (policy, mut folders, mut is_taking) = (request.policy, Vec::new(), false);
    let Some((program, words)) = request.command.split_first() else { return Ok(folders) };
    let name = Path::new(program).file_name().unwrap_or_default();
    if !policy.commands.iter().any(|own| name == own.as_str()) {
        return Ok(folders);
    }
    for word in words.iter().map(|word| word.as_bytes()).take_while(|word| *word != b"--") {
        let rest = policy.folder_flags.iter().find_map(|flag| word.strip_prefix(flag.as_bytes()));
        let named = match rest {
            Some([b'=', path @ ..]) => Some(path),
            _ => Some(word).filter(|word| is_taking && !word.starts_with(b"-")),
        };
        let start =
            request.chdir.map(|folder| folder.join(OsStr::from_bytes(named.unwrap_or_default())));
        let path = named.filter(|own| !own.is_empty()).map(|own| Path::new(OsStr::from_bytes(own)));
        let path = path.and_then(|own| {
            request.absolute(start.as_deref().filter(|_| !own.starts_with("~")).unwrap_or(own)).ok()
        });
        let found = path
            .as_deref()
            .map(resolve::find)
            .transpose()?
            .flatten()
            .filter(|own| own.meta.is_dir());
        is_taking = rest == Some(b"") || is_taking && rest.is_none() && found.is_some();
        folders.extend(found);
    }
    Ok(folders)
}
