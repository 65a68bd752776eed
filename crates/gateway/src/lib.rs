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
mod error;
mod refusals;
mod relay;
mod serve;
mod stand_ins;
mod state;

pub use authority::Authority;
pub use error::Error;
pub use refusals::{Refusal, Traffic};
pub use serve::{Gateway, Running, Sockets};
