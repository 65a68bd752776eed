//! A later `--config` may narrow a profile that an earlier file has locked, and never widen it.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};

use super::is_wider_net;
use crate::config::File;
use crate::profile::{CredentialFiles, EnvTable, NetTable, Profile, Secrets};
use crate::{Config, Error, Home, Policy, WorkspaceAccess};

/// For the profile `name`. `chosen_by` is the program that chose it, if no flag did. Returns the
/// names that the locked `secrets` had: one that a later file leaves out is still a secret.
pub(crate) fn check_later_files(
    config: &Config,
    name: &str,
    chosen_by: Option<&OsStr>,
) -> Result<BTreeSet<OsString>, Error> {
    let mut secrets = BTreeSet::new();
    for (file, before) in config.files_below_locks() {
        let chain = config.ancestry(name)?;
        let usual = chosen_by.map(|program| before.profile_for(program)).transpose()?;
        let earlier = usual.iter().chain(&chain).filter(|name| before.has(name));
        // Files that hold a lock must make sense without the later ones, or those could lift it.
        let locked = earlier
            .map(|name| Policy::of_profile(&before, name))
            .find(|own| own.as_ref().map_or(before.has_locks(), |own| own.locked));
        let Some(locked) = locked.transpose()? else { continue };
        secrets.extend(locked.env.secrets.iter().cloned());
        if let Some(key) = first_widening(file, &chain, &before, &locked) {
            return Err(Error::LockedEarlier {
                file: file.path.clone(),
                key,
                profile: locked.profile,
            });
        }
    }
    Ok(secrets)
}

/// `chain` is the profile in use, and those that it extends.
fn first_widening(file: &File, chain: &[&str], before: &Config, locked: &Policy) -> Option<String> {
    if !chain.contains(&&*locked.profile) {
        return Some("commands".into());
    }
    if locked.checkpoint == Some(true) && file.tables.checkpoints != Default::default() {
        return Some("checkpoints".into());
    }
    let is_settled =
        |name: &OsStr| locked.env.may_select(name) || locked.env.declared.contains_key(name);
    let mut declared = file.tables.secrets.keys().map(|name| name.get_ref());
    if let Some(name) = declared.find(|name| is_settled(name.as_ref())) {
        return Some(format!("secrets.{name}"));
    }
    chain.iter().find_map(|name| {
        let table = file.tables.profiles.get(*name)?;
        let moves = table.extends.is_some() && before.has(name);
        let key = if moves { "extends".into() } else { widening_key(table, locked)? };
        Some(format!("profiles.{name}.{key}"))
    })
}

pub(crate) fn widening_key(table: &Profile, locked: &Policy) -> Option<String> {
    // No `..`: a new key does not compile until it is judged.
    #[rustfmt::skip]
    let Profile {
        // These can only narrow it, or change nothing that it allows.
        about: _, named: _, locked: _, hide: _, run_outside: _, require: _, project_settings: _,
        notify: _,
        // These are judged by the caller.
        extends: _, commands: _,
        args, import, ssh_agent, gpu, scan_limit, workspaces, workspace, read, write, sockets, share,
        reveal, credential_files, home, login, user, secrets, mask, limits, waive,
        import_keys, import_from, folder_flags, toolchains, caches, history, browser, clipboard, briefing,
        checkpoint, sign,
        env: EnvTable { inherit, pass, set, unset: _, withhold: _ },
        net: NetTable { mode, allow, host_ports, publish, keys, broker, deny: _ },
    } = table;
    if let Some(limit) = limits.first_above(&locked.limits) {
        return Some(format!("limits.{limit}").replace('-', "_"));
    }
    let more_secrets = |secrets: &Secrets| match secrets {
        Secrets::All => !locked.env.selects_all(),
        Secrets::Offered => !locked.env.selects_all() && !locked.env.selects_offered(),
        Secrets::Named(names) => names.iter().any(|name| !locked.env.selects(name.as_ref())),
    };
    let writes = *workspace == Some(WorkspaceAccess::Write);
    let shows_credentials = *credential_files == Some(CredentialFiles::Show);
    let widening = [
        ("args", !args.is_empty()),
        ("import", !import.is_empty()),
        ("import_keys", !import_keys.is_empty()),
        ("import_from", !import_from.is_empty()),
        ("folder_flags", !folder_flags.is_empty()),
        ("toolchains", !toolchains.is_empty()),
        ("caches", *caches == Some(true) && !locked.caches),
        ("history", *history == Some(true) && !locked.history),
        ("browser", *browser == Some(true) && !locked.browser),
        ("clipboard", *clipboard == Some(true) && !locked.clipboard),
        ("checkpoint", *checkpoint == Some(false) && locked.checkpoint == Some(true)),
        ("briefing", briefing.is_some()),
        ("ssh_agent", *ssh_agent == Some(true) && !locked.ssh_agent),
        ("sign", *sign == Some(true) && !locked.sign),
        ("gpu", *gpu == Some(true) && !locked.gpu),
        ("scan_limit", scan_limit.is_some_and(|limit| limit < locked.scan_limit)),
        ("workspaces", !workspaces.is_empty()),
        ("workspace", writes && locked.workspace_access == WorkspaceAccess::Read),
        ("read", !read.is_empty()),
        ("write", !write.is_empty()),
        ("sockets", !sockets.is_empty()),
        ("share", share.iter().any(|folder| !locked.share.contains(folder))),
        ("reveal", !reveal.is_empty()),
        ("credential_files", shows_credentials && locked.hide_credential_files),
        (
            "home",
            home.as_ref().is_some_and(|home| ![&Home::Temporary, &locked.home].contains(&home)),
        ),
        ("login", !login.is_empty()),
        ("user", user.is_some() && locked.user.is_some() && *user != locked.user),
        ("secrets", secrets.as_ref().is_some_and(more_secrets)),
        ("mask", *mask == Some(false) && locked.mask),
        ("waive", waive.iter().any(|protection| !locked.waive.contains(protection))),
        ("env.inherit", inherit.is_some_and(|inherit| inherit > locked.env.inherit)),
        ("env.pass", !pass.is_empty()),
        ("env.set", !set.is_empty()),
        ("net.mode", mode.is_some_and(|mode| is_wider_net(mode, locked.net.mode))),
        ("net.allow", !allow.is_empty()),
        ("net.host_ports", !host_ports.is_empty()),
        ("net.publish", !publish.is_empty()),
        ("net.keys", !keys.is_empty()),
        ("net.broker", *broker == Some(false) && locked.env.broker),
    ];
    widening.into_iter().find(|(_, widens)| *widens).map(|(key, _)| key.into())
}
