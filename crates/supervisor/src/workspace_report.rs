//! What is done and said about the workspace once the command has ended.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git::config::{self, Key};
use plan::{Changes, Gap, Plan, Request};
use policy::{Format, Protection, Redactor, Stored};
use storage::{Kept, Opened};

use crate::events::{Event, Reporter};
use crate::masking;
use crate::text::{NAMED, first_few, one_line, quoted};

/// Past these, a closed folder is only reported. Each level costs a check, and each folder a
/// descriptor.
const MAX_CLOSED_DEPTH: usize = 8;
const MAX_OPENED: usize = 256;

/// A longer value is not printed.
const LONGEST_VALUE: usize = 200;

pub(crate) struct WorkspaceReport<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) request: &'a Request<'a>,
    pub(crate) stored: &'a Stored,
    pub(crate) reporter: &'a Reporter,
    /// The part of the plan's writable grants that it is about.
    pub(crate) within: &'a Path,
    /// The notices so far. The report of a late grant may find the same again.
    pub(crate) said: &'a RefCell<BTreeSet<String>>,
    /// The changed files that are run outside, as they are found.
    pub(crate) run_outside: &'a RefCell<Vec<PathBuf>>,
    /// The current directory of whoever reads it, if that is known.
    pub(crate) cwd: Option<&'a Path>,
}

impl WorkspaceReport<'_> {
    /// Names what stays in the shadows.
    pub(crate) fn shadows(&self, kept: Vec<Kept>) {
        let (mut settings, mut files, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
        for own in kept {
            match own {
                Kept::Setting { file, key, values } => {
                    settings.push(self.command(&file, &key, &values))
                }
                Kept::File { real, copy } => {
                    files.push(format!("{}: see {}", self.short(&real), quoted(copy)))
                }
                Kept::Replaced { real, copy } => {
                    replaced.push(format!("{}: see {}", self.short(&real), quoted(copy)))
                }
                Kept::Failed(error) => self.notice(&one_line(&error)),
                _ => {}
            }
        }
        self.list(
            "these git settings work only inside the sandbox; to have them outside too, review and run",
            settings,
        );
        self.list("these files changed only inside the sandbox, and yours are as they were", files);
        self.list(
            "these files changed both inside and outside; yours won, and the sandbox's are kept",
            replaced,
        );
    }

    /// Checks what will be run outside, moves aside what git would run, and returns whether that
    /// could be finished.
    pub(crate) fn exit_check(&self) -> bool {
        let (changes, _opened) = self.changes();
        let mut gaps: Vec<String> =
            changes.gaps.iter().take(NAMED).map(|gap| format!("{gap}; {}", gap.fix())).collect();
        let (moved, failures) = self.repair(&changes);
        let is_finished = gaps.is_empty() && failures.is_empty();
        let is_waived = self.request.policy.waive.contains(&Protection::WorkspaceHooks);
        gaps.extend(
            failures
                .iter()
                .take(NAMED)
                .map(|failure| format!("{failure}; remove it before you run git")),
        );

        self.name_all(
            "these files changed, and git or your editor will run them outside the sandbox",
            &changes.files,
        );
        self.name_all(
            "these files were replaced from outside, so the command could write them for a moment",
            &changes.replaced,
        );
        let changed = [changes.files, changes.replaced, moved].concat();
        if !changed.is_empty() {
            let files = changed.iter().map(|file| file.display().to_string()).collect();
            self.reporter.emit(&Event::Changed { files });
            self.run_outside.borrow_mut().extend(changed);
        }
        for file in &changes.staged {
            self.notice(&format!(
                "{} was staged without its secrets, so a checkout would overwrite your real file; run `git rm --cached {}`, and add it to .gitignore",
                self.short(file), self.quoted(file)
            ));
        }
        let trees = changes.private_work_trees.iter().map(quoted).collect();
        self.list(
            "these work trees exist only inside the sandbox, so commit what is in them; next time, make them in the workspace",
            trees,
        );
        for gap in &gaps {
            if !is_waived {
                self.reporter.say(&format!("the check for changed hooks could not finish: {gap}"));
            }
            self.reporter
                .emit(&Event::Lost { protection: Protection::WorkspaceHooks, reason: gap.clone() });
        }
        is_finished
    }

    /// git can use a folder that cannot be listed, so one that the command closed is opened for the
    /// check.
    fn changes(&self) -> (Changes, Vec<Opened>) {
        let (mut changes, mut opened) = (self.plan.exit_check().within(self.within), Vec::new());
        for _ in 0..MAX_CLOSED_DEPTH {
            let closed = changes.gaps.iter().filter_map(|gap| match gap {
                Gap::Closed(folder) => Some(folder),
                _ => None,
            });
            let (closed, count) = (closed.collect::<BTreeSet<_>>(), opened.len());
            let closed = closed.into_iter().take(MAX_OPENED.saturating_sub(count));
            opened.extend(closed.filter_map(|folder| Opened::new(folder).ok()));
            if opened.len() == count {
                break;
            }
            changes = self.plan.exit_check().within(self.within);
        }
        // One may be opened twice, and the first mode is the one to end with.
        opened.reverse();
        (changes, opened)
    }

    /// Returns the files that were moved, and why others could not be.
    fn repair(&self, changes: &Changes) -> (Vec<PathBuf>, Vec<String>) {
        let (mut moved, mut lines, mut failures) = (changes.strays.clone(), Vec::new(), Vec::new());
        // One that is moved may take the way to the others with it, so the deepest go first.
        for repair in changes.repairs.iter().rev().filter(|own| !changes.strays.contains(&own.path))
        {
            match storage::repair(self.plan, repair) {
                Ok(None) => {}
                Ok(Some(aside)) => {
                    lines.push(format!("mv {} {}", self.quoted(&aside), self.quoted(&repair.path)));
                    moved.push(repair.path.clone());
                }
                Err(error) => failures.push(one_line(&error)),
            }
        }
        lines.reverse();
        self.list(
            "git would obey these changes outside the sandbox, so they were moved aside; if they are yours or came with a pull, review and run",
            lines,
        );
        for stray in &changes.strays {
            match launcher::move_aside(stray) {
                Ok(()) => self.notice(&format!(
                    "moved {} aside: it would have sent git to another folder's hooks",
                    self.short(stray)
                )),
                Err(error) => failures.push(one_line(&error)),
            }
        }
        (moved, failures)
    }

    /// The command that makes this change to the real config.
    fn command(&self, file: &Path, key: &Key, values: &[Vec<u8>]) -> String {
        let start = format!("git config --file {}", self.quoted(file));
        let name = match self.is_safe_to_print(key, None) {
            true => quoted(OsStr::from_bytes(&key.dotted())),
            false => format!("{}.NAME.{}", key.section(), key.name()),
        };
        let word = |value: &Vec<u8>| {
            if self.is_safe_to_print(key, Some(value)) {
                quoted(OsStr::from_bytes(value))
            } else {
                "VALUE".into()
            }
        };
        match values {
            [] => format!("{start} --unset-all {name}"),
            [value] => format!("{start} -- {name} {}", word(value)),
            [first, ..] => {
                let rest = values[1..]
                    .iter()
                    .take(NAMED)
                    .map(|value| format!(" && {start} --add -- {name} {}", word(value)));
                format!(
                    "{start} --replace-all -- {name} {}{}",
                    word(first),
                    rest.collect::<String>()
                )
            }
        }
    }

    /// The command may have put a secret of its own in a setting, or text that a terminal would alter.
    fn is_safe_to_print(&self, key: &Key, value: Option<&Vec<u8>>) -> bool {
        let (selection, raw) =
            (self.request.selection, [&key.dotted()[..], value.map_or(&[], |own| own)].join(&b' '));
        let text = config::serialize([(key, value.map_or(&b"true"[..], |own| own))]);
        raw.len() <= LONGEST_VALUE
            && str::from_utf8(&raw).is_ok_and(|text| !text.contains(char::is_control))
            && !masking::holds_secret(selection, self.stored, &raw)
            && Redactor::new(selection).redact(Format::Git, &text) == Some(text)
    }

    fn name_all(&self, start: &str, files: &[PathBuf]) {
        let names = first_few(files.iter().map(|path| self.short(path)).collect());
        if !names.is_empty() {
            self.notice(&format!("{start}; review them: {}", names.join(", ")));
        }
    }

    fn notice(&self, message: &str) {
        if self.said.borrow_mut().insert(message.into()) {
            self.reporter.notice(message);
        }
    }

    fn short(&self, path: &Path) -> String {
        one_line(&path.strip_prefix(&self.plan.workspace).unwrap_or(path).display())
    }

    /// For a command that is typed in the current directory.
    fn quoted(&self, path: &Path) -> String {
        let rest = self.cwd.and_then(|cwd| path.strip_prefix(cwd).ok());
        quoted(rest.filter(|rest| !rest.as_os_str().as_bytes().starts_with(b"-")).unwrap_or(path))
    }

    fn list(&self, heading: &str, lines: Vec<String>) {
        if !lines.is_empty() {
            self.notice(&format!("{heading}:\n  {}", first_few(lines).join("\n  ")));
        }
    }
}
