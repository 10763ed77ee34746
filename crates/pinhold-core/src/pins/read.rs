//! Reads a pin file strictly. A member that this build does not know could be a restriction, so
//! it is an error; and each hash is computed again, so it cannot differ from what a reviewer read.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use pinhold_json::{Object, Value};

use super::{FORMAT, Pin, Pins, Variant, is_single, section};
use crate::definition::name_of;
use crate::{Class, Digest, Kind, Volatile, visible};

/// Why a text is not a pin file.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("it is not valid JSON: {0}")]
    Json(#[from] pinhold_json::Error),
    #[error("it has format {0}, and this pinhold reads up to {FORMAT}")]
    Newer(u64),
    #[error("{} {problem}", visible(place))]
    Invalid { place: String, problem: String },
}

impl Pins {
    /// Reads the text of a pin file, without asking who signed it.
    pub fn parse(text: &str) -> Result<Self, FormatError> {
        let mut file = Reader::new(Value::parse(text.as_bytes())?, String::new())?;
        match file.number("format")? {
            FORMAT => {}
            0 => return Err(file.invalid("format", "is not a known format")),
            newer => return Err(FormatError::Newer(newer)),
        }
        let mut pins = Self::empty(&file.text::<String>("server")?);
        pins.serial = file.number("serial")?;
        pins.approved_by = file.text("approved_by")?;
        pins.approved_at = file.text("approved_at")?;
        pins.expires_at = file.optional_text("expires_at")?;
        pins.endpoint = file.members.shift_remove("endpoint");
        pins.version = file.optional_text("version")?;
        pins.capabilities = file.table("capabilities", Some)?;
        pins.intake = file.table("intake", |answer| answer.as_str().map(str::to_owned))?;
        for &kind in Kind::ALL {
            let key = section(kind);
            let entries = if is_single(kind) {
                Vec::from_iter(file.members.shift_remove(key))
            } else {
                file.list(key)?
            };
            for (index, entry) in entries.into_iter().enumerate() {
                let entry = Reader::new(entry, format!("/{key}/{index}"))?;
                if let Some(earlier) = pins.insert(entry.pin(kind, pins.serial)?) {
                    let twice = format!("holds `{}` twice", visible(&earlier.name));
                    return Err(file.invalid(key, twice));
                }
            }
        }
        file.finish()?;
        Ok(pins)
    }
}

/// An object whose members are taken one by one.
struct Reader {
    members: Object,
    place: String,
}

impl Reader {
    fn new(value: Value, place: String) -> Result<Self, FormatError> {
        match value {
            Value::Object(members) => Ok(Self { members, place }),
            _ => Err(FormatError::Invalid {
                place: if place.is_empty() { "it".into() } else { place },
                problem: "is not an object".into(),
            }),
        }
    }

    fn pin(mut self, kind: Kind, serial: u64) -> Result<Pin, FormatError> {
        let name = match is_single(kind) {
            true => kind.as_str().to_owned(),
            false => self.text("name")?,
        };
        let (class, class_reason) = match kind {
            Kind::Tool => (self.text("class")?, self.text("class_reason")?),
            _ => (Class::ReadOnly, String::new()),
        };
        let approved = self.number("approved")?;
        if !(1..=serial).contains(&approved) {
            return Err(self.invalid("approved", "is not a serial up to the file's own"));
        }
        let mut others = Vec::new();
        for (index, other) in self.list("variants")?.into_iter().enumerate() {
            let place = format!("{}/variants/{index}", self.place);
            others.push(Self::new(other, place)?.variant(kind, &name)?);
        }
        Ok(Pin {
            first: self.variant(kind, &name)?,
            kind,
            name,
            approved,
            class,
            class_reason,
            others,
        })
    }

    fn variant(mut self, kind: Kind, name: &str) -> Result<Variant, FormatError> {
        let mut variant = Variant::new(self.take("definition")?);
        if name_of(kind, &variant.definition) != Some(name) {
            return Err(self.invalid("definition", "has another name than its entry"));
        }
        if self.text::<Digest>("hash")? != variant.hash {
            let problem = format!("is not the hash of the definition of `{}`", visible(name));
            return Err(self.invalid("hash", problem));
        }
        variant.partial = match self.members.shift_remove("partial") {
            None => false,
            Some(Value::Bool(partial)) => partial,
            Some(_) => return Err(self.invalid("partial", "is not true or false")),
        };
        for rule in self.list("accepted_findings")? {
            let Value::String(rule) = rule else {
                return Err(self.invalid("accepted_findings", "is not a list of strings"));
            };
            variant.accepted_findings.push(rule);
        }
        for mark in self.list("volatile")? {
            let mark = serde_json::from_str::<Volatile>(&mark.to_string());
            variant.volatile.push(mark.map_err(|_| self.misplaced())?);
        }
        if !crate::volatile::fit(&variant.definition, &variant.volatile) {
            return Err(self.misplaced());
        }
        self.finish()?;
        Ok(variant)
    }

    fn misplaced(&self) -> FormatError {
        self.invalid(
            "volatile",
            "does not mark parts of the definition, in order",
        )
    }

    fn take(&mut self, key: &str) -> Result<Value, FormatError> {
        let member = self.members.shift_remove(key);
        member.ok_or_else(|| self.invalid(key, "is missing"))
    }

    fn number(&mut self, key: &str) -> Result<u64, FormatError> {
        let number = self.take(key)?.as_u64().filter(|it| *it < 1 << 53);
        number.ok_or_else(|| self.invalid(key, "is not a whole number"))
    }

    fn text<T: FromStr<Err: Display>>(&mut self, key: &str) -> Result<T, FormatError> {
        let Value::String(text) = self.take(key)? else {
            return Err(self.invalid(key, "is not a string"));
        };
        self.parsed(key, &text)
    }

    fn parsed<T: FromStr<Err: Display>>(&self, key: &str, text: &str) -> Result<T, FormatError> {
        text.parse().map_err(|error: T::Err| {
            self.invalid(key, format!("is wrong: {}", visible(&error.to_string())))
        })
    }

    fn optional_text<T: FromStr<Err: Display>>(
        &mut self,
        key: &str,
    ) -> Result<Option<T>, FormatError> {
        let present = self.members.get(key).is_some();
        present.then(|| self.text(key)).transpose()
    }

    fn list(&mut self, key: &str) -> Result<Vec<Value>, FormatError> {
        match self.members.shift_remove(key) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => Ok(items),
            Some(_) => Err(self.invalid(key, "is not a list")),
        }
    }

    fn table<K: FromStr<Err: Display> + Ord, V>(
        &mut self,
        key: &str,
        read: impl Fn(Value) -> Option<V>,
    ) -> Result<BTreeMap<K, V>, FormatError> {
        let Some(table) = self.members.shift_remove(key) else {
            return Ok(BTreeMap::new());
        };
        let table = Self::new(table, format!("/{key}"))?;
        let entries = table.members.iter().map(|(name, member)| {
            let member = read(member.clone());
            let member = member.ok_or_else(|| table.invalid(name, "has the wrong type"))?;
            Ok((table.parsed(name, name)?, member))
        });
        entries.collect()
    }

    fn finish(self) -> Result<(), FormatError> {
        match self.members.iter().next() {
            Some((key, _)) => Err(self.invalid(key, "is not part of the pin format")),
            None => Ok(()),
        }
    }

    fn invalid(&self, key: &str, problem: impl Into<String>) -> FormatError {
        FormatError::Invalid {
            place: format!("{}/{key}", self.place),
            problem: problem.into(),
        }
    }
}
