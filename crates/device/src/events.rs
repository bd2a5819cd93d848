//! What a device sends unasked, and the PLDM events that have to be polled for.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use sideband_bus::link::Incoming;
use sideband_bus::{CallError, Priority};
use sideband_model::event::EventKind;
use sideband_wire::checksum::crc32;
use sideband_wire::command::{CompletionCode, Direction, Header, Protocol};
use sideband_wire::pldm::event::*;
use sideband_wire::pldm::firmware::UpdateError;
use sideband_wire::pldm::{PldmType, TransferOperation};
use sideband_wire::{Reader, Wire};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use crate::session::{End, Session, answered};
use crate::{lock, poll, update};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Between two events, so that a device that floods takes no more than its share of the bus.
const EVENT_PAUSE: Duration = Duration::from_millis(10);
/// The same bytes within this time are a retry whose answer was lost.
const RETRY_WINDOW: Duration = Duration::from_secs(2);
const MAX_EVENT_SIZE: usize = 64 * 1024;
const MAX_EVENTS_IN_A_POLL: usize = 64;

/// Work that an event calls for. It is done after the event has been answered.
#[derive(Default)]
pub(crate) struct Signals {
    pub(crate) repository_changed: Notify,
    pub(crate) update_requests: update::requests::Requests,
    poll_needed: Notify,
    sensors_changed: Notify,
    changed_sensors: Mutex<BTreeSet<u16>>,
}

pub(crate) async fn run(session: &Session<'_>) -> End {
    tokio::select! {
        biased;
        end = receive(session) => end,
        never = subscribe_and_poll(session) => match never {},
        never = refresh_sensors(session) => match never {},
    }
}

async fn receive(session: &Session<'_>) -> End {
    let mut inbox = session.endpoint.inbox();
    let mut previous: Option<(Instant, Vec<u8>)> = None;
    while let Some(incoming) = inbox.recv().await {
        let is_retry =
            previous.is_some_and(|(at, message)| message == incoming.message && at.elapsed() < RETRY_WINDOW);
        let mut reader = Reader::new(&incoming.message);
        match (reader.read::<Header>("header"), &session.vendor) {
            (Ok(header @ Header { protocol: Protocol::Pldm(PldmType::FIRMWARE), .. }), _) => {
                if session
                    .slot
                    .shared
                    .updater
                    .updates
                    .look(|job| update::agent::has_work(job, &session.slot.slot.name))
                {
                    // The agent paces these.
                    session.signals.update_requests.add(incoming);
                    previous = None;
                    continue;
                }
                session.endpoint.reply(&incoming, &header.respond(UpdateError::NOT_EXPECTED.into(), &()));
            }
            (Ok(header @ Header { protocol: Protocol::Pldm(_), .. }), _) => {
                receive_pldm(session, &incoming, &header, reader.peek(), is_retry);
            }
            (Ok(header), Some(vendor)) => {
                if let Some(end) = vendor.receive(session, &incoming, &header, reader.peek(), is_retry) {
                    return end;
                }
            }
            _ => {}
        }
        previous = Some((Instant::now(), incoming.message));
        sleep(EVENT_PAUSE).await;
    }
    End::Restarted("another slot has its EID")
}

fn receive_pldm(session: &Session<'_>, incoming: &Incoming, header: &Header, body: &[u8], is_retry: bool) {
    let response = match header.is::<PlatformEventMessage>().then(|| PlatformEventMessage::decode(body)) {
        None => header.respond(CompletionCode::UNSUPPORTED_COMMAND, &()),
        Some(Err(_)) => header.respond(CompletionCode::INVALID_DATA, &()),
        Some(Ok(message)) => {
            if !is_retry {
                act_on(session, message.event);
            }
            header.respond(CompletionCode::SUCCESS, &EventStatus { status: LogStatus::NO_LOGGING })
        }
    };
    if header.direction == Direction::Request {
        session.endpoint.reply(incoming, &response);
    }
}

/// An event is only a hint: what is served always comes from asking the sensor itself.
fn act_on(session: &Session<'_>, event: Event) {
    let signals = &session.signals;
    match event {
        Event::Sensor { sensor_id, .. } => {
            lock(&signals.changed_sensors).insert(sensor_id);
            signals.sensors_changed.notify_one();
        }
        Event::RepositoryChange(_) => signals.repository_changed.notify_one(),
        Event::PollNeeded(_) => signals.poll_needed.notify_one(),
        Event::Cper { data, .. } => {
            let text = format!("a platform error record of {} bytes", data.len());
            session.slot.raise(EventKind::DeviceError { code: None, text });
        }
        Event::Heartbeat(_) | Event::Other(..) => {}
    }
}

async fn refresh_sensors(session: &Session<'_>) -> Infallible {
    loop {
        session.signals.sensors_changed.notified().await;
        let changed = std::mem::take(&mut *lock(&session.signals.changed_sensors));
        for sensor_id in changed {
            poll::refresh(session, sensor_id).await;
            sleep(EVENT_PAUSE).await;
        }
    }
}

async fn subscribe_and_poll(session: &Session<'_>) -> Infallible {
    let mode = loop {
        match subscribe(session).await {
            Ok(mode) => break mode,
            Err(_) => sleep(POLL_INTERVAL).await,
        }
    };
    let mut must_poll = mode == EventMode::POLLED;
    loop {
        if must_poll {
            let _ = timeout(POLL_INTERVAL, session.signals.poll_needed.notified()).await;
        } else {
            session.signals.poll_needed.notified().await;
        }
        let is_empty = drain(session).await;
        must_poll = mode == EventMode::POLLED || is_empty.is_err_and(|error| error.is_silence());
        sleep(EVENT_PAUSE).await;
    }
}

/// Pushed events if the device can, or else polled ones. Without either, sensors are still polled.
async fn subscribe(session: &Session<'_>) -> Result<EventMode, CallError> {
    for mode in [EventMode::PUSHED, EventMode::POLLED]
        .into_iter()
        .filter(|_| session.identity.offers::<SetEventReceiver>())
    {
        let request = SetEventReceiver {
            global_enable: mode,
            transport_protocol_type: MCTP_TRANSPORT,
            receiver_eid: session.endpoint.bus().local_eid(),
            heartbeat_seconds: None,
        };
        if answered(session.call(Priority::Control, request).await)?.is_ok() {
            return Ok(mode);
        }
    }
    Ok(EventMode::OFF)
}

async fn drain(session: &Session<'_>) -> Result<(), CallError> {
    for _ in 0..MAX_EVENTS_IN_A_POLL {
        let Some((event_id, event)) = fetch(session).await? else { return Ok(()) };
        // A bad event is acknowledged too, or it would block the queue.
        let more = ask(session, TransferOperation::ACKNOWLEDGE, 0, event_id).await?.event_id != NO_EVENT;
        match event {
            Ok(event) => act_on(session, event),
            Err(why) => session.slot.report_defect(format!("a polled event is dropped: {why}")),
        }
        if !more {
            return Ok(());
        }
    }
    session.signals.poll_needed.notify_one();
    Ok(())
}

/// The first event in the queue, with its ID.
async fn fetch(session: &Session<'_>) -> Result<Option<(u16, Result<Event, String>)>, CallError> {
    let mut answer = ask(session, TransferOperation::FIRST, 0, NO_EVENT).await?;
    let (event_id, mut data) = (answer.event_id, Vec::new());
    if [NO_EVENT, MORE].contains(&event_id) {
        return Ok(None);
    }
    let event = loop {
        let Some(part) = answer.part else { break Err("a part of it is missing".into()) };
        data.extend(&part.event_data);
        if part.transfer_flag.is_last() && data.len() <= MAX_EVENT_SIZE {
            if part.crc32.is_some_and(|crc| crc != crc32(&data)) {
                break Err("its checksum is wrong".into());
            }
            break Event::decode(&[vec![part.event_class.0], data].concat())
                .map_err(|error| error.to_string());
        }
        if part.event_data.is_empty() || data.len() > MAX_EVENT_SIZE {
            break Err(format!("it does not end within {MAX_EVENT_SIZE} bytes"));
        }
        answer = ask(session, TransferOperation::NEXT, part.next_data_transfer_handle, MORE).await?;
    };
    Ok(Some((event_id, event)))
}

async fn ask(
    session: &Session<'_>,
    operation: TransferOperation,
    handle: u32,
    event_id: u16,
) -> Result<PolledEvent, CallError> {
    let request = PollForEvent {
        format_version: FORMAT_VERSION,
        transfer_operation_flag: operation,
        data_transfer_handle: handle,
        event_id_to_acknowledge: event_id,
    };
    session.call(Priority::Slow, request).await
}
