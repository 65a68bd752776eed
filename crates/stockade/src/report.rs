//! What is said at exit about the workspace.

use std::path::Path;

use plan::Plan;

use crate::output::say;
use crate::status::Status;

/// How many files one line names.
const NAMED: usize = 12;

pub(crate) fn hooks(plan: &Plan, status: &Status) {
    let changes = match plan.changes() {
        Ok(changes) => changes,
        Err(error) => return say(&format!("cannot check the workspace's hooks: {error}")),
    };
    let short = |path: &Path| {
        path.strip_prefix(&plan.workspace).unwrap_or(path).display().to_string().replace('\n', "?")
    };
    for stray in &changes.strays {
        match launcher::move_aside(stray) {
            Ok(()) => say(&format!(
                "moved {} aside: it would have sent git to another folder's hooks",
                short(stray)
            )),
            Err(error) => say(&format!("{error}; remove it before you run git")),
        }
    }
    if !changes.files.is_empty() {
        let mut names: Vec<String> =
            changes.files.iter().take(NAMED).map(|path| short(path)).collect();
        names.extend(
            (changes.files.len() > NAMED)
                .then(|| format!("and {} more", changes.files.len() - NAMED)),
        );
        say(&format!("new or changed, and run outside the sandbox; review: {}", names.join(", ")));
        status.changed(&changes.files);
    }
    for file in changes.staged.iter().map(|file| short(file)) {
        say(&format!(
            "git has the copy of {file} without its secrets, and a checkout would write that over yours; `git rm --cached` it, and add it to .gitignore"
        ));
    }
    if changes.incomplete {
        say("some new folders were not searched for hooks: they are closed, or past `scan_limit`");
    }
}
