//! Signing works if its key is in reach. If not, every commit would fail, so it is switched off.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use git::config::Entry;
use git::signing::{self, Signing};
use policy::Format;

use super::import::import;
use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, INNER_SOCKET, Signer, View};

const PLAIN_SIGNER: &str = "gpg.ssh.program=ssh-keygen";

/// The folder in the state folder that says that the user has been told.
const TOLD: &str = "told/v1/unsigned";

pub(crate) fn grants(host: &Snapshot<'_>, view: &View) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    if host.policy.sign && !host.policy.ssh_agent {
        return Ok(out.finish());
    }
    let entries = host.git_entries()?;
    let entries: Vec<_> = entries.iter().collect();
    let Some(signing) = signing::of(&entries) else { return Ok(out.finish()) };

    let (is_in_reach, fix) = match signing.is_ssh {
        true => (
            reach_ssh_key(&mut out, &signing)?,
            "--sign lends it for signing, and --ssh-agent for logins too",
        ),
        false => (has_gnupg(host, view)?, "sign them outside with `git rebase -f --gpg-sign`"),
    };
    if !is_in_reach {
        out.shown.git_overrides.extend(signing::off());
        let marker = host.usable_state().map(|state| state.join(TOLD));
        if !marker.as_deref().map_or(Ok(false), disk::exists)? {
            let notice =
                "commits and tags made inside are not signed, since your key is out of reach";
            out.shown.notices.push(format!("{notice}; {fix}"));
            out.shown.markers.extend(marker);
        }
    }
    Ok(out.finish())
}

fn reach_ssh_key(out: &mut Overlay<'_>, signing: &Signing<'_>) -> Result<bool, Error> {
    let host = out.host;
    let key =
        signing.key.and_then(|key| key.path(&host.workspace.real, host.caller.home.as_deref()));
    let private =
        key.map(
            |key| {
                if key.extension() == Some("pub".as_ref()) { key.with_extension("") } else { key }
            },
        );
    let is_shown = |path: Option<&Path>| -> Result<bool, Error> {
        Ok(path
            .map(resolve::find)
            .transpose()?
            .flatten()
            .is_some_and(|found| out.shows(&found.real)))
    };
    let has_agent =
        host.policy.ssh_agent || is_shown(host.selection.plain("SSH_AUTH_SOCK").map(Path::new))?;
    if !has_agent && !is_shown(private.as_deref())? {
        return Ok(false);
    }
    // The repository's own config may name it, so only a file that is a public key comes in.
    if let Some(public) = private.map(|private| private.with_added_extension("pub"))
        && let Some(found) = resolve::find(&public)?
        && let Some(text) = disk::read_settings(&found.real)?
        && ["ssh-", "ecdsa-", "sk-ssh-", "sk-ecdsa-"]
            .iter()
            .any(|kind| text.starts_with(kind.as_bytes()))
    {
        import(out, &public, Some(Format::Prose))?;
    }
    // A password manager's signer talks to its own daemon, and its agent has the same key.
    if signing.has_own_program && has_agent {
        out.shown.git_overrides.push(PLAIN_SIGNER.into());
    }
    Ok(true)
}

fn has_gnupg(host: &Snapshot<'_>, view: &View) -> Result<bool, Error> {
    let usual = host.caller.home.as_ref().map(|home| home.join(".gnupg"));
    let folder = host.selection.plain("GNUPGHOME").map(PathBuf::from).or(usual);
    let keys = folder.map(|folder| resolve::find(&folder.join("private-keys-v1.d"))).transpose()?;
    Ok(keys.flatten().is_some_and(|keys| view.shows(&keys.real))
        || view
            .grants()
            .any(|grant| grant.access == Access::Socket && grant.path.ends_with("S.gpg-agent")))
}

/// `--sign`: the supervisor plays an ssh agent that has one key, and signs only for git. The key is the
/// one in the user's own config, since a sandbox may have written the repository's.
pub(crate) fn by_supervisor(
    host: &Snapshot<'_>,
    view: &View,
) -> Result<(Shown, Option<Signer>), Error> {
    let mut out = Overlay::new(host, view);
    if !host.policy.sign || host.policy.ssh_agent {
        return Ok((out.finish(), None));
    }
    let refusal = |why: &str| Error::Host(format!("cannot use --sign: {why}"));
    if !host.has_inner_socket() || view.covering(INNER_SOCKET.as_ref()).access != Access::Empty {
        return Err(refusal(
            "it needs namespaces and a /run of the sandbox's own, and does not go with --exec",
        ));
    }
    let agent = host.caller.path_variable("SSH_AUTH_SOCK").filter(|own| own.exists());
    let agent = agent.ok_or_else(|| {
        refusal("SSH_AUTH_SOCK names no socket; start ssh-agent, or drop the flag")
    })?;
    let last =
        |section, name| host.own_git_entries().filter(|own| own.key.is(section, name)).last();
    let named = last("user", "signingkey")
        .filter(|_| last("gpg", "format").is_some_and(|own| own.value == b"ssh"));
    let named = named.ok_or_else(|| {
        refusal("it needs `gpg.format = ssh` and `user.signingKey` in your own git config; set them with `git config --global`")
    })?;
    let (line, key) = public_key(host, named)?.ok_or_else(|| {
        refusal("`user.signingKey` names no public key, or one that a sandbox could have written; set it to ~/.ssh/NAME.pub")
    })?;
    if host
        .git_entries()?
        .iter()
        .rfind(|own| own.key.is("user", "signingkey"))
        .is_some_and(|own| own.value != named.value)
    {
        out.shown.notices.push(
            "--sign signs with the key in your own git config, and not with this repository's"
                .into(),
        );
    }
    out.shown.git_overrides.extend([
        "gpg.format=ssh".into(),
        PLAIN_SIGNER.into(),
        format!("user.signingkey=key::{line}"),
    ]);
    out.set_variable("SSH_AUTH_SOCK", INNER_SOCKET);
    Ok((out.finish(), Some(Signer { agent, key })))
}

/// As a line of text, and as the agent knows it. `named` may be the key, its file, or its private half's.
fn public_key(host: &Snapshot<'_>, named: &Entry) -> Result<Option<(String, Vec<u8>)>, Error> {
    let parse = |text: &[u8]| {
        let mut words = str::from_utf8(text).ok()?.trim_start_matches("key::").split_whitespace();
        let (kind, encoded) = words.next().zip(words.next())?;
        let key = STANDARD
            .decode(encoded)
            .ok()
            .filter(|own| own.get(4..4 + kind.len()) == Some(kind.as_bytes()))?;
        Some((format!("{kind} {encoded}"), key))
    };
    if let Some(key) = parse(&named.value) {
        return Ok(Some(key));
    }
    let Some(path) = named.path(&host.workspace.real, host.caller.home.as_deref()) else {
        return Ok(None);
    };
    for file in [path.with_added_extension("pub"), path] {
        let found = resolve::find(&file)?.filter(|own| !host.untrusted.has_tainted(own));
        let text = found.map(|own| disk::read_settings(&own.real)).transpose()?.flatten();
        if let Some(key) = text.as_deref().and_then(parse) {
            return Ok(Some(key));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;

    #[test]
    fn it_is_off_and_said_once_unless_the_key_is_in_view() {
        let machine = Machine::new();
        machine.write(
            "~/.gitconfig",
            "[commit]\ngpgSign\n[gpg]\nformat = ssh\n[user]\nsigningKey = key\n",
        );
        let counts = || {
            let shown = machine.stage(super::grants).unwrap();
            shown.markers.iter().for_each(|marker| std::fs::create_dir_all(marker).unwrap());
            (shown.git_overrides.len().min(1), shown.notices.len())
        };
        assert_eq!([counts(), counts()], [(1, 1), (1, 0)]);
        machine.write("key", "");
        assert_eq!(counts(), (0, 0));
    }
}
