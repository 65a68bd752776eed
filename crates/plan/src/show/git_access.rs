//! Lets git use a brokered token with no set-up.

use super::overlay::Shown;
use crate::host::Snapshot;

/// For each host of a declared key, a credential helper that gives its placeholder. git asks a helper
/// only when that host wants a login.
pub(crate) fn overrides(host: &Snapshot<'_>) -> Shown {
    let mut keys: Vec<_> = host.selection.terms().filter(|own| own.is_declared).collect();
    keys.retain(|own| own.permissions.as_ref().is_none_or(|rules| rules.has_git()));
    // The first helper's answer counts.
    keys.sort_by_key(|own| own.permissions.is_none());
    let mut shown = Shown::default();
    for key in keys {
        // The forges take a token with any name, and GitHub wants this one for an app's.
        let answer = format!("username=x-access-token\\npassword={}\\n", key.plain_placeholder());
        for (name, port) in key.hosts.iter().filter_map(|own| own.exact_name()) {
            let port =
                port.filter(|own| *own != 443).map(|own| format!(":{own}")).unwrap_or_default();
            let url = format!("https://{name}{port}");
            shown.git_overrides.push(format!("credential.{url}.helper=!printf '{answer}' #"));
            // Over HTTP/2, git with libcurl 7.84 to 8.4 sometimes hangs at the end of a large push.
            shown.git_overrides.push(format!("http.{url}.version=HTTP/1.1"));
            // With no agent, a remote that is reached by ssh would only fail.
            if key.permissions.is_some() && !host.policy.ssh_agent {
                let by_ssh = [format!("git@{name}:"), format!("ssh://git@{name}/")];
                shown.git_overrides.extend(by_ssh.map(|own| format!("url.{url}/.insteadOf={own}")));
            }
        }
    }
    shown
}
