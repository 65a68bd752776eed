//! Shows the toolchains that `PATH` and other variables lead to, and no more of their folders.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use policy::Class;

use crate::draft::Draft;
use crate::host::absolute_variable;
use crate::{Access, Error, Reason, disk};

/// Version managers, whose shims name no target: the variable that moves one, its usual place
/// in the home, and the parts of it to show (`.` for all). Others are found through `PATH`.
#[rustfmt::skip]
const MANAGERS: &[(&str, &str, &[&str])] = &[
    ("RUSTUP_HOME", ".rustup", &["."]),
    ("PYENV_ROOT", ".pyenv", &["."]),
    ("RBENV_ROOT", ".rbenv", &["."]),
    ("NODENV_ROOT", ".nodenv", &["."]),
    ("GOENV_ROOT", ".goenv", &["."]),
    ("JENV_ROOT", ".jenv", &["."]),
    ("ASDF_DATA_DIR", ".asdf", &["."]),
    ("ELAN_HOME", ".elan", &["."]),
    ("VOLTA_HOME", ".volta", &["bin", "tools", "layout.v3", "layout.v4"]),
    ("MISE_DATA_DIR", ".local/share/mise", &["installs", "shims", "plugins"]),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", &["."]),
    ("PNPM_HOME", ".local/share/pnpm", &["global", ".tools", "nodejs"]),
    ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright", &["."]),
];

/// Variables that name an installation's prefix.
const PREFIXES: &[&str] = &["JAVA_HOME", "GOROOT", "CUDA_HOME", "CONDA_PREFIX", "VIRTUAL_ENV"];

/// Variables that name a toolchain with a layout of its own.
const KITS: &[&str] = &["ANDROID_HOME", "ANDROID_NDK_HOME", "DOTNET_ROOT"];

/// A folder with one of these names holds programs and little else.
const PROGRAM_FOLDERS: &[&str] = &["bin", "sbin", ".bin", "shims", "condabin"];

/// How many entries of one folder are followed to their own installations.
const MAX_PROGRAMS: usize = 512;

impl Draft<'_> {
    pub(crate) fn add_toolchains(&mut self) -> Result<(), Error> {
        for (variable, usual, parts) in MANAGERS {
            let usual = self.request.caller.home.as_ref().map(|home| home.join(usual));
            if let Some(root) = absolute_variable(variable).or(usual)
                && disk::exists(&root)?
            {
                self.show_parts(&root, parts)?;
            }
        }
        for folder in self.search_path().iter().filter(|folder| folder.is_absolute()) {
            self.add_program_folder(folder)?;
        }
        for prefix in self.named_folders(PREFIXES) {
            self.add_program_folder(&prefix.join("bin"))?;
        }
        let is_library = |folder: &PathBuf| {
            folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"lib"))
        };
        let libraries = self.named_folders(&["LD_LIBRARY_PATH"]).into_iter().filter(is_library);
        for folder in libraries.chain(self.named_folders(KITS)) {
            self.show(&folder, Reason::Program)?;
        }
        // Container images keep cargo's home under /usr.
        for name in ["credentials", "credentials.toml"] {
            let found = absolute_variable("CARGO_HOME")
                .map(|home| disk::find(&home.join(name)))
                .transpose()?;
            found.flatten().inspect(|found| self.guard(found, Access::Hidden, Reason::Credential));
        }
        Ok(())
    }

    fn named_folders(&self, variables: &[&str]) -> Vec<PathBuf> {
        let lists = variables.iter().filter_map(|name| self.request.selection.plain(name));
        lists.flat_map(env::split_paths).filter(|folder| folder.is_absolute()).collect()
    }

    fn add_program_folder(&mut self, path: &Path) -> Result<(), Error> {
        let found = disk::find(path)?
            .filter(|found| found.meta.is_dir() && !self.untrusted.controls(found));
        let Some(found) = found else { return Ok(()) };
        let folder = &found.real;
        let prefix = folder.parent().unwrap_or(folder);
        self.add_links(&found);
        if self.view.shows(folder) {
            // People link their own installations into the one, and mise links itself into the other.
            let leads_on = folder == Path::new("/usr/local/bin") || folder.ends_with("shims");
            return if leads_on { self.follow_entries(folder, false) } else { Ok(()) };
        }
        if !PROGRAM_FOLDERS.iter().any(|name| folder.ends_with(name)) {
            // It may be a project, or the home itself: only its programs are shown.
            return self.follow_entries(folder, true);
        }
        self.show(folder, Reason::Program)?;
        self.add_prefix(prefix)?;
        // conda's thousands of entries all stay within its prefix.
        if disk::exists(&prefix.join("conda-meta"))? {
            Ok(())
        } else {
            self.follow_entries(folder, true)
        }
    }

    /// Follows the links in `folder`, and with `files`, its scripts' interpreters too.
    fn follow_entries(&mut self, folder: &Path, files: bool) -> Result<(), Error> {
        for (index, (name, kind)) in disk::list(folder)?.unwrap_or_default().into_iter().enumerate()
        {
            let find = || disk::find_in(folder, name.as_ref());
            if files && !kind.is_symlink() && self.may_be_credential(&name) {
                let found = find()?.filter(|found| !found.is_program());
                found.inspect(|found| self.guard(found, Access::Hidden, Reason::Credential));
            }
            if index < MAX_PROGRAMS && (kind.is_symlink() || files && kind.is_file()) {
                let found = find()?.filter(|found| {
                    files || !self.view.shows(&found.real) || found.links.len() > 1
                });
                found.map_or(Ok(()), |found| self.add_found_program(found))?;
            }
        }
        Ok(())
    }

    fn may_be_credential(&self, name: &OsStr) -> bool {
        let bytes = name.as_encoded_bytes();
        let stem = Path::new(name).file_stem().unwrap_or(name);
        bytes.starts_with(b".")
            || [&b".env"[..], b".pem", b".key"].iter().any(|end| bytes.ends_with(end))
            || self.request.selection.verdict(stem).class == Class::Secret
    }
}
