//! Following the endpoints of Code Construct's `mctpd`, by the steps in its `docs/endpoint-recovery.md`.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::num::NonZeroU32;

use sideband_model::directory::{Directory, EndpointId};
use tokio::sync::mpsc;
use zbus::message::{Flags, Type};
use zbus::{Message, ObjectPath, Variant};

use super::OBJECT_MANAGER;
use super::connection::{Client, Link, Lost};

const NAME: &str = "au.com.codeconstruct.MCTP1";
const ROOT: &str = "/au/com/codeconstruct/mctp1";
const ENDPOINT: &str = "xyz.openbmc_project.MCTP.Endpoint";
const ENDPOINT_CONTROL: &str = "au.com.codeconstruct.MCTP.Endpoint1";

type Interfaces<'a> = BTreeMap<&'a str, BTreeMap<&'a str, Variant<'a>>>;

/// While the bus or `mctpd` is away the list stands, since the kernel's routes do.
pub(super) struct Follower {
    pub(super) directory: Directory,
    pub(super) silent: mpsc::Receiver<EndpointId>,
}

impl Client for Follower {
    const JOB: &str = "follow mctpd";

    async fn serve(&mut self, mut link: Link) -> Result<Infallible, Lost> {
        link.listen_to(NAME, &format!("interface='{OBJECT_MANAGER}',path='{ROOT}'")).await?;
        let mut asked = ask_for_list(&link).await?;
        loop {
            tokio::select! {
                message = link.next() => {
                    let message = message?;
                    match self.take(&message, asked) {
                        Ok(Next::Listen) => {}
                        Ok(Next::AskForList) => asked = ask_for_list(&link).await?,
                        Err(error) => tracing::warn!("mctpd: cannot read its message: {error}"),
                    }
                }
                Some(EndpointId { network, eid }) = self.silent.recv() => {
                    let path = format!("{ROOT}/networks/{network}/endpoints/{eid}");
                    let call = Message::method_call(path.as_str(), "Recover").destination(NAME);
                    let call = call.interface(ENDPOINT_CONTROL).with_flags(Flags::NO_REPLY_EXPECTED);
                    link.connection.send(&call.build(&())?).await?;
                }
            }
        }
    }
}

enum Next {
    Listen,
    AskForList,
}

impl Follower {
    fn take(&self, message: &Message, asked: NonZeroU32) -> zbus::Result<Next> {
        let (header, body) = (message.header(), message.body());
        let is_list = header.reply_serial() == Some(asked);
        match (message.message_type(), Link::broadcast(&header)) {
            (Type::MethodReturn, _) if is_list => {
                let objects: BTreeMap<ObjectPath, Interfaces> = body.deserialize()?;
                let endpoints = Vec::from_iter(objects.values().filter_map(endpoint));
                tracing::info!("mctpd: it lists {} endpoints", endpoints.len());
                self.directory.replace(&endpoints);
            }
            (Type::Error, _) if is_list => {
                let cause: &str = body.deserialize().unwrap_or_default();
                tracing::warn!("mctpd: it gives no list, so its start is awaited: {cause}");
            }
            (Type::Signal, Some("NameOwnerChanged")) => {
                let (_, _, owner): (&str, &str, &str) = body.deserialize()?;
                if !owner.is_empty() {
                    return Ok(Next::AskForList);
                }
                tracing::warn!("mctpd: it has stopped, and its endpoints are kept until it is back");
            }
            (Type::Signal, Some("InterfacesAdded")) => {
                let (_, interfaces): (ObjectPath, Interfaces) = body.deserialize()?;
                endpoint(&interfaces).into_iter().for_each(|added| self.directory.add(added));
            }
            (Type::Signal, Some("InterfacesRemoved")) => {
                let (path, interfaces): (ObjectPath, Vec<&str>) = body.deserialize()?;
                if let Some(removed) = endpoint_at(path.as_str()).filter(|_| interfaces.contains(&ENDPOINT)) {
                    self.directory.remove(removed);
                }
            }
            _ => {}
        }
        Ok(Next::Listen)
    }
}

async fn ask_for_list(link: &Link) -> zbus::Result<NonZeroU32> {
    let call = Message::method_call(ROOT, "GetManagedObjects").destination(NAME).interface(OBJECT_MANAGER);
    link.ask(call.build(&())?).await
}

fn endpoint(interfaces: &Interfaces) -> Option<EndpointId> {
    let properties = interfaces.get(ENDPOINT)?;
    match (properties.get("NetworkId")?, properties.get("EID")?) {
        (&Variant::U32(network), &Variant::U8(eid)) => Some(EndpointId { network, eid }),
        _ => None,
    }
}

fn endpoint_at(path: &str) -> Option<EndpointId> {
    let (network, eid) = path.strip_prefix(ROOT)?.strip_prefix("/networks/")?.split_once("/endpoints/")?;
    Some(EndpointId { network: network.parse().ok()?, eid: eid.parse().ok()? })
}
