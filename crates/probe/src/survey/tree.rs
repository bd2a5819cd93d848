//! Surveys as a tree of text.

use super::entities::{Entity, Numeric, State};
use super::firmware::{Firmware, Identifier};
use super::identity::{Mctp, Offer, Pldm};
use super::spdm::Spdm;
use super::{Survey, fru::Fru};

struct Node(String, Vec<Node>);

/// Its lines. They hold the devices' own text, which is not yet safe for a terminal.
pub fn tree(link: &str, surveys: &[Survey]) -> Vec<String> {
    let is_listed = |eid| surveys.iter().any(|survey| survey.bridge && survey.eid == Some(eid));
    let tops = surveys.iter().filter(|survey| !survey.behind.is_some_and(is_listed));
    let mut lines = vec![link.to_owned()];
    draw(&Vec::from_iter(tops.map(|top| endpoint(top, surveys))), "", &mut lines);
    lines
}

fn draw(nodes: &[Node], indent: &str, lines: &mut Vec<String>) {
    for (Node(text, children), number) in nodes.iter().zip(1..) {
        let (branch, below) = if number == nodes.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        lines.push(format!("{indent}{branch}{text}"));
        draw(children, &format!("{indent}{below}"), lines);
    }
}

fn leaf(text: String) -> Node {
    Node(text, Vec::new())
}

fn endpoint(survey: &Survey, all: &[Survey]) -> Node {
    let kind = if survey.bridge { "Bridge" } else { "Endpoint" };
    let eid = survey.eid.map(|eid| format!(", EID {eid}")).unwrap_or_default();
    let address = survey.address.map(|address| format!(", address {address:#04x}")).unwrap_or_default();
    let mut nodes = Vec::from_iter(survey.problems.iter().map(|problem| leaf(format!("PROBLEM: {problem}"))));
    nodes.extend(survey.answers.then(|| mctp(&survey.mctp)));
    nodes.extend(survey.pldm.iter().map(pldm));
    nodes.extend(survey.spdm.iter().map(spdm));
    nodes.extend(survey.fru.iter().map(fru));
    nodes.extend(survey.firmware.iter().map(firmware));
    nodes.extend(survey.entities.iter().map(entity));
    let behind = all.iter().filter(|it| survey.bridge && it.behind.is_some() && it.behind == survey.eid);
    nodes.extend(behind.map(|it| endpoint(it, all)));
    Node(format!("{kind}{eid}{address}"), nodes)
}

fn offer(offer: &Offer) -> Node {
    let commands = offer.commands.as_ref().map(|commands| {
        format!("; commands {}", Vec::from_iter(commands.iter().map(|code| format!("{code:02x}"))).join(" "))
    });
    let name = offer.name.map(|name| format!(" ({name})")).unwrap_or_default();
    let text = format!("type {}{name} {}", offer.number, offer.versions.join(", "));
    leaf(format!("{}{}", text.trim_end(), commands.unwrap_or_default()))
}

fn mctp(mctp: &Mctp) -> Node {
    let uuid = mctp.uuid.iter().map(|uuid| leaf(format!("UUID {uuid}")));
    let vendors =
        mctp.vendors.iter().map(|it| leaf(format!("{}, command set {:#06x}", it.vendor, it.command_set)));
    let nodes = uuid.chain(mctp.message_types.iter().map(offer)).chain(vendors).collect();
    Node(format!("MCTP {}", mctp.versions.join(", ")).trim_end().into(), nodes)
}

fn pldm(pldm: &Pldm) -> Node {
    let tid = match pldm.tid {
        None | Some(0) => "no TID".to_owned(),
        Some(tid) => format!("TID {tid}"),
    };
    Node(format!("PLDM, {tid}"), pldm.types.iter().map(offer).collect())
}

fn spdm(spdm: &Spdm) -> Node {
    let measurements = spdm.measurements.iter().map(|it| {
        leaf(format!("{}: type {}, {} {}", it.index, it.kind, if it.raw { "raw" } else { "digest" }, it.hex))
    });
    let certificates = spdm.certificates.iter().cloned().map(leaf).collect();
    let nodes = vec![
        Node(format!("certificates in slot {}: {}", spdm.slot, spdm.chain), certificates),
        Node(format!("measurements, signature {}", spdm.signature), measurements.collect()),
    ];
    Node(format!("SPDM {}, {}, {}", spdm.version, spdm.signing_algorithm, spdm.hash_algorithm), nodes)
}

fn fru(fru: &Fru) -> Node {
    let fields =
        fru.fields.iter().map(|(name, text)| leaf(format!("{name}: {}", text.as_str().unwrap_or_default())));
    Node(format!("FRU from {}", fru.source), fields.collect())
}

fn firmware(firmware: &Firmware) -> Node {
    let versions = |active: &Option<String>, pending: &Option<String>| {
        let pending = pending.as_ref().map(|version| format!(", {version} pending")).unwrap_or_default();
        format!("{}{pending}", active.as_deref().unwrap_or("of no version"))
    };
    let descriptors = |all: &[Identifier]| {
        Vec::from_iter(all.iter().map(|it| leaf(format!("descriptor {} {}", it.kind, it.hex))))
    };
    let mut nodes = descriptors(&firmware.descriptors);
    nodes.extend(firmware.components.iter().map(|it| {
        let kind = if it.downstream { "downstream device" } else { "component" };
        let (versions, methods) = (versions(&it.active, &it.pending), it.activation.join(", "));
        Node(
            format!("{kind} {:#x}: {versions}; activation: {methods}", it.identifier),
            descriptors(&it.descriptors),
        )
    }));
    Node(format!("Firmware {}", versions(&firmware.active, &firmware.pending)), nodes)
}

fn title(kind: &str, id: u16, name: Option<&str>) -> String {
    format!("{kind} {id}{}", name.map(|name| format!(" {name}")).unwrap_or_default())
}

fn numeric(kind: &str, it: &Numeric) -> Node {
    let round = |value: f64| format!("{}", (value * 1e6).round() / 1e6);
    let reading = it.reading.map(|value| format!("{} {}, ", round(value), it.unit)).unwrap_or_default();
    let limits = it
        .limits
        .iter()
        .filter_map(|(name, value)| Some(format!("{} {}", name.replace('_', " "), round(value.as_f64()?))));
    let limits = Some(Vec::from_iter(limits).join(", ")).filter(|text| !text.is_empty());
    let limits = limits.map(|text| format!(" ({text})")).unwrap_or_default();
    leaf(format!("{}: {reading}{}{limits}", title(kind, it.id, it.name.as_deref()), it.status))
}

fn entity(it: &Entity) -> Node {
    let state =
        |kind, it: &State| format!("{}, {}: {}", title(kind, it.id, it.name.as_deref()), it.set, it.status);
    let mut nodes = Vec::from_iter(it.sensors.iter().map(|it| numeric("sensor", it)));
    nodes.extend(it.state_sensors.iter().map(|it| leaf(state("sensor", it))));
    nodes.extend(it.effecters.iter().map(|it| numeric("effecter", it)));
    nodes.extend(
        it.state_effecters
            .iter()
            .map(|it| leaf(format!("{} (takes {:?})", state("effecter", it), it.possible))),
    );
    nodes.extend(it.files.iter().map(|name| leaf(format!("file {name}"))));
    nodes.extend((!it.members.is_empty()).then(|| leaf(format!("members: {}", it.members.join(", ")))));
    nodes.extend(it.parts.iter().map(entity));
    Node(it.name.clone(), nodes)
}
