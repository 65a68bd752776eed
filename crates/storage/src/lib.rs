//! The folders that a launch keeps on the host: the private home, the record of what was withheld,
//! and without namespaces the temporary ones.
//!
//! **This crate is internal to stockade.** Its items may change in any release.

#![forbid(unsafe_code)]

mod error;
mod homes;
mod in_use;
mod launch;
mod marker;
mod tree;

pub use error::Error;
pub use homes::StoredHome;
pub use launch::Storage;
