//! The sandbox's filesystem: `build.rs` makes it, and `covers.rs` keeps it whole.

mod build;
mod copy;
mod covers;
mod mount;
mod place;
mod shadow;
mod watch;

pub(crate) use build::{Root, furnish_home, rehearse};
pub(crate) use covers::{Covers, covered_grants};
pub use place::move_aside;
pub(crate) use watch::change_signal;
