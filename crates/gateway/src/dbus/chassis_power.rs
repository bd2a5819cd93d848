//! Following OpenBMC's chassis power, so that devices that are switched off do not count as failed.

use std::collections::BTreeMap;
use std::convert::Infallible;

use tokio::sync::watch;
use zbus::message::Type;
use zbus::{Message, Variant};

use super::PROPERTIES;
use super::connection::{Client, Link, Lost};
use super::interface::openbmc;

const NAME: &str = openbmc!("State.Chassis0");
const PATH: &str = "/xyz/openbmc_project/state/chassis0";
const INTERFACE: &str = openbmc!("State.Chassis");
const PROPERTY: &str = "CurrentPowerState";

/// Until the chassis is said to be off, the devices count as powered.
pub(super) struct Follower(pub(super) watch::Sender<bool>);

impl Client for Follower {
    const JOB: &str = "follow the chassis's power";

    async fn serve(&mut self, mut link: Link) -> Result<Infallible, Lost> {
        link.listen_to(NAME, &format!("interface='{PROPERTIES}',path='{PATH}',arg0='{INTERFACE}'")).await?;
        loop {
            let get = Message::method_call(PATH, "Get").destination(NAME).interface(PROPERTIES);
            let asked = link.ask(get.build(&(INTERFACE, PROPERTY))?).await?;
            loop {
                let message = link.next().await?;
                let (header, body) = (message.header(), message.body());
                if header.reply_serial() == Some(asked) && message.message_type() == Type::MethodReturn {
                    self.take(body.deserialize().ok().as_ref());
                } else if Link::broadcast(&header) == Some("PropertiesChanged") {
                    let changed: Option<(&str, BTreeMap<&str, Variant>, Vec<&str>)> = body.deserialize().ok();
                    self.take(changed.as_ref().and_then(|(_, properties, _)| properties.get(PROPERTY)));
                } else if Link::broadcast(&header) == Some("NameOwnerChanged") {
                    break;
                }
            }
        }
    }
}

impl Follower {
    fn take(&self, state: Option<&Variant>) {
        if let Some(Variant::Str(state)) = state {
            let is_on = state.as_str() == openbmc!("State.Chassis.PowerState.On");
            self.0.send_if_modified(|known| std::mem::replace(known, is_on) != is_on);
        }
    }
}
