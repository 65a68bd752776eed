//! The stages that take back from the view. Each takes the host and all that was granted, and
//! returns restrictions, with a gap wherever it could not finish.

mod candidates;
mod cover;
pub(crate) mod daemons;
pub(crate) mod exit_check;
mod glob;
mod guarded;
pub(crate) mod hide;
pub(crate) mod names;
pub(crate) mod own_files;
mod parallel;
mod record;
mod repositories;
pub(crate) mod root_only;
mod search;
pub(crate) mod substitutes;
mod tracked;
pub(crate) mod workspace;

pub(crate) use guarded::Guarded;
