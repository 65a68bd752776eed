//! Signing works if its key is in reach. If not, every commit would fail, so it is switched off.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use git::signing::{self, Signing};
use policy::Format;

use super::import::import;
use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::{Snapshot, disk, repository, resolve};
use crate::model::{Access, View};

/// It wins over every file, and changes none.
const OVERRIDES: &str = "GIT_CONFIG_PARAMETERS";

/// The folder in the state folder that says that the user has been told.
const TOLD: &str = "told/v1/unsigned";

pub(crate) fn grants(host: &Snapshot<'_>, view: &View) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    let local =
        host.repository.as_ref().map(|own| repository::read_config(&own.common().join("config")));
    let local = local.transpose()?.unwrap_or_default();
    let settings = host.git_settings.entries.iter().filter(|(_, applies)| *applies);
    let entries: Vec<_> = settings.map(|(entry, _)| entry).chain(&local.entries).collect();
    let Some(signing) = signing::of(&entries) else { return Ok(out.finish()) };

    let (is_in_reach, fix) = match signing.is_ssh {
        true => (reach_ssh_key(&mut out, &signing)?, "--ssh-agent lends it"),
        false => (has_gnupg(host, view)?, "sign them outside with `git rebase -f --gpg-sign`"),
    };
    if !is_in_reach {
        set_overrides(&mut out, &signing::off());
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
        set_overrides(out, "'gpg.ssh.program=ssh-keygen'");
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

/// The caller's own come after ours, and so win.
fn set_overrides(out: &mut Overlay<'_>, ours: &str) {
    let mut value = OsString::from(ours);
    if let Some(callers) = out.host.selection.plain(OVERRIDES) {
        value.extend([" ".as_ref(), callers]);
    }
    out.set_variable(OVERRIDES, value);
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
            (shown.variables.len(), shown.notices.len())
        };
        assert_eq!([counts(), counts()], [(1, 1), (1, 0)]);
        machine.write("key", "");
        assert_eq!(counts(), (0, 0));
    }
}
