//! What a toolchain keeps outside the programs on `PATH`. `data/toolchains.toml` has the built-in ones.

use std::borrow::Cow;
use std::path::{Component, Path};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

type Parts = Cow<'static, [Cow<'static, str>]>;

/// The places at which a toolchain's `folder` may start, and where each usually is in the home.
const BASES: [(&str, &str); 5] = [
    ("~", ""),
    ("$XDG_CACHE_HOME", ".cache"),
    ("$XDG_CONFIG_HOME", ".config"),
    ("$XDG_DATA_HOME", ".local/share"),
    ("$XDG_STATE_HOME", ".local/state"),
];

/// One folder of a toolchain. Each part is a path below it, in which one name may have a `*`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Toolchain {
    /// Its usual place.
    #[serde(deserialize_with = "folder")]
    pub folder: Cow<'static, str>,
    /// A variable that moves it.
    pub variable: Cow<'static, str>,
    /// Shown read-only.
    #[serde(deserialize_with = "parts")]
    pub read: Parts,
    /// Where those may hold a credential.
    #[serde(deserialize_with = "parts")]
    pub hide: Parts,
    /// Settings files, copied in without their credentials.
    #[serde(deserialize_with = "parts")]
    pub import: Parts,
    /// What shows through with `caches`.
    #[serde(deserialize_with = "parts")]
    pub caches: Parts,
    /// Folders of links to the projects that the user has trusted.
    #[serde(deserialize_with = "parts")]
    pub approvals: Parts,
}

pub(crate) const BUILT_IN: &[Toolchain] = include!(concat!(env!("OUT_DIR"), "/toolchains.rs"));

impl Toolchain {
    /// Where `folder` starts, unless it is absolute: the variable, its usual place in the home,
    /// and the rest of the path.
    pub fn base(&self) -> Option<(&'static str, &'static str, &Path)> {
        let (first, rest) = self.folder.split_once('/').unwrap_or((&self.folder, ""));
        let (start, usual) = BASES.iter().find(|(start, _)| *start == first)?;
        let rest = Path::new(rest.trim_matches('/'));
        Some((start.strip_prefix('$').unwrap_or("HOME"), usual, rest))
    }
}

fn folder<'de, D: Deserializer<'de>>(input: D) -> Result<Cow<'static, str>, D::Error> {
    let toolchain = Toolchain { folder: String::deserialize(input)?.into(), ..Default::default() };
    if toolchain.base().is_none() && !toolchain.folder.starts_with('/') {
        return Err(de::Error::custom(
            "a toolchain's folder starts with /, ~ or an XDG variable such as $XDG_DATA_HOME",
        ));
    }
    Ok(toolchain.folder)
}

fn parts<'de, D: Deserializer<'de>>(input: D) -> Result<Parts, D::Error> {
    let parts = Vec::<String>::deserialize(input)?;
    let is_below = |part: &String| {
        !part.starts_with('~')
            && Path::new(part)
                .components()
                .all(|own| matches!(own, Component::Normal(_) | Component::CurDir))
    };
    if !parts.iter().all(is_below) {
        return Err(de::Error::custom(
            "a toolchain's parts are paths below its folder, without `..`",
        ));
    }
    Ok(parts.into_iter().map(Cow::Owned).collect())
}
