//! git's files, and which of their settings can make it run a program. Bytes in, values out: this
//! crate touches no file, and stockade never runs git.
//!
//! **This crate is internal to stockade.** Its items may change in any release.

#![forbid(unsafe_code)]

pub mod config;
pub mod harmless;
pub mod history;
pub mod index;
pub mod objects;
pub mod programs;
pub mod push;
pub mod sequencer;
pub mod signing;
pub mod staging;
