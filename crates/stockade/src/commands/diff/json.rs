//! `stockade diff --json`.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use checkpoint::{Commit, Content, Entry, FileChange, RefChange, RepositoryChange, Review, Target};
use serde_json::{Value, json};

use crate::changes::short;
use crate::commands::checkpoints;

pub(super) fn document(review: &Review) -> Value {
    let file = |FileChange { change, is_ignored, is_run_outside }: &FileChange| {
        let path = short(&change.path, &review.record);
        json!({
            "path": path.to_string_lossy(),
            "path_bytes": path.to_str().is_none().then(|| path.as_os_str().as_bytes()),
            "change": change.kind(),
            "old": change.old.as_ref().map(entry),
            "new": change.new.as_ref().map(entry),
            "ignored": is_ignored,
            "runs_outside": is_run_outside,
        })
    };
    let repository = |own: &RepositoryChange| {
        json!({
            "path": short(&own.path, &review.record).to_string_lossy(),
            "files": own.files,
            "refs": own.refs.iter().map(reference).collect::<Vec<_>>(),
            "index_changed": own.has_new_index,
            "damaged_objects": own.damaged_objects,
            "deleted_objects": own.deleted_objects,
        })
    };
    json!({
        "version": 1,
        "checkpoint": checkpoints::as_json(&review.record),
        "files": review.files.iter().map(file).collect::<Vec<_>>(),
        "repositories": review.repositories.iter().map(repository).collect::<Vec<_>>(),
    })
}

fn entry(entry: &Entry) -> Value {
    let (kind, target) = match &entry.content {
        Content::Folder(_) => ("folder", None),
        Content::File(_) => ("file", None),
        Content::Link(target) => ("link", Some(target.to_string_lossy())),
        Content::LeftOut(_) => ("left-out", None),
    };
    json!({ "type": kind, "mode": format!("{:o}", entry.mode), "size": entry.size, "target": target,
        "left_out": entry.left_out() })
}

fn reference(change: &RefChange) -> Value {
    let target = |own: &Target| match own {
        Target::Object(id) => id.to_string(),
        Target::Ref(name) => Path::display(name).to_string(),
    };
    let commit = |own: &Commit| json!({ "id": own.id.to_string(), "subject": String::from_utf8_lossy(&own.subject) });
    let commits = |all: &Option<Vec<Commit>>| {
        all.as_ref().map(|all| all.iter().map(commit).collect::<Vec<_>>())
    };
    json!({
        "name": change.name.to_string_lossy(),
        "old": change.old.as_ref().map(target),
        "new": change.new.as_ref().map(target),
        "added": commits(&change.gained),
        "dropped": commits(&change.dropped),
    })
}
