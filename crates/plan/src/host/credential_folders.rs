//! The places that only a flag or a profile may open, whatever a setting names.

use std::ffi::OsStr;
use std::path::Path;

use super::{Snapshot, resolve};
use crate::error::Error;

/// From the home. Each holds keys, logins or cookies, and no part of it is shown unasked.
#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".password-store", ".pki",
    ".mozilla", ".thunderbird", ".terraform.d", ".secrets", "secrets", ".netrc", ".git-credentials",
    ".config/gcloud", ".config/gh", ".config/glab-cli", ".config/op", ".config/sops", ".config/rclone",
    ".config/containers", ".config/google-chrome", ".config/chromium", ".config/stockade",
    ".local/share/keyrings", ".claude/projects", ".claude/shell-snapshots", ".codex/sessions",
];

/// Whether `path` is one of those in `home`, lies in one or holds one, by its name alone.
pub fn overlaps_credentials(home: &Path, path: &Path) -> bool {
    CREDENTIALS
        .iter()
        .map(|name| home.join(name))
        .any(|own| path.starts_with(&own) || own.starts_with(path))
}

/// Whether a hidden file or folder is named as one of them is, wherever it lies.
pub(crate) fn is_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") && CREDENTIALS.iter().any(|own| name == *own)
}

/// Whether `real` is one of them, lies in one, or holds one or the home.
pub(crate) fn touches(host: &Snapshot<'_>, real: &Path) -> Result<bool, Error> {
    let overlaps = |folder: &Path| real.starts_with(folder) || folder.starts_with(real);
    if host.holds_home(real) || host.state.as_ref().is_some_and(|state| overlaps(&state.real)) {
        return Ok(true);
    }
    let Some(home) = host.real_home() else { return Ok(false) };
    let mut places = host.credential_places.get();
    if places.is_none() {
        let mut found = Vec::new();
        for path in CREDENTIALS.iter().map(|name| home.join(name)) {
            // Dotfile managers make links of them.
            found.extend(resolve::find(&path)?.map(|own| own.real).into_iter().chain([path]));
        }
        places = Some(host.credential_places.get_or_init(|| found));
    }
    Ok(places.into_iter().flatten().any(|place| overlaps(place)))
}

/// Whether programs keep their settings and their logins side by side in `real`, as in `~/.cargo`,
/// `~/.config/gh` or `~/.local/share`.
pub(crate) fn is_programs_own(host: &Snapshot<'_>, real: &Path) -> bool {
    let Some(rest) = host.within_home(real) else { return false };
    let is_hidden = rest.as_os_str().as_encoded_bytes().starts_with(b".");
    let shared = [".config", ".local/share", ".local/state", ".cache"].map(Path::new);
    is_hidden && rest.iter().count() == 1
        || shared.iter().any(|own| rest == *own || rest.parent() == Some(own))
}
