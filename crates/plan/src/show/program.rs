//! Shows a program's own installation and interpreter, and nothing that merely lies beside them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::formats::shebang;
use crate::host::search_path::SearchPath;
use crate::host::{Found, Snapshot, disk, resolve};
use crate::model::{Reason, View};

/// The kernel nests no more.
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

/// For the command itself, which starts in `cwd`.
pub(crate) fn grants(host: &Snapshot<'_>, view: &View, cwd: &Path) -> Result<Shown, Error> {
    let (mut out, mut search) = (Overlay::new(host, view), SearchPath::new(host.selection, cwd));
    let later = host.policy.commands.iter().filter(|_| host.request.expects_commands);
    for name in
        host.request.command.first().map(|name| &**name).into_iter().chain(later.map(OsStr::new))
    {
        if let Some(program) = search.find(name)? {
            add_program(&mut out, &mut search, &program)?;
        }
    }
    Ok(out.finish())
}

pub(super) fn add_program(
    out: &mut Overlay<'_>,
    search: &mut SearchPath<'_>,
    path: &Path,
) -> Result<(), Error> {
    let Some(found) = resolve::find(path)? else { return Ok(()) };
    if found.is_program() && !out.host.untrusted.controls(&found) {
        add_virtual_environment(out, path)?;
    }
    add_found_program(out, search, found)
}

/// A virtual environment's python is a link, and finds its packages beside that link.
fn add_virtual_environment(out: &mut Overlay<'_>, python: &Path) -> Result<(), Error> {
    match python.ancestors().nth(2).filter(|prefix| !out.shows(prefix)) {
        Some(prefix) if disk::exists(&prefix.join("pyvenv.cfg"))? => add_prefix(out, prefix),
        _ => Ok(()),
    }
}

pub(super) fn add_found_program(
    out: &mut Overlay<'_>,
    search: &mut SearchPath<'_>,
    program: Found,
) -> Result<(), Error> {
    let mut next = Some(program);
    for _ in 0..=MAX_INTERPRETERS {
        let Some(found) =
            next.filter(|found| found.is_program() && !out.host.untrusted.controls(found))
        else {
            break;
        };
        out.add_links(&found);
        if !out.shows(&found.real) {
            add_installation(out, search, &found.real)?;
        }
        let mut interpreter = interpreter(search, &found.real)?;
        // An earlier sandbox could have written this line, to be shown another installation.
        if let Some(root) = out.host.untrusted.remembered_root(&found.real) {
            interpreter
                .take_if(|path| !path.starts_with(root) || path.iter().any(|name| name == ".."));
        }
        next = interpreter.as_deref().map(resolve::find).transpose()?.flatten();
        interpreter.iter().try_for_each(|path| add_virtual_environment(out, path))?;
    }
    Ok(())
}

fn add_installation(
    out: &mut Overlay<'_>,
    search: &mut SearchPath<'_>,
    program: &Path,
) -> Result<(), Error> {
    let named = |path: &Path, name: &str| path.file_name().is_some_and(|own| own == name);
    let folder = program.parent().unwrap_or(program);
    // npm puts a package's dependencies beside it as well as in it.
    if let Some(modules) = program.ancestors().filter(|path| named(path, "node_modules")).last() {
        out.show(modules, Reason::Program)?;
    } else if named(folder, "bin") || named(folder, "sbin") {
        add_prefix(out, folder.parent().unwrap_or(folder))?;
        if out.shows(folder) && disk::exists(&folder.with_file_name("pyvenv.cfg"))? {
            add_program(out, search, &folder.join("python"))?;
        }
    } else if is_version(folder) {
        out.show(folder, Reason::Program)?;
    } else if !is_personal(out, folder)? {
        show_parts(out, folder, BUNDLE_PARTS)?;
    }
    out.show(program, Reason::Program).map(drop)
}

pub(super) fn add_prefix(out: &mut Overlay<'_>, prefix: &Path) -> Result<(), Error> {
    for (marker, parts) in LAYOUTS {
        if disk::exists(&prefix.join(marker))? {
            show_parts(out, prefix, parts)?;
            out.show(&prefix.join("bin"), Reason::Program)?;
        }
    }
    if prefix.ends_with(".local") {
        // `share` and `state` beside it hold every program's data.
        show_parts(out, prefix, &["lib", "libexec", "include"])
    } else if is_personal(out, prefix)? {
        Ok(())
    } else if !disk::exists(&prefix.join("lib"))? && !disk::exists(&prefix.join("libexec"))? {
        show_parts(out, prefix, &["lib64", "include"])
    } else {
        show_parts(out, prefix, PREFIX_PARTS)
    }
}

/// Whether `folder` is a home, a project or a shared place, where `lib` is somebody's work.
fn is_personal(out: &Overlay<'_>, folder: &Path) -> Result<bool, Error> {
    Ok(out.host.holds_home(folder) || out.get(folder).is_some() || is_in_project(out.host, folder)?)
}

/// Version managers are git clones too, but in hidden folders.
pub(super) fn is_in_project(host: &Snapshot<'_>, folder: &Path) -> Result<bool, Error> {
    let is_hidden =
        |step: &Path| step.file_name().is_some_and(|name| name.as_bytes().starts_with(b"."));
    let around =
        folder.ancestors().skip(1).take_while(|step| !host.holds_home(step) && !is_hidden(step));
    let is_toolchain = is_hidden(folder) || disk::exists(&folder.join("include"))?;
    for step in [folder].into_iter().chain(around.filter(|_| !is_toolchain)) {
        if disk::exists(&step.join(".git"))? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn show_parts(out: &mut Overlay<'_>, folder: &Path, parts: &[&str]) -> Result<(), Error> {
    parts.iter().try_for_each(|part| out.show(&folder.join(part), Reason::Program).map(drop))
}

fn interpreter(search: &mut SearchPath<'_>, script: &Path) -> Result<Option<PathBuf>, Error> {
    let head = disk::read(script, shebang::MAX_LENGTH)?.unwrap_or_default();
    let mut words = shebang::words(&head);
    let first = Path::new(OsStr::from_bytes(words.next().unwrap_or_default()));
    if !first.ends_with("env") {
        return Ok(first.is_absolute().then(|| first.into()));
    }
    match words.find(|word| !word.starts_with(b"-") && !word.contains(&b'=')) {
        Some(name) => search.find(OsStr::from_bytes(name)),
        None => Ok(None),
    }
}

/// Installers unpack each release into a folder such as `1.2.3` or `v20.1.0-linux`.
fn is_version(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().as_bytes();
    let number = name.strip_prefix(b"v").unwrap_or(name);
    let number = number.split(|byte| b"-+_".contains(byte)).next().unwrap_or_default();
    let is_number = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    number.split(|byte| *byte == b'.').filter(|part| is_number(part)).count() >= 3
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    fn shown_for(machine: &Machine, program: &str) -> Vec<String> {
        let shown = machine.stage(|host, view| {
            let mut out = Overlay::new(host, view);
            let mut search = SearchPath::new(host.selection, &host.workspace.real);
            add_program(&mut out, &mut search, &machine.path(program)).unwrap();
            out.finish()
        });
        machine.grants(&shown)
    }

    #[test]
    fn a_program_brings_its_libraries_and_interpreter_and_never_etc() {
        let machine = Machine::new();
        let script = format!("#!{}\n", machine.path("~/run/1.2.3/vm").display());
        machine.program("~/kit/bin/tool", &script);
        machine.program("~/run/1.2.3/vm", "");
        ["~/kit/lib/a", "~/kit/etc/token"].iter().for_each(|path| machine.write(path, ""));
        let expected = ["read ~/kit/bin/tool", "read ~/kit/lib", "read ~/run/1.2.3"];
        assert_eq!(shown_for(&machine, "~/kit/bin/tool"), expected);
        // The sandbox could have written this one, so it names nothing.
        machine.program("tool", &script);
        assert!(shown_for(&machine, "tool").is_empty());
    }

    #[test]
    fn a_virtual_environments_python_brings_its_packages() {
        let machine = Machine::new();
        machine.program("~/run/1.2.3/python", "");
        for path in ["~/venv/pyvenv.cfg", "~/venv/lib/a", "~/venv/bin/activate", "~/venv/.env"] {
            machine.write(path, "");
        }
        let link = machine.path("~/venv/bin/python");
        std::os::unix::fs::symlink(machine.path("~/run/1.2.3/python"), link).unwrap();
        let shown = shown_for(&machine, "~/venv/bin/python").join("\n");
        assert!(shown.contains("read ~/venv/lib") && !shown.contains(".env"), "{shown}");
    }
}
