//! How much time, memory and the like a sandbox may use.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use clap::Args;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};

use crate::profile::{User, text_or_number};

/// The limits of one sandbox. They are the same as flags and in a profile.
#[derive(Args, Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[command(about = None, long_about = None, next_help_heading = "Limits")]
#[serde(default, deny_unknown_fields, expecting = "a table such as { memory = \"2G\" }")]
#[non_exhaustive]
pub struct Limits {
    /// End the sandbox after this time, such as 90s or 2h; the exit status is then 124
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<Period>,
    /// Memory for all processes together, such as 2G; past it, the largest is killed
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<Size>,
    /// How many processes and threads may exist at once
    #[arg(long, value_name = "N")]
    pub processes: Option<NonZeroU32>,
    /// How many processors' worth of time may be used
    #[arg(long, value_name = "N")]
    pub cpus: Option<Cpus>,
    /// Room in the temporary folders, such as 500M
    #[arg(long, value_name = "SIZE")]
    pub tmp_size: Option<Size>,
}

/// One of the [`Limits`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "documented on `Limits`")]
pub enum Limit {
    Timeout,
    Memory,
    Processes,
    Cpus,
    TmpSize,
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Limits {
    /// Each that is set, with its value as it would be typed.
    pub fn in_words(&self) -> impl Iterator<Item = (Limit, String)> {
        let all = [
            (Limit::Timeout, self.timeout.map(|own| own.to_string())),
            (Limit::Memory, self.memory.map(|own| own.to_string())),
            (Limit::Processes, self.processes.map(|own| own.to_string())),
            (Limit::Cpus, self.cpus.map(|own| own.to_string())),
            (Limit::TmpSize, self.tmp_size.map(|own| own.to_string())),
        ];
        all.into_iter().filter_map(|(limit, value)| Some((limit, value?)))
    }

    /// These, and where one is not set, that of `earlier`.
    pub(crate) fn or(self, earlier: Self) -> Self {
        Self {
            timeout: self.timeout.or(earlier.timeout),
            memory: self.memory.or(earlier.memory),
            processes: self.processes.or(earlier.processes),
            cpus: self.cpus.or(earlier.cpus),
            tmp_size: self.tmp_size.or(earlier.tmp_size),
        }
    }

    /// The first that is higher than the same one of `others`.
    pub(crate) fn first_above(&self, others: &Self) -> Option<Limit> {
        fn above<T: Ord>(own: Option<T>, other: Option<T>) -> bool {
            other.is_some() && own > other
        }
        let all = [
            (Limit::Timeout, above(self.timeout, others.timeout)),
            (Limit::Memory, above(self.memory, others.memory)),
            (Limit::Processes, above(self.processes, others.processes)),
            (Limit::Cpus, above(self.cpus, others.cpus)),
            (Limit::TmpSize, above(self.tmp_size, others.tmp_size)),
        ];
        all.into_iter().find(|(_, is_above)| *is_above).map(|(limit, _)| limit)
    }
}

/// A length of time, from a millisecond to a thousand days.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub(crate) Duration);

impl Period {
    /// Its length.
    pub fn duration(self) -> Duration {
        self.0
    }
}

impl TryFrom<Duration> for Period {
    type Error = &'static str;

    fn try_from(duration: Duration) -> Result<Self, Self::Error> {
        let range = Duration::from_millis(1)..=Duration::from_hours(24_000);
        let expected = "expected a time from 1ms to 1000d, such as 90s, 10m or 2h";
        range.contains(&duration).then_some(Self(duration)).ok_or(expected)
    }
}

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let duration = match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            // To humantime, `5M` is five months.
            Err(_) => humantime::parse_duration(&text.to_ascii_lowercase()).ok(),
        };
        duration.unwrap_or_default().try_into()
    }
}

impl fmt::Display for Period {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(formatter)
    }
}

/// A number of bytes. Its units are powers of 1024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub(crate) u64);

impl Size {
    /// In bytes.
    pub fn bytes(self) -> u64 {
        self.0
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
        // A smaller number is one whose unit was forgotten.
        let bytes = bytes.filter(|bytes| (64 << 10..=1 << 50).contains(bytes));
        bytes.map(Self).ok_or("expected a size from 64K to 1024T, such as 512M or 2G")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.trailing_zeros() / 10).min(4);
        write!(formatter, "{}{}", self.0 >> (10 * power), ["", "K", "M", "G", "T"][power as usize])
    }
}

/// A number of processors, in steps of a hundredth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cpus(u32);

impl Cpus {
    /// As a share of one processor.
    pub fn percent(self) -> u32 {
        self.0
    }
}

impl FromStr for Cpus {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let count = text.parse::<f64>().ok().filter(|count| (0.01..=8192.0).contains(count));
        let expected = "expected a number of processors from 0.01 to 8192, such as 2 or 0.5";
        count.map(|count| Self((count * 100.0).round() as u32)).ok_or(expected)
    }
}

impl fmt::Display for Cpus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f64::from(self.0) / 100.0).fmt(formatter)
    }
}

macro_rules! written_as_text_or_number {
    ($($name:ident),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                text_or_number(input)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": ["string", "number"] })
            }
        }
    )*};
}

written_as_text_or_number!(Period, Size, Cpus, User);

#[cfg(test)]
mod tests {
    use super::*;

    fn again<T: FromStr + fmt::Display>(text: &str) -> Option<String> {
        text.parse::<T>().ok().map(|value| value.to_string())
    }

    #[test]
    fn values_read_as_people_write_them() {
        for (text, read) in [("90", "1m 30s"), ("0.5", "500ms"), ("1.5h", "1h 30m"), ("5M", "5m")] {
            assert_eq!(again::<Period>(text).unwrap(), read);
        }
        for (text, read) in [("512m", "512M"), ("1.5G", "1536M"), ("2 GiB", "2G"), ("1GB", "1G")] {
            assert_eq!(again::<Size>(text).unwrap(), read);
        }
        assert_eq!(["2", "0.5"].map(|text| again::<Cpus>(text).unwrap()), ["2", "0.5"]);
    }

    #[test]
    fn nothing_and_too_much_are_refused() {
        for text in ["", "0", "-1", "nan", "inf", "1e300", "soon", "99999999999999999999999"] {
            let read = [again::<Period>(text), again::<Size>(text), again::<Cpus>(text)];
            assert_eq!(read, [None, None, None], "{text}");
        }
        assert_eq!(again::<Size>("512"), None);
    }
}
