//! The paths that the user hides: by `hide`, and by keeping a secret in them.

use std::path::{Path, PathBuf};

use policy::Origin;

use super::glob::Globs;
use super::guarded::Guarded;
use crate::error::Error;
use crate::host::{Found, Snapshot, disk, resolve};
use crate::model::{Effect, Reason, Restriction, View};

pub(crate) fn guard(host: &Snapshot<'_>, view: &View) -> Result<Guarded, Error> {
    let (mut out, mut globs) = (Guarded::default(), Globs::default());
    // Selected or not, a secret does not come in through its file.
    for path in host.policy.secret_files().filter_map(|path| host.request.absolute(path).ok()) {
        out.restrictions.extend(hide(host, &path, Reason::Secret)?);
    }
    let enclosing = enclosing_projects(host)?;
    for rule in &host.policy.hide {
        let (start, rest) = host.split(&rule.path, rule.origin)?;
        if rest.as_os_str().as_encoded_bytes().starts_with(b"$") {
            let why = "variables are not expanded; use ~, or ./$ for that name";
            return Err(Error::path("hide", rest, why));
        }
        let from_workspace =
            rule.origin == Origin::Profile && rest.is_relative() && start == host.workspace.real;
        for project in enclosing.iter().filter(|_| from_workspace && !rest.starts_with("**")) {
            globs.add(project, rest, rule.origin)?;
            out.restrictions.extend(hide(host, &project.join(rest), rule.origin.into())?);
        }
        let is_glob = globs.add(start, rest, rule.origin)?;
        // A name such as `[id].tsx` is a path as well as a glob.
        let path = start.join(rest);
        match hide(host, &path, rule.origin.into())? {
            None if !is_glob && rule.origin == Origin::Flag => {
                out.notices.push(format!("nothing to hide at {}", path.display()));
            }
            restriction => out.restrictions.extend(restriction),
        }
    }
    for (path, origin) in globs.expand(view, &host.workspace.real)? {
        out.restrictions.extend(hide(host, &path, origin.into())?);
    }
    Ok(out)
}

/// A `git init` in a subfolder, or a narrower `--workspace`, moves the start of a profile's
/// relative paths. What they hide from the projects around it stays hidden.
fn enclosing_projects(host: &Snapshot<'_>) -> Result<Vec<PathBuf>, Error> {
    let mut projects = Vec::new();
    let above = host.workspace.real.ancestors().skip(1).take_while(|step| !host.holds_home(step));
    for folder in above.filter(|_| !host.policy.hide.is_empty()) {
        if host.caller.cwd.as_deref() == Some(folder) || disk::exists(&folder.join(".git"))? {
            projects.push(folder.into());
        }
    }
    Ok(projects)
}

/// `None` if there is nothing at `path`.
fn hide(host: &Snapshot<'_>, path: &Path, reason: Reason) -> Result<Option<Restriction>, Error> {
    let found = match resolve::find(path)? {
        // The command could open a closed folder of its own with chmod, so hide that.
        None => resolve::locate(path)?.1.filter(Found::is_closed),
        found => found,
    };
    if found.as_ref().is_some_and(|found| host.workspace.real.starts_with(&found.real)) {
        let why = "the workspace is in it; hide something narrower, or drop the rule";
        return Err(Error::path("hide", path, why));
    }
    Ok(found.map(|found| found.restricted(Effect::Hide, reason)))
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;

    fn hidden(machine: &mut Machine, rule: &str) -> Vec<String> {
        machine.flags.hide = vec![rule.into()];
        machine.restrictions(&machine.stage(super::guard).unwrap().restrictions)
    }

    #[test]
    fn a_large_folder_that_matches_whole_takes_one_restriction() {
        let mut machine = Machine::new();
        (0..200).for_each(|number| machine.write(&format!("big/{number}.log"), ""));
        ["small/a.log", "small/b", "target.txt"].iter().for_each(|path| machine.write(path, ""));
        machine.link("big/link.log", "../target.txt");
        assert_eq!(hidden(&mut machine, "big/**"), ["hide big", "hide target.txt"]);
        assert_eq!(hidden(&mut machine, "small/*"), ["hide small/a.log", "hide small/b"]);

        machine.write("big/other", "");
        assert_eq!(hidden(&mut machine, "**/*.log").len(), 202);
    }

    #[test]
    fn the_workspace_cannot_be_hidden() {
        let mut machine = Machine::new();
        machine.flags.hide = vec!["~".into()];
        assert!(machine.stage(super::guard).unwrap_err().to_string().contains("workspace is in"));
    }
}
