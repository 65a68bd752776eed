//! The stages that turn grants and restrictions into the finished plan, and judge it.

mod briefing;
pub(crate) mod landlock_only;
pub(crate) mod limits;
pub(crate) mod locked;
pub(crate) mod own_files;
pub(crate) mod pins;
pub(crate) mod protections;
pub(crate) mod restrict;
pub(crate) mod tidy;
pub(crate) mod variables;
