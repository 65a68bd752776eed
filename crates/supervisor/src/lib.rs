//! The life of one sandbox: plan, fetch the secrets, launch, report. Start at `life.rs`.
//!
//! **This crate is internal to stockade.** Its items may change in any release.

#![forbid(unsafe_code)]

mod exec_hint;
mod life;
pub mod masking;
mod network;
mod report;
mod reporter;
mod resolved_path;
mod session;
pub mod sources;
pub mod text;
mod workspace_report;

pub use life::{Options, run};
pub use reporter::Reporter;
pub use resolved_path::ResolvedPath;
pub use session::{Session, load_config};
