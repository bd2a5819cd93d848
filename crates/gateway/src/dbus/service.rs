//! The service on the bus: its name, its replies and its signals.

use std::convert::Infallible;
use std::time::Duration;

use sideband_model::command::{Action, Commands, Refusal};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};
use zbus::message::{Flags, Type};
use zbus::{Connection, Message, ObjectPath};

use super::calls::{self, Answer, Failure};
use super::connection::{BUS, BUS_PATH, Client, Link, Lost};
use super::objects::MANAGERS;
use super::tree::{Change, ROUND, Signal, Tree};
use super::{OBJECT_MANAGER, PROPERTIES};

/// Older mappers look only at names that start with `xyz.openbmc_project`.
const NAME: &str = "xyz.openbmc_project.Sideband";
const DO_NOT_QUEUE: u32 = 4;
const PRIMARY_OWNER: u32 = 1;
/// sd-bus clients wait 25 s.
const COMMAND_PATIENCE: Duration = Duration::from_secs(10);
/// After this much work on calls, the service rests for as long, so a flood gets at most half the thread.
const STINT: Duration = Duration::from_millis(5);

pub(super) struct Service {
    pub(super) tree: Tree,
    pub(super) commands: Commands,
}

/// The work on calls since the last rest.
#[derive(Default)]
pub(super) struct Stint(Duration);

impl Stint {
    /// No rest is longer than a round, since signals wait meanwhile.
    pub(super) async fn rest_after(&mut self, work: Duration) {
        self.0 += work;
        if self.0 >= STINT {
            tokio::time::sleep(std::mem::take(&mut self.0).min(ROUND)).await;
        }
    }
}

impl Client for Service {
    const JOB: &str = "publish";

    async fn serve(&mut self, mut link: Link) -> Result<Infallible, Lost> {
        let bus = link.connection.clone();
        // No signal is owed for what is there before the name is: the mapper then introspects it all.
        self.tree.catch_up(Instant::now());
        let reply =
            bus.call_method(Some(BUS), BUS_PATH, Some(BUS), "RequestName", &(NAME, DO_NOT_QUEUE)).await?;
        if reply.body().deserialize::<u32>()? != PRIMARY_OWNER {
            return Err(Lost(format!("another program has the name {NAME}")));
        }
        tracing::info!("D-Bus: publishing as {NAME}");

        let mut rounds = tokio::time::interval(ROUND);
        rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // Each slot's queue refuses what it cannot hold, which bounds these.
        let mut writes = JoinSet::<(Message, Result<(), Refusal>)>::new();
        let mut stint = Stint::default();
        loop {
            tokio::select! {
                biased;
                _ = rounds.tick() => emit(&bus, self.tree.catch_up(Instant::now())).await?,
                Some(Ok((call, outcome))) = writes.join_next() => {
                    // So that a read after the reply gives the new value.
                    let mut signals = Vec::new();
                    self.tree.follow_inventory(Instant::now(), &mut signals);
                    emit(&bus, signals).await?;
                    let done = Message::method_return(&call.header()).build(&())?;
                    respond(&bus, &call, outcome.map(|()| done).map_err(Failure::from)).await?;
                }
                message = link.next() => {
                    let (call, started) = (message?, Instant::now());
                    if call.message_type() == Type::MethodCall {
                        self.take(&bus, call, &mut writes).await?;
                    }
                    stint.rest_after(started.elapsed()).await;
                }
            }
        }
    }
}

impl Service {
    async fn take(
        &self,
        bus: &Connection,
        call: Message,
        writes: &mut JoinSet<(Message, Result<(), Refusal>)>,
    ) -> zbus::Result<()> {
        match calls::answer(&self.tree, &call, Instant::now()) {
            Ok(Answer::Reply(reply)) => respond(bus, &call, Ok(reply)).await,
            Err(failure) => respond(bus, &call, Err(failure)).await,
            Ok(Answer::SetCap { slot, cap, watts }) => {
                let (commands, action) =
                    (self.commands.clone(), Action::SetPowerCap { cap, watts: watts.into() });
                writes.spawn(async move {
                    (call, commands.run(&slot, "D-Bus", action, false, COMMAND_PATIENCE).await)
                });
                Ok(())
            }
        }
    }
}

async fn respond(bus: &Connection, call: &Message, reply: Result<Message, Failure>) -> zbus::Result<()> {
    if call.primary_header().flags().contains(Flags::NO_REPLY_EXPECTED) {
        return Ok(());
    }
    let error = |Failure(name, text)| Message::error(&call.header(), name).build(&text.as_str());
    bus.send(&reply.or_else(error)?).await
}

async fn emit(bus: &Connection, signals: Vec<Signal>) -> zbus::Result<()> {
    for (path, change) in signals {
        let manager = MANAGERS.into_iter().find(|manager| path.starts_with(manager)).unwrap_or("/");
        let object = ObjectPath::try_from(&*path)?;
        let message = match &change {
            Change::Added(interfaces) => {
                Message::signal(manager, OBJECT_MANAGER, "InterfacesAdded").build(&(object, interfaces))
            }
            Change::Removed(names) => {
                Message::signal(manager, OBJECT_MANAGER, "InterfacesRemoved").build(&(object, names))
            }
            Change::Properties(changed) => {
                let body = (changed.name, &changed.properties, Vec::<&str>::new());
                Message::signal(&*path, PROPERTIES, "PropertiesChanged").build(&body)
            }
            Change::Crossed { interface, member, value } => {
                Message::signal(&*path, *interface, *member).build(value)
            }
        };
        bus.send(&message?).await?;
    }
    Ok(())
}
