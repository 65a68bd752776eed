//! One `[profiles.NAME]` table as it is written, and the values that its keys take.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU16;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use clap::ValueEnum;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};
use toml::{Spanned, Value};

use crate::{HostRule, Limits, Protection, Toolchain};

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table of profile keys")]
pub(crate) struct Profile {
    #[schemars(with = "Option<String>")]
    pub(crate) extends: Option<Spanned<String>>,
    #[schemars(with = "Vec<String>")]
    pub(crate) commands: Vec<Spanned<String>>,
    pub(crate) about: Option<String>,
    pub(crate) args: Vec<String>,
    pub(crate) import: Vec<PathBuf>,
    pub(crate) import_keys: BTreeMap<HomePath, Vec<String>>,
    pub(crate) import_from: BTreeMap<String, HomePath>,
    pub(crate) project_settings: Vec<PathBuf>,
    pub(crate) folder_flags: Vec<String>,
    pub(crate) toolchains: BTreeMap<String, Toolchain>,
    pub(crate) caches: Option<bool>,
    pub(crate) history: Option<bool>,
    pub(crate) browser: Option<bool>,
    pub(crate) clipboard: Option<bool>,
    pub(crate) checkpoint: Option<bool>,
    pub(crate) notify: Option<bool>,
    pub(crate) briefing: Option<Briefing>,
    pub(crate) ssh_agent: Option<bool>,
    pub(crate) sign: Option<bool>,
    pub(crate) gpu: Option<bool>,
    pub(crate) scan_limit: Option<usize>,
    pub(crate) named: Option<bool>,
    pub(crate) locked: bool,
    pub(crate) workspaces: Vec<PathBuf>,
    pub(crate) workspace: Option<WorkspaceAccess>,
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    pub(crate) hide: Vec<PathBuf>,
    pub(crate) sockets: Vec<PathBuf>,
    pub(crate) share: Vec<Share>,
    pub(crate) reveal: Vec<String>,
    pub(crate) credential_files: Option<CredentialFiles>,
    pub(crate) run_outside: Vec<RunOutside>,
    pub(crate) home: Option<Home>,
    pub(crate) login: BTreeMap<HomePath, Vec<String>>,
    pub(crate) user: Option<User>,
    #[serde(deserialize_with = "table")]
    pub(crate) env: EnvTable,
    pub(crate) secrets: Option<Secrets>,
    pub(crate) mask: Option<bool>,
    #[serde(deserialize_with = "table")]
    pub(crate) net: NetTable,
    #[serde(deserialize_with = "table")]
    pub(crate) limits: Limits,
    pub(crate) require: Vec<Protection>,
    pub(crate) waive: Vec<Protection>,
}

/// serde would also fill a struct from a list, by position, and read `env = ["all"]` as `env.inherit`.
fn table<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    struct Table<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Table<T> {
        type Value = T;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("a table, as in `env.pass = [\"CI\"]` or `net.mode = \"none\"`")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<T, A::Error> {
            T::deserialize(de::value::MapAccessDeserializer::new(entries))
        }
    }
    deserializer.deserialize_map(Table(PhantomData))
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EnvTable {
    pub(crate) inherit: Option<Inherit>,
    pub(crate) pass: Vec<String>,
    pub(crate) set: BTreeMap<String, String>,
    pub(crate) unset: Vec<String>,
    pub(crate) withhold: Vec<String>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NetTable {
    pub(crate) mode: Option<NetMode>,
    pub(crate) allow: Vec<HostRule>,
    pub(crate) deny: Vec<HostRule>,
    pub(crate) host_ports: Vec<NonZeroU16>,
    pub(crate) publish: Vec<NonZeroU16>,
    pub(crate) keys: BTreeMap<String, Provider>,
    pub(crate) broker: Option<bool>,
}

/// How an agent is told of the sandbox. `{text}` stands for the briefing, `{file}` for a file that
/// holds it, and `{folder}` for that file's folder. An empty table tells it nothing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table with args, offline_args, env or files")]
#[non_exhaustive]
pub struct Briefing {
    /// They follow the profile's `args`.
    pub args: Vec<String>,
    /// So do these, unless the host's network is shared.
    pub offline_args: Vec<String>,
    /// Text by variable. It follows the value that passes, if one does.
    pub env: BTreeMap<String, String>,
    /// Text by path: in the home with `~/`, or else in `{folder}`. It follows what the file holds
    /// already. With a leading `?`, it is added only to a file that is there.
    pub files: BTreeMap<String, String>,
}

/// Where a provider's key belongs. It is brokered whenever the mode is `allow`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with hosts and base_url")]
pub(crate) struct Provider {
    pub(crate) hosts: Vec<HostRule>,
    #[serde(default)]
    pub(crate) base_url: BaseUrls,
}

/// The variables with which the user may name another host.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`base_url` takes the name of a variable, or a list of names")]
pub(crate) enum BaseUrls {
    One(String),
    Several(Vec<String>),
    #[default]
    None,
}

impl BaseUrls {
    pub(crate) fn names(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
            Self::None => &[],
        }
    }
}

/// What becomes of files that are nothing but a credential.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CredentialFiles {
    Hide,
    Show,
}

/// One entry of `run_outside`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct RunOutside(pub(crate) String);

impl TryFrom<String> for RunOutside {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let path = text.strip_prefix("./").unwrap_or(&text).trim_end_matches('/');
        let is_name =
            |name: &str| !["", ".", "..", "~"].contains(&name) && name.matches('*').count() < 2;
        let expected = "`run_outside` takes relative paths with at most one * in each name, such as \"tools/*.hook\"";
        path.split('/').all(is_name).then(|| Self(path.into())).ok_or(expected)
    }
}

/// A path in the home, without its `~/`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "PathBuf")]
#[schemars(with = "String")]
pub(crate) struct HomePath(pub(crate) PathBuf);

impl TryFrom<PathBuf> for HomePath {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> Result<Self, Self::Error> {
        let is_plain = |rest: &&Path| {
            rest.file_name().is_some()
                && rest.components().all(|own| matches!(own, Component::Normal(_)))
        };
        let rest = path.strip_prefix("~").ok().filter(is_plain);
        rest.map(|rest| Self(rest.into()))
            .ok_or("expected a path in the home, such as \"~/.agent/auth.json\"")
    }
}

/// What the command may do to the workspace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WorkspaceAccess {
    /// Read and write it.
    #[default]
    Write,
    /// Only read it.
    Read,
}

/// Which ordinary variables pass, from fewest to most.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Deserialize, JsonSchema, ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Inherit {
    /// Only PATH and HOME
    None,
    /// Locale, terminal, toolchains, search paths, build settings, proxies and CA files
    #[default]
    Known,
    /// Every ordinary variable
    All,
}

/// The network that the command sees.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize, ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum NetMode {
    /// The host's network, loopback services included
    #[default]
    Host,
    /// Only a loopback of its own
    None,
    /// That, and the hosts that allow rules name
    Allow,
}

/// A part of the host that can be opened where there are no namespaces to make a private one.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    JsonSchema,
    Serialize,
    ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Share {
    /// /tmp and /var/tmp
    Tmp,
    /// /dev/shm, for shared memory and semaphores
    Shm,
    /// /dev/pts, for new terminals
    Pts,
    /// The names of all files, and no contents, for programs that list the folders above a project
    Names,
}

/// Which launches share a private home.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(from = "PathBuf")]
#[schemars(with = "String")]
pub enum Home {
    /// Those with the same workspace and profile.
    #[default]
    Workspace,
    /// Those with the same profile.
    Profile,
    /// None: it is gone at exit.
    Temporary,
    /// Those that name this folder.
    Folder(PathBuf),
}

impl From<PathBuf> for Home {
    fn from(path: PathBuf) -> Self {
        match path.to_str() {
            Some("workspace") => Self::Workspace,
            Some("profile") => Self::Profile,
            Some("temporary") => Self::Temporary,
            _ => Self::Folder(path),
        }
    }
}

/// The ids that a root caller hands the command to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct User {
    /// The user id.
    pub uid: u32,
    /// The group id; the user's own group when absent.
    pub gid: Option<u32>,
}

impl FromStr for User {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // To the kernel, the largest id means "leave as it is".
        let id = |text: &str| {
            let id = text.parse().ok().filter(|id| *id != u32::MAX);
            id.ok_or("expected UID or UID:GID in numbers, such as 1000:1000")
        };
        match text.split_once(':') {
            Some((uid, gid)) => Ok(Self { uid: id(uid)?, gid: Some(id(gid)?) }),
            None => Ok(Self { uid: id(text)?, gid: None }),
        }
    }
}

/// Reads a value as its flag would, with or without quotes around a number.
pub(crate) fn text_or_number<'de, T: FromStr<Err = &'static str>, D: Deserializer<'de>>(
    input: D,
) -> Result<T, D::Error> {
    match Value::deserialize(input)? {
        Value::String(text) => text.parse(),
        number @ (Value::Integer(_) | Value::Float(_)) => number.to_string().parse(),
        _ => "".parse(),
    }
    .map_err(de::Error::custom)
}

/// The secrets that a profile selects.
#[derive(Clone, Debug)]
pub(crate) enum Secrets {
    /// Those that the caller offers, and those that have a source.
    All,
    Offered,
    Named(Vec<String>),
}

impl JsonSchema for Secrets {
    fn schema_name() -> Cow<'static, str> {
        "Secrets".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let names = generator.subschema_for::<Vec<String>>();
        json_schema!({ "anyOf": [{ "enum": ["all", "offered"] }, names] })
    }
}

impl<'de> Deserialize<'de> for Secrets {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        match value.as_str() {
            Some("all") => return Ok(Self::All),
            Some("offered") => return Ok(Self::Offered),
            _ => {}
        }
        let exact = |names: &Vec<String>| !names.iter().any(|name| name.contains(['*', '?', '=']));
        let names = value.try_into().ok().filter(exact);
        let expected =
            "`secrets` takes \"all\", \"offered\" or a list of exact names, such as [\"GH_TOKEN\"]";
        names.map(Self::Named).ok_or_else(|| de::Error::custom(expected))
    }
}
