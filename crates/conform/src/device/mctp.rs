//! MCTP-1 to MCTP-8 (DSP0236 1.3, and table 5 of the OCP specification).

use sideband_bus::link::Peer;
use sideband_bus::owner::routes_behind;
use sideband_wire::mctp::Eid;

use super::line::{Line, PATIENCE, time_answers};
use super::reply::{INVALID_DATA, INVALID_LENGTH, Reply, UNSUPPORTED, dotted, version};
use super::subject::Device;
use super::vdm;
use crate::Verdict::{Fail, Pass, Warn};
use crate::{Check, Findings};

const SET_EID: u8 = 0x01;
const GET_EID: u8 = 0x02;
const GET_VERSIONS: u8 = 0x04;
/// Reserved, and below the codes that belong to a transport binding.
const UNASSIGNED_COMMAND: u8 = 0x7c;
/// No DMTF specification has it.
const UNASSIGNED_TYPE: u8 = 0x6d;
const TYPE_UNSUPPORTED: u8 = 0x80;
const NEEDS_POWER: &str = "needs a power cycle: give --power-off and --power-on";

/// The newest in an answer to Get MCTP Version Support, if all of them are well formed.
fn newest_version(reply: &Reply) -> Option<[u8; 3]> {
    let (count, entries) = reply.body()?.split_first()?;
    let (entries, []) = entries.as_chunks::<4>() else { return None };
    let versions = entries.iter().map(|&[major, minor, update, _]| version([major, minor, update]));
    versions.collect::<Option<Vec<_>>>().filter(|all| all.len() == usize::from(*count))?.into_iter().max()
}

pub(super) async fn base(device: &Device<'_>, findings: &mut Findings) {
    let line = &device.line;
    for (what, message_type) in [("the base specification", 0xff), ("control messages", 0x00)] {
        let reply = line
            .control(&format!("Get MCTP Version Support for {what}"), GET_VERSIONS, &[message_type])
            .await;
        match newest_version(&reply) {
            Some(newest) if newest >= [1, 3, 1] => {
                let expected = "1.3.1 or later, and the reviewers ask for 1.3.3";
                findings.add(reply.says(newest >= [1, 3, 3], expected, dotted(newest)).unmet_is(Warn, Pass));
            }
            Some(newest) => findings.add(reply.says(false, "1.3.1 or later", dotted(newest))),
            None => findings.add(reply.check(false, "a list of versions, with 1.3.1 or later")),
        }
    }
    if !device.found.answers {
        return;
    }
    let long = line.control("An unassigned command in two packets", UNASSIGNED_COMMAND, &[0; 90]).await;
    findings.add(
        long.check(long.code().is_some_and(|code| code != 0), "one refusal of the whole message").advisory(),
    );
    if !device.lists(UNASSIGNED_TYPE) {
        let request = vec![UNASSIGNED_TYPE, 0x80, GET_EID];
        let stray =
            line.exchange("A message of an unsupported type", request, PATIENCE / 2, 1, |_| true).await;
        let got = if stray.message().is_some() { "an answer" } else { "none" };
        findings.add(stray.says(stray.message().is_none(), "no answer", got));
    }
    time_answers(findings, "MCTP control", async || line.control("Get Endpoint ID", GET_EID, &[]).await)
        .await;
}

pub(super) async fn eids(device: &Device<'_>, findings: &mut Findings) {
    let (line, eid) = (&device.line, device.line.peer().eid);
    let reply = line.control("Get Endpoint ID", GET_EID, &[]).await;
    let has_eid = matches!(reply.body(), Some([own, ..]) if *own == eid.0 && (8..0xff).contains(own));
    findings.add(reply.check(has_eid, "the EID that it was given, from 8 to 254"));
    if let Some(problem) = &device.found.problem {
        findings.add(Check::new("Discovery", false, "an EID, and a pool for a bridge", problem));
    }
    if !has_eid {
        return;
    }
    if let Some(bridge) = device.bridge() {
        let reply = query_pool(&line.to(bridge)).await;
        findings.add(check_in_pool(&reply, &[eid]));
    }
    if device.found.is_bridge {
        // A table that cannot be read is discovery's problem, above.
        let routes = routes_behind(&device.endpoint()).await.unwrap_or_default();
        let behind: Vec<_> = routes.iter().map(|route| route.starting_eid).collect();
        findings.add(check_in_pool(&query_pool(line).await, &behind));
    } else if device.is_ours() {
        move_eid(device, findings).await;
    } else if device.bridge().is_none() {
        findings.skip("its EID is another bus owner's to give: run without --eid");
    }
}

async fn query_pool(bridge: &Line) -> Reply {
    bridge.control("Allocate Endpoint IDs, as a query to the bridge", 0x08, &[2, 0, 0]).await
}

fn check_in_pool(reply: &Reply, eids: &[Eid]) -> Check {
    let numbers: Vec<_> = eids.iter().map(|eid| eid.0).collect();
    let expected = format!("a pool that holds the EIDs {numbers:?}");
    let Some(&[_, size, first]) = reply.body() else { return reply.check(false, expected) };
    let holds = |eid: &u8| eid.checked_sub(first).is_some_and(|offset| offset < size);
    reply.says(first >= 8 && numbers.iter().all(holds), expected, format!("{size} EIDs from {first}"))
}

async fn set_eid(device: &Device<'_>, what: &str, eid: u8) -> Reply {
    // By its address alone, which reaches it whatever EID it now has.
    device.line.to(Peer { eid: Eid::NULL, ..device.line.peer() }).control(what, SET_EID, &[0, eid]).await
}

fn check_accepted(reply: &Reply, eid: u8) -> Check {
    let expected = format!("acceptance of EID {eid}");
    match reply.body() {
        Some(&[status, kept, _]) if status & 0x30 != 0 => {
            reply.says(false, expected, format!("rejection, keeping EID {kept}"))
        }
        body => reply.check(matches!(body, Some(&[_, taken, _]) if taken == eid), expected),
    }
}

/// Discovery lets a device keep the EID that it has, so only a change shows that the bus owner decides.
async fn move_eid(device: &Device<'_>, findings: &mut Findings) {
    let home = device.line.peer();
    let is_taken = |eid: &u8| {
        [home.eid, device.session.bus.local_eid()].contains(&Eid(*eid))
            || device.others.iter().any(|other| other.peer.eid.0 == *eid)
    };
    let Some(spare) = (8..0xf0).rev().find(|eid| !is_taken(eid)) else {
        return findings.skip("the network has no spare EID to move it to");
    };
    let moved = set_eid(device, "Set Endpoint ID to another EID", spare).await;
    findings.add(check_accepted(&moved, spare));
    if matches!(moved.body(), Some(&[_, taken, _]) if taken == spare) {
        let there = device.line.to(Peer { eid: Eid(spare), ..home });
        let reply = there.control("Get Endpoint ID at the new EID", GET_EID, &[]).await;
        findings
            .add(reply.check(reply.body().and_then(<[u8]>::first) == Some(&spare), format!("EID {spare}")));
    }
    findings.add(check_accepted(&set_eid(device, "Set Endpoint ID back", home.eid.0).await, home.eid.0));
}

pub(super) async fn rediscovery(device: &Device<'_>, findings: &mut Findings) {
    if device.is_ours() && device.found.answers {
        // All that a device sees of a BMC's reset is that it is discovered again.
        let by_address = device.line.to(Peer { eid: Eid::NULL, ..device.line.peer() });
        let reply =
            by_address.control("Get Endpoint ID by address alone, as after a BMC reset", GET_EID, &[]).await;
        let eid = device.line.peer().eid;
        findings.add(reply.check(reply.body().and_then(<[u8]>::first) == Some(&eid.0), eid.to_string()));
    }
    if device.options.ac_power.is_none() {
        findings.add(Check::skipped("After an AC cycle", "needs --ac-off and --ac-on"));
    }
    if !device.options.allows(super::Change::Reset) {
        findings.add(Check::skipped("After a reset", "needs --allow reset"));
    }
    readiness(device, findings).await;
}

/// What is judged here was seen before the rules ran, in `restarts`.
pub(super) async fn readiness(device: &Device<'_>, findings: &mut Findings) {
    if device.options.main_power.is_none() && device.options.ac_power.is_none() {
        findings.skip(NEEDS_POWER);
    }
}

pub(super) async fn enumeration(device: &Device<'_>, findings: &mut Findings) {
    if device.options.pcie_rescan.is_none() {
        findings.skip("needs the host to enumerate PCIe: give --pcie-rescan");
    }
}

pub(super) async fn mandatory_commands(device: &Device<'_>, findings: &mut Findings) {
    let (line, eid) = (&device.line, device.line.peer().eid);
    findings.add(line.control("Get Endpoint ID", GET_EID, &[]).await.has_size(3));
    let types = &device.message_types;
    let counted = matches!(types.body(), Some([count, listed @ ..]) if usize::from(*count) == listed.len());
    findings.add(types.check(counted, "a count, and that many types"));
    let versions = line.control("Get MCTP Version Support", GET_VERSIONS, &[0xff]).await;
    findings.add(versions.check(newest_version(&versions).is_some(), "a count, and that many versions"));
    if device.is_ours() && eid.is_assignable() {
        findings.add(check_accepted(&set_eid(device, "Set Endpoint ID", eid.0).await, eid.0));
        let broadcast = set_eid(device, "Set Endpoint ID to the broadcast EID", 0xff).await;
        findings.add(broadcast.is_refused(&[INVALID_DATA]));
        let short = line.control("Set Endpoint ID without its EID", SET_EID, &[0]).await;
        findings.add(short.is_refused(&[INVALID_LENGTH]));
        if broadcast.body().is_some() || short.body().is_some() {
            findings.add(check_accepted(&set_eid(device, "Set Endpoint ID back", eid.0).await, eid.0));
        }
    } else {
        findings.add(Check::skipped("Set Endpoint ID", "its EID is not this checker's to give"));
    }
    if versions.body().is_some() {
        let unknown =
            line.control("Get MCTP Version Support for an unassigned type", GET_VERSIONS, &[UNASSIGNED_TYPE]);
        findings.add(unknown.await.is_refused(&[TYPE_UNSUPPORTED]));
        let short = line.control("Get MCTP Version Support without its type", GET_VERSIONS, &[]).await;
        findings.add(short.is_refused(&[INVALID_LENGTH]));
    }
    let long = line.control("Get Endpoint ID with a byte too many", GET_EID, &[0]).await;
    findings.add(long.is_refused(&[INVALID_LENGTH]).advisory());
    findings
        .add(line.control("An unassigned command", UNASSIGNED_COMMAND, &[]).await.is_refused(&[UNSUPPORTED]));
}

/// For a command that a device need not have: an answer that `fits`, or else "unsupported command".
fn check_if_supported(reply: &Reply, expected: &str, fits: impl Fn(&[u8]) -> bool) -> Check {
    let met = reply.code() == Some(UNSUPPORTED) || reply.body().is_some_and(fits);
    let check = reply.check(met, format!("{expected}, or code 0x05 (unsupported command)"));
    if reply.code().is_some_and(|code| code != 0) { check.advisory() } else { check }
}

pub(super) async fn conditional_commands(device: &Device<'_>, findings: &mut Findings) {
    let line = &device.line;
    let is_uuid = |uuid: &[u8]| uuid.len() == 16 && uuid != [0; 16] && uuid != [0xff; 16];
    let uuid = device.uuid.body();
    if device.found.is_bridge {
        findings
            .add(device.uuid.check(uuid.is_some_and(is_uuid), "a UUID, since a bridge is on several buses"));
        let request = [uuid.unwrap_or(&[0; 16]), &[0]].concat();
        let resolved = line.control("Resolve UUID", 0x10, &request).await;
        let met = resolved.code().is_some_and(|code| code != UNSUPPORTED);
        findings.add(resolved.check(met, "support, since a bridge is on several buses").unmet_is(Pass, Fail));
    } else {
        findings.add(check_if_supported(&device.uuid, "a UUID that is not blank", is_uuid));
    }
    if uuid.is_some() {
        let again = line.control("Get Endpoint UUID again", 0x03, &[]).await;
        findings.add(again.check(again.body() == uuid, "the same UUID"));
    }
    if vdm::is_listed(device) {
        findings.add(vdm::vendor(device).await.listing.clone());
    }
    findings.add(check_if_supported(&line.control("Get Network ID", 0x0e, &[]).await, "16 bytes", |id| {
        id.len() == 16
    }));
    findings.add(check_if_supported(&line.control("Query Rate Limit", 0x11, &[]).await, "success", |_| true));
    let reason = "only PCIe, USB and I3C call for them, and the link does not say which binding it has";
    findings.add(Check::skipped("Commands 0B, 0C and 0D", reason));
}

pub(super) async fn optional_commands(device: &Device<'_>, findings: &mut Findings) {
    let line = &device.line;
    if device.found.is_bridge {
        findings.add(query_pool(line).await.has_size(3));
    }
    let table = line.control("Get Routing Table Entries", 0x0a, &[0]).await;
    findings.add(check_if_supported(&table, "as many entries as it counts", is_routing_table));
    // Those that would change something are sent without their data, so that they cannot.
    let target = line.peer().eid.0;
    let requests: [(&str, u8, &[u8]); 6] = [
        ("Resolve Endpoint ID", 0x07, &[target]),
        ("Routing Information Update without data", 0x09, &[]),
        ("Query Hop", 0x0f, &[target, 0]),
        ("Request TX Rate Limit without data", 0x12, &[]),
        ("Update Rate Limit without data", 0x13, &[]),
        ("Query Supported Interfaces", 0x14, &[]),
    ];
    for (what, command, body) in requests {
        let reply = line.control(what, command, body).await;
        findings.add(reply.check(reply.code().is_some(), "an answer, if only a refusal"));
    }
}

fn is_routing_table(body: &[u8]) -> bool {
    fn after_entry(entries: &[u8], _: u8) -> Option<&[u8]> {
        entries.get(6 + usize::from(*entries.get(5)?)..)
    }
    let [_, count, entries @ ..] = body else { return false };
    (0..*count).try_fold(entries, after_entry).is_some_and(<[u8]>::is_empty)
}
