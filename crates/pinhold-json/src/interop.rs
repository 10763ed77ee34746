//! Conversions for libraries that speak serde. They round numbers beyond 64 bits, so their
//! output is for judging and reporting, never for forwarding or hashing.
//!
//! serde_json's own parser is never used on a peer's text: with its `raw_value` feature on, a
//! magic key makes it read another value than the one on the wire.

use serde::{Serialize, Serializer};

use crate::{Kind, Raw, Value};

impl Raw<'_> {
    /// Builds a tree for a schema or policy engine. A lone surrogate reads as U+FFFD, and a
    /// number beyond the range of floats as the largest float of its sign.
    pub fn to_serde(self) -> serde_json::Value {
        match self.kind() {
            Kind::Null => serde_json::Value::Null,
            Kind::Bool => (self.bytes() == b"true").into(),
            Kind::Number => serde_number(self.text()),
            Kind::String => self.owned_string().into(),
            Kind::Array => self.items().map(Raw::to_serde).collect(),
            Kind::Object => self
                .members()
                .map(|(key, value)| (key.owned_string(), value.to_serde()))
                .collect(),
        }
    }
}

impl Value {
    /// Builds a tree for a schema or policy engine, as [`Raw::to_serde`] does.
    pub fn to_serde(&self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Number(number) => serde_number(number.as_str()),
            Self::String(text) => text.as_str().into(),
            Self::Array(items) => items.iter().map(Self::to_serde).collect(),
            Self::Object(object) => object
                .iter()
                .map(|(key, value)| (key.as_str(), value.to_serde()))
                .collect(),
        }
    }
}

fn serde_number(text: &str) -> serde_json::Value {
    if let Ok(value) = text.parse::<u64>() {
        value.into()
    } else if let Ok(value) = text.parse::<i64>() {
        value.into()
    } else {
        text.parse::<f64>()
            .ok()
            .map(|value| value.clamp(f64::MIN, f64::MAX))
            .into()
    }
}

impl From<serde_json::Value> for Value {
    fn from(value: serde_json::Value) -> Self {
        match value {
            serde_json::Value::Null => Self::Null,
            serde_json::Value::Bool(value) => Self::Bool(value),
            serde_json::Value::Number(number) => number.into(),
            serde_json::Value::String(text) => Self::String(text),
            serde_json::Value::Array(items) => items.into_iter().collect(),
            serde_json::Value::Object(object) => {
                Self::object(object.into_iter().map(|(key, value)| (key, value.into())))
            }
        }
    }
}

/// Numbers pass through 64-bit integers or floats; `Display` and [`Value::pretty`] are exact.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Number(number) => serde_number(number.as_str()).serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(object) => serializer.collect_map(object),
        }
    }
}
