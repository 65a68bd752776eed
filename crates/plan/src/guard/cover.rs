//! What stands in for a guarded file of the workspace.

use std::path::Path;

use policy::{Format, Redactor};

use super::names;
use crate::formats::git_config;
use crate::host::disk::{self, Contents};
use crate::host::repository::MAX_CONFIG;
use crate::model::{Grant, Reason};

/// A file's text, and the same without its credentials.
pub(super) enum Redacted {
    Text {
        original: Vec<u8>,
        shown: Vec<u8>,
    },
    /// It cannot be read, or understood well enough.
    Opaque,
    TooLarge,
}

/// The format of a file that git or an editor runs, if it is one that may hold a token. A script
/// is shown as it is: a copy could not run, and is no place for settings.
pub(super) fn settings_format(path: &Path) -> Option<Format> {
    Some(Format::of(path)).filter(|format| {
        matches!(format, Format::Git | Format::Json | Format::Toml)
            || path.ends_with(".aider.conf.yml")
    })
}

/// The largest file of this format that is copied.
pub(super) fn size_limit(format: Format) -> u64 {
    if format == Format::Git { MAX_CONFIG } else { disk::MAX_SETTINGS }
}

pub(super) fn redact(
    contents: Contents,
    format: Format,
    redactor: &Redactor,
    may_sign: bool,
) -> Redacted {
    let original = match contents {
        Contents::Whole(text) => text,
        Contents::Unreadable => return Redacted::Opaque,
        Contents::TooLarge => return Redacted::TooLarge,
    };
    let shown = redactor.redact(format, &original);
    let Some(mut shown) = shown.or_else(|| redactor.redact(Format::Settings, &original)) else {
        return Redacted::Opaque;
    };
    if format == Format::Git && !may_sign {
        shown = git_config::without_signing(shown);
    }
    Redacted::Text { original, shown }
}

impl Grant {
    /// Whether a new file that the host puts at this path could hold a secret. It goes by the
    /// name alone.
    pub fn is_redacted(&self) -> bool {
        self.format().is_some()
    }

    /// The file that is now at this path on the host, without its credentials. `None` if there is
    /// no such copy to be had.
    pub fn fresh_copy(&self, redactor: &Redactor, may_sign: bool) -> Option<Vec<u8>> {
        let format = self.format()?;
        let contents = disk::read_without_links(&self.path, size_limit(format)).ok()?;
        match redact(contents, format, redactor, may_sign) {
            Redacted::Text { shown, .. } => Some(shown),
            _ => None,
        }
    }

    fn format(&self) -> Option<Format> {
        match self.reason {
            Reason::WorkspaceSecret => names::secrets_format(&self.path).or(Some(Format::Dotenv)),
            Reason::WorkspaceHook => settings_format(&self.path),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Access;
    use crate::testing::Machine;

    #[test]
    fn a_fresh_copy_has_no_secret_and_a_script_needs_none() {
        let machine = Machine::new();
        machine.write(".env", "PORT=1\nAPI_KEY=hunter2\n");
        let grant = |path, reason| Grant::new(machine.path(path), Access::Read, reason);
        let copy = machine.stage(|host, _| {
            grant(".env", Reason::WorkspaceSecret).fresh_copy(&host.redactor, false)
        });
        assert_eq!(copy.unwrap(), b"PORT=1\n# API_KEY=<secret-hidden>\n");
        assert!(grant(".mcp.json", Reason::WorkspaceHook).is_redacted());
        assert!(!grant(".husky/pre-commit", Reason::WorkspaceHook).is_redacted());
    }
}
