//! The sandbox's filesystem: `build.rs` makes it, `covers.rs` keeps it whole, and `graft.rs` adds to it.

mod build;
mod copy;
mod covers;
mod graft;
mod mount;
mod place;
mod shadow;
mod watch;

pub(crate) use build::{Root, furnish_home, rehearse};
pub(crate) use covers::{Covers, covered_grants};
pub(crate) use graft::{graft, stage};
pub use place::move_aside;
pub(crate) use watch::change_signal;
