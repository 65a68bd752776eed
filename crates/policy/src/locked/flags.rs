//! Flags may narrow a locked profile, and never widen it.

use super::is_wider_net;
use crate::{Class, Error, Flags, Home, Origin, Policy, Selection};

/// Refuses the first flag that would widen a setting of `profile`.
pub(crate) fn check_settings(profile: &Policy, flags: &Flags) -> Result<(), Error> {
    // No `..`: a new flag does not compile until it is judged.
    let Flags {
        // These choose the profile, or can only narrow it.
        profile: _,
        later_configs: _,
        config: _,
        hide: _,
        mask: _,
        checkpoint: _,
        require: _,
        deny_host: _,
        // These are judged by what comes of them: in `check_variables`, and in the plan.
        env: _,
        repeated_env: _,
        unset: _,
        secret: _,
        secrets_fd: _,
        workspace: _,
        read: _,
        write: _,
        socket: _,
        // The rest is judged here.
        reveal,
        ssh_agent,
        sign,
        gpu,
        caches,
        history,
        clipboard,
        no_checkpoint,
        home,
        user,
        inherit,
        share,
        net,
        allow_host,
        host_port,
        publish,
        keep_fd,
        waive,
        without,
        landlock_abi,
        limits,
    } = flags;
    if let Some(limit) = limits.first_above(&profile.limits) {
        return Err(profile.refuse_locked(&format!("a higher --{limit}")));
    }
    let is_wider_home = |home: Home| match home {
        Home::Temporary => false,
        // The plan holds it to `workspaces`.
        Home::Folder(_) if !profile.workspaces.is_empty() => false,
        home => home != profile.home,
    };
    let widening = [
        ("--reveal", reveal.iter().any(|key| !profile.reveal.contains(key))),
        ("--ssh-agent", *ssh_agent && !profile.ssh_agent),
        ("--sign", *sign && !profile.sign),
        ("--gpu", *gpu && !profile.gpu),
        ("--caches", *caches && !profile.caches),
        ("--history", *history && !profile.history),
        ("--clipboard", *clipboard && !profile.clipboard),
        ("--no-checkpoint", *no_checkpoint && profile.checkpoint == Some(true)),
        ("--home", home.clone().map(Home::from).is_some_and(is_wider_home)),
        ("--user", user.is_some() && profile.user.is_some() && *user != profile.user),
        ("--inherit", inherit.is_some_and(|inherit| inherit > profile.env.inherit)),
        ("--share", share.iter().any(|folder| !profile.share.contains(folder))),
        ("--net", net.is_some_and(|net| is_wider_net(net, profile.net.mode))),
        ("--allow-host", !allow_host.is_empty()),
        ("--host-port", !host_port.is_empty()),
        ("--publish", !publish.is_empty()),
        ("--keep-fd", !keep_fd.is_empty()),
        ("--waive", waive.iter().any(|protection| !profile.waive.contains(protection))),
        ("--without", !without.is_empty()),
        ("--landlock-abi", landlock_abi.is_some()),
    ];
    let first = widening.into_iter().find(|(_, widens)| *widens);
    first.map_or(Ok(()), |(flag, _)| Err(profile.refuse_locked(flag)))
}

/// Refuses a secret, a handle or a provider's host that the profile alone would not give.
pub(crate) fn check_variables(policy: &Policy, selection: &Selection) -> Result<(), Error> {
    let Some(profile_alone) = selection.without_flags() else { return Ok(()) };
    let refuse = |name: &str| Err(policy.refuse_locked(&format!("--env {name}")));
    let rules = selection.rules();
    // One that is neither offered nor declared is refused as not set.
    let is_absent = |name| rules.selects_offered() && !selection.offers(name);
    if rules.asked_secrets.iter().any(|name| !rules.selects(name) && !is_absent(name)) {
        return Err(policy.refuse_locked("--secret"));
    }
    for name in rules.asked.iter().filter(|name| !rules.unset.has(name)) {
        let is_allowed = match selection.verdict(name).class {
            Class::Secret => rules.selects(name),
            Class::Handle => {
                rules.pass.exact.contains(name)
                    || matches!(rules.set.get(name), Some((_, Origin::Profile)))
            }
            // A `never` variable is refused under every profile, with a message of its own.
            Class::Ordinary | Class::Never => true,
        };
        if !is_allowed {
            return refuse(&name.to_string_lossy());
        }
    }
    let mut urls = selection.base_urls();
    let added = urls.find(|url| !profile_alone.base_urls().any(|own| own == *url));
    added.map_or(Ok(()), |url| refuse(url.variable))
}
