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
    if !policy.is_for(program) {
        return Ok(folders);
    }
    for word in words.iter().map(|word| word.as_bytes()).take_while(|word| *word != b"--") {
        let rest = policy.folder_flags.iter().find_map(|flag| word.strip_prefix(flag.as_bytes()));
        let named = match rest {
            Some([b'=', path @ ..]) => Some(path),
            _ => Some(word).filter(|word| is_taking && !word.starts_with(b"-")),
        };
        let found = named.map(|own| folder(request, own)).transpose()?.flatten();
        // The list begins after the bare flag, and goes on while its words are folders.
        is_taking = rest.map_or(found.is_some(), <[u8]>::is_empty);
        folders.extend(found);
    }
    Ok(folders)
}

fn folder(request: &Request<'_>, word: &[u8]) -> Result<Option<Found>, Error> {
    let named = Path::new(OsStr::from_bytes(word));
    let start = request.chdir.filter(|_| !named.starts_with("~") && !word.is_empty());
    let Ok(path) = request.absolute(&start.unwrap_or(Path::new("")).join(named)) else {
        return Ok(None);
    };
    Ok(resolve::find(&path)?.filter(|own| own.meta.is_dir()))
}
