//! Configuration and flags give a [`Policy`]; a policy and the caller's variables give the
//! child's [`Environment`]. Nothing here touches the host.

#![forbid(unsafe_code)]

mod checkpoints;
mod class;
mod config;
mod config_errors;
mod deprecated;
mod environment;
mod error;
mod flags;
mod hosts;
mod limits;
mod locked;
mod network;
mod pattern;
mod permissions;
mod policy;
mod profile;
mod project;
mod protection;
mod redact;
mod secret;
mod source;
mod toolchain;

#[doc(hidden)]
pub use checkpoints::CheckpointLimits;
pub use class::Class;
pub use config::Config;
pub use deprecated::*;
#[doc(hidden)]
pub use environment::{Addition, Terms};
pub use environment::{Brokered, Environment, Selection, Stored, Variable, VariableRule};
pub use error::Error;
pub use flags::Flags;
pub use hosts::{HostName, HostRule};
pub use limits::{Cpus, Limit, Limits, Period, Size};
pub use network::{HostVerdict, Network};
#[doc(hidden)]
pub use permissions::{Action, Ambiguous, Operation, Permissions, UrlPath};
pub use policy::{Origin, PathRule, Policy};
#[doc(hidden)]
pub use profile::Briefing;
pub use profile::{Home, Inherit, NetMode, Share, User, WorkspaceAccess};
#[doc(hidden)]
pub use project::ProjectPolicy;
pub use protection::{Layer, Protection};
#[doc(hidden)]
pub use redact::Setting;
pub use redact::{Format, Redactor};
pub use secret::Secret;
pub use source::Source;
#[doc(hidden)]
pub use toolchain::Toolchain;
