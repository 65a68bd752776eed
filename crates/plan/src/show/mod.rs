//! The stages that add to the view. Each takes the host and the view so far, and returns grants,
//! tagged with the rule that made them.

pub(crate) mod agent_settings;
pub(crate) mod beside;
pub(crate) mod caches;
pub(crate) mod carried;
pub(crate) mod certificates;
pub(crate) mod explicit;
mod folder;
pub(crate) mod git_access;
pub(crate) mod gpu;
pub(crate) mod home;
mod import;
mod java;
mod named_paths;
mod overlay;
pub(crate) mod program;
pub(crate) mod proxies;
pub(crate) mod repository;
pub(crate) mod search_paths;
pub(crate) mod settings;
pub(crate) mod share;
pub(crate) mod signing;
pub(crate) mod ssh;
pub(crate) mod system;
pub(crate) mod toolchains;
pub(crate) mod venv;

pub(crate) use import::place_in_home;
pub(crate) use overlay::Shown;
