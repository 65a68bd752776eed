//! Applies a [`plan::Plan`]. Start at `launch.rs` and `inside.rs`, which list the steps in order;
//! every other file is one step. `outside/` is no part of a launch: it has the few other calls that need
//! `unsafe`.
//!
//! ```text
//! parent        outside; relays signals and the terminal         supervise/parent.rs
//! └─ init       pid 1 inside; builds the root, reaps             supervise/init.rs
//!    ├─ command no capabilities, Landlock, seccomp, then exec    inside.rs
//!    └─ spawner only in a named sandbox: starts later commands   named/
//! ```

#![expect(unsafe_code, reason = "this crate is where stockade calls the kernel")]

mod blueprint;
mod channel;
mod command;
mod deprecated;
mod descriptors;
mod dnotify;
mod error;
mod inside;
mod landlock;
mod launch;
mod limits;
#[doc(hidden)]
pub mod named;
mod namespaces;
mod open;
mod outside;
mod privileges;
mod probe;
mod process;
mod processors;
mod root;
mod seccomp;
mod signals;
mod sockets;
mod supervise;

pub use deprecated::*;
pub use descriptors::{take_inherited, take_inherited_input};
pub use error::{Error, Fault};
pub use launch::{Begun, Purpose, exec, start};
pub use limits::GRACE;
pub use outside::{
    RefusedCall, defer_interruptions, enter, interruption, resolve_without_modules, run_filtered,
};
#[doc(hidden)]
pub use outside::{end_with_us, run_client, set_free, share_heap, shrink_heap};
pub use probe::{presume_kernel, probe_kernel};
pub use process::Usage;
pub use root::move_aside;
pub use signals::{ask_command_to_end, exit_like};
pub use sockets::SocketChannel;
pub use supervise::{Filter, Running, adopt_terminal};
