//! `locked`, for the files: the finished view may give nothing that the profile alone would not,
//! whichever flag or variable made the grant.

use std::path::{Path, PathBuf};

use policy::{Home, Origin, PathRule, Policy};

use crate::error::Error;
use crate::guard::glob;
use crate::host::{Snapshot, disk, resolve, workspace};
use crate::model::{Access, Grant, Reason, RunOutside, View};
use crate::show::home;

/// The policy without the flags that name paths to show.
pub(crate) fn profile_alone(host: &Snapshot<'_>) -> Result<Policy, Error> {
    let mut policy = host.policy.clone();
    for rules in [&mut policy.read, &mut policy.write, &mut policy.sockets] {
        rules.retain(|rule| rule.origin == Origin::Profile);
        // They start at the workspace in use, whichever the comparison is made with.
        for PathRule { path, origin, .. } in rules {
            *path = host.absolute(path, *origin)?;
        }
    }
    if let Home::Folder(path) = &mut policy.home {
        *path = host.absolute(path, policy.home_origin)?;
        if policy.home_origin == Origin::Flag
            && !policy.workspaces.is_empty()
            && !may_be_home(host, path)?
        {
            let what = format!(
                "--home {}, which is not an empty folder or earlier home within `workspaces` and apart from the workspace",
                path.display()
            );
            return Err(host.policy.refuse_locked(&what).into());
        }
    }
    if policy.workspace.is_some() {
        policy.workspace = Some(project_around(host)?);
    }
    Ok(policy)
}

/// No guard works in a home, so it must hold no project and be no part of one.
fn may_be_home(host: &Snapshot<'_>, path: &Path) -> Result<bool, Error> {
    let (named, workspace) = (resolve::locate(path)?.0, &host.workspace.real);
    let Some(listed) = listed_around(host, &named)? else { return Ok(false) };
    let was_home = home::marker(host, &named).map(|marker| disk::exists(&marker)).transpose()?;
    Ok(narrow(host, listed, &named)? == named
        && !named.starts_with(workspace)
        && !workspace.starts_with(&named)
        && (was_home == Some(true) || disk::list(&named)?.is_some_and(|names| names.is_empty())))
}

/// The outermost folder at or above the real path `named` that `workspaces` lists.
fn listed_around(host: &Snapshot<'_>, named: &Path) -> Result<Option<PathBuf>, Error> {
    let mut listed = Vec::new();
    for pattern in &host.policy.workspaces {
        let refuse = |why: &str| Error::path("use the `workspaces` glob", pattern, why);
        if pattern.is_relative() && !pattern.starts_with("~") {
            return Err(refuse("it must start with / or ~/"));
        }
        let (start, rest) = host.split(pattern, Origin::Flag)?;
        let (plain, wild) = glob::split(rest);
        let (real, nearest) = resolve::locate(&start.join(plain))?;
        nearest.map_or(Ok(()), |found| host.untrusted.refuse_planted_link(&found))?;
        let glob = glob::parse(&wild).map_err(|why| refuse(&why))?.compile_matcher();
        // `*` also matches nothing, which is the folder that holds the listed ones.
        let is_listed = |rest: &Path| {
            rest.as_os_str().is_empty() == wild.as_os_str().is_empty() && glob.is_match(rest)
        };
        listed.extend(named.ancestors().filter(|up| up.strip_prefix(&real).is_ok_and(is_listed)));
    }
    Ok(listed.into_iter().min().map(Into::into))
}

/// `--workspace` may narrow the default one, or one that `workspaces` lists. But it must not start below a guard, as `.git/hooks`
/// would, so it is compared with the project that it is a part of. A profile's `hide` could match
/// anywhere, so with one that is all of the default workspace.
fn project_around(host: &Snapshot<'_>) -> Result<PathBuf, Error> {
    let (named, refusal) = (&host.workspace.real, || host.policy.refuse_locked("--workspace"));
    let folder = match listed_around(host, named)? {
        Some(listed) => listed,
        // With a list, the caller's directory does not add to it.
        None if !host.policy.workspaces.is_empty() => {
            let what = format!("--workspace {}, which `workspaces` does not list", named.display());
            return Err(host.policy.refuse_locked(&what).into());
        }
        None => workspace::default(host.caller, host.real_home()).map_err(|_| refusal())?,
    };
    if named.starts_with(&folder) { narrow(host, folder, named) } else { Err(refusal().into()) }
}

/// Goes from `folder` down to `named`, and stops where a guard may begin.
fn narrow(host: &Snapshot<'_>, mut folder: PathBuf, named: &Path) -> Result<PathBuf, Error> {
    let run_outside = RunOutside::new(&host.policy.run_outside);
    let hides = host.policy.hide.iter().any(|rule| rule.origin == Origin::Profile);
    for name in named.iter().skip(folder.iter().count()) {
        if hides
            || name == ".git"
            || run_outside.has(name.as_encoded_bytes())
            || disk::exists(&folder.join(".git"))?
        {
            break;
        }
        folder.push(name);
    }
    Ok(folder)
}

/// Refuses the first path at which `finished` gives more than `allowed`. `granted` is the view
/// before it was restricted and tidied, which still tells where each grant came from.
pub(crate) fn check(
    policy: &Policy,
    granted: &View,
    finished: &View,
    allowed: &View,
) -> Result<(), Error> {
    let mut paths = finished.grants().chain(allowed.grants()).map(|grant| &grant.path);
    match paths.find(|path| is_wider(finished.covering(path), allowed, path)) {
        Some(path) => Err(policy.refuse_locked(&cause(granted.covering(path), path)).into()),
        None => Ok(()),
    }
}

fn is_wider(grant: &Grant, allowed: &View, path: &Path) -> bool {
    let limit = &allowed.covering(path).access;
    match &grant.access {
        _ if grant.underlay().is_some() => grant != allowed.covering(path),
        access if access == limit => false,
        Access::Read => !limit.is_host(),
        Access::Write | Access::Socket | Access::Device | Access::List => true,
        // A variable may move the copy of a settings file to another place.
        Access::Copy(text) => {
            !text.is_empty()
                && grant.reason != Reason::Home
                && !limit.is_host()
                && allowed.grants().all(|own| own.access != grant.access)
        }
        Access::Empty
        | Access::Scratch
        | Access::Home
        | Access::Processes
        | Access::Terminals
        | Access::Hidden
        | Access::Link(_) => false,
    }
}

fn cause(grant: &Grant, path: &Path) -> String {
    match (grant.reason, &grant.access) {
        (Reason::Flag, Access::Read) => format!("--read {}", grant.path.display()),
        (Reason::Flag, Access::Socket) => format!("--socket {}", grant.path.display()),
        (Reason::Flag, _) => format!("--write {}", grant.path.display()),
        (Reason::Workspace | Reason::Repository, _) => {
            format!("--workspace {}", grant.path.display())
        }
        _ => format!("a flag or --env that would show {}", path.display()),
    }
}

#[cfg(test)]
mod tests {
    use policy::Flags;

    use crate::testing::Machine;

    /// What is refused, if anything.
    fn refusal(set: impl FnOnce(&Machine, &mut Flags)) -> Option<String> {
        let mut machine = Machine::new();
        machine.config = "[profiles.default]\nlocked = true".into();
        for path in [".env", "sub/.env", ".git/hooks/a", ".git/config", "~/private/key"] {
            machine.write(path, format!("KEY=hunter2\nSIZE={}\n", path.len()));
        }
        let mut flags = Flags::default();
        set(&machine, &mut flags);
        machine.flags = flags;
        let message = machine.plan().err()?.to_string();
        let cause =
            message.strip_prefix("cannot use ").and_then(|rest| rest.split_once(": profile"));
        Some(cause.expect(&message).0.replace(machine.path("~").to_str().unwrap(), "~"))
    }

    #[test]
    fn a_path_may_narrow_and_never_widen() {
        for (flag, path, is_refused) in [
            ("--read", "sub", false),
            ("--write", "sub", false),
            ("--workspace", "sub", false),
            ("--read", ".env", true),
            ("--read", "~/private", true),
            ("--write", ".git/hooks", true),
            ("--workspace", ".git", true),
            ("--workspace", "~/private", true),
        ] {
            let refusal = refusal(|_, flags| match flag {
                "--read" => flags.read.push(path.into()),
                "--write" => flags.write.push(path.into()),
                _ => flags.workspace = Some(path.into()),
            });
            let named = refusal.as_ref().and_then(|cause| cause.split(' ').next());
            assert_eq!(named, is_refused.then_some(flag), "{flag} {path}");
        }
    }

    #[test]
    fn a_variable_is_judged_by_the_grant_that_it_makes() {
        let with = |name: &str, path: &str| {
            refusal(|machine, flags| {
                flags.env.push(format!("{name}={}", machine.path(path).display()).into())
            })
        };
        assert_eq!(with("ANDROID_HOME", "sub"), None);
        assert_eq!(with("APP_DATA", "~/private"), None);
        assert!(with("ANDROID_HOME", "~/private").unwrap().ends_with("would show ~/private"));
        for name in ["SSL_CERT_FILE", "PIP_CONFIG_FILE"] {
            assert!(with(name, "~/private/key").unwrap().ends_with("~/private/key"), "{name}");
        }
    }
}
