//! The life of one sandbox: plan, fetch the secrets, launch, take later commands, report. Start at
//! `life.rs`.
//!
//! **This crate is internal to stockade.** Its items may change in any release.

#![forbid(unsafe_code)]

mod checkpoints;
pub mod control;
mod desktop;
pub mod env_fd;
pub mod events;
mod exec_hint;
pub mod grants;
pub mod inner;
pub mod keys;
mod launch;
mod life;
pub mod masking;
mod network;
mod owner;
pub mod project;
mod refusal;
mod report;
mod resolved_path;
pub mod secrets_fd;
mod session;
pub mod sources;
pub mod text;
mod workspace_report;

pub use life::{Options, run, start};
pub use owner::Owner;
pub use refusal::{Kind, Refusal};
pub use resolved_path::{ResolvedPath, verdict};
pub use session::{Session, load_config};
