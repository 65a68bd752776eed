//! What stockade puts in the sandbox for the command's use: its own program, under the names by which
//! a browser and the clipboard are reached too, and the briefing.

use std::env;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use policy::{Briefing, NetMode, Network};

use super::briefing;
use crate::error::Error;
use crate::host::search_path::DEFAULT_PATH;
use crate::host::{Snapshot, disk};
use crate::model::{Access, Grant, PrivateHome, Reason, SHADOWS_INSIDE, View};

#[derive(Default)]
pub(crate) struct OwnFiles {
    pub(crate) grants: Vec<Grant>,
    pub(crate) variables: Vec<(OsString, OsString)>,
    /// They follow the profile's.
    pub(crate) arguments: Vec<String>,
}

pub(crate) fn add(
    host: &Snapshot<'_>,
    view: &View,
    home: &PrivateHome,
    network: &Network,
) -> Result<OwnFiles, Error> {
    let mut own = OwnFiles::default();
    let folder = Some(Path::new(SHADOWS_INSIDE))
        .filter(|folder| host.layers.namespaces && view.covering(folder).access == Access::Empty);
    if let Some(folder) = folder.filter(|_| host.has_inner_socket()) {
        own.add_program(host, &folder.join("bin"));
    }
    let in_home =
        Some(home.path.join(".stockade")).filter(|own| view.covering(own).access == Access::Home);
    if let Some(folder) = folder.map(Into::into).or(in_home)
        && host.policy.briefing != Briefing::default()
    {
        own.add_briefing(host, view, home, &folder.join("briefing"), network)?;
    }
    Ok(own)
}

impl OwnFiles {
    fn add_program(&mut self, host: &Snapshot<'_>, folder: &Path) {
        let policy = host.policy;
        let is_wanted = host.request.is_named || policy.browser || policy.clipboard;
        let Some(program) =
            is_wanted.then(env::current_exe).and_then(Result::ok).filter(|own| own.exists())
        else {
            return;
        };
        let mut grant = Grant::new(folder.join("stockade"), Access::Read, Reason::OwnProgram);
        grant.stand_in.source = Some(program.into());
        let names = [
            ("xdg-open", policy.browser),
            ("wl-paste", policy.clipboard),
            ("xclip", policy.clipboard),
        ];
        let link = |name| {
            Grant::new(folder.join(name), Access::Link("stockade".into()), Reason::OwnProgram)
        };
        self.grants.push(grant);
        self.grants
            .extend(names.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| link(name)));
        let rest = host.selection.plain("PATH").unwrap_or(DEFAULT_PATH.as_ref());
        self.variables.push(("PATH".into(), [folder.as_os_str(), rest].join(":".as_ref())));
        self.variables
            .extend(policy.browser.then(|| ("BROWSER".into(), folder.join("xdg-open").into())));
    }

    fn add_briefing(
        &mut self,
        host: &Snapshot<'_>,
        view: &View,
        home: &PrivateHome,
        folder: &Path,
        network: &Network,
    ) -> Result<(), Error> {
        let (table, text, file) = (
            &host.policy.briefing,
            briefing::text(host, view, network),
            folder.join("briefing.md"),
        );
        let fill = |template: &String| {
            let paths = template.replace("{file}", &file.to_string_lossy());
            paths.replace("{folder}", &folder.to_string_lossy()).replace("{text}", &text)
        };
        if host.request.command.first().is_some_and(|program| host.policy.is_for(program)) {
            let offline = table.offline_args.iter().filter(|_| network.mode != NetMode::Host);
            self.arguments.extend(table.args.iter().chain(offline).map(fill));
        }
        for (name, template) in &table.env {
            let own = host.selection.plain(name).map(|own| format!("{}\n\n", own.display()));
            self.variables.push((name.into(), (own.unwrap_or_default() + &fill(template)).into()));
        }
        self.grants.push(Grant::new(&file, Access::Copy(text.clone().into()), Reason::Briefing));
        for (name, template) in &table.files {
            let path = Path::new(name.trim_start_matches('?'));
            if !path.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(Error::path(
                    "put the briefing in",
                    path,
                    "name a file in `~/`, or a relative one",
                ));
            }
            let Ok(inner) = path.strip_prefix("~") else {
                self.grants.push(Grant::new(
                    folder.join(path),
                    Access::Copy(fill(template).into()),
                    Reason::Briefing,
                ));
                continue;
            };
            // It is mounted over the private home's own file, which takes namespaces.
            let path = home.path.join(inner);
            if !host.layers.namespaces || view.parent_of(&path).access != Access::Home {
                continue;
            }
            let before = match view.get(&path).map(|own| &own.access) {
                Some(Access::Copy(imported)) => imported.clone(),
                Some(_) => continue,
                None => stored(home.store.path().map(|store| store.join(inner)))?,
            };
            if !before.is_empty() || !name.starts_with('?') {
                let gap: &[u8] = if before.is_empty() { b"" } else { b"\n\n" };
                let contents = [&before, gap, fill(template).as_bytes()].concat();
                self.grants.push(Grant::new(path, Access::Copy(contents), Reason::Briefing));
            }
        }
        Ok(())
    }
}

/// What a sandbox has written at this place in the private home. A link there could lead anywhere.
fn stored(file: Option<PathBuf>) -> Result<Vec<u8>, Error> {
    let contents =
        file.map(|own| disk::read_without_links(&own, disk::MAX_SETTINGS)).transpose()?;
    Ok(contents.and_then(disk::Contents::whole).unwrap_or_default())
}
