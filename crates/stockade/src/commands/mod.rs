//! One file for each subcommand.

pub(crate) mod doctor;
pub(crate) mod explain;
pub(crate) mod run;
pub(crate) mod selftest;
