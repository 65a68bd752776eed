//! Applies a [`plan::Plan`]. Start at `launch.rs`, which lists the steps in order; every other
//! file is one step.
//!
//! ```text
//! parent        outside; relays signals and the terminal         supervise/parent.rs
//! └─ init       pid 1 inside; builds the root, reaps             supervise/init.rs
//!    └─ command no capabilities, Landlock, seccomp, then exec    launch.rs
//! ```

#![expect(unsafe_code, reason = "this crate is where stockade calls the kernel")]

mod command;
mod descriptors;
mod dock;
mod entry;
mod error;
mod landlock;
mod launch;
mod namespaces;
mod open;
mod privileges;
mod probe;
mod process;
mod resolver;
mod root;
mod seccomp;
mod signals;
mod storage;
mod supervise;
mod trial;

pub use descriptors::take_inherited;
pub use dock::Dock;
pub use entry::enter;
pub use error::{Error, Fault};
pub use launch::{exec, spawn};
pub use probe::{presume, probe};
pub use resolver::resolve_without_modules;
pub use root::move_aside;
pub use signals::exit_like;
pub use storage::StoredHome;
pub use supervise::{Filter, Running, run_filtered};
pub use trial::{Trial, defer_interruptions, interruption};
