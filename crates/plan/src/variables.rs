//! The variables that describe the sandbox, and those of the caller's that would be stale in it.

use std::path::{Path, PathBuf};

use crate::draft::Draft;
use crate::program::DEFAULT_PATH;
use crate::{Access, Error, disk};

/// Each names a folder that programs write to. One that is not writable inside moves to this
/// place in the private home.
const WRITTEN: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("CARGO_HOME", ".cargo"),
    ("CARGO_TARGET_DIR", ".cache/cargo-target"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("GOPATH", "go"),
    ("GOCACHE", ".cache/go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("npm_config_cache", ".npm"),
    ("NPM_CONFIG_CACHE", ".npm"),
    ("YARN_CACHE_FOLDER", ".cache/yarn"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("POETRY_CACHE_DIR", ".cache/pypoetry"),
    ("CCACHE_DIR", ".cache/ccache"),
    ("SCCACHE_DIR", ".cache/sccache"),
    ("HF_HOME", ".cache/huggingface"),
];

impl Draft<'_> {
    /// `temporary` holds the temporary folders where they cannot be at their usual paths.
    pub(crate) fn add_variables(
        &mut self,
        home: &Path,
        cwd: &Path,
        temporary: Option<&Path>,
    ) -> Result<(), Error> {
        let selection = self.request.selection;
        let (tmp, runtime) = match temporary {
            Some(folder) => (folder.join("tmp"), folder.join("run")),
            None => (PathBuf::from("/tmp"), self.runtime_folder()),
        };
        if selection.plain("PATH").is_none() {
            self.set_variable("PATH", DEFAULT_PATH);
        }
        if temporary.is_some() {
            self.set_variable("TMPDIR", &tmp);
            self.point_at_copies(home);
        }
        for name in ["TMPDIR", "TMP", "TEMP", "TEMPDIR"] {
            if let Some(value) = selection.plain(name)
                && !self.is_hosts_and_writable(Path::new(value))?
            {
                self.set_variable(name, &tmp);
            }
        }
        if selection.verdict("XDG_RUNTIME_DIR".as_ref()).passed {
            let present = self.view.at(&runtime).access == Access::Scratch;
            self.set_variable("XDG_RUNTIME_DIR", if present { runtime } else { tmp });
        }
        if let Some(value) = selection.plain("PWD")
            && !self.leads_to(Path::new(value), cwd)?
        {
            self.set_variable("PWD", cwd);
        }
        for (name, place) in WRITTEN {
            let Some(path) = selection.plain(name).map(Path::new).filter(|path| path.is_absolute())
            else {
                continue;
            };
            if !matches!(self.view.at(&disk::locate(path)?.0).access, Access::Write | Access::Home)
            {
                self.set_variable(
                    name,
                    home.join(self.within_home(path).unwrap_or(Path::new(place))),
                );
            }
        }
        // Root cannot give a file away inside, and tar would fail for trying.
        if self.account.uid == 0 && selection.plain("TAR_OPTIONS").is_none() {
            self.set_variable("TAR_OPTIONS", "--no-same-owner");
        }
        for name in ["USER", "LOGNAME"] {
            if self.account.switched && selection.plain(name).is_some() {
                self.set_variable(name, self.account.name()?);
            }
        }
        Ok(())
    }

    fn is_hosts_and_writable(&self, path: &Path) -> Result<bool, Error> {
        let found = if path.is_absolute() { disk::find(path)? } else { None };
        Ok(found.is_some_and(|found| {
            found.links.is_empty() && self.view.at(&found.real).access == Access::Write
        }))
    }

    /// Whether `name` reaches `real` inside as well.
    fn leads_to(&self, name: &Path, real: &Path) -> Result<bool, Error> {
        let works = |at: &Path| {
            !self.layers.namespaces || self.view.shows(at) || self.view.get(at).is_some()
        };
        Ok(name == real
            || disk::find(name)?.is_some_and(|found| {
                found.real == real && found.links.iter().all(|(at, _)| works(at))
            }))
    }
}
