//! Carries the user's settings in, one way: as copies without their credentials.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git::config::{self, MAX_INCLUDES};
use policy::{Format, Origin};

use super::import::{Imported, import, import_at};
use super::overlay::{Overlay, Shown};
use super::{agent_settings, certificates, folder};
use crate::error::Error;
use crate::host::toolchain_folders::ToolchainFolder;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Reason, View};

/// Variables that name a settings file.
#[rustfmt::skip]
pub(crate) const NAMED: &[&str] = &[
    "GIT_CONFIG_GLOBAL", "PIP_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig",
    "UV_CONFIG_FILE", "CONDARC", "JJ_CONFIG", "RIPGREP_CONFIG_PATH", "FONTCONFIG_FILE", "INPUTRC",
];

/// Keys of git's config that name a file or folder which is no config itself.
const GIT_PATH_KEYS: &[&str] =
    &["excludesfile", "attributesfile", "template", "templatedir", "allowedsignersfile"];

/// `home` is the private home's path inside.
pub(crate) fn grants(
    host: &Snapshot<'_>,
    view: &View,
    home: &Path,
    folders: &[ToolchainFolder<'_>],
) -> Result<Shown, Error> {
    let (mut out, selection) = (Overlay::new(host, view), host.selection);
    // These do not pass by default, and npm then looks in the home.
    let mut npm = ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"].into_iter();
    if let Some(file) = npm.find_map(|name| host.caller.path_variable(name)) {
        out.optionally(|out| copy(out, &file, &home.join(".npmrc")))?;
    }
    for folder in folders {
        let inside = folder.inside(home);
        out.optionally(|out| {
            let files = folder.matching(&folder.table.import)?;
            files.iter().try_for_each(|own| {
                out.optionally(|out| copy(out, &folder.path.join(own), &inside.join(own)))
            })
        })?;
        if folder.table.import.iter().any(|part| part == "jj/config.toml") {
            out.optionally(|out| add_jj_repository(out, &folder.path, &inside))?;
        }
        for part in folder.table.approvals.iter() {
            out.optionally(|out| {
                add_approvals(out, &folder.path.join(&**part), &inside.join(&**part))
            })?;
        }
    }
    for (name, path) in NAMED.iter().filter_map(|name| Some((name, selection.plain(name)?))) {
        let format = name.starts_with("GIT").then_some(Format::Git);
        out.optionally(|out| add(out, Path::new(path), format, 0))?;
    }
    for path in &host.policy.import {
        let path = match path.to_str().and_then(|text| text.strip_prefix('$')) {
            Some(name) => selection.plain(name).map(PathBuf::from),
            None => host.absolute(path, Origin::Profile).ok(),
        };
        // Not optional: an agent's settings say what it must not do.
        let Some(path) = path else { continue };
        match moved(host, &path) {
            Some((folder, usual, rest)) => {
                for rest in disk::matching(&folder, rest)? {
                    add_for_agent(
                        &mut out,
                        &folder.join(&rest),
                        Some(&home.join(usual).join(rest)),
                    )?;
                }
            }
            None => {
                for path in disk::matching(Path::new(""), &path)? {
                    add_for_agent(&mut out, &path, None)?;
                }
            }
        }
    }
    Ok(out.finish())
}

/// If a variable has moved the folder that `path` lies in: where to, its usual place in the home, and
/// the rest of `path`.
fn moved<'a>(host: &'a Snapshot<'_>, path: &'a Path) -> Option<(PathBuf, &'a Path, &'a Path)> {
    host.policy.import_from.iter().find_map(|(name, usual)| {
        let rest = host.within_home(path)?.strip_prefix(usual).ok()?;
        Some((host.caller.path_variable(name)?, &**usual, rest))
    })
}

fn copy(out: &mut Overlay<'_>, path: &Path, inside: &Path) -> Result<(), Error> {
    let imported = import_at(out, path, inside, None)?;
    imported.map_or(Ok(()), |imported| add_named_files(out, path, &imported, 1))
}

/// jj keeps a repository's settings among the user's, with a note of the path that they are for.
fn add_jj_repository(out: &mut Overlay<'_>, config: &Path, inside: &Path) -> Result<(), Error> {
    let repository = out.host.workspace.real.join(".jj/repo");
    let id = disk::read(&repository.join("config-id"), 64)?
        .filter(|id| id.iter().all(u8::is_ascii_hexdigit));
    let Some(own) = id.map(|id| Path::new("jj/repos").join(OsStr::from_bytes(&id))) else {
        return Ok(());
    };
    let note = disk::read_settings(&config.join(&own).join("metadata.binpb"))?;
    if let Some(note) =
        note.filter(|note| note.ends_with(repository.as_os_str().as_bytes()) && !out.shows(inside))
    {
        out.set(inside.join(&own).join("metadata.binpb"), Access::Copy(note), Reason::Settings);
        copy(out, &config.join(&own).join("config.toml"), &inside.join(&own).join("config.toml"))?;
    }
    Ok(())
}

/// Makes the links in `folder` that lead to the workspace, into it or to a folder above it.
fn add_approvals(out: &mut Overlay<'_>, folder: &Path, inside: &Path) -> Result<(), Error> {
    let workspace = &out.host.workspace.real;
    for (name, _) in disk::list(folder)?.unwrap_or_default() {
        let Ok(target) = fs::read_link(folder.join(&name)) else { continue };
        if (target.starts_with(workspace) || workspace.starts_with(&target)) && !out.shows(inside) {
            out.set(inside.join(name), Access::Link(target), Reason::Settings);
        }
    }
    Ok(())
}

/// One of the profile's `import`. It goes `inside`, if that is elsewhere.
fn add_for_agent(out: &mut Overlay<'_>, path: &Path, inside: Option<&Path>) -> Result<(), Error> {
    let Some(found) = resolve::find(path)?.filter(|_| path.is_absolute()) else { return Ok(()) };
    let imported = match inside {
        Some(inside) => import_at(out, path, inside, None)?,
        None => import(out, path, None)?,
    };
    if found.meta.is_dir() && out.shows(&found.real) && !out.host.untrusted.controls(&found) {
        out.optionally(|out| folder::look_through(out, &found.real, true))?;
        return agent_settings::follow_definitions(out, &found.real);
    }
    imported.iter().try_for_each(|imported| add_named_files(out, path, imported, 1))?;
    agent_settings::follow(out, path, &found, imported.as_ref())
}

/// Carries `path` in, and what it names. `depth` counts the files that led to it.
fn add(
    out: &mut Overlay<'_>,
    path: &Path,
    format: Option<Format>,
    depth: usize,
) -> Result<(), Error> {
    let imported = import(out, path, format)?.filter(|_| depth < MAX_INCLUDES);
    imported.map_or(Ok(()), |imported| add_named_files(out, path, &imported, depth + 1))
}

fn add_named_files(
    out: &mut Overlay<'_>,
    file: &Path,
    imported: &Imported,
    depth: usize,
) -> Result<(), Error> {
    certificates::show_named_in(out, &imported.text)?;
    if imported.format != Format::Git {
        return Ok(());
    }
    let (folder, home) = (file.parent().unwrap_or(file), out.host.caller.home.as_deref());
    for entry in config::parse(&imported.text).entries {
        let (start, format) = match entry.key.name() {
            _ if entry.is_include() => (folder, Some(Format::Git)),
            // A relative one starts at each work tree, not at this file.
            "hookspath" => (Path::new(""), None),
            name if GIT_PATH_KEYS.contains(&name) => (folder, Some(Format::Prose)),
            _ => continue,
        };
        let Some(path) = entry.path(start, home).filter(|path| path.is_absolute()) else {
            continue;
        };
        if let Some(limit) = &imported.limit
            && let Some(found) = resolve::find(&path)?
            && !found.real.starts_with(limit)
            && !out.shows(&found.real)
        {
            let (path, file, limit) = (path.display(), file.display(), limit.display());
            out.shown.notices.push(format!(
                "left out {path}: {file} names it, and a sandbox could write that; review it, and run `stockade clean --forget {limit}`"
            ));
        } else {
            add(out, &path, format, depth)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::host::toolchain_folders;
    use crate::testing::Machine;

    #[test]
    fn the_users_files_name_others_and_the_workspaces_do_not() {
        let mut machine = Machine::new();
        machine.write("~/.gitconfig", "[include]\npath = more\n[core]\nhooksPath = hooks\n");
        machine.write("~/more", "[http]\nextraHeader = Authorization: Bearer hunter2\n");
        machine.write("own.cfg", "[include]\npath = ~/private\n");
        machine.write("~/private", "");
        machine.set("GIT_CONFIG_GLOBAL", machine.path("own.cfg"));
        machine.flags.env = vec!["GIT_CONFIG_GLOBAL".into()];
        let home = machine.path("~");
        let shown = machine
            .stage(|host, view| super::grants(host, view, &home, &toolchain_folders::find(host)))
            .unwrap();
        assert_eq!(machine.grants(&shown), ["copy ~/.gitconfig", "copy ~/more"]);
        let expected = crate::model::Access::Copy(b"[http]\n# <secret-hidden>\n".into());
        assert_eq!(shown.grants[1].access, expected);
    }
}
