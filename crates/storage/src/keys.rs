//! Carries single keys of the caller's JSON files into the private home's, one way. A key that was
//! changed inside stays so until the caller's own changes or goes.
//!
//! `.stockade/keys/v1/DIGEST` in the home notes what was last carried into the file whose path has
//! that SHA-256: a JSON list of pairs, each the keys that lead to a value, and its text.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::folder::Folder;

type Values = BTreeMap<Vec<String>, String>;

pub(crate) fn carry(home: &Folder, file: &Path, values: &Values) -> io::Result<()> {
    let note = Path::new(".stockade/keys/v1")
        .join(format!("{:x}", Sha256::digest(file.as_os_str().as_bytes())));
    // What a command has made of either file, such as a link, is left alone.
    let (Ok(noted), Ok(text)) = (home.read(&note), home.read(file)) else { return Ok(()) };
    let noted = noted
        .filter(|_| text.is_some())
        .and_then(|own| serde_json::from_slice::<Vec<_>>(&own).ok());
    let before: Values = noted.into_iter().flatten().collect();
    if before == *values {
        return Ok(());
    }
    let Ok(mut tree) = serde_json::from_slice::<Map<_, _>>(text.as_deref().unwrap_or(b"{}")) else {
        return Ok(());
    };
    for keys in
        before.keys().chain(values.keys()).filter(|own| before.get(*own) != values.get(*own))
    {
        let Some((last, parents)) = keys.split_last() else { continue };
        let table = parents.iter().try_fold(&mut tree, |at, key| {
            at.entry(key).or_insert(Map::new().into()).as_object_mut()
        });
        match (table, values.get(keys)) {
            (Some(table), Some(value)) => {
                drop(table.insert(last.clone(), serde_json::from_str(value)?))
            }
            (Some(table), None) => drop(table.remove(last)),
            (None, _) => {}
        }
    }
    home.replace(file, format!("{:#}", Value::Object(tree)).as_bytes())?;
    home.replace(&note, &serde_json::to_vec(&values.iter().collect::<Vec<_>>())?)
}
