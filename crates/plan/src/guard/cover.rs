//! The copy of a guarded file that has none of its credentials.

use std::path::Path;

use policy::{Format, Redactor};

use crate::host::disk;
use crate::model::{Grant, Redaction, names};

/// The format of a file that git or an editor runs, if it is one that may hold a token. A script
/// is shown as it is: a copy could not run, and is no place for settings.
pub(super) fn settings_format(path: &Path) -> Option<Format> {
    Some(Format::of(path)).filter(|format| {
        matches!(format, Format::Git | Format::Json | Format::Toml)
            || path.ends_with(".aider.conf.yml")
    })
}

/// The same for the file that `path` is a copy of.
pub(super) fn format_of_original(path: &Path) -> Option<Format> {
    settings_format(names::original(&path.file_name()?.to_string_lossy()).as_ref())
}

/// The largest file of this format that is copied.
pub(super) fn size_limit(format: Format) -> u64 {
    if matches!(format, Format::Git | Format::Prose) {
        git::config::MAX_SIZE
    } else {
        disk::MAX_SETTINGS
    }
}

/// `None` if `text` cannot be understood well enough.
pub(super) fn redact(text: &[u8], format: Format, redactor: &Redactor) -> Option<Vec<u8>> {
    redactor.redact(format, text).or_else(|| redactor.redact(Format::Settings, text))
}

impl Grant {
    /// Whether a new file that the host puts at this path could hold a secret.
    pub fn is_redacted(&self) -> bool {
        self.stand_in.redaction.is_some()
    }

    /// The file that is now at this path on the host, without its credentials. `None` if there is
    /// no such copy to be had.
    pub fn fresh_copy(&self, redactor: &Redactor) -> Option<Vec<u8>> {
        let Redaction { format, revealed } = self.stand_in.redaction.as_ref()?;
        let text = disk::read_without_links(&self.path, size_limit(*format)).ok()?.whole()?;
        redact(&text, *format, &redactor.revealing(revealed))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;

    #[test]
    fn a_fresh_copy_has_no_secret_and_a_script_needs_none() {
        let machine = Machine::new();
        [".env", ".exrc"].iter().for_each(|path| machine.write(path, ""));
        let view = machine.plan().unwrap().view;
        machine.write(".env", "PORT=1\nAPI_KEY=hunter2\n");
        let copy = machine
            .stage(|host, _| view.covering(&machine.path(".env")).fresh_copy(&host.redactor));
        assert_eq!(copy.unwrap(), b"PORT=1\n# API_KEY=<secret-hidden>\n");
        assert!(!view.covering(&machine.path(".exrc")).is_redacted());
    }
}
