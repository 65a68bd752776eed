//! The only exit from a sandbox's network namespace. It answers DNS with stand-in addresses,
//! reads the name back from the address that a client dials, and connects outside.
//!
//! ```text
//! dns.rs      name -> stand-in address, if a rule allows the name
//! egress.rs   stand-in address -> name; checks the port and the TLS server name
//! dial.rs     resolves once, judges the address (address.rs), connects
//! relay.rs    copies bytes, or
//! broker.rs   ends TLS (authority.rs) and puts a real key into the request's headers
//! ```

#![forbid(unsafe_code)]

mod address;
mod authority;
mod broker;
mod dial;
mod dns;
mod egress;
mod relay;
mod serve;
mod state;

pub use authority::Authority;
pub use serve::{Gateway, Running, Sockets};
pub use state::Refusal;

/// Why a gateway cannot start. The message names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
