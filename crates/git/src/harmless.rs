//! The settings that a sandbox may give to git outside it. This is an allow-list: a key that is not
//! here, as any that git adds later, stays inside. None of these runs a program, names a file to
//! obey, or says where a credential goes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::config::{Entry, Key};

/// Any other value than a boolean would stop git.
const SWITCHES: &str = "
    core.bare core.filemode core.symlinks core.ignorecase core.precomposeunicode core.quotepath
    core.sparsecheckout core.sparsecheckoutcone core.splitindex core.commitgraph core.longpaths
    core.multipackindex core.preloadindex core.trustctime index.sparse feature.manyfiles
    extensions.worktreeconfig extensions.relativeworktrees extensions.preciousobjects
    user.useconfigonly commit.verbose fetch.prune fetch.prunetags
    push.autosetupremote push.followtags rebase.autosquash rebase.autostash rebase.updaterefs
    rerere.enabled rerere.autoupdate gc.autodetach maintenance.auto advice.*
    remote.*.prune remote.*.promisor submodule.recurse submodule.*.active submodule.*.shallow";

/// Each with the words that git takes for it. `BOOLEAN` and `NUMBER` stand for any such.
const CHOICES: &[(&str, &str)] = &[
    ("core.repositoryformatversion lfs.repositoryformatversion", "0 1"),
    ("core.logallrefupdates branch.autosetupmerge", "BOOLEAN always"),
    ("branch.autosetupmerge", "inherit simple"),
    ("branch.autosetuprebase", "never local remote always"),
    ("core.autocrlf", "BOOLEAN input"),
    ("core.eol", "lf crlf native"),
    ("core.safecrlf", "BOOLEAN warn"),
    ("core.abbrev", "auto no 7 8 9 10 11 12 16 20 40"),
    ("core.untrackedcache", "BOOLEAN keep"),
    ("core.compression", "-1 0 1 2 3 4 5 6 7 8 9"),
    ("index.version", "2 3 4"),
    ("gc.auto", "NUMBER"),
    ("extensions.objectformat", "sha1 sha256"),
    ("extensions.refstorage", "files reftable"),
    ("maintenance.strategy", "none incremental"),
    ("pull.rebase branch.*.rebase", "BOOLEAN merges interactive"),
    ("pull.ff merge.ff", "BOOLEAN only"),
    ("push.default", "nothing current upstream simple"),
    ("merge.conflictstyle", "merge diff3 zdiff3"),
    ("diff.algorithm", "default myers minimal patience histogram"),
    ("diff.renames", "BOOLEAN copy copies"),
    ("log.decorate", "BOOLEAN short full auto"),
    ("color.ui", "BOOLEAN never always auto"),
    ("tag.sort branch.sort", SORTS),
    ("remote.*.tagopt", "--tags --no-tags"),
    ("remote.*.followremotehead", "never create warn always"),
    ("submodule.*.update", "checkout rebase merge none"),
    ("submodule.*.ignore", "all dirty untracked none"),
    ("submodule.*.fetchrecursesubmodules", "BOOLEAN on-demand"),
];

const SORTS: &str = "
    refname -refname v:refname -v:refname version:refname -version:refname committerdate
    -committerdate creatordate -creatordate authordate -authordate taggerdate -taggerdate";

/// A ref, or another word that cannot stop git. Not `remote.*.push` or `mirror`, which could make
/// your next push overwrite other branches.
const WORDS: &str = "
    init.defaultbranch branch.*.merge remote.*.partialclonefilter submodule.active
    submodule.*.branch lfs.*.access remote.*.gh-resolved branch.*.gh-merge-base
    branch.*.vscode-merge-base branch.*.github-pr-owner-number";

const TEXTS: &str = "
    user.name user.email author.name author.email committer.name committer.email
    branch.*.description";

const REMOTES: &str =
    "branch.*.remote branch.*.pushremote remote.pushdefault extensions.partialclone";

const URLS: &str = "remote.*.url remote.*.pushurl submodule.*.url";

/// git's other schemes, and `NAME::ADDRESS`, run a helper of that name.
const SCHEMES: &[&str] = &["https://", "http://", "ssh://", "git://"];

const MAX_VALUE: usize = 4096;

/// What must hold for an entry to be harmless.
#[derive(Debug, PartialEq, Eq)]
pub enum Condition<'a> {
    /// Nothing more.
    None,
    /// No credential goes to every host: this is an `http` or `https` URL.
    WebHost,
    /// No sandbox can leave hooks in the repository at this path, which a push would run.
    Repository(&'a Path),
    /// This folder is the repository's own work tree.
    WorkTree(&'a Path),
}

/// `None` if the entry is never harmless.
pub fn condition<'a>(key: &Key, value: &'a [u8]) -> Option<Condition<'a>> {
    let is_word = !value.iter().any(|byte| byte.is_ascii_control() || *byte == b' ');
    let only_if = |holds: bool| holds.then_some(Condition::None);
    match value {
        _ if value.len() > MAX_VALUE => None,
        _ if key.is_in(SWITCHES) => only_if(is_one_of("BOOLEAN", value)),
        _ if key.is_in("remote.*.fetch") => only_if(is_refspec(value)),
        _ if key.is_in(WORDS) => only_if(is_word),
        _ if key.is_in(TEXTS) => {
            only_if(!value.iter().any(|own| own.is_ascii_control() && !b"\t\n".contains(own)))
        }
        b"." if key.is_in(REMOTES) => Some(Condition::None),
        // Where no remote has that name, git takes it for a URL or a path.
        _ if key.is_in(REMOTES) || key.is_in(URLS) => of_url(value),
        _ if key.is("core", "worktree") => {
            Some(Condition::WorkTree(OsStr::from_bytes(value).as_ref()))
        }
        _ => {
            only_if(CHOICES.iter().any(|(keys, words)| key.is_in(keys) && is_one_of(words, value)))
        }
    }
}

/// Whether the entry is right for a new repository, and would spoil one that is in use.
pub fn is_fixed_at_birth(key: &Key, value: &[u8]) -> bool {
    key.is("extensions", "objectformat") || key.is("core", "bare") && value != b"false"
}

fn is_one_of(words: &str, value: &[u8]) -> bool {
    words.split_ascii_whitespace().any(|word| match word {
        "BOOLEAN" => is_one_of("true false yes no on off 1 0", &value.to_ascii_lowercase()),
        "NUMBER" => (1..10).contains(&value.len()) && value.iter().all(u8::is_ascii_digit),
        _ => word.as_bytes() == value,
    })
}

/// Every command that looks at a remote stops at one that is not, as git-check-ref-format(1) has it.
fn is_refspec(value: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        !name.is_empty()
            && !name.starts_with(b".")
            && !name.ends_with(b".")
            && !name.ends_with(b".lock")
            && !name.windows(2).any(|pair| pair == b".." || pair == b"@{")
            && !name.iter().any(|byte| byte.is_ascii_control() || b" ~^:?[\\".contains(byte))
    };
    let is_ref = |own: &[u8]| own != b"@" && own.split(|byte| *byte == b'/').all(is_name);
    let stars = |own: &[u8]| own.iter().filter(|byte| **byte == b'*').count();
    let spec = value.strip_prefix(b"+").unwrap_or(value);
    match (value.strip_prefix(b"^"), spec.iter().position(|byte| *byte == b':')) {
        (Some(left_out), _) => is_ref(left_out) && stars(left_out) < 2,
        (None, None) => is_ref(spec) && stars(spec) == 0,
        (None, Some(colon)) => {
            let (from, to) = (&spec[..colon], &spec[colon + 1..]);
            is_ref(from) && is_ref(to) && stars(from) == stars(to) && stars(to) < 2
        }
    }
}

fn of_url(url: &[u8]) -> Option<Condition<'_>> {
    if url.iter().any(u8::is_ascii_control) {
        return None;
    }
    let first = url.split(|byte| *byte == b'/').next()?;
    let path =
        url.strip_prefix(b"file://").filter(|path| path.starts_with(b"/") && !path.contains(&b'%'));
    if let Some(path) = path.or((!first.contains(&b':')).then_some(url)) {
        let is_plain = !matches!(path.first(), None | Some(b'-' | b'~'));
        return is_plain.then(|| Condition::Repository(OsStr::from_bytes(path).as_ref()));
    }
    let is_web = url.starts_with(b"http");
    let authority = match SCHEMES.iter().find_map(|scheme| url.strip_prefix(scheme.as_bytes())) {
        Some(rest) => rest.split(|byte| *byte == b'/').next()?,
        // ssh's short form, `user@host:path`.
        None => {
            let colon = url.iter().position(|byte| *byte == b':')?;
            let is_other = url[colon..].starts_with(b"::") || url[colon..].starts_with(b"://");
            return (!is_other && is_login(&url[..colon], false)).then_some(Condition::None);
        }
    };
    is_login(authority, is_web).then_some(if is_web { Condition::WebHost } else { Condition::None })
}

/// Whether it is `[user@]host[:port]`, with no password and nothing that ssh takes for an option.
fn is_login(authority: &[u8], is_web: bool) -> bool {
    /// A web user's name that is longer is a token.
    const LONGEST_USER: usize = 19;
    let is_plain = |text: &[u8], more: &[u8]| {
        !matches!(text.first(), None | Some(b'-'))
            && text.iter().all(|byte| {
                byte.is_ascii_alphanumeric() || b"._-".contains(byte) || more.contains(byte)
            })
    };
    let mut parts = authority.rsplitn(2, |byte| *byte == b'@');
    parts.next().is_some_and(|host| is_plain(host, b":[]"))
        && parts
            .next()
            .is_none_or(|user| is_plain(user, b"") && (!is_web || user.len() <= LONGEST_USER))
}

/// Whether git sends this setting's credential to any host that it is pointed at.
pub fn sends_to_every_host(entry: &Entry) -> bool {
    let has_password = || entry.value.windows(9).any(|part| part == b"password=");
    entry.key.is("http", "extraheader") || entry.key.is("credential", "helper") && has_password()
}

#[cfg(test)]
mod tests {
    use super::Condition::{Repository, WebHost};
    use super::*;
    use crate::config::parse;

    #[test]
    fn only_listed_keys_with_ordinary_values_are_harmless() {
        let always = || Some(Condition::None);
        for (text, expected) in [
            ("[branch \"a\"]merge=refs/heads/a", always()),
            ("[branch \"a\"]mergeOptions=-s x", None),
            ("[branch \"a\"]remote=up", Some(Repository("up".as_ref()))),
            ("[branch \"a\"]remote=ext::sh", None),
            ("[user]name=Ada Lovelace", always()),
            ("[user \"x\"]name=a", None),
            ("[core]bare=perhaps", None),
            ("[core]autocrlf=input", always()),
            ("[core]autocrlf=banana", None),
            ("[core]repositoryformatversion=9", None),
            ("[remote \"o\"]fetch=+refs/heads/*:refs/remotes/o/*", always()),
            ("[remote \"o\"]fetch=refs/heads/*:refs/a", None),
            ("[core]fsmonitor=true", None),
            ("[submodule \"a\"]update=!sh", None),
            ("[unheard]of", None),
            ("[remote \"o\"]uploadpack=x", None),
            ("[remote \"o\"]url=https://me@h.test:8/a", Some(WebHost)),
            ("[remote \"o\"]url=https://me:pw@h.test/a", None),
            ("[remote \"o\"]url=https://<secret-hidden>@h.test/a", None),
            ("[remote \"o\"]url=git@h.test:a/b", always()),
            ("[remote \"o\"]url=ssh://git@h.test/a", always()),
            ("[remote \"o\"]url=ssh://-oProxyCommand=x/a", None),
            ("[remote \"o\"]url=ext::sh", None),
            ("[remote \"o\"]url=helper://a", None),
            ("[remote \"o\"]url=../a:b", Some(Repository("../a:b".as_ref()))),
            ("[remote \"o\"]url=file:///a", Some(Repository("/a".as_ref()))),
        ] {
            let entry = parse(text.as_bytes()).entries.remove(0);
            assert_eq!(condition(&entry.key, &entry.value), expected, "{text}");
        }
    }

    #[test]
    fn no_key_that_runs_a_program_is_listed() {
        for pattern in crate::programs::PROGRAM_KEYS.split_ascii_whitespace() {
            let (header, name) = pattern.rsplit_once('.').unwrap();
            let text = format!("[{header}]{name}").replace('*', "x");
            let key = parse(text.as_bytes()).entries.remove(0).key;
            for value in ["true", "./run", "!run"] {
                assert_eq!(condition(&key, value.as_bytes()), None, "{pattern}");
            }
        }
    }
}
