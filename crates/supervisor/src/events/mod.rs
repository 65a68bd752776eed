//! The JSON lines of `--status-fd` and `--log`, and the notices on stderr.

mod event;
mod log;
mod reporter;
mod sink;

pub(crate) use event::DeniedRequest;
pub use event::{Event, Started, schema};
pub(crate) use event::{Host, secret_names};
pub use reporter::Reporter;
pub(crate) use reporter::lock;
