//! Later commands, in a sandbox that is running already. **These items may change in any release.**
//!
//! A process can signal and debug only those of its own Landlock domain, and the only way into a
//! domain is to be born there. So a confined process stays behind to start them.
//!
//! ```text
//! client        `stockade exec`; stands for the command             client.rs
//! parent        one thread for each client                          entrance.rs, job.rs
//! └─ init
//!    ├─ spawner confined as the command is                          spawner.rs
//!    └─ leader  made by the spawner; leads the command's session    leader.rs
//!       └─ command
//! ```

mod client;
mod connection;
mod detach;
mod entrance;
mod job;
mod leader;
mod outputs;
mod session;
pub(crate) mod spawner;
mod streams;
pub(crate) mod widen;

pub use connection::Connection;
pub use detach::{Side, detach};
pub(crate) use entrance::open_terminal;
pub use entrance::{Entrance, Order};
pub use job::{Job, Outcome};
use serde::{Deserialize, Serialize};
pub use widen::{STAGE_COMMAND, Widener, stage};

use crate::error::Error;

/// What a command would inherit from its client, besides the streams.
#[derive(Deserialize, Serialize)]
struct Inheritance {
    umask: u32,
    ignored_signals: Vec<i32>,
    /// Which of the three streams are the client's terminal. The command gets one of its own in
    /// their place: a process that it left behind could otherwise read what is typed later.
    on_terminal: [bool; 3],
    /// Whether the client's job is in the background of that terminal.
    is_in_background: bool,
}

impl Inheritance {
    fn has_terminal(&self) -> bool {
        self.on_terminal.contains(&true)
    }

    /// In a pipeline, other programs use the terminal too.
    fn has_whole_terminal(&self) -> bool {
        self.on_terminal[0] && self.on_terminal[1]
    }

    /// Otherwise the command gets the keyboard by using it, which stops it for a moment.
    fn starts_with_keyboard(&self) -> bool {
        self.has_whole_terminal() && !self.is_in_background
    }
}

fn too_late() -> Error {
    Error::setup("the sandbox ended before the command could start")
}
