//! Carries the user's settings in, one way: as copies without their credentials.

use std::path::Path;

use git::config::{self, MAX_INCLUDES};
use policy::{Format, Origin};

use super::certificates;
use super::import::{Imported, import, import_at};
use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve};
use crate::model::View;

/// A variable that moves a folder, the folder's usual place in the home, and settings in it.
#[rustfmt::skip]
const SETTINGS: &[(&str, &str, &[&str])] = &[
    ("HOME", "", &[
        ".gitconfig", ".npmrc", ".yarnrc", ".yarnrc.yml", ".condarc", ".gemrc", ".pip/pip.conf",
        ".m2/settings.xml", ".tool-versions", ".python-version", ".inputrc",
    ]),
    ("XDG_CONFIG_HOME", ".config", &[
        "git/config", "git/ignore", "git/attributes", "pip/pip.conf", "uv/uv.toml", "pnpm/rc",
        "go/env", "mise/config.toml",
    ]),
    ("CARGO_HOME", ".cargo", &["config.toml", "config"]),
    ("GRADLE_USER_HOME", ".gradle", &["gradle.properties"]),
];

/// Variables that name a settings file.
#[rustfmt::skip]
pub(crate) const NAMED: &[&str] = &[
    "GIT_CONFIG_GLOBAL", "PIP_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig",
    "UV_CONFIG_FILE", "CONDARC",
];

/// Keys of git's config that name a file or folder which is no config itself.
const GIT_PATH_KEYS: &[&str] =
    &["excludesfile", "attributesfile", "template", "templatedir", "allowedsignersfile"];

/// `home` is the private home's path inside.
pub(crate) fn grants(host: &Snapshot<'_>, view: &View, home: &Path) -> Result<Shown, Error> {
    let (mut out, selection) = (Overlay::new(host, view), host.selection);
    let mut copy = |path: &Path, inside: &Path| {
        let imported = import_at(&mut out, path, inside, None)?;
        imported.map_or(Ok(()), |imported| add_named_files(&mut out, path, &imported, 1))
    };
    // These do not pass by default, and npm then looks in the home.
    let mut npm = ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"].into_iter();
    if let Some(file) = npm.find_map(|name| host.caller.path_variable(name)) {
        copy(&file, &home.join(".npmrc"))?;
    }
    for (variable, usual, files) in SETTINGS {
        let usual_source = host.caller.home.as_ref().map(|home| home.join(usual));
        let Some(folder) = host.caller.path_variable(variable).or(usual_source) else { continue };
        // A folder outside the home moves to its usual place in it, as its variable does.
        let inner = host.within_home(&folder).filter(|_| selection.plain(variable).is_some());
        let inside = home.join(inner.unwrap_or(Path::new(usual)));
        if disk::exists(&folder)? {
            files.iter().try_for_each(|file| copy(&folder.join(file), &inside.join(file)))?;
        }
    }
    for (name, path) in NAMED.iter().filter_map(|name| Some((name, selection.plain(name)?))) {
        add(&mut out, Path::new(path), name.starts_with("GIT").then_some(Format::Git), 0)?;
    }
    for path in &host.policy.import {
        let path = match path.to_str().and_then(|text| text.strip_prefix('$')) {
            Some(name) => selection.plain(name).map(Into::into),
            None => host.absolute(path, Origin::Profile).ok(),
        };
        path.map_or(Ok(()), |path| add(&mut out, &path, None, 0))?;
    }
    Ok(out.finish())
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
        let shown = machine.stage(|host, view| super::grants(host, view, &home)).unwrap();
        assert_eq!(machine.grants(&shown), ["copy ~/.gitconfig", "copy ~/more"]);
        let expected = crate::model::Access::Copy(b"[http]\n# <secret-hidden>\n".into());
        assert_eq!(shown.grants[1].access, expected);
    }
}
