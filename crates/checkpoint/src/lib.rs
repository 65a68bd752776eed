//! Copies of what a sandbox can write, taken before and after a launch, so that its changes can be
//! seen and taken back.
//!
//! ```text
//! take.rs    a launch's checkpoint: scope.rs says of what, and walk.rs copies it
//! store/     where the copies are kept, and for how long
//! review/    what differs between two copies, for `stockade diff`
//! undo/      which of those changes to take back, and doing so
//! ```
//!
//! A sandbox can write every folder that this crate reads, so each is reached by descriptor, and no
//! link is followed (`folder.rs`).
//!
//! **This crate is internal to stockade.** Its items may change in any release.

#![forbid(unsafe_code)]

mod compare;
mod entry;
mod error;
mod folder;
mod progress;
mod remade;
mod repository;
mod review;
mod scope;
mod store;
mod take;
mod undo;
mod walk;

pub use compare::{Change, Kind};
pub use entry::{Content, Entry, LeftOut};
pub use error::Error;
pub use git::history::{Commit, Target};
pub use review::{FileChange, RefChange, RepositoryChange, Review};
pub use store::{Maker, Record, Store};
pub use take::{Checkpoint, Outcome};
pub use undo::{Choice, Held, Leftovers, Undo};
