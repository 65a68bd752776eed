//! What a config says about signing, and the settings that switch it off.

use crate::config::Entry;

/// Each makes git sign without being asked to.
const SWITCHES: [(&str, &str); 4] =
    [("commit", "gpgsign"), ("tag", "gpgsign"), ("tag", "forcesignannotated"), ("push", "gpgsign")];

/// How git signs.
#[derive(Debug)]
pub struct Signing<'a> {
    /// If not, it uses GnuPG.
    pub is_ssh: bool,
    /// `user.signingKey`.
    pub key: Option<&'a Entry>,
    /// Whether a program of the user's stands in for `ssh-keygen`.
    pub has_own_program: bool,
}

/// `None` unless git signs by itself. `entries` are in the order in which git reads them.
pub fn of<'a>(entries: &[&'a Entry]) -> Option<Signing<'a>> {
    let last = |section, name| entries.iter().copied().rfind(|entry| entry.key.is(section, name));
    let signs =
        SWITCHES.iter().any(|(section, name)| last(section, name).is_some_and(Entry::is_on));
    signs.then(|| Signing {
        is_ssh: last("gpg", "format").is_some_and(|format| format.value == b"ssh"),
        key: last("user", "signingkey"),
        has_own_program: entries.iter().any(|entry| entry.key.dotted() == b"gpg.ssh.program"),
    })
}

/// The settings, each as `KEY=VALUE`.
pub fn off() -> [String; 4] {
    SWITCHES.map(|(section, name)| format!("{section}.{name}=false"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_setting_decides() {
        let signs = |text: &str| {
            let config = crate::config::parse(text.as_bytes());
            super::of(&Vec::from_iter(&config.entries)).map(|signing| signing.is_ssh)
        };
        assert_eq!(signs("[tag]forceSignAnnotated"), Some(false));
        assert_eq!(signs("[commit]gpgsign\n[gpg]format=ssh"), Some(true));
        assert_eq!(signs("[commit]gpgsign\ngpgsign=no"), None);
    }
}
