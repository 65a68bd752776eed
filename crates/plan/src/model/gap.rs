//! A guard that could not finish.

use std::fmt;
use std::path::PathBuf;

use policy::Protection::{self, WorkspaceHooks, WorkspaceSecrets};

use crate::error::Error;

/// What kept a search, a watch or the exit check from finishing. Each costs a protection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gap {
    /// The search of the workspace reached `scan_limit` at this folder.
    SearchLimit(PathBuf),
    /// The same, and there is no record of what earlier launches withheld.
    SearchLimitWithoutRecord(PathBuf),
    /// There are too many git folders, includes or hooks; the search stopped at this one.
    TooManyGitFiles(PathBuf),
    /// This git config file is too large to read.
    ConfigTooLarge(PathBuf),
    /// This git index is too large to read.
    IndexTooLarge(PathBuf),
    /// This folder's path is too long for the kernel to take the paths in it.
    TooDeep(PathBuf),
    /// The command left this folder closed to the exit check.
    Closed(PathBuf),
    /// A system call failed, with this message.
    Failed(String),
    /// Under `--exec`, nothing covers a withheld file again when the host replaces it.
    NoWatch,
    /// Under `--exec`, nothing reports the hooks that the command wrote.
    NoExitCheck,
}

impl Gap {
    /// Whether `protection` is lost by it.
    pub(crate) fn costs(&self, protection: Protection) -> bool {
        match self {
            Self::SearchLimit(_) | Self::SearchLimitWithoutRecord(_) | Self::TooDeep(_) => {
                [WorkspaceSecrets, WorkspaceHooks].contains(&protection)
            }
            Self::NoWatch => protection == WorkspaceSecrets,
            _ => protection == WorkspaceHooks,
        }
    }

    /// What the user can do about it.
    pub fn fix(&self) -> &'static str {
        match self {
            Self::SearchLimit(_) | Self::SearchLimitWithoutRecord(_) => {
                "raise `scan_limit` in the profile"
            }
            Self::TooManyGitFiles(_) => "remove some, or use a narrower --workspace",
            Self::ConfigTooLarge(_) => "shorten or remove it",
            Self::IndexTooLarge(_) => "remove it, and run `git reset`",
            Self::TooDeep(_) => "move or remove it",
            Self::Closed(_) => "run `chmod u+rx` on it",
            Self::Failed(_) => "check the disk",
            Self::NoWatch | Self::NoExitCheck => "drop --exec",
        }
    }
}

impl From<Error> for Gap {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A sandbox chooses these names, and must not add lines of its own to a message.
        let name = |path: &PathBuf| path.display().to_string().replace('\n', "?");
        let limit =
            |at| format!("the search for .env files and hooks reached its limit at {}", name(at));
        formatter.write_str(&match self {
            Self::SearchLimit(folder) => limit(folder),
            Self::SearchLimitWithoutRecord(folder) => {
                limit(folder) + ", and there is no state folder to say what was withheld before"
            }
            Self::TooManyGitFiles(path) => {
                format!("there are over 200,000 git folders, includes or hooks, at {}", name(path))
            }
            Self::ConfigTooLarge(file) => format!("{} is over 16 MiB, or sparse", name(file)),
            Self::IndexTooLarge(file) => format!("{} is over 256 MiB, or sparse", name(file)),
            Self::TooDeep(folder) => {
                format!(
                    "the folders below {} are too deep to search",
                    name(&folder.iter().take(8).collect())
                )
            }
            Self::Closed(folder) => format!("{} cannot be read", name(folder)),
            Self::Failed(message) => message.replace('\n', "?"),
            Self::NoWatch => {
                "--exec leaves no parent to cover a .env again when the host replaces it".into()
            }
            Self::NoExitCheck => "--exec leaves no parent to check the hooks at exit".into(),
        })
    }
}
