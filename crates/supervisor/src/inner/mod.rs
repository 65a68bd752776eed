//! The inner socket, on which the command reaches its supervisor. Whatever comes over it is the
//! command's, and no answer tells of the host.
//!
//! ```text
//! protocol.rs    the questions and answers, and the command's side
//! server.rs      the supervisor's side
//! browser.rs     opens a URL outside
//! callback.rs    brings a login's callback in
//! clipboard.rs   reads an image
//! signer.rs      the ssh agent of --sign
//! ```

mod browser;
mod callback;
mod clipboard;
mod protocol;
mod server;
mod signer;

pub use protocol::{MAX_WAIT, NetworkRules, PathVerdict, Question, is_inside, put};
pub(crate) use server::InnerServer;
#[cfg(fuzzing)]
pub use signer::is_gits_signature;
