//! The names by which a search knows files with secrets, and folders that it need not enter.

use std::ffi::OsStr;
use std::path::Path;

use policy::Format;

/// Not searched for secrets: they hold other people's files, and most of a project's entries.
#[rustfmt::skip]
const SKIPPED: &[&str] = &[
    "node_modules", "target", ".venv", "venv", "site-packages", "__pycache__", ".tox",
    ".mypy_cache", ".gradle", ".next", ".terraform",
];

/// A skipped folder, and the place in it to which a build copies the project's `.env` files.
pub(crate) const BUILT_COPIES: (&str, &str) = (".next", "standalone");

/// Each may go on after a `.`, `-` or `_`, as in `.env.local`.
const DOTENV: &[&str] = &[".env", ".envrc", ".flaskenv", ".dev.vars", ".netrc", ".git-credentials"];

/// Settings files that often hold a token.
const MIXED: &[&str] = &[".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".gitconfig", "pip.conf"];

/// Endings of a `.env` that is meant to be shared.
const SAMPLES: &[&str] = &[".example", ".sample", ".template", ".dist"];

/// What people and editors add to the name of a copy. So does a number or a date.
#[rustfmt::skip]
const COPIES: &[&str] = &[
    "bak", "backup", "bk", "old", "orig", "save", "copy", "tmp", "new", "local", "swp", "swo",
    "prod", "dev", "staging", "txt",
];

/// Endings of files that may be nothing but a credential. So may one with no ending.
#[rustfmt::skip]
const KEY_ENDINGS: &[&str] = &[
    "pem", "key", "p8", "ppk", "asc", "priv", "private", "json", "tfstate",
];

/// Whether no search for secrets enters a folder of this name.
pub(crate) fn is_skipped(name: &OsStr) -> bool {
    name == ".git" || SKIPPED.iter().any(|own| name == *own)
}

/// A quick first test, since it is put to every entry.
pub(crate) fn may_matter(name: &[u8]) -> bool {
    matches!(name.first(), Some(b'.' | b'#'))
        || name == b"HEAD"
        || name.starts_with(b"pip.conf")
        || name.windows(4).any(|part| part == b".env")
}

/// The format of a file that keeps secrets, if `path` names one.
pub(crate) fn secrets_format(path: &Path) -> Option<Format> {
    let name = path.file_name()?.to_string_lossy();
    let name = original(&name);
    let starts_as = |own: &&str| {
        name.strip_prefix(own)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-', '_', ' ']))
    };
    if DOTENV.iter().any(starts_as) || name.ends_with(".env") {
        return (!SAMPLES.iter().any(|end| name.ends_with(end))).then_some(Format::Dotenv);
    }
    MIXED.contains(&name).then(|| Format::of(name.as_ref()))
}

/// Whether a file with this name would be searched for secrets.
pub fn may_hold_secrets(name: &OsStr) -> bool {
    secrets_format(name.as_ref()).is_some()
}

/// Whether an entry of a git folder is a copy of its config, or one of the user's files of secrets.
pub(crate) fn may_hold_gits_token(name: &OsStr) -> bool {
    let text = name.to_string_lossy();
    let is_copy = text.starts_with("config") && !["config", "config.worktree"].contains(&&*text);
    is_copy && !text.ends_with(".lock") || secrets_format(name.as_ref()).is_some()
}

/// Whether a file of this name is worth opening to see if it is a key.
pub(crate) fn may_be_key(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name);
    let ending = split_ending(original(&name).trim_start_matches('.')).map(|(_, ending)| ending);
    ending.is_none_or(|ending| KEY_ENDINGS.iter().any(|own| own.eq_ignore_ascii_case(ending)))
        || ending != Some("pub") && name.starts_with("id_")
}

/// At the last dot.
fn split_ending(name: &str) -> Option<(&str, &str)> {
    let dot = name.bytes().rposition(|byte| byte == b'.')?;
    Some((&name[..dot], &name[dot + 1..]))
}

/// The name of the file that this may be a copy of.
pub(crate) fn original(name: &str) -> &str {
    let mut name = name.trim_matches('#').trim_end_matches('~');
    let is_copy = |ending: &str| {
        COPIES.iter().any(|own| own.eq_ignore_ascii_case(ending))
            || ending.bytes().all(|byte| byte.is_ascii_digit() || b"-_~".contains(&byte))
    };
    while let Some((start, _)) =
        split_ending(name).filter(|(start, end)| !start.is_empty() && is_copy(end))
    {
        name = start;
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_a_dotenv_is_one_and_a_sample_or_a_source_file_is_not() {
        let format =
            |name: &str| secrets_format(name.as_ref()).filter(|_| may_matter(name.as_bytes()));
        for name in [
            ".env~",
            "#.env#",
            ".env copy",
            ".envrc.local",
            ".dev.vars.staging",
            "prod.env.bak",
            "prod.env.2026-01-02",
            ".prod.env.swp",
            ".env.~1~",
            "a.env~",
        ] {
            assert_eq!(format(name), Some(Format::Dotenv), "{name}");
        }
        assert_eq!(format(".npmrc.bak"), Some(Format::Settings));
        for name in [".env.example", ".env.example.bak", "vite.env.d.ts", ".environment", "env"] {
            assert_eq!(format(name), None, "{name}");
        }
    }
}
