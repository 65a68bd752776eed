//! Why a gateway cannot start.

/// A refusal. Its message names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);
