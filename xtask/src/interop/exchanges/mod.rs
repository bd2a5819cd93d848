//! Recorded conversations, from both ends: our daemon meets the device's answers, and our responder its requests.

mod recorded;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use sideband_bus::link::Peer;
use sideband_bus::owner::Networks;
use sideband_device::{Identity, Terminus};
use sideband_model::event::Events;
use sideband_model::platform::{Attachment, Sku};
use sideband_responder::{Call, Control, pldm};
use sideband_wire::Wire;
use sideband_wire::checksum::crc32;
use sideband_wire::command::{CompletionCode, Header};
use sideband_wire::mctp::{Binding, Eid, MessageType};
use sideband_wire::pldm::PldmType;
use sideband_wire::pldm::base::Part;

use super::{Bench, framing, vectors};
use crate::tools;
use recorded::{Pair, Recorded};

#[derive(Deserialize)]
struct SerialExchange {
    file_sha256: String,
    messages: Vec<SerialMessage>,
}

#[derive(Deserialize)]
struct SerialMessage {
    name: String,
    message: String,
    serial_frames: Vec<String>,
}

#[derive(Deserialize)]
struct PldmExchange {
    messages: Vec<PldmMessage>,
}

#[derive(Deserialize)]
struct PldmMessage {
    hex: String,
}

fn pairs(messages: Vec<Vec<u8>>) -> Result<Vec<Pair>> {
    for message in &messages {
        vectors::check_round_trip(message).with_context(|| hex::encode(message))?;
    }
    Ok(messages.as_chunks().0.iter().cloned().map(|[request, response]| (request, response)).collect())
}

/// Our answers must be the recorded bytes. `differences` has the requests where our device offers more than
/// the recorded one, each with the answer that the specification then calls for.
fn check_answers<'a>(
    pairs: impl IntoIterator<Item = &'a Pair>,
    differences: &[(&str, &str)],
    mut serve: impl FnMut(&Call<'_>) -> Option<Vec<u8>>,
) -> Result<usize> {
    let mut same = 0;
    for (request, recorded) in pairs {
        let ours = Call::read(request).and_then(|call| serve(&call)).map(hex::encode).unwrap_or_default();
        let request = hex::encode(request);
        match differences.iter().find(|(listed, _)| *listed == request) {
            Some((_, expected)) if ours == *expected => {}
            None if ours == hex::encode(recorded) => same += 1,
            _ => bail!("our responder answers {request} with {ours}"),
        }
    }
    Ok(same)
}

pub(super) fn serial_device(bench: &Bench) -> Result<String> {
    let exchange: SerialExchange = tools::read_json(&bench.corpus.join("mctp/exchange-serial-device.json"))?;
    let (mut messages, mut file) = (Vec::new(), Vec::new());
    for SerialMessage { name, message, serial_frames } in &exchange.messages {
        let (received, sequence) = framing::receive(Binding::Serial, &hex::decode(serial_frames.concat())?)?;
        let framed = framing::frames(Binding::Serial, (0, 0), &received, sequence);
        ensure!(hex::encode(&received.bytes) == *message, "{name}: we read another message");
        ensure!(hex::encode(framed.concat()) == serial_frames.concat(), "{name}: our frames differ");
        if name == "MultipartReceive response" {
            let (_, part) = <((Header, CompletionCode), Part)>::decode(&received.bytes)?;
            file.extend(part.data);
            ensure!(part.crc32 == Some(crc32(&file)), "a part's CRC is not that of the file so far");
        }
        messages.push(received.bytes);
    }
    let digest = ring::digest::digest(&ring::digest::SHA256, &file);
    ensure!(hex::encode(digest) == exchange.file_sha256, "the file's parts give another file");
    let mut pairs = pairs(messages)?;
    pairs.retain(|(request, _)| request.first() == Some(&MessageType::CONTROL.0));

    let device = Recorded::new(pairs.clone(), None);
    let (eid, identity) = device.converse(async |bus| {
        let attachment =
            Attachment { bus: bus.settings.name.clone(), bridge: None, address: None, static_eid: None };
        let networks = Networks::new(&Sku::default(), [bus], Events::default());
        let endpoint = networks.locator("device", &attachment).context("no bus")?.locate().await?;
        Ok((endpoint.eid(), Identity::discover(&endpoint).await?))
    })?;
    let uuid = identity.uuid.context("no UUID was read")?;
    ensure!(eid == Eid(9) && hex::encode(uuid) == "68f430a1c51a411d9757766cd0ea6114", "{eid}, {identity:?}");
    // It lists PLDM because it sends requests, and answers none.
    ensure!(identity.terminus.is_none() && device.asked(false) == ["GetTID"], "{:?}", device.asked(false));

    let mut ours = Control { uuid, message_types: identity.message_types, ..Control::default() };
    let differences = [
        // The recorded device says that it could have a static EID, and has no GetMCTPVersionSupport.
        ("008002", "00000200000000"),
        ("008e02", "000e0200090000"),
        ("008204ff", "0002040001f1f3f300"),
    ];
    let same = check_answers(&pairs, &differences, |call| ours.serve(call, Eid(8)))?;
    Ok(format!(
        "{} messages framed and encoded both ways; we discover the device; our responder gives {same} of its {} \
         answers, and differs as listed in the rest",
        exchange.messages.len(),
        pairs.len()
    ))
}

pub(super) fn pldm_discovery(bench: &Bench) -> Result<String> {
    let exchange: PldmExchange = tools::read_json(&bench.corpus.join("pldm/exchange-discovery.json"))?;
    let messages = exchange.messages.iter().map(|message| hex::decode(format!("01{}", message.hex)));
    let pairs = pairs(messages.collect::<Result<_, _>>()?)?;

    let device = Recorded::new(pairs.clone(), Some(CompletionCode::UNSUPPORTED_COMMAND));
    let terminus = device.converse(async |bus| {
        Ok(Terminus::discover(&bus.endpoint(Peer { eid: Eid(9), address: None })).await?)
    })?;
    let [(PldmType::FIRMWARE, Some(commands))] = terminus.types.as_slice() else { bail!("{terminus:?}") };
    ensure!(commands.items().eq([0x01, 0x02, 0x10, 0x13, 0x14, 0x1a, 0x1b, 0x1c, 0x1d]), "{commands:?}");
    // The recorded device does not list SetTID among its commands.
    ensure!(device.asked(false) == ["SetTID"], "we also asked {:?}", device.asked(false));

    let (_, described) = super::update::load(bench, "two-components")?;
    let firmware = pldm::FirmwareDevice::new(Box::new(described), pldm::Habits::default());
    let mut ours = pldm::Terminus { firmware: Some(firmware), ..pldm::Terminus::default() };
    let with_set_tid = format!("01030005003e{}", "00".repeat(31));
    let type_5_version = format!("0104000300000000000500f0f2f1{:08x}", crc32(b"\0\xf0\xf2\xf1").swap_bytes());
    let differences = [
        // Ours takes SetTID, and its type 5 is version 1.2, not 1.1.
        ("018300050000f0f1f1", with_set_tid.as_str()),
        ("01840003000000000105", type_5_version.as_str()),
        ("018500050500f0f1f1", "0105000584"),
    ];
    let same = check_answers(&pairs, &differences, |call| Some(ours.serve(call)))?;
    Ok(format!(
        "{} messages encoded both ways; we discover the device; our responder gives {same} of its {} answers, \
         and differs as listed in the rest",
        exchange.messages.len(),
        pairs.len()
    ))
}
