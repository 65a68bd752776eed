//! Named sandboxes. `terminal.rs` and `status.rs` play their scenes under `exec` too.

mod commands;
mod control;
mod life;
mod variables;
