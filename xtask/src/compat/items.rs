//! The released items that have been renamed or moved, where the release's own command line does
//! not use them. This compiles against the release and against today's libraries.

#![allow(dead_code, missing_docs)]

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use launcher::{Dock, Running, StoredHome, Trial};
use plan::{Access, Grant, Host, Plan, View};
use policy::{Format, Policy, Selection};

fn grants<'a>(view: &'a View, path: &Path) -> [&'a Grant; 2] {
    [view.at(path), view.around(path)]
}

fn contents(grant: &Grant, selection: &Selection) -> (Access, Option<Vec<u8>>) {
    (grant.renewed(selection), selection.redact(Format::Dotenv, b""))
}

fn host(policy: &Policy) -> Host {
    let missing = || Err(String::from("missing"));
    Host { namespaces: missing(), fresh_proc: missing(), landlock: Ok(1), seccomp: Ok(()) }
        .limited_by(policy)
}

fn is_refused(trial: Trial) -> bool {
    use Trial::*;
    match trial {
        UserNamespace | Mount | Keyring | IoUring | TerminalInput => trial.is_refused(),
    }
}

fn descriptor(dock: &Dock) -> BorrowedFd<'_> {
    dock.as_fd()
}

fn main() {
    fn is_send<T: Send>() {}
    fn is_shared<T: Send + Sync>() {}
    is_send::<Running>();
    is_shared::<(Dock, StoredHome, Plan, Host, Selection, launcher::Error)>();
}
