//! Shows a file or folder that a setting or a variable names, without the credentials in it.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::Path;

use policy::Format;

use super::overlay::Overlay;
use super::program::is_in_project;
use super::toolchains::may_be_credential;
use crate::error::Error;
use crate::formats::pem;
use crate::host::{Found, credential_folders, disk, resolve};
use crate::model::{Access, Reason, names};

/// A folder is looked through this deep, the nearest entries first, and up to so many of them.
const MAX_DEPTH: usize = 5;
const MAX_ENTRIES: usize = 5000;

const CODE_ENDINGS: &[&str] =
    &["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "jq", "awk", "jar"];

/// Settings that often hold a credential, besides those that are searched in the workspace too.
const MIXED: &[&str] =
    &[".mcp.json", "credentials.json", "secrets.json", "secrets.toml", "secrets.yaml"];

/// What a script loads from its project.
#[rustfmt::skip]
const PROJECT_PARTS: &[&str] = &[
    "package.json", "pyproject.toml", "uv.lock", "node_modules", ".venv", "src", "lib", "dist", "build",
];

pub(super) fn is_code(found: &Found) -> bool {
    let ending = found.real.extension().unwrap_or_default();
    found.is_program() || found.meta.is_file() && CODE_ENDINGS.iter().any(|own| ending == *own)
}

/// Whether it may be shown with no flag of the user's.
pub(super) fn is_safe(out: &Overlay<'_>, found: &Found) -> Result<bool, Error> {
    let host = out.host;
    let is_programs_own =
        found.meta.is_dir() && credential_folders::is_programs_own(host, &found.real);
    Ok(!is_programs_own
        && host.untrusted.planted_link(found).is_none()
        && !credential_folders::touches(host, &found.real)?)
}

/// Returns whether it shows.
pub(super) fn show(out: &mut Overlay<'_>, path: &Path) -> Result<bool, Error> {
    let Some(found) = resolve::find(path)? else { return Ok(false) };
    if out.shows(&found.real) {
        return out.show(path, Reason::Named);
    }
    let is_shown = is_safe(out, &found)? && out.show(path, Reason::Named)?;
    if is_shown && found.meta.is_dir() {
        look_through(out, &found.real, false)?;
    }
    Ok(is_shown)
}

/// Shows what a script in `folder` loads: all of a folder that is only for scripts, and of a
/// project or a program's own folder only the code.
pub(super) fn show_code_in(out: &mut Overlay<'_>, folder: &Path) -> Result<(), Error> {
    let is_for_scripts = ["scripts", "hooks", "bin"].iter().any(|name| folder.ends_with(name));
    if out.shows(folder)
        || out.host.holds_home(folder)
        || is_for_scripts && show(out, folder)? && !is_in_project(out.host, folder)?
    {
        return Ok(());
    }
    for (name, kind) in disk::list(folder)?.unwrap_or_default().into_iter().take(MAX_ENTRIES) {
        let Some(found) = resolve::find_in(folder, name.as_ref())?.filter(|_| !kind.is_symlink())
        else {
            continue;
        };
        if may_be_credential(out.host, &name) || out.shows(&found.real) {
            continue;
        }
        if is_code(&found) {
            show_script(out, &found.real)?;
        } else if kind.is_dir() && disk::exists(&found.real.join("__init__.py"))? {
            show(out, &found.real)?;
        } else if kind.is_dir() {
            // Python imports from a folder without that file too.
            let modules = disk::matching(Path::new(""), &found.real.join("*.py"))?;
            modules.iter().try_for_each(|module| show_script(out, module))?;
        }
    }
    for project in folder.ancestors().take(3).take_while(|own| !out.host.holds_home(own)) {
        if disk::exists(&project.join("package.json"))?
            || disk::exists(&project.join("pyproject.toml"))?
        {
            return PROJECT_PARTS
                .iter()
                .try_for_each(|part| show(out, &project.join(part)).map(drop));
        }
    }
    Ok(())
}

/// One that nothing names, and that may have a token in it.
fn show_script(out: &mut Overlay<'_>, path: &Path) -> Result<(), Error> {
    if !path.is_symlink()
        && show(out, path)?
        && disk::read_settings(path)?.is_some_and(|text| !text.contains(&0))
    {
        cover(out, path, Sensitive::Mixed(Format::Prose))?;
    }
    Ok(())
}

/// Covers the credentials in a folder that shows. With `follows_links`, shows what its links lead to.
pub(super) fn look_through(
    out: &mut Overlay<'_>,
    top: &Path,
    follows_links: bool,
) -> Result<(), Error> {
    let (mut pending, mut seen) = (VecDeque::from([(top.to_path_buf(), 1)]), 0);
    if top.file_name().is_some_and(names::is_skipped) {
        return Ok(());
    }
    while let Some((folder, depth)) = pending.pop_front().filter(|_| seen < MAX_ENTRIES) {
        for (name, kind) in disk::list(&folder)?.unwrap_or_default() {
            let path = folder.join(&name);
            seen += 1;
            if kind.is_symlink() && follows_links {
                follow(out, &path)?;
            } else if name == ".git" {
                cover(out, &path.join("config"), Sensitive::Mixed(Format::Git))?;
            } else if credential_folders::is_name(&name) && !kind.is_symlink() {
                cover(out, &path, Sensitive::Key)?;
            } else if kind.is_dir() && depth < MAX_DEPTH && !names::is_skipped(&name) {
                pending.push_back((path, depth + 1));
            } else if let Some(sensitive) = Sensitive::by_name(&name).filter(|_| kind.is_file()) {
                cover(out, &path, sensitive)?;
            }
        }
    }
    Ok(())
}

fn follow(out: &mut Overlay<'_>, link: &Path) -> Result<(), Error> {
    out.optionally(|out| {
        let Some(found) = resolve::find(link)? else { return Ok(()) };
        let is_beside_logins = found.meta.is_file()
            && !is_code(&found)
            && found.real.extension().is_none_or(|ending| ending != "md")
            && found
                .real
                .parent()
                .is_some_and(|own| credential_folders::is_programs_own(out.host, own));
        if is_beside_logins || !show(out, link)? {
            let (link, real) = (link.display(), found.real.display());
            out.tell_once(format!(
                "left out {real}, to which {link} leads; --read {real} shows it"
            ))?;
        }
        Ok(())
    })
}

/// How a file may hold a secret.
#[derive(Clone, Copy)]
enum Sensitive {
    /// Among settings of this format.
    Mixed(Format),
    /// It is nothing else, unless it is only certificates.
    Key,
}

impl Sensitive {
    fn by_name(name: &OsStr) -> Option<Self> {
        let (path, name) = (Path::new(name), name.to_string_lossy());
        let name = names::original(&name);
        let listed = || MIXED.contains(&name).then(|| Format::of(name.as_ref()));
        let is_key = name.starts_with("id_") && !name.contains('.')
            || [".pem", ".key", ".p12", ".pfx"].iter().any(|end| name.ends_with(end));
        let mixed = names::secrets_format(path).or_else(listed).map(Self::Mixed);
        mixed.or(is_key.then_some(Self::Key))
    }
}

fn cover(out: &mut Overlay<'_>, path: &Path, sensitive: Sensitive) -> Result<(), Error> {
    let Some(found) = resolve::find(path)?.filter(|own| own.links.is_empty()) else {
        return Ok(());
    };
    let text = disk::read_settings(path)?;
    let copy = text.as_ref().and_then(|text| match sensitive {
        Sensitive::Mixed(format) => out.host.redactor.redact(format, text),
        Sensitive::Key => (pem::has_certificate(text) && !pem::has_key(text)).then(|| text.clone()),
    });
    if copy.is_none() || copy != text {
        out.cover(&found, copy.map_or(Access::Hidden, Access::Copy), Reason::Credential);
    }
    Ok(())
}
