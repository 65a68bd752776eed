//! The paths that the user named: the workspace, `read`, `write` and `sockets`.

use std::os::unix::fs::FileTypeExt;

use policy::{Origin, WorkspaceAccess};

use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::{Found, Snapshot, resolve};
use crate::model::{Access, Reason, View};

const MAX_PATHS: usize = 10_000;

pub(crate) fn grants(host: &Snapshot<'_>, view: &View) -> Result<Shown, Error> {
    let policy = host.policy;
    let lists = [
        (&policy.write, Access::Write),
        (&policy.read, Access::Read),
        (&policy.sockets, Access::Socket),
    ];
    if lists.iter().map(|(rules, _)| rules.len()).sum::<usize>() + policy.hide.len() > MAX_PATHS {
        let problem = format!("more than {MAX_PATHS} paths are named; name their folders instead");
        return Err(Error::Host(problem));
    }
    let mut out = Overlay::new(host, view);
    let access = match policy.workspace_access {
        WorkspaceAccess::Write => Access::Write,
        WorkspaceAccess::Read => Access::Read,
    };
    grant(&mut out, &host.workspace, access.clone(), Reason::Workspace)?;
    for (rules, access) in lists {
        for rule in rules {
            let path = host.absolute(&rule.path, rule.origin)?;
            let why = "it does not exist, or is closed to you; create it, or drop the grant";
            let found = match resolve::find(&path)? {
                None if policy.optional.contains(&rule.path) => continue,
                found => found.ok_or_else(|| Error::path("grant", &path, why))?,
            };
            host.untrusted.refuse_planted_link(&found)?;
            // A late or saved grant only adds. For a file, a `read` lifts its guard.
            let adds_nothing = policy.guarded_reads.contains(&rule.path)
                && out.covering(&found.real).access == Access::Write
                && (found.meta.is_dir() || out.get(&found.real).is_some());
            let is_outranked =
                rule.origin == Origin::Profile && policy.saved_writes.contains(&found.real);
            if access == Access::Read && (adds_nothing || is_outranked) {
                continue;
            }
            let is_saved = rule.origin == Origin::Profile
                && match access {
                    Access::Read => policy.guarded_reads.contains(&rule.path),
                    _ => policy.saved_writes.contains(&rule.path),
                };
            let reason = if is_saved { Reason::Saved } else { rule.origin.into() };
            grant(&mut out, &found, access.clone(), reason)?;
            // New terminals come from there, unless it is only a link into that folder.
            if (&access, found.real.to_str(), host.layers.namespaces)
                == (&Access::Write, Some("/dev/pts"), false)
            {
                let source =
                    resolve::find("/dev/ptmx".as_ref())?.filter(|own| own.links.is_empty());
                source.iter().try_for_each(|own| grant(&mut out, own, Access::Write, reason))?;
            }
        }
    }
    // The user's own flags for these come first. The host's /tmp has sockets and other people's files.
    for found in host.added.iter().chain(&host.not_added) {
        let is_own = matches!(out.get(&found.real).map(|own| &own.access), Some(Access::Scratch));
        if out.get(&found.real).is_none() && host.added.iter().any(|own| own.real == found.real) {
            grant(&mut out, found, access.clone(), Reason::Flag)?;
        } else if !is_own && !out.shows(&found.real) {
            let path = found.real.display();
            out.shown
                .notices
                .push(format!("left out {path}, which the command names; --write {path} opens it"));
        }
    }
    Ok(out.finish())
}

/// Grants `found` as asked, or says why that cannot be.
pub(super) fn grant(
    out: &mut Overlay<'_>,
    found: &Found,
    access: Access,
    reason: Reason,
) -> Result<(), Error> {
    let (path, kind, layers) = (&found.real, found.meta.file_type(), out.host.layers);
    let refuse = |why: &str| Err(Error::path("grant", path, why));
    let device = kind.is_char_device() || kind.is_block_device();
    let access = match access {
        Access::Socket if !kind.is_socket() => {
            return refuse("it is no socket; use --read or --write");
        }
        Access::Socket if layers.refuse_unix_sockets => {
            return refuse(
                "without namespaces, this Landlock cannot open one socket alone; `--waive sockets` opens them all",
            );
        }
        Access::Read | Access::Write if kind.is_socket() => {
            return refuse("it is a socket; use --socket");
        }
        _ if path.ancestors().take(2).any(|step| step == "/run/user") => {
            return refuse("it holds the session's sockets; name one with --socket");
        }
        _ if path.starts_with("/proc") => {
            return refuse("the sandbox has a /proc already; drop the grant");
        }
        Access::Read if device && layers.landlock == 0 => {
            return refuse("without Landlock a device cannot be made read-only; use --write");
        }
        Access::Write if device => Access::Device,
        access => access,
    };
    // At the same path, `read` wins over `write`, and both over a built-in grant.
    match out.get(path).map(|earlier| earlier.reason).filter(|reason| reason.is_explicit()) {
        Some(earlier) if access == Access::Read => out.set(path, access, earlier),
        Some(_) => {}
        None => out.set(path, access, reason),
    }
    out.add_links(found);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;

    #[test]
    fn read_wins_at_one_path_and_a_planted_link_is_refused() {
        let mut machine = Machine::new();
        machine.write("~/data/file", "");
        machine.link("~/alias", "data");
        machine.flags.write = vec!["~/data".into()];
        machine.flags.read = vec!["~/alias".into()];
        let shown = machine.stage(super::grants).unwrap();
        assert_eq!(machine.grants(&shown), ["link ~/alias", "read ~/data"]);

        machine.link("planted", "../data");
        machine.flags.read = vec!["planted".into()];
        let refusal = machine.stage(super::grants).unwrap_err().to_string();
        assert!(refusal.contains("could have planted"), "{refusal}");
    }
}
