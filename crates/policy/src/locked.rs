//! What a locked profile refuses.

use crate::{Flags, Home, NetMode, Policy};

/// The first flag that would widen `policy`. `--env` is judged where variables are classed, and
/// `--workspace` and `--exec` where the launch is planned.
pub(crate) fn widening_flag(policy: &Policy, flags: &Flags) -> Option<&'static str> {
    // No `..`: a new flag does not compile until it is judged here.
    let Flags {
        profile: _,
        config: _,
        workspace: _,
        hide: _,
        env: _,
        unset: _,
        mask: _,
        require: _,
        read,
        write,
        socket,
        ssh_agent,
        gpu,
        home,
        user,
        inherit,
        secret,
        net,
        allow_host,
        deny_host: _,
        host_port,
        publish,
        keep_fd,
        waive,
        without,
        landlock_abi,
    } = flags;
    let home = home.clone().map(Home::from);
    [
        ("--read", !read.is_empty()),
        ("--write", !write.is_empty()),
        ("--socket", !socket.is_empty()),
        ("--ssh-agent", *ssh_agent && !policy.ssh_agent),
        ("--gpu", *gpu && !policy.gpu),
        ("--home", home.is_some_and(|home| home != Home::Temporary && home != policy.home)),
        ("--user", user.is_some() && policy.user.is_some() && *user != policy.user),
        ("--inherit", inherit.is_some_and(|inherit| inherit > policy.env.inherit)),
        ("--secret", secret.iter().any(|name| !policy.env.selects(name))),
        (
            "--net",
            net.is_some_and(|net| {
                net != NetMode::None && net != policy.net.mode && policy.net.mode != NetMode::Host
            }),
        ),
        ("--allow-host", !allow_host.is_empty()),
        ("--host-port", !host_port.is_empty()),
        ("--publish", !publish.is_empty()),
        ("--keep-fd", !keep_fd.is_empty()),
        ("--waive", waive.iter().any(|protection| !policy.waive.contains(protection))),
        ("--without", !without.is_empty()),
        ("--landlock-abi", landlock_abi.is_some()),
    ]
    .into_iter()
    .find_map(|(flag, widens)| widens.then_some(flag))
}
