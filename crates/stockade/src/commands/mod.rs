//! One file for each subcommand.

pub(crate) mod allow;
pub(crate) mod ask;
pub(crate) mod checkpoints;
pub(crate) mod clean;
pub(crate) mod completions;
pub(crate) mod container;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod env;
pub(crate) mod exec;
pub(crate) mod explain;
pub(crate) mod profiles;
pub(crate) mod ps;
pub(crate) mod run;
pub(crate) mod schema;
pub(crate) mod selftest;
pub(crate) mod start;
pub(crate) mod stop;
pub(crate) mod trust;
pub(crate) mod undo;
pub(crate) mod why;
