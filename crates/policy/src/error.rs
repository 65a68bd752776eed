//! Why a configuration, a flag or a variable is refused.

use std::ffi::OsString;
use std::path::PathBuf;

/// A refusal. Its message names the cause and the fix, and holds no variable's value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message is its variant's documentation")]
pub enum Error {
    #[error("{}:{line}: {problem}", file.display())]
    Config { file: PathBuf, line: usize, problem: String },
    #[error("{}: a config file may hold at most 1 MiB; shorten it", .0.display())]
    ConfigSize(PathBuf),
    #[error("{0}")]
    UnknownProfile(String),
    #[error("cannot use {flag}: profile `{profile}` is locked; put the setting in the profile")]
    Locked { flag: String, profile: String },
    #[error("{}: cannot set `{key}`: an earlier file has locked profile `{profile}`; put the setting in that file", file.display())]
    LockedEarlier { file: PathBuf, key: String, profile: String },
    #[error("{}: a project's file cannot set `{key}`; it only adds to the profile in use, so remove that key", file.display())]
    ProjectKey { file: PathBuf, key: &'static str },
    #[error("cannot pass {}: {why}; take it out of the flags and the profile", name.display())]
    Never { name: OsString, why: &'static str },
    #[error("cannot pass {}: {why}", name.display())]
    Variable { name: OsString, why: &'static str },
    #[error("{0}")]
    VariableName(&'static str),
    #[error("a secret's value stands where its name should; write --secret NAME, with no `$`")]
    ValueForName,
    #[error("`{0}` is both required and waived; drop one of the two")]
    RequiredAndWaived(crate::Protection),
    #[error("{0}")]
    Network(&'static str),
    #[error("the environment is too large to check for copied secrets; make it smaller")]
    EnvironmentSize,
}

/// Says that `word` is not a known `kind`, and names a valid word that is near it.
pub(crate) fn unknown(kind: &str, word: &str, valid: &[&str]) -> String {
    let is_credential = crate::class::credential_in(word.as_bytes()).is_some();
    let word: String = word.chars().take(64).collect();
    let distance = |other: &&&str| strsim::damerau_levenshtein(&word, other);
    let is_near = |other: &&&str| distance(other) <= word.len().max(other.len()).div_ceil(3);
    let nearest = valid.iter().filter(is_near).min_by_key(distance);
    let hint = nearest.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
    let shown = if is_credential { String::new() } else { format!(" `{word}`") };
    format!("unknown {kind}{shown}{hint} (valid: {})", valid.join(", "))
}
