//! Answers to method calls. None waits on a device: a write is handed back as an [`Answer::SetCap`].

use serde::{Serialize, Serializer};
use sideband_model::command::Refusal;
use tokio::time::Instant;
use zbus::{Message, ObjectPath, Signature, Type, Variant};

use super::interface::{Interface, Interfaces, Properties, openbmc};
use super::objects::{MANAGERS, POWER_CAP};
use super::tree::Tree;
use super::{OBJECT_MANAGER, PROPERTIES, introspection};

pub(super) enum Answer {
    Reply(Message),
    SetCap { slot: String, cap: String, watts: u32 },
}

/// An error's name, and its text.
pub(super) struct Failure(pub(super) &'static str, pub(super) String);

macro_rules! standard {
    ($name:literal, $($text:tt)+) => { Failure(concat!("org.freedesktop.DBus.Error.", $name), format!($($text)+)) };
}

impl From<zbus::Error> for Failure {
    fn from(error: zbus::Error) -> Self {
        standard!("InvalidArgs", "{error}")
    }
}

/// By the names that bmcweb turns into Redfish errors.
impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let name = match refusal {
            Refusal::OutOfRange { .. } => openbmc!("Common.Error.InvalidArgument"),
            Refusal::NotTrusted => openbmc!("Common.Error.NotAllowed"),
            Refusal::Busy | Refusal::NotReady => openbmc!("Common.Error.Unavailable"),
            Refusal::Unfinished => openbmc!("Common.Error.Timeout"),
            Refusal::NoSuchSlot(_) | Refusal::Unsupported | Refusal::Incapable(_) => {
                openbmc!("Common.Error.UnsupportedRequest")
            }
            Refusal::Device(_) | Refusal::NotStored(_) => openbmc!("Common.Error.InternalFailure"),
        };
        Self(name, refusal.to_string().replace('\0', ""))
    }
}

pub(super) fn is_writable(interface: &str, property: &str) -> bool {
    interface == POWER_CAP && matches!(property, "PowerCap" | "PowerCapEnable")
}

pub(super) fn answer(tree: &Tree, call: &Message, now: Instant) -> Result<Answer, Failure> {
    let (header, body) = (call.header(), call.body());
    let path = header.path().map_or("", |path| path.as_str());
    let member = header.member().map_or("", |member| member.as_str());
    // A call may leave its interface out.
    let is_on = |name: &str| header.interface().is_none_or(|given| given.as_str() == name);
    let unknown_object = || standard!("UnknownObject", "there is no object {path}");
    let interfaces = |wanted: &str| {
        let mut all = tree.get(path).ok_or_else(unknown_object)?.interfaces(now).0;
        all.retain(|interface| wanted.is_empty() || interface.name == wanted);
        if all.is_empty() { Err(standard!("UnknownInterface", "{path} has no {wanted}")) } else { Ok(all) }
    };
    let property = |interface: &str, name: &str| {
        let found = interfaces(interface)?.iter().find_map(|it| Some((it.name, it.get(name)?.clone())));
        found.ok_or_else(|| standard!("UnknownProperty", "{interface} has no {name}"))
    };
    let reply = Message::method_return(&header);
    Ok(Answer::Reply(match member {
        "Ping" if is_on("org.freedesktop.DBus.Peer") => reply.build(&())?,
        "GetMachineId" if is_on("org.freedesktop.DBus.Peer") => {
            let id = std::fs::read_to_string("/etc/machine-id");
            reply.build(&id.map_err(|error| standard!("Failed", "/etc/machine-id: {error}"))?.trim())?
        }
        "Introspect" if is_on("org.freedesktop.DBus.Introspectable") => {
            reply.build(&introspection::describe(tree, path, now).ok_or_else(unknown_object)?.as_str())?
        }
        "GetManagedObjects" if is_on(OBJECT_MANAGER) && MANAGERS.contains(&path) => {
            reply.build(&Managed { tree, path, now })?
        }
        "Get" if is_on(PROPERTIES) => {
            let (interface, name): (&str, &str) = body.deserialize()?;
            reply.build(&property(interface, name)?.1)?
        }
        // bmcweb gives an empty name, for the properties of every interface.
        "GetAll" if is_on(PROPERTIES) => {
            let all = interfaces(body.deserialize()?)?.into_iter();
            reply.build(&Properties(all.flat_map(|Interface { properties, .. }| properties.0).collect()))?
        }
        "Set" if is_on(PROPERTIES) => {
            let (interface, name, value): (&str, &str, Variant) = body.deserialize()?;
            let (interface, present) = property(interface, name)?;
            let cap = tree.get(path).and_then(|it| it.cap.clone()).filter(|_| is_writable(interface, name));
            let (slot, cap) = cap.ok_or_else(|| standard!("PropertyReadOnly", "{name} cannot be set"))?;
            match (name, value) {
                ("PowerCap", Variant::U32(watts)) => return Ok(Answer::SetCap { slot, cap, watts }),
                ("PowerCapEnable", Variant::Bool(true)) => reply.build(&())?,
                ("PowerCapEnable", Variant::Bool(false)) => {
                    let text = "a device always has a cap: set PowerCap to MaxPowerCapValue";
                    return Err(Failure(openbmc!("Common.Error.NotAllowed"), text.into()));
                }
                _ => return Err(standard!("InvalidArgs", "{name} has the type {}", present.signature())),
            }
        }
        _ => return Err(standard!("UnknownMethod", "{path} has no method {member} on that interface")),
    }))
}

/// Written one object at a time, so that only the message itself is ever held whole.
struct Managed<'a> {
    tree: &'a Tree,
    path: &'a str,
    now: Instant,
}

impl Serialize for Managed<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let objects = self.tree.below(self.path);
        out.collect_map(
            objects.map(|(path, it)| (ObjectPath::from_str_unchecked(path), it.interfaces(self.now))),
        )
    }
}

impl Type for Managed<'_> {
    const SIGNATURE: &'static Signature =
        &Signature::static_dict(&Signature::ObjectPath, Interfaces::SIGNATURE);
}
