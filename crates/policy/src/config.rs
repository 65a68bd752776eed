//! Config files: reading them, and finding a profile and those that it extends.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::checkpoints::CheckpointLimits;
use crate::config_errors::{cause, line_with_invisible_edge, reword};
use crate::error::{Error, unknown};
use crate::profile::Profile;
use crate::project::ProjectPolicy;
use crate::source::Declared;

/// Each holds the profile of that name, for the command of that name. They are parsed on use.
const BUILT_IN: &[(&str, &str)] = &[
    ("aider", include_str!("../profiles/aider.toml")),
    ("claude", include_str!("../profiles/claude.toml")),
    ("codex", include_str!("../profiles/codex.toml")),
    ("copilot", include_str!("../profiles/copilot.toml")),
    ("crush", include_str!("../profiles/crush.toml")),
    ("gemini", include_str!("../profiles/gemini.toml")),
    ("hermes", include_str!("../profiles/hermes.toml")),
    ("kimi", include_str!("../profiles/kimi.toml")),
    ("opencode", include_str!("../profiles/opencode.toml")),
    ("pi", include_str!("../profiles/pi.toml")),
    ("qwen", include_str!("../profiles/qwen.toml")),
];

/// The profile of every command that has no other. It is empty until a config file adds to it.
const DEFAULT: &str = "default";

const MAX_EXTENDS: usize = 16;
const MAX_SECRETS: usize = 10_000;

/// The config files that apply, weakest first, on top of the built-in profiles.
#[derive(Default)]
pub struct Config {
    files: Vec<Arc<File>>,
    additions: Vec<ProjectPolicy>,
}

pub(crate) struct File {
    pub(crate) path: PathBuf,
    text: String,
    pub(crate) tables: Tables,
    /// Whether it is bound by what the files before it have locked.
    obeys_locks: bool,
}

/// A config file of stockade's.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "stockade config")]
pub(crate) struct Tables {
    /// Names and globs of variables that no command gets.
    #[schemars(with = "Vec<String>")]
    never: Vec<Spanned<String>>,
    /// Where each secret's value comes from.
    #[schemars(with = "BTreeMap<String, Declared>")]
    pub(crate) secrets: BTreeMap<Spanned<String>, Declared>,
    pub(crate) profiles: BTreeMap<String, Profile>,
    pub(crate) checkpoints: CheckpointLimits,
}

impl Config {
    /// The largest config file, in bytes.
    pub const MAX_SIZE: usize = 1 << 20;

    /// Adds a file on top of those before it. `path` is only for messages.
    pub fn add(&mut self, path: &Path, bytes: Vec<u8>) -> Result<(), Error> {
        self.files.push(File::parse(path, bytes)?.into());
        Ok(())
    }

    /// As `add`, for a file that may only narrow a profile that those before it have locked.
    pub fn add_below_locks(&mut self, path: &Path, bytes: Vec<u8>) -> Result<(), Error> {
        self.files.push(File { obeys_locks: true, ..File::parse(path, bytes)? }.into());
        Ok(())
    }

    /// Adds to whichever profile is in use.
    #[doc(hidden)]
    pub fn add_project(&mut self, addition: ProjectPolicy) {
        self.additions.push(addition);
    }

    pub(crate) fn additions(&self) -> &[ProjectPolicy] {
        &self.additions
    }

    /// Every command that some profile lists.
    #[doc(hidden)]
    pub fn commands(&self) -> BTreeSet<&str> {
        let profiles = self.files.iter().flat_map(|file| file.tables.profiles.values());
        let own =
            profiles.flat_map(|profile| &profile.commands).map(|name| name.get_ref().as_str());
        own.chain(BUILT_IN.iter().map(|(name, _)| *name)).collect()
    }

    /// What is valid in its files, and is unlikely to be meant.
    #[doc(hidden)]
    pub fn notices(&self) -> Vec<String> {
        let notice = |file: &Arc<File>| {
            Some(format!(
                "{}:{}: a value starts or ends with a no-break space or an invisible character, so it may match nothing; type it again",
                file.path.display(),
                line_with_invisible_edge(&file.text)?
            ))
        };
        self.files.iter().filter_map(notice).collect()
    }

    /// The JSON Schema of a file.
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(Tables).into()
    }

    /// Each file that came by `add_below_locks`, and the config before it.
    pub(crate) fn files_below_locks(&self) -> impl Iterator<Item = (&File, Self)> {
        let bound = self.files.iter().enumerate().filter(|(_, file)| file.obeys_locks);
        bound.map(|(index, file)| {
            (&**file, Self { files: self.files[..index].into(), ..Self::default() })
        })
    }

    /// The name of every profile.
    pub fn profile_names(&self) -> Vec<&str> {
        let own = self.files.iter().flat_map(|file| file.tables.profiles.keys());
        let built_in = BUILT_IN.iter().map(|(name, _)| *name).chain([DEFAULT]);
        own.map(String::as_str).chain(built_in).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// How much checkpoints keep.
    #[doc(hidden)]
    pub fn checkpoint_limits(&self) -> CheckpointLimits {
        self.files.iter().fold(Default::default(), |all, file| all.with(&file.tables.checkpoints))
    }

    pub(crate) fn never(&self) -> Vec<String> {
        self.files
            .iter()
            .flat_map(|file| &file.tables.never)
            .map(|name| name.get_ref().clone())
            .collect()
    }

    /// Every declared secret. For one name, a later file wins.
    pub(crate) fn secrets(&self) -> BTreeMap<OsString, Declared> {
        let all = self.files.iter().flat_map(|file| &file.tables.secrets);
        all.map(|(name, declared)| (name.get_ref().into(), declared.clone())).collect()
    }

    /// The profile whose `commands` has this file name. A later file wins over an earlier one.
    pub(crate) fn profile_for(&self, command: &OsStr) -> Result<&str, Error> {
        for file in self.files.iter().rev() {
            let mut claims = file.tables.profiles.iter().filter_map(|(name, profile)| {
                Some((name, profile.commands.iter().find(|own| command == own.get_ref().as_str())?))
            });
            match (claims.next(), claims.next()) {
                (Some((name, _)), None) => return Ok(name),
                (Some((first, _)), Some((second, at))) => {
                    let problem = format!(
                        "profiles `{first}` and `{second}` both list the command `{at}`; keep it in one"
                    );
                    return Err(file.error(at.span().start, problem));
                }
                (None, _) => {}
            }
        }
        Ok(BUILT_IN.iter().map(|(name, _)| *name).find(|name| command == *name).unwrap_or(DEFAULT))
    }

    /// Every table that makes up the profile `name`, in the order in which they apply.
    pub(crate) fn tables(&self, name: &str) -> Result<Vec<Profile>, Error> {
        // A mistake in a profile that is not in use today is still a mistake.
        for file in &self.files {
            file.tables.profiles.keys().try_for_each(|name| self.ancestry(name).map(drop))?;
        }
        if !self.has(name) {
            return Err(Error::UnknownProfile(unknown("profile", name, &self.profile_names())));
        }
        let mut tables = Vec::new();
        for name in self.ancestry(name)?.into_iter().rev() {
            if let Some(text) = built_in(name) {
                tables
                    .extend(File::parse(name.as_ref(), text.into())?.tables.profiles.remove(name));
            }
            let own = self.files.iter().filter_map(|file| file.tables.profiles.get(name));
            tables.extend(own.cloned());
        }
        Ok(tables)
    }

    pub(crate) fn has_locks(&self) -> bool {
        self.files.iter().flat_map(|file| file.tables.profiles.values()).any(|own| own.locked)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        name == DEFAULT
            || built_in(name).is_some()
            || self.files.iter().any(|file| file.tables.profiles.contains_key(name))
    }

    /// `name`, the profile that it extends, and so on. Built-in profiles extend `default`.
    pub(crate) fn ancestry<'a>(&'a self, mut name: &'a str) -> Result<Vec<&'a str>, Error> {
        let mut chain = vec![name];
        let mut last: Option<(&File, &Spanned<String>)> = None;
        loop {
            let stated = self.files.iter().rev().find_map(|file| {
                Some((&**file, file.tables.profiles.get(name)?.extends.as_ref()?))
            });
            last = stated.or(last);
            name = match stated {
                Some((_, parent)) => parent.get_ref(),
                None if built_in(name).is_some() => DEFAULT,
                None => return Ok(chain),
            };
            let problem = if !self.has(name) {
                Some(unknown("profile", name, &self.profile_names()))
            } else if chain.contains(&name) {
                Some(format!(
                    "`extends` makes a cycle: {} -> {name}; remove one",
                    chain.join(" -> ")
                ))
            } else if chain.len() > MAX_EXTENDS {
                Some(format!("`extends` goes more than {MAX_EXTENDS} deep; merge some profiles"))
            } else {
                None
            };
            if let (Some(problem), Some((file, at))) = (problem, last) {
                return Err(file.error(at.span().start, problem));
            }
            chain.push(name);
        }
    }
}

fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(own, _)| *own == name).map(|(_, text)| *text)
}

impl File {
    fn parse(path: &Path, bytes: Vec<u8>) -> Result<Self, Error> {
        let (tables, text) = (parse(path, &bytes)?, String::from_utf8_lossy(&bytes).into_owned());
        let file = Self { path: path.into(), text, tables, obeys_locks: false };
        if let Some(name) = file.tables.secrets.keys().nth(MAX_SECRETS) {
            let problem = format!("more than {MAX_SECRETS} secrets are declared; remove some");
            return Err(file.error(name.span().start, problem));
        }
        let is_name = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter))
        };
        if let Some(name) = file.tables.secrets.keys().find(|name| !is_name(name.get_ref())) {
            return Err(file.error(
                name.span().start,
                "a secret is named as its variable is: use letters, digits and `_`".into(),
            ));
        }
        let is_odd = |letter: char| letter.is_whitespace() || "$=,".contains(letter);
        match file.tables.never.iter().find(|name| name.get_ref().contains(is_odd)) {
            Some(name) => Err(file.error(name.span().start, "`never` takes one name or glob in each string; remove any space, `$`, `=` or comma".into())),
            None => Ok(file),
        }
    }

    fn error(&self, offset: usize, problem: String) -> Error {
        error_at(&self.path, self.text.as_bytes(), offset, problem)
    }
}

/// `path` is only for messages.
pub(crate) fn parse<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T, Error> {
    if bytes.len() > Config::MAX_SIZE {
        return Err(Error::ConfigSize(path.into()));
    }
    let text = str::from_utf8(bytes).map_err(|error| {
        error_at(path, bytes, error.valid_up_to(), "not UTF-8; save the file as UTF-8".into())
    })?;
    toml::from_str(text).map_err(|error| {
        let (span, problem) = (error.span().unwrap_or_default(), reword(error.message()));
        let cause = cause(text, span.clone(), &problem).map(|own| format!("{own} ({problem})"));
        error_at(path, bytes, span.start, cause.unwrap_or(problem))
    })
}

fn error_at(path: &Path, text: &[u8], offset: usize, problem: String) -> Error {
    let line = 1 + text.iter().take(offset).filter(|byte| **byte == b'\n').count();
    Error::Config { file: path.into(), line, problem }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_built_in_profile_says_what_its_place_in_the_table_assumes() {
        for (name, text) in BUILT_IN {
            let file = File::parse(name.as_ref(), (*text).into()).unwrap();
            let profile = &file.tables.profiles[*name];
            assert_eq!(profile.extends.as_ref().unwrap().get_ref(), DEFAULT);
            assert_eq!(profile.commands.iter().map(Spanned::get_ref).collect::<Vec<_>>(), [name]);
        }
    }

    #[test]
    fn what_a_paste_leaves_behind_is_named() {
        for (line, words) in [
            ("```toml", "Markdown fence"),
            ("\u{a0}mask = true", "no-break space"),
            ("mask\u{a0}= true", "no-break space"),
            ("net.allow = ['a.test\u{a0}']", "no-break space"),
            ("mask = true\u{200b}", "invisible"),
            ("read = [“/a”]", "curly quotes"),
            ("limits.processes = '50'", "number is in quotes"),
            ("net.host_ports = [80, \"5432\"]", "number is in quotes"),
            ("scan_limit = '5000'", "number is in quotes"),
            ("mask = \"true\"", "take no quotes"),
            ("env = ['all']", "a table"),
            ("net = ['host']", "a table"),
            ("mask: true", "key = value"),
            ("net.mode = none", "needs quotes"),
            ("home = temporary", "needs quotes"),
            ("timeout = '10m'", "write `limits.timeout`"),
            ("allow-host = []", "write `net.allow`"),
            ("never = []", "at the top"),
            ("[profiles.a]", "already in the file"),
            ("banana = 1", "`banana` (valid: "),
            ("mask = 1 # it’s\u{a0}on", "f:2: wrong type"),
        ] {
            let text = format!("[profiles.a]\n{line}\n");
            let message = Config::default().add("f".as_ref(), text.into()).unwrap_err().to_string();
            assert!(message.starts_with("f:2: ") && message.contains(words), "{line}: {message}");
        }
    }

    #[test]
    fn a_profiles_key_outside_a_profile_is_sent_there() {
        let error = Config::default().add("f".as_ref(), "mask = true".into()).unwrap_err();
        assert!(error.to_string().contains("under [profiles.default]"), "{error}");
    }

    #[test]
    fn an_invisible_edge_of_a_value_gets_a_notice() {
        for (line, count) in [("hide = ['a\u{a0}']", 1), ("about = 'a\u{a0}b' # 'c\u{a0}'", 0)] {
            let mut config = Config::default();
            config.add("f".as_ref(), format!("\u{feff}[profiles.a]\n{line}").into()).unwrap();
            assert_eq!(
                config.notices().iter().filter(|own| own.starts_with("f:2:")).count(),
                count
            );
        }
    }

    #[test]
    fn a_misplaced_value_is_not_repeated() {
        for text in ["never = \"hunter2, expected x\"", "[profiles.a]\nsecrets = \"hunter2\""] {
            let message = Config::default().add("f".as_ref(), text.into()).unwrap_err().to_string();
            assert!(message.starts_with("f:") && !message.contains("hunter2"), "{message}");
        }
    }
}
