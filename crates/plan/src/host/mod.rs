//! All that planning learns of the host. Only `caller.rs` reads the process's environment.

pub(crate) mod account;
pub(crate) mod added_folders;
mod caller;
pub(crate) mod cgroup;
pub(crate) mod credential_folders;
pub(crate) mod disk;
pub(crate) mod git_settings;
mod outside;
pub(crate) mod repository;
pub(crate) mod resolve;
pub(crate) mod running;
pub(crate) mod search_path;
mod snapshot;
pub(crate) mod ssh_includes;
pub(crate) mod toolchain_folders;
pub(crate) mod untrusted;
pub(crate) mod workspace;

pub use outside::Outside;
pub(crate) use resolve::Found;
pub(crate) use snapshot::Snapshot;
