//! Readers of other programs' files. Each takes bytes and returns values, and has a fuzz target.

pub(crate) mod java_store;
pub(crate) mod passwd;
pub(crate) mod pem;
pub(crate) mod shebang;
pub(crate) mod shell;
pub(crate) mod ssh_config;
