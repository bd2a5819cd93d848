//! Testing a device now, by asking it: nothing here passes on what was known before.

use sideband_bus::Priority;
use sideband_model::diagnostics::{TestCase, Verdict};
use sideband_model::inventory::{Absence, AttestationStatus, Health};
use sideband_wire::mctp::control::{GetEndpointId, GetEndpointUuid};
use tokio::time::Instant;

use crate::fru::{self, Source};
use crate::poll;
use crate::session::Session;

const ROUND_TRIPS: u32 = 8;

type Finding = (Verdict, String);

pub(super) async fn run(session: &Session<'_>) -> Vec<TestCase> {
    let findings = [
        ("link", link(session).await),
        ("identity", identity(session).await),
        ("attestation", attestation(session).await),
        ("sensors", sensors(session).await),
    ];
    findings.map(|(name, (verdict, detail))| TestCase { name, verdict, detail }).into()
}

async fn link(session: &Session<'_>) -> Finding {
    let (start, eid) = (Instant::now(), session.endpoint.eid());
    for _ in 0..ROUND_TRIPS {
        match session.call(Priority::Control, GetEndpointId {}).await {
            Ok(answer) if answer.eid == eid => {}
            Ok(answer) => {
                return (Verdict::Failed, format!("it answers as EID {}, and was given {eid}", answer.eid));
            }
            Err(error) => return (Verdict::Failed, error.to_string()),
        }
    }
    let mean = (start.elapsed() / ROUND_TRIPS).as_millis();
    (Verdict::Passed, format!("{ROUND_TRIPS} round trips to {eid}, of {mean} ms each"))
}

async fn identity(session: &Session<'_>) -> Finding {
    let serial = || session.slot.module().asset.clone().and_then(|asset| asset.serial_number);
    let (before, mut checked) = (serial(), Vec::new());
    if let Some(known) = session.identity.uuid {
        match session.call(Priority::Control, GetEndpointUuid {}).await {
            Ok(answer) if answer.uuid == known => checked.push("UUID"),
            Ok(_) => return (Verdict::Failed, "its UUID has changed".into()),
            Err(error) => return (Verdict::Failed, error.to_string()),
        }
    }
    match fru::read_source(session.slot).await {
        Source::Silent => return (Verdict::Failed, "its FRU does not answer".into()),
        Source::Answers if serial() != before => {
            return (Verdict::Failed, "its serial number has changed".into());
        }
        Source::Answers => checked.push("FRU"),
        Source::None => {}
    }
    match checked.as_slice() {
        [] => (Verdict::Skipped, "it has neither a UUID nor a FRU EEPROM".into()),
        _ => (Verdict::Passed, format!("read again, and as at discovery: {}", checked.join(" and "))),
    }
}

async fn attestation(session: &Session<'_>) -> Finding {
    if let Err(silence) = session.attest().await {
        return (Verdict::Failed, silence.to_string());
    }
    let attestation = session.slot.module().attestation.clone();
    let verdict = match attestation.status {
        AttestationStatus::Passed => Verdict::Passed,
        AttestationStatus::Failed => Verdict::Failed,
        AttestationStatus::Pending | AttestationStatus::Unverified => Verdict::Skipped,
    };
    (verdict, attestation.cause.unwrap_or_else(|| "a fresh exchange has passed".into()))
}

async fn sensors(session: &Session<'_>) -> Finding {
    let (description, start) = (session.description.borrow().clone(), Instant::now());
    if description.sensors.is_empty() {
        return (Verdict::Skipped, "it has no sensors".into());
    }
    if poll::read_all(session, &description).await.is_err() {
        return (Verdict::Failed, "it stopped answering".into());
    }
    let faults = description.sensors.iter().filter_map(|sensor| {
        let (id, reading) = (&sensor.info.id, sensor.reading(Instant::now()));
        match reading.value {
            Err(Absence::Disabled) => None,
            Ok(value) if reading.health == Some(Health::Critical) => {
                Some(format!("{id} is critical at {value}"))
            }
            Ok(_) if reading.taken >= Some(start) => None,
            _ => Some(format!("{id} gives no reading")),
        }
    });
    match faults.collect::<Vec<_>>().as_slice() {
        [] => (
            Verdict::Passed,
            format!("{} sensors were read, and none is critical", description.sensors.len()),
        ),
        faults => (Verdict::Failed, faults.join("; ")),
    }
}
