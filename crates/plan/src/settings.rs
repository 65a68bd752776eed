//! Carries the user's settings in, one way: as copies without their credentials.

use std::path::{Component, Path, PathBuf};

use policy::{Format, Origin};

use crate::disk::{self, Found};
use crate::draft::Draft;
use crate::git::{self, config, config::MAX_INCLUDES};
use crate::host::absolute_variable;
use crate::{Access, Error, Reason, certificates};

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
const NAMED: &[&str] = &[
    "GIT_CONFIG_GLOBAL", "PIP_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig",
    "UV_CONFIG_FILE", "CONDARC",
];

impl Draft<'_> {
    pub(crate) fn add_settings(&mut self, home: &Path) -> Result<(), Error> {
        let selection = self.request.selection;
        // These do not pass by default, and npm then looks in the home.
        let mut npm = ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"].into_iter();
        if let Some(file) = npm.find_map(absolute_variable) {
            self.import_at(&file, &home.join(".npmrc"), None, 0)?;
        }
        for (variable, usual, files) in SETTINGS {
            let usual_source = self.request.caller.home.as_ref().map(|home| home.join(usual));
            let Some(folder) = absolute_variable(variable).or(usual_source) else { continue };
            // A folder outside the home moves to its usual place in it, as its variable does.
            let inner = self.within_home(&folder).filter(|_| selection.plain(variable).is_some());
            let inside = home.join(inner.unwrap_or(Path::new(usual)));
            if disk::exists(&folder)? {
                files.iter().try_for_each(|file| {
                    self.import_at(&folder.join(file), &inside.join(file), None, 0)
                })?;
            }
        }
        for (name, path) in NAMED.iter().filter_map(|name| Some((name, selection.plain(name)?))) {
            self.import(Path::new(path), name.starts_with("GIT").then_some(Format::Git), 0)?;
        }
        for path in &self.policy.import {
            match path.to_str().and_then(|text| text.strip_prefix('$')) {
                Some(name) => selection
                    .plain(name)
                    .map_or(Ok(()), |path| self.import(Path::new(path), None, 0))?,
                None => {
                    self.import(&self.absolute(path, Origin::Profile).unwrap_or_default(), None, 0)?
                }
            }
        }
        Ok(())
    }

    /// The rest of `path`, if it is in the caller's home by either of its names.
    pub(crate) fn within_home<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let homes = [&self.request.caller.home, &self.real_home].into_iter().flatten();
        let rest = homes
            .filter(|home| home.parent().is_some())
            .find_map(|home| path.strip_prefix(home).ok());
        rest.filter(|rest| rest.components().all(|part| matches!(part, Component::Normal(_))))
    }

    /// Without namespaces a copy cannot take its original's path, so its variable follows it.
    pub(crate) fn point_at_copies(&mut self, home: &Path) {
        for name in NAMED.iter().chain(certificates::variables()) {
            let Some(path) = self.request.selection.plain(name) else { continue };
            let copy = home.join(self.place_in_home(Path::new(path)));
            if self.view.get(&copy).is_some_and(|grant| matches!(grant.access, Access::Copy(_))) {
                self.set_variable(name, copy);
            }
        }
    }

    fn place_in_home(&self, path: &Path) -> PathBuf {
        let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
        let outside = || Path::new(".stockade/imported").join(names.collect::<PathBuf>());
        self.within_home(path).map_or_else(outside, Into::into)
    }

    /// Makes `path` work inside: a file as a copy, a folder read-only.
    pub(crate) fn import(
        &mut self,
        path: &Path,
        format: Option<Format>,
        depth: usize,
    ) -> Result<(), Error> {
        let (Some(folder), Some(name), true) =
            (path.parent(), path.file_name(), path.is_absolute())
        else {
            return Ok(());
        };
        let inside = match (self.within_home(path), &self.real_home) {
            (Some(rest), Some(home)) => home.join(rest),
            (None, Some(home)) if !self.layers.namespaces && !self.view.shows(path) => {
                home.join(self.place_in_home(path))
            }
            _ => disk::locate(folder)?.0.join(name),
        };
        self.import_at(path, &inside, format, depth)
    }

    fn import_at(
        &mut self,
        path: &Path,
        inside: &Path,
        format: Option<Format>,
        depth: usize,
    ) -> Result<(), Error> {
        let found = disk::find(path)?.filter(|found| self.untrusted.planted_link(found).is_none());
        let Some(found) = found.filter(|_| self.view.get(inside).is_none()) else { return Ok(()) };
        if found.meta.is_dir() {
            return self.import_folder(found, inside);
        }
        let format = format.unwrap_or(Format::of(path));
        let text = disk::read_settings(&found.real)?;
        let Some(mut shown) =
            text.as_ref().and_then(|text| self.request.selection.redact(format, text))
        else {
            let why = "it is not valid, not readable, or over 1 MiB; --read shows it as it is";
            self.notices.extend(
                found.meta.is_file().then(|| format!("left out {}: {why}", path.display())),
            );
            return Ok(());
        };
        if format == Format::Git && !self.policy.ssh_agent {
            shown = git::without_signing(shown);
        }
        // A file that the sandbox can write does not get to name others.
        let may_name_others = !self.untrusted.controls(&found) && depth < MAX_INCLUDES;
        if !self.view.shows(inside) {
            self.view.set(
                inside,
                Access::Copy(self.for_private_home(format, &shown)),
                Reason::Settings,
            );
        } else if text.as_ref() != Some(&shown) {
            self.guard(&found, Access::Copy(shown.clone()), Reason::Settings);
        }
        if may_name_others {
            self.add_named_files(path, format, &shown, depth + 1)?;
        }
        Ok(())
    }

    fn import_folder(&mut self, found: Found, inside: &Path) -> Result<(), Error> {
        if self.show(&found.real, Reason::Settings)?.is_some()
            && found.real != inside
            && !self.view.shows(inside)
        {
            self.view.set(inside, Access::Link(found.real), Reason::Link);
        }
        Ok(())
    }

    /// Without namespaces `~` is elsewhere, and git's `includeIf` would match nothing.
    fn for_private_home(&self, format: Format, text: &[u8]) -> Vec<u8> {
        match (str::from_utf8(text), self.real_home.as_deref().and_then(Path::to_str)) {
            (Ok(text), Some(home)) if format == Format::Git && !self.layers.namespaces => {
                text.replace("gitdir:~/", &format!("gitdir:{home}/")).into()
            }
            _ => text.into(),
        }
    }

    fn add_named_files(
        &mut self,
        file: &Path,
        format: Format,
        text: &[u8],
        depth: usize,
    ) -> Result<(), Error> {
        let (folder, home) = (file.parent().unwrap_or(file), self.request.caller.home.as_deref());
        self.add_certificates_named_in(text)?;
        for entry in if format == Format::Git { config::parse(text) } else { Vec::new() } {
            let Some(path) = entry.path(folder, home) else { continue };
            if entry.is_include() {
                self.import(&path, Some(Format::Git), depth)?;
            } else if entry.is("core", "hookspath") {
                self.hooks_paths.extend(entry.path(Path::new(""), home));
                self.import(&entry.path(Path::new(""), home).unwrap_or_default(), None, depth)?;
            } else if ["excludesfile", "attributesfile", "template", "templatedir"]
                .contains(&&*entry.key)
            {
                self.import(&path, Some(Format::Prose), depth)?;
            }
        }
        Ok(())
    }
}
