//! Reaching the bus, and reaching it again.

use std::convert::Infallible;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::Instant;
use zbus::connection::Builder;
use zbus::message::Header;
use zbus::{Connection, Message, MessageStream};

pub(super) const BUS: &str = "org.freedesktop.DBus";
pub(super) const BUS_PATH: &str = "/org/freedesktop/DBus";
const RETRY: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);

/// A bus's address, such as `unix:path=/run/dbus/system_bus_socket`.
#[derive(Debug, Clone)]
pub struct DbusAddress(String);

impl DbusAddress {
    pub fn system() -> Self {
        Self("unix:path=/run/dbus/system_bus_socket".into())
    }
}

impl FromStr for DbusAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.parse::<zbus::Address>() {
            Ok(_) if text.starts_with("unix:") => Ok(Self(text.into())),
            _ => {
                Err("write unix:path=SOCKET or unix:abstract=NAME, as `dbus-daemon --print-address` does"
                    .into())
            }
        }
    }
}

/// Why a connection ended.
pub(super) struct Lost(pub(super) String);

impl From<zbus::Error> for Lost {
    fn from(error: zbus::Error) -> Self {
        Self(error.to_string())
    }
}

pub(super) struct Link {
    pub(super) connection: Connection,
    incoming: MessageStream,
}

impl Link {
    async fn open(address: &DbusAddress) -> Result<Self, Lost> {
        // A bus that has restarted has a new GUID.
        let parts = Vec::from_iter(address.0.split(',').filter(|part| !part.starts_with("guid=")));
        let builder = Builder::address(parts.join(",").as_str()).method_timeout(PATIENCE);
        let connection = tokio::time::timeout(PATIENCE, builder.build()).await;
        let connection = connection.map_err(|_| Lost("it does not answer".into()))??;
        Ok(Self { incoming: MessageStream::from(&connection), connection })
    }

    /// Asks for the signals of `name` that fit `rule`, and for word of its starts and stops.
    pub(super) async fn listen_to(&self, name: &str, rule: &str) -> zbus::Result<()> {
        let rules = [
            format!("type='signal',sender='{BUS}',member='NameOwnerChanged',arg0='{name}'"),
            format!("type='signal',sender='{name}',{rule}"),
        ];
        for rule in rules {
            self.connection.call_method(Some(BUS), BUS_PATH, Some(BUS), "AddMatch", &rule.as_str()).await?;
        }
        Ok(())
    }

    /// Gives the serial to know the reply by. That comes in order with the signals, so it cannot undo a later one.
    pub(super) async fn ask(&self, call: Message) -> zbus::Result<NonZeroU32> {
        self.connection.send(&call).await?;
        Ok(call.primary_header().serial_num())
    }

    /// The member of a signal that the bus has checked against our rules. Anyone may address one straight to us.
    pub(super) fn broadcast<'a>(header: &'a Header) -> Option<&'a str> {
        header.member().filter(|_| header.destination().is_none()).map(|member| member.as_str())
    }

    pub(super) async fn next(&mut self) -> Result<Message, Lost> {
        Ok(self.incoming.next().await.ok_or_else(|| Lost("it has closed the connection".into()))??)
    }
}

pub(super) trait Client: Send {
    /// For the log: what is not done while the bus is away.
    const JOB: &str;

    fn serve(&mut self, link: Link) -> impl Future<Output = Result<Infallible, Lost>> + Send;
}

pub(super) async fn keep<C: Client>(address: DbusAddress, mut client: C) -> Infallible {
    let mut reported = String::new();
    loop {
        let started = Instant::now();
        let Err(Lost(cause)) = async { client.serve(Link::open(&address).await?).await }.await;
        if cause != reported || started.elapsed() > 2 * PATIENCE {
            tracing::warn!("D-Bus: cannot {} on {}, and will try again: {cause}", C::JOB, address.0);
            reported = cause;
        }
        tokio::time::sleep(RETRY).await;
    }
}
