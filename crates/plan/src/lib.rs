//! A policy and a host give a [`Plan`]: a plain value that says what the command will see, and
//! holds no secret. This crate reads the host and never writes to it.
//!
//! Start at `pipeline.rs`. Each folder uses only those above it in this list:
//!
//! ```text
//! model/     the values: plan, view, grant, request
//! formats/   readers of other programs' files; bytes in, values out
//! host/      one snapshot of the caller; the disk; what a sandbox could have written
//! show/      stages that return grants
//! guard/     stages that return restrictions, and gaps where they could not finish
//! finish/    restricts, tidies and pins; checks `locked`; last, judges the protections
//! ```
//!
//! `widen.rs` adds a path to a sandbox that is running.

#![forbid(unsafe_code)]

mod deprecated;
mod error;
mod finish;
mod formats;
#[cfg(fuzzing)]
pub mod fuzzing;
mod guard;
mod host;
mod model;
mod pipeline;
mod show;
#[cfg(test)]
mod testing;
mod widen;

pub use deprecated::*;
pub use error::Error;
pub use host::Outside;
pub use model::{
    Access, Account, Caller, Changes, Gap, Grant, HeldLimits, Kernel, Layers, Obstacle, Plan,
    PrivateHome, Reason, Request, State, Store, View,
};

/// What stockade's other crates need of a plan. **These items may change in any release.**
#[doc(hidden)]
pub mod internal {
    pub use crate::host::credential_folders::overlaps_credentials;
    pub use crate::host::repository::common_by_place;
    pub use crate::host::running::{RUNNING, announce, first_announced, mounts_in};
    pub use crate::host::untrusted::{REMEMBERED, remembered_in};
    pub use crate::model::names::may_hold_secrets;
    pub use crate::model::run_outside::run_outside;
    pub use crate::model::{
        Addition, Cache, Carried, Cgroup, CgroupParent, ETC_LISTINGS, ETC_PRIVATE, Foundation,
        INNER_SOCKET, Login, Repair, SHADOWS_INSIDE, Shadow, ShadowFiles, ShadowKind, ShadowStore,
        Signer, Stamp, path_bytes, stored_files,
    };
    pub use crate::widen::RunningView;
}
