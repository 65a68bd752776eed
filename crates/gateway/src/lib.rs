//! The only exit from a sandbox's network namespace. It answers DNS with stand-in addresses,
//! reads the name back from the address that a client dials, and connects outside.
//!
//! ```text
//! dns.rs      name -> stand-in address, if a rule allows the name
//! egress.rs   stand-in address -> name; checks the port and the TLS server name
//! dial.rs     resolves once, judges the address (address.rs), connects
//! relay.rs    copies bytes, or
//! broker/     ends TLS (authority.rs), judges each request, and puts a real key into it
//! ```

#![forbid(unsafe_code)]

mod address;
mod authority;
mod broker;
mod dial;
mod dns;
mod egress;
mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
mod proxies;
mod refusals;
mod relay;
mod serve;
mod stand_ins;
mod state;

#[doc(hidden)]
pub use address::is_public;
pub use authority::Authority;
#[doc(hidden)]
pub use broker::Renewal;
pub use error::Error;
#[doc(hidden)]
pub use refusals::{Cause, RefusedRequest};
pub use refusals::{Refusal, Traffic};
pub use serve::{Gateway, Running, Sockets};
