//! Grants that come while a sandbox runs. The command can only ask; the answer comes by the control
//! socket, which no sandbox reaches.
//!
//! ```text
//! grant.rs      one path, host or port
//! requests.rs   what has been asked, and is waiting for an answer
//! notifier.rs   tells the person of it
//! granter.rs    plans a grant, and makes it
//! ```

mod grant;
mod granter;
mod notifier;
mod requests;

pub use grant::Grant;
pub(crate) use granter::{Granter, with_advice};
pub(crate) use notifier::notify;
pub use requests::Pending;
pub(crate) use requests::{RateLimit, Requests};
