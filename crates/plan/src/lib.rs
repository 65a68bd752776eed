//! A policy and a host give a [`Plan`]: a plain value that says what the command will see, and
//! holds no secret. This crate reads the host and never writes to it.

#![forbid(unsafe_code)]

mod account;
mod certificates;
mod disk;
mod draft;
mod error;
mod explicit;
mod flatten;
#[cfg(fuzzing)]
pub mod fuzzing;
mod git;
mod glob;
mod gpu;
mod grant;
mod home;
mod host;
mod network;
mod outside;
mod plan;
mod privileged;
mod program;
mod project;
mod protections;
mod request;
mod settings;
mod ssh;
mod system;
mod toolchains;
mod untrusted;
mod variables;
mod view;
mod workspace;

pub use account::Account;
pub use error::Error;
pub use grant::{Access, Grant, Reason};
pub use home::{PrivateHome, Store};
pub use host::{Caller, Host};
pub use outside::Outside;
pub use plan::Plan;
pub use project::Changes;
pub use protections::{Layers, State};
pub use request::Request;
pub use view::View;
