//! The folders that a launch keeps on the host: the private home and its login, the shadows, the
//! records of what was withheld and what was writable, and without namespaces the temporary ones.
//!
//! **This crate is internal to stockade.** Its items may change in any release.

#![forbid(unsafe_code)]

mod caches;
mod entries;
mod error;
mod folder;
mod history;
mod in_use;
mod keys;
mod launch;
mod login;
mod marker;
mod project;
mod repair;
mod shadows;
mod tree;
mod writable;

pub use caches::{keep_caches, remove_caches};
pub use entries::Stored;
pub use error::Error;
pub use folder::rename_aside;
pub use launch::Storage;
pub use project::ProjectFile;
pub use repair::{Opened, repair};
pub use shadows::Kept;
pub use writable::{forget, written_under_exec};
