//! The stages that take back from the view. Each takes the host and all that was granted, and
//! returns restrictions, with a gap wherever it could not finish.

mod candidates;
mod cover;
mod credentials;
pub(crate) mod daemons;
pub(crate) mod exit_check;
mod files;
mod flow;
pub(crate) mod glob;
mod guarded;
pub(crate) mod hide;
mod listings;
mod originals;
mod other_programs;
pub(crate) mod other_projects;
pub(crate) mod own_files;
mod parallel;
mod record;
mod repairs;
mod repositories;
pub(crate) mod root_only;
pub(crate) mod search;
mod second_look;
mod shadows;
mod staging;
mod stamps;
pub(crate) mod substitutes;
mod tracked;
mod unsearched;
pub(crate) mod workspace;

pub(crate) use guarded::Guarded;
