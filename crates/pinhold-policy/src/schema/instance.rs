//! Lets the schema library read arguments where they lie, so that it judges the
//! very bytes that are forwarded, and a large string costs nothing to step over.

use std::borrow::Cow;

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, JsonNumber, Node, NodeIdentity, Object};
use pinhold_json::{Kind, Raw};
use serde_json::Value;

pub(super) struct InPlace;

#[derive(Clone, Copy)]
pub(super) enum Instance<'a> {
    Raw(Raw<'a>),
    /// A key, under `propertyNames`.
    Name(&'a str),
    /// The empty object that absent arguments stand for.
    NoArguments,
}

impl Json for InPlace {
    type Node<'a> = Instance<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>(_: &mut (), name: &str, f: impl FnOnce(Instance<'_>) -> T) -> T {
        f(Instance::Name(name))
    }
}

impl<'a> Instance<'a> {
    fn of_kind(self, kind: Kind) -> Option<Raw<'a>> {
        match self {
            Self::Raw(raw) if raw.kind() == kind => Some(raw),
            _ => None,
        }
    }
}

impl<'a> Node<'a, InPlace> for Instance<'a> {
    type Object = ObjectView<'a>;
    type Array = ArrayView<'a>;
    type Number = NumberView<'a>;

    fn as_object(&self) -> Option<ObjectView<'a>> {
        match self {
            Self::NoArguments => Some(ObjectView(None)),
            _ => self.of_kind(Kind::Object).map(|raw| ObjectView(Some(raw))),
        }
    }

    fn as_array(&self) -> Option<ArrayView<'a>> {
        self.of_kind(Kind::Array).map(ArrayView)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        match *self {
            Self::Raw(raw) => raw.as_str(),
            Self::Name(name) => Some(Cow::Borrowed(name)),
            Self::NoArguments => None,
        }
    }

    fn as_number(&self) -> Option<NumberView<'a>> {
        self.of_kind(Kind::Number).map(NumberView)
    }

    fn as_boolean(&self) -> Option<bool> {
        self.of_kind(Kind::Bool)?.as_bool()
    }

    fn is_null(&self) -> bool {
        self.of_kind(Kind::Null).is_some()
    }

    fn json_type(&self) -> JsonType {
        match self {
            Self::Name(_) => JsonType::String,
            Self::NoArguments => JsonType::Object,
            Self::Raw(raw) => match raw.kind() {
                Kind::Null => JsonType::Null,
                Kind::Bool => JsonType::Boolean,
                Kind::Number => JsonType::Number,
                Kind::String => JsonType::String,
                Kind::Array => JsonType::Array,
                Kind::Object => JsonType::Object,
            },
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        match (self, expected) {
            (Self::Raw(raw), Value::String(text)) => raw.is_str(text),
            _ => {
                self.json_type() == JsonType::from(expected)
                    && jsonschema::json::cmp::equal(&self.to_value(), expected)
            }
        }
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(match *self {
            Self::Raw(raw) => raw.to_serde(),
            Self::Name(name) => name.into(),
            Self::NoArguments => Value::Object(serde_json::Map::new()),
        })
    }

    fn identity(&self) -> Option<NodeIdentity> {
        // No two values of a document start at the same byte, and a name starts after its quote.
        Some(NodeIdentity::new(match self {
            Self::Raw(raw) => raw.bytes().as_ptr().addr(),
            Self::Name(name) => name.as_ptr().addr(),
            Self::NoArguments => 0,
        }))
    }
}

pub(super) struct ObjectView<'a>(Option<Raw<'a>>);

impl<'a> Object<'a, InPlace> for ObjectView<'a> {
    type Node = Instance<'a>;
    type MemberName = Cow<'a, str>;
    type MembersIter = Box<dyn Iterator<Item = (Cow<'a, str>, Instance<'a>)> + 'a>;

    fn len(&self) -> usize {
        self.0.map_or(0, |raw| raw.members().count())
    }

    fn get(&self, key: &String) -> Option<Instance<'a>> {
        self.0?.get(key).map(Instance::Raw)
    }

    fn members(&self) -> Self::MembersIter {
        let Some(object) = self.0 else {
            return Box::new(std::iter::empty());
        };
        let members = object.members();
        Box::new(
            members.map(|(key, value)| (key.as_str().unwrap_or_default(), Instance::Raw(value))),
        )
    }
}

pub(super) struct ArrayView<'a>(Raw<'a>);

impl<'a> Array<'a, InPlace> for ArrayView<'a> {
    type Node = Instance<'a>;
    type ElementsIter = Box<dyn Iterator<Item = Instance<'a>> + 'a>;

    fn len(&self) -> usize {
        self.0.items().count()
    }

    fn elements(&self) -> Self::ElementsIter {
        Box::new(self.0.items().map(Instance::Raw))
    }
}

pub(super) struct NumberView<'a>(Raw<'a>);

impl JsonNumber for NumberView<'_> {
    fn as_u64(&self) -> Option<u64> {
        self.0.as_u64()
    }

    fn as_i64(&self) -> Option<i64> {
        self.0.as_i64()
    }

    fn as_f64(&self) -> Option<f64> {
        let value: f64 = self.as_str().parse().ok()?;
        Some(value.clamp(f64::MIN, f64::MAX))
    }

    fn as_str(&self) -> Cow<'_, str> {
        Cow::Borrowed(self.0.text())
    }

    fn to_number(&self) -> Cow<'_, serde_json::Number> {
        let number = (self.as_u64().map(Into::into))
            .or_else(|| self.as_i64().map(Into::into))
            .or_else(|| serde_json::Number::from_f64(self.as_f64()?));
        Cow::Owned(number.unwrap_or_else(|| 0.into()))
    }
}
