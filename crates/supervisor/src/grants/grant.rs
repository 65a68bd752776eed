//! What can be asked for and granted while a sandbox runs.

use std::ffi::OsString;
use std::fmt;
use std::num::NonZeroU16;
use std::path::Path;

use plan::Access;
use serde::{Deserialize, Serialize};

use crate::text::quoted;

/// As the flag of the same meaning. A path is absolute.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[expect(missing_docs, reason = "`flag` names each one's")]
pub enum Grant {
    Read(OsString),
    Write(OsString),
    Host(String),
    Port(NonZeroU16),
}

impl Grant {
    /// The flag's name, without its dashes.
    pub fn flag(&self) -> &'static str {
        match self {
            Self::Read(_) => "read",
            Self::Write(_) => "write",
            Self::Host(_) => "allow-host",
            Self::Port(_) => "host-port",
        }
    }

    /// The flag's value.
    pub fn value(&self) -> String {
        match self {
            Self::Read(path) | Self::Write(path) => path.display().to_string(),
            Self::Host(rule) => rule.clone(),
            Self::Port(port) => port.to_string(),
        }
    }

    /// Its path and what may be done there, if it is about one.
    pub fn path(&self) -> Option<(&Path, Access)> {
        match self {
            Self::Read(path) => Some((path.as_ref(), Access::Read)),
            Self::Write(path) => Some((path.as_ref(), Access::Write)),
            _ => None,
        }
    }

    /// The same with the host's links resolved, as far as they can be.
    pub fn resolved(&self) -> Self {
        let real =
            |path: &OsString| Path::new(path).canonicalize().map_or(path.clone(), Into::into);
        match self {
            Self::Read(path) => Self::Read(real(path)),
            Self::Write(path) => Self::Write(real(path)),
            other => other.clone(),
        }
    }
}

/// As it would be typed.
impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "--{} {}", self.flag(), quoted(self.value()))
    }
}
