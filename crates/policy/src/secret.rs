//! A value that must not be printed.

use std::fmt;

use zeroize::Zeroizing;

/// Bytes that may be a credential. They cannot be displayed or serialized, and are wiped on drop.
#[derive(Clone)]
pub struct Secret(Zeroizing<Vec<u8>>);

impl Secret {
    /// Shorter values match ordinary text too often to be searched for.
    pub(crate) const MIN_COMPARED: usize = 8;

    /// Whether `text` has a credential in it, going by its shape alone.
    #[doc(hidden)]
    pub fn is_shaped_like_one(text: &[u8]) -> bool {
        crate::class::credential_in(text).is_some()
    }

    /// The bytes. Every use of a secret's value goes through here.
    pub fn expose(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Secret {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Zeroizing::new(bytes))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<secret-hidden>")
    }
}
