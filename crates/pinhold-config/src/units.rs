//! Times, sizes and paths as people write them.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A length of time such as `"250ms"`, `"30s"`, `"1h 30m"` or `"90d"`. It is at most a century, so
/// adding it to the clock cannot overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(Duration);

impl Time {
    const MAX: Self = Self::days(36_500);

    pub const fn millis(count: u64) -> Self {
        Self(Duration::from_millis(count))
    }

    pub const fn seconds(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }

    pub const fn minutes(count: u64) -> Self {
        Self::seconds(count * 60)
    }

    pub const fn hours(count: u64) -> Self {
        Self::minutes(count * 60)
    }

    pub const fn days(count: u64) -> Self {
        Self::hours(count * 24)
    }

    pub const fn get(self) -> Duration {
        self.0
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span: Option<jiff::Span> = text.trim().to_ascii_lowercase().parse().ok();
        span.and_then(|span| {
            span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())
                .ok()
        })
        .and_then(|signed| Duration::try_from(signed).ok())
        .map(Self)
        .filter(|time| *time <= Self::MAX)
        .ok_or_else(|| {
            r#"is not a length of time; write a number and a unit, as in "30s", "5m" or "7d""#
                .into()
        })
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SECOND: u128 = 1_000_000_000;
        let units = [
            ("d", 86_400 * SECOND),
            ("h", 3_600 * SECOND),
            ("m", 60 * SECOND),
            ("s", SECOND),
            ("ms", SECOND / 1000),
        ];
        match self.0.as_nanos() {
            0 => f.write_str("0s"),
            nanos => write_in_units(f, nanos, &units, "ns"),
        }
    }
}

/// A number of bytes such as `"512KiB"`, `"32MiB"` or `"1GB"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(usize);

impl Size {
    pub const fn mebibytes(count: usize) -> Self {
        Self(count << 20)
    }

    pub const fn get(self) -> usize {
        self.0
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let number = text.trim_end_matches(char::is_alphabetic);
        let scale: Option<usize> = match text[number.len()..].to_ascii_lowercase().as_str() {
            "b" => Some(1),
            "kb" => Some(1_000),
            "mb" => Some(1_000_000),
            "gb" => Some(1_000_000_000),
            "kib" => Some(1 << 10),
            "mib" => Some(1 << 20),
            "gib" => Some(1 << 30),
            _ => None,
        };
        scale
            .and_then(|scale| scale.checked_mul(number.trim_end().parse().ok()?))
            .map(Self)
            .ok_or_else(|| {
                r#"is not a size; write a whole number and a unit, as in "32MiB""#.into()
            })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
        write_in_units(f, self.0 as u128, &units, "B")
    }
}

/// Writes `amount` in the largest unit that divides it.
fn write_in_units(
    f: &mut fmt::Formatter<'_>,
    amount: u128,
    units: &[(&str, u128)],
    smallest: &str,
) -> fmt::Result {
    let whole = units.iter().find(|(_, size)| amount.is_multiple_of(*size));
    let (unit, size) = whole.copied().unwrap_or((smallest, 1));
    write!(f, "{}{unit}", amount / size)
}

/// Serde and schema support for a quantity that is written as text with a unit.
macro_rules! quantity {
    ($name:ident, $description:literal) => {
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                // A bare number gets the same advice as any other mistake: add a unit.
                let text = String::deserialize(deserializer).unwrap_or_default();
                text.parse().map_err(de::Error::custom)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "description": $description })
            }
        }
    };
}

quantity!(
    Time,
    "A length of time, such as 250ms, 30s, 5m, 12h or 90d."
);
quantity!(Size, "A size, such as 512KiB or 32MiB.");

/// A path: absolute, relative to the configuration's folder, or starting with `~/`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct ConfigPath(String);

impl ConfigPath {
    pub fn new(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    /// For messages; [`Config::locate`](crate::Config::locate) gives the path to open.
    pub fn as_written(&self) -> &str {
        &self.0
    }
}

pub(crate) fn locate(path: &str, base: &Path) -> PathBuf {
    let in_home = Path::new(path).strip_prefix("~").ok().and_then(|rest| {
        let home = pinhold_system::home_dir().ok()?;
        Some(home.join(rest))
    });
    in_home
        .unwrap_or_else(|| base.join(path))
        .components()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_typed() {
        for text in ["90m", "1h 30m", "1h30m", "1.5h", " 90 minutes ", "5400S"] {
            assert_eq!(text.parse(), Ok(Time::minutes(90)), "{text}");
        }
        for text in ["30", "", "-5s", "1 month", "999999d"] {
            assert!(text.parse::<Time>().is_err(), "{text}");
        }
        for text in ["0s", "250ms", "90s", "5m", "90d"] {
            assert_eq!(text.parse::<Time>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn sizes_read_as_typed() {
        assert_eq!("32 mib".parse(), Ok(Size::mebibytes(32)));
        assert_eq!("2kB".parse(), Ok(Size(2000)));
        for text in ["32", "1.5MiB", "MiB", "99999999999999GiB"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }
}
