//! Released items that have been renamed or moved.

#[deprecated(note = "renamed to `HostVerdict`")]
pub use crate::HostVerdict as Verdict;
use crate::{Format, Network, Redactor, Selection};

impl Selection {
    /// The policy's network, with the hosts that the caller's base URLs name.
    #[deprecated(note = "use `Policy::network`")]
    pub fn network(&self) -> &Network {
        &self.released_network
    }

    /// `text` without its credentials, or `None` if it cannot be understood well enough for that.
    #[deprecated(note = "use `Redactor::redact`")]
    pub fn redact(&self, format: Format, text: &[u8]) -> Option<Vec<u8>> {
        Redactor::new(self).redact(format, text)
    }
}
