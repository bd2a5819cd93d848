//! Interfaces as plain values, so that one piece of code serves, introspects and compares them all.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use zbus::{Signature, Type, as_variant};

/// The full name of an interface or enumeration value of `phosphor-dbus-interfaces`.
macro_rules! openbmc {
    ($($part:literal),+) => { concat!("xyz.openbmc_project.", $($part),+) };
}
pub(super) use openbmc;

/// Its name from this end, its name from the other, and the other's path.
pub(super) type Association = (&'static str, &'static str, Arc<str>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Value {
    Bool(bool),
    U32(u32),
    U64(u64),
    /// As bits, since NaN stands for "no reading" and must equal itself.
    Double(u64),
    Text(Cow<'static, str>),
    Words(&'static [&'static str]),
    Associations(Vec<Association>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Interface {
    pub(super) name: &'static str,
    pub(super) properties: Properties,
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub(super) struct Properties(pub(super) Vec<(&'static str, Value)>);

/// `a{sa{sv}}`
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Interfaces(pub(super) Vec<Interface>);

impl Interface {
    pub(super) fn new(name: &'static str, properties: impl Into<Vec<(&'static str, Value)>>) -> Self {
        Self { name, properties: Properties(properties.into()) }
    }

    pub(super) fn associations(list: impl Into<Vec<Association>>) -> Self {
        Self::new(openbmc!("Association.Definitions"), [("Associations", Value::Associations(list.into()))])
    }

    pub(super) fn get(&self, property: &str) -> Option<&Value> {
        self.properties.0.iter().find(|(name, _)| *name == property).map(|(_, value)| value)
    }
}

impl Value {
    pub(super) fn double(value: f64) -> Self {
        Self::Double(value.to_bits())
    }

    pub(super) fn word(word: &'static str) -> Self {
        Self::Text(word.into())
    }

    /// The bus drops a connection that sends a NUL in a string, and a device's text may hold one.
    pub(super) fn text(text: &str) -> Self {
        Self::Text(text.replace('\0', "\u{fffd}").into())
    }

    pub(super) fn signature(&self) -> &'static str {
        match self {
            Self::Bool(_) => "b",
            Self::U32(_) => "u",
            Self::U64(_) => "t",
            Self::Double(_) => "d",
            Self::Text(_) => "s",
            Self::Words(_) => "as",
            Self::Associations(_) => "a(sss)",
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Bool(value) => as_variant::serialize(value, out),
            Self::U32(value) => as_variant::serialize(value, out),
            Self::U64(value) => as_variant::serialize(value, out),
            Self::Double(bits) => as_variant::serialize(&f64::from_bits(*bits), out),
            Self::Text(text) => as_variant::serialize(&&**text, out),
            Self::Words(words) => as_variant::serialize(words, out),
            Self::Associations(list) => {
                let list = list.iter().map(|(forward, reverse, path)| (*forward, *reverse, &**path));
                as_variant::serialize(&Vec::from_iter(list), out)
            }
        }
    }
}

impl Serialize for Properties {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl Serialize for Interfaces {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|interface| (interface.name, &interface.properties)))
    }
}

impl Type for Value {
    const SIGNATURE: &'static Signature = &Signature::Variant;
}

impl Type for Properties {
    const SIGNATURE: &'static Signature = &Signature::static_dict(&Signature::Str, Value::SIGNATURE);
}

impl Type for Interfaces {
    const SIGNATURE: &'static Signature = &Signature::static_dict(&Signature::Str, Properties::SIGNATURE);
}
