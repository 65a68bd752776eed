//! Named sandboxes: how `exec`, `stop` and `ps` find a sandbox's supervisor, and what it does for
//! them.
//!
//! ```text
//! names.rs      the records of the running sandboxes, in the state folder
//! socket.rs     the control socket, which no sandbox can reach
//! protocol.rs   what a client sends, and the answer
//! client.rs     exec, stop and allow
//! server.rs     the supervisor's threads
//! command.rs    one command of exec: its variables, its folder, its events
//! ```

mod client;
mod command;
mod names;
mod protocol;
mod server;
mod socket;

pub use client::{allow, decline, exec, pending, stop};
pub(crate) use names::Claim;
pub use names::{Name, Record, running, take_reports};
pub use protocol::Exec;
#[cfg(fuzzing)]
pub use protocol::fuzz;
pub(crate) use protocol::{answer, wait_for_answer};
pub use server::Lifetime;
pub(crate) use server::Server;
