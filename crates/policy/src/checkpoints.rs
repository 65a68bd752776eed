//! The `[checkpoints]` table. All of a user's checkpoints share one store, so it is no profile's.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Value;

use crate::{Period, Size};

/// How much checkpoints keep.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { max_size = \"20G\" }")]
pub struct CheckpointLimits {
    max_age: Option<Age>,
    max_size: Option<Size>,
    max_file_size: Option<Size>,
    remade: Vec<FolderName>,
}

/// It must have a unit: whoever writes `14` means days, and as seconds that would remove them all.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "String")]
struct Age(Period);

impl TryFrom<Value> for Age {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = value.as_str().filter(|text| text.parse::<f64>().is_err());
        text.ok_or("`max_age` takes a time with its unit, such as \"14d\"")?.parse().map(Self)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct FolderName(String);

impl TryFrom<String> for FolderName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let name = text.trim_end_matches('/');
        let is_name = !["", ".", "..", ".git"].contains(&name) && !name.contains(['/', '*']);
        let expected = "`remade` takes names of folders, with no / or *, such as \"dist\"";
        is_name.then(|| Self(name.into())).ok_or(expected)
    }
}

impl CheckpointLimits {
    /// An older checkpoint is removed.
    pub fn max_age(&self) -> Period {
        self.max_age.map_or(Period(Duration::from_hours(14 * 24)), |age| age.0)
    }

    /// For all checkpoints together.
    pub fn max_size(&self) -> Size {
        self.max_size.unwrap_or(Size(10 << 30))
    }

    /// A larger file is left out, unless it is in a repository.
    pub fn max_file_size(&self) -> Size {
        self.max_file_size.unwrap_or(Size(100 << 20))
    }

    /// Further names of folders that a build remakes.
    pub fn remade(&self) -> impl Iterator<Item = &str> {
        self.remade.iter().map(|own| own.0.as_str())
    }

    /// These, with what a `later` file says.
    pub(crate) fn with(self, later: &Self) -> Self {
        Self {
            max_age: later.max_age.or(self.max_age),
            max_size: later.max_size.or(self.max_size),
            max_file_size: later.max_file_size.or(self.max_file_size),
            remade: [self.remade, later.remade.clone()].concat(),
        }
    }
}
