//! What stockade's other commands need of the kernel and the C library. Nothing here confines.

mod client;
mod entry;
mod heap;
mod helper;
mod interruptions;
mod refused_call;
mod resolver;

pub use client::{run_client, run_filtered};
pub use entry::enter;
pub use heap::{share_heap, shrink_heap};
pub use helper::{end_with_us, set_free};
pub use interruptions::{defer_interruptions, interruption};
pub use refused_call::RefusedCall;
pub use resolver::resolve_without_modules;
