//! Shows a program's own installation and interpreter, and nothing that merely lies beside them.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::disk::Found;
use crate::draft::Draft;
use crate::{Error, Reason, disk};

/// The search path of a caller that has none.
pub(crate) const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The kernel reads no more of a `#!` line, and nests no more interpreters.
const MAX_SHEBANG: u64 = 256;
const MAX_INTERPRETERS: usize = 4;

/// What a program in `PREFIX/bin` loads from `PREFIX`. Never `etc`, where tokens are kept.
const PREFIX_PARTS: &[&str] = &["lib", "lib64", "libexec", "include", "share"];

/// A file that marks a kind of prefix, and what else that kind needs.
const LAYOUTS: &[(&str, &[&str])] = &[
    ("pyvenv.cfg", &["pyvenv.cfg", "lib", "lib64", "include"]),
    (
        "conda-meta",
        &["conda-meta", "ssl", "etc/conda", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"],
    ),
    ("Cellar", &["Cellar", "opt", "Homebrew", "etc/ca-certificates", "etc/openssl@3"]),
    ("lib/jvm.cfg", &["conf", "jmods", "release"]),
    ("pkg/tool", &["pkg", "src", "go.env", "VERSION"]),
    ("bin/m2.conf", &["boot", "conf/logging"]),
];

/// What a program that is not in a `bin` loads from its own folder.
const BUNDLE_PARTS: &[&str] = &["node_modules", "lib", "libexec", "_internal"];

impl Draft<'_> {
    pub(crate) fn search_path(&self) -> Vec<PathBuf> {
        let path = self.request.selection.plain("PATH").unwrap_or(DEFAULT_PATH.as_ref());
        env::split_paths(path).collect()
    }

    /// The file that `name` stands for on the host, for a command that starts in `cwd`.
    pub(crate) fn which(&self, name: &OsStr, cwd: &Path) -> Result<Option<PathBuf>, Error> {
        if name.as_bytes().contains(&b'/') {
            return Ok(Some(cwd.join(name)));
        }
        for path in self.search_path().iter().map(|folder| cwd.join(folder).join(name)) {
            if disk::optional(&path, path.metadata())?.is_some_and(|meta| disk::is_program(&meta)) {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    pub(crate) fn add_program(&mut self, path: &Path) -> Result<(), Error> {
        disk::find(path)?.map_or(Ok(()), |found| self.add_found_program(found))
    }

    pub(crate) fn add_found_program(&mut self, program: Found) -> Result<(), Error> {
        let mut next = Some(program);
        for _ in 0..=MAX_INTERPRETERS {
            let Some(found) =
                next.filter(|found| found.is_program() && !self.untrusted.controls(found))
            else {
                break;
            };
            self.add_links(&found);
            if !self.view.shows(&found.real) {
                self.add_installation(&found.real)?;
            }
            let interpreter = self.interpreter(&found.real)?;
            // A virtual environment's python is a link, and finds its packages beside that link.
            let prefix = interpreter.as_ref().and_then(|path| path.parent()?.parent());
            next = interpreter.as_deref().map(disk::find).transpose()?.flatten();
            if let Some(prefix) = prefix.filter(|prefix| !self.view.shows(prefix))
                && disk::exists(&prefix.join("pyvenv.cfg"))?
            {
                self.add_prefix(prefix)?;
            }
        }
        Ok(())
    }

    fn add_installation(&mut self, program: &Path) -> Result<(), Error> {
        let named = |path: &Path, name: &str| path.file_name().is_some_and(|own| own == name);
        let folder = program.parent().unwrap_or(program);
        // npm puts a package's dependencies beside it as well as in it.
        if let Some(modules) = program.ancestors().filter(|path| named(path, "node_modules")).last()
        {
            self.show(modules, Reason::Program)?;
        } else if named(folder, "bin") || named(folder, "sbin") {
            self.add_prefix(folder.parent().unwrap_or(folder))?;
            if self.view.shows(folder) && disk::exists(&folder.with_file_name("pyvenv.cfg"))? {
                self.add_program(&folder.join("python"))?;
            }
        } else if is_version(folder) {
            self.show(folder, Reason::Program)?;
        } else if !self.is_personal(folder)? {
            self.show_parts(folder, BUNDLE_PARTS)?;
        }
        self.show(program, Reason::Program).map(drop)
    }

    pub(crate) fn add_prefix(&mut self, prefix: &Path) -> Result<(), Error> {
        for (marker, parts) in LAYOUTS {
            if disk::exists(&prefix.join(marker))? {
                self.show_parts(prefix, parts)?;
                self.show(&prefix.join("bin"), Reason::Program)?;
            }
        }
        if prefix.ends_with(".local") {
            // `share` and `state` beside it hold every program's data.
            self.show_parts(prefix, &["lib", "libexec", "include"])
        } else if self.is_personal(prefix)? {
            Ok(())
        } else if !disk::exists(&prefix.join("lib"))? && !disk::exists(&prefix.join("libexec"))? {
            self.show_parts(prefix, &["lib64", "include"])
        } else {
            self.show_parts(prefix, PREFIX_PARTS)
        }
    }

    /// Whether `folder` is a home, a project or a shared place, where `lib` is somebody's work.
    fn is_personal(&self, folder: &Path) -> Result<bool, Error> {
        Ok(self.holds_home(folder)
            || self.view.get(folder).is_some()
            || self.is_in_project(folder)?)
    }

    /// Version managers are git clones too, but in hidden folders.
    fn is_in_project(&self, folder: &Path) -> Result<bool, Error> {
        let is_hidden =
            |step: &Path| step.file_name().is_some_and(|name| name.as_bytes().starts_with(b"."));
        let around = folder
            .ancestors()
            .skip(1)
            .take_while(|step| !self.holds_home(step) && !is_hidden(step));
        let is_toolchain = is_hidden(folder) || disk::exists(&folder.join("include"))?;
        for step in [folder].into_iter().chain(around.filter(|_| !is_toolchain)) {
            if disk::exists(&step.join(".git"))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn show_parts(&mut self, folder: &Path, parts: &[&str]) -> Result<(), Error> {
        parts.iter().try_for_each(|part| self.show(&folder.join(part), Reason::Program).map(drop))
    }

    fn interpreter(&self, script: &Path) -> Result<Option<PathBuf>, Error> {
        let head = disk::read(script, MAX_SHEBANG)?.unwrap_or_default();
        let mut words = shebang(&head);
        let first = Path::new(OsStr::from_bytes(words.next().unwrap_or_default()));
        if !first.ends_with("env") {
            return Ok(first.is_absolute().then(|| first.into()));
        }
        match words.find(|word| !word.starts_with(b"-") && !word.contains(&b'=')) {
            Some(name) => self.which(OsStr::from_bytes(name), &self.workspace),
            None => Ok(None),
        }
    }
}

/// The words of a `#!` line.
pub(crate) fn shebang(head: &[u8]) -> impl Iterator<Item = &[u8]> {
    let rest = head.strip_prefix(b"#!").unwrap_or_default();
    let line = rest.split(|byte| *byte == b'\n').next().unwrap_or_default();
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty() && !word.contains(&0))
}

/// Installers unpack each release into a folder such as `1.2.3` or `v20.1.0-linux`.
fn is_version(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().as_bytes();
    let number = name.strip_prefix(b"v").unwrap_or(name);
    let number = number.split(|byte| b"-+_".contains(byte)).next().unwrap_or_default();
    let is_number = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    number.split(|byte| *byte == b'.').filter(|part| is_number(part)).count() >= 3
}
