//! A path that is added to a sandbox while it runs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::grant::Grant;
use super::view::View;

/// Where the command reaches its supervisor, for `stockade why` and `stockade ask`.
pub const INNER_SOCKET: &str = "/run/stockade/socket";

/// What init must do.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Addition {
    /// The real path that is granted.
    #[serde(with = "super::path_bytes")]
    pub top: PathBuf,
    /// The sandbox's whole view, once it is added.
    pub view: View,
    /// Whether it is mounted read-only already, and only needs its guards and the right to write.
    pub is_upgrade: bool,
    /// Links and empty files that it needs elsewhere.
    pub beside: Vec<Grant>,
    /// A waiting folder, and the missing folder above `top` that it becomes.
    pub spare: Option<[OsString; 2]>,
}

impl Addition {
    /// The grants at and below `top`, in an empty root.
    pub fn alone(&self) -> View {
        let is_within = |path: &Path| path.starts_with(&self.top);
        let mut view = View::new();
        self.view
            .grants()
            .filter(|own| is_within(&own.path))
            .for_each(|own| view.insert(own.clone()));
        view.with_pins(self.view.pins().filter(|pin| is_within(pin)).map(Into::into).collect())
    }
}
