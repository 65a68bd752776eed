//! Checkpoints, `diff` and `undo`.

mod diff;
mod properties;
mod repositories;
mod storage;
mod taking;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::fixture::{Outcome, Rig};

const STORE: &str = "~/.local/state/stockade/checkpoints";

/// The mode, the owner, and the bytes or the link's text, of all that can be read in `top`.
type State = BTreeMap<PathBuf, (u32, u32, Option<Vec<u8>>)>;

fn state(top: &Path) -> State {
    let (mut state, mut pending) = (State::new(), vec![top.to_owned()]);
    while let Some(path) = pending.pop() {
        let Ok(meta) = path.symlink_metadata() else { continue };
        if meta.is_dir() {
            pending
                .extend(fs::read_dir(&path).into_iter().flatten().map(|own| own.unwrap().path()));
        }
        let contents = match meta.is_file() {
            true => fs::read(&path).ok(),
            false => fs::read_link(&path).ok().map(|own| own.into_os_string().into_vec()),
        };
        state.insert(path, (meta.mode(), meta.uid(), contents));
    }
    state
}

/// An index is compared by what it stages: undo leaves one alone in which git only noted new times.
#[track_caller]
fn assert_state(rig: &Rig, top: &str, expected: &State, context: &str) {
    let found = state(&rig.path(top));
    let paths = found.keys().chain(expected.keys());
    let is_index = |path: &Path| {
        path.ends_with("index") && found.contains_key(path) && expected.contains_key(path)
    };
    let wrong: Vec<_> =
        paths.filter(|path| found.get(*path) != expected.get(*path) && !is_index(path)).collect();
    assert!(wrong.is_empty(), "these differ: {wrong:?}\n{context}");
}

/// Runs `script` under a checkpoint.
#[track_caller]
fn launch(rig: &Rig, script: &str) -> Outcome {
    rig.run("--checkpoint", script)
}

#[track_caller]
fn undo(rig: &Rig, words: &str) -> Outcome {
    let outcome = rig.sh(&format!("stockade undo --yes {words}"));
    outcome.succeeds();
    outcome
}

/// The newest first.
fn ids(rig: &Rig) -> Vec<String> {
    let list = rig.sh("stockade checkpoints --all --json").json();
    list["checkpoints"]
        .as_array()
        .unwrap()
        .iter()
        .map(|own| own["id"].as_str().unwrap().into())
        .collect()
}
