//! SPDM-1 to SPDM-3 (DSP0274 1.2).

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use sideband_attest::{Subject, Transport, TransportError, attest};
use sideband_model::inventory::{self, Attestation, AttestationStatus, SpdmReport};

use super::line::{Line, PATIENCE, SPDM, time_answers};
use super::reply::{Reply, u16_at, u32_at};
use super::subject::Device;
use crate::tally::{millis, timing};
use crate::{Check, Exchange, Findings};

const GET_VERSION: [u8; 4] = [0x10, 0x84, 0, 0];
const GET_DIGESTS: u8 = 0x81;
const GET_CERTIFICATE: u8 = 0x82;
const CHALLENGE: u8 = 0x83;
const GET_MEASUREMENTS: u8 = 0xe0;
const GET_CAPABILITIES: u8 = 0xe1;
const NEGOTIATE_ALGORITHMS: u8 = 0xe3;
const RESPOND_IF_READY: u8 = 0xff;
const ERROR: u8 = 0x7f;

type Error = (u8, &'static str);
const INVALID: Error = (0x01, "InvalidRequest");
const UNEXPECTED: Error = (0x04, "UnexpectedRequest");
const UNSUPPORTED: Error = (0x07, "UnsupportedRequest");
const MISMATCH: Error = (0x41, "VersionMismatch");

const TRANSFER_SIZE: u32 = 1024;
/// Every signature and hash algorithm of version 1.1.
const SIGNING: u32 = 0x1ff;
const HASHES: u32 = 0x3f;

async fn send(line: &Line, what: &str, request: &[u8], patience: Duration) -> Reply {
    let is_spdm = |message: &[u8]| message.first() == Some(&SPDM);
    line.exchange(what, [&[SPDM], request].concat(), patience, 1, is_spdm).await
}

/// The answer from its version byte, if it is the response to this request code.
fn response(reply: &Reply, request: u8) -> Option<&[u8]> {
    reply.message()?.get(1..).filter(|message| message.get(1) == Some(&(request & 0x7f)))
}

fn got(reply: &Reply) -> String {
    match reply.message() {
        Some([_, _, ERROR, code, ..]) => format!("ERROR {code:#04x}"),
        Some([_, _, code, rest @ ..]) => format!("response {code:#04x}, of {} bytes", rest.len() + 2),
        Some(_) => "a message too short for a header".to_owned(),
        None => reply.got(),
    }
}

/// DSP0274 lets a responder drop a bad request, so silence is only a warning, as is another error.
async fn check_error(line: &Line, what: &str, request: &[u8], (code, name): Error) -> Check {
    let reply = send(line, what, request, PATIENCE).await;
    let error = response(&reply, ERROR).and_then(|message| message.get(2));
    let check = reply.says(error == Some(&code), format!("ERROR {code:#04x} ({name})"), got(&reply));
    if error.is_some() || reply.message().is_none() { check.advisory() } else { check }
}

fn capabilities(version: u8, transfer_size: u32) -> Vec<u8> {
    let sizes = if version >= 0x12 { transfer_size.to_le_bytes().repeat(2) } else { Vec::new() };
    [&[version, GET_CAPABILITIES][..], &[0; 10], &sizes].concat()
}

fn algorithms(version: u8) -> Vec<u8> {
    let head = [version, NEGOTIATE_ALGORITHMS, 0, 0, 32, 0, 1, if version >= 0x12 { 2 } else { 0 }];
    [&head[..], &SIGNING.to_le_bytes(), &HASHES.to_le_bytes(), &[0; 16]].concat()
}

/// Each as a version byte.
fn offered_versions(reply: &Reply) -> Option<Vec<u8>> {
    let [0x10, _, _, _, _, count, entries @ ..] = response(reply, GET_VERSION[1])? else { return None };
    (entries.len() == usize::from(*count) * 2).then(|| entries.iter().skip(1).step_by(2).copied().collect())
}

pub(super) async fn responder(device: &Device<'_>, findings: &mut Findings) {
    let line = &device.line;
    findings.add(device.check_listed(SPDM, "SPDM"));
    if !device.lists(SPDM) {
        return;
    }
    let restart = async || send(line, "GET_VERSION", &GET_VERSION, PATIENCE).await;
    let reply = restart().await;
    let Some(versions) = offered_versions(&reply) else {
        return findings.add(reply.says(false, "VERSION, with as many entries as it counts", got(&reply)));
    };
    // The update number is not judged: DSP0274 keeps it out of negotiation, and the reference responder sends 0.
    let listed: Vec<_> =
        versions.iter().map(|version| format!("{}.{}", version >> 4, version & 0xf)).collect();
    findings.add(reply.says(
        versions.iter().any(|version| *version >= 0x12),
        "1.2 or later",
        listed.join(", "),
    ));
    let Some(version) = [0x12, 0x13, 0x11].into_iter().find(|version| versions.contains(version)) else {
        return findings.skip("it offers none of the versions 1.1 to 1.3, which this checker speaks");
    };

    let good = capabilities(version, TRANSFER_SIZE);
    let mut bad = vec![
        ("GET_VERSION with a version other than 1.0", vec![version, 0x84, 0, 0], MISMATCH),
        ("GET_CAPABILITIES with a version that was not offered", capabilities(0xf9, TRANSFER_SIZE), MISMATCH),
        ("GET_CAPABILITIES cut short", good.iter().take(6).copied().collect(), INVALID),
        ("NEGOTIATE_ALGORITHMS before GET_CAPABILITIES", algorithms(version), UNEXPECTED),
    ];
    if version >= 0x12 {
        bad.push(("GET_CAPABILITIES with a transfer size below 42", capabilities(version, 41), INVALID));
    }
    for (what, request, error) in bad {
        findings.add(check_error(line, what, &request, error).await);
        restart().await;
    }
    send(line, "GET_CAPABILITIES", &good, PATIENCE).await;
    let early = [version, GET_DIGESTS, 0, 0];
    findings.add(check_error(line, "GET_DIGESTS before NEGOTIATE_ALGORITHMS", &early, UNEXPECTED).await);
    restart().await;
    if negotiate(line, version, findings).await {
        refusals_once_negotiated(line, version, findings).await;
    }
    time_answers(findings, "SPDM", restart).await;
}

async fn negotiate(line: &Line, version: u8, findings: &mut Findings) -> bool {
    let request = capabilities(version, TRANSFER_SIZE);
    let reply = send(line, "GET_CAPABILITIES", &request, PATIENCE).await;
    let whole = response(&reply, GET_CAPABILITIES).filter(|message| message.len() == request.len());
    let Some(flags) = whole.and_then(|message| u32_at(message, 8)) else {
        findings.add(reply.says(false, format!("CAPABILITIES, of {} bytes", request.len()), got(&reply)));
        return false;
    };
    let expected = "certificates, challenges and signed measurements";
    findings.add(reply.says(flags & 0x1e == 0x16, expected, format!("the flags {flags:#010x}")));

    let reply = send(line, "NEGOTIATE_ALGORITHMS", &algorithms(version), PATIENCE).await;
    let chosen = response(&reply, NEGOTIATE_ALGORITHMS)
        .filter(|message| message.len() >= 36 && u16_at(message, 4).map(usize::from) == Some(message.len()))
        .and_then(|message| u32_at(message, 12).zip(u32_at(message, 16)));
    let expected =
        "ALGORITHMS of the length that it states, with one offered signature algorithm and one hash";
    let is_one_of = |chosen: u32, offered: u32| chosen.is_power_of_two() && chosen & offered != 0;
    findings.add(match chosen {
        Some((signing, hash)) => {
            let met = is_one_of(signing, SIGNING) && is_one_of(hash, HASHES);
            reply.says(met, expected, format!("signing {signing:#x}, hash {hash:#x}"))
        }
        None => reply.says(false, expected, got(&reply)),
    });
    chosen.is_some()
}

async fn refusals_once_negotiated(line: &Line, version: u8, findings: &mut Findings) {
    let reply = send(line, "GET_DIGESTS", &[version, GET_DIGESTS, 0, 0], PATIENCE).await;
    let slots = response(&reply, GET_DIGESTS).and_then(|message| message.get(3).copied());
    findings.add(reply.says(
        slots.is_some_and(|slots| slots & 1 != 0),
        "DIGESTS, with a chain in slot 0",
        got(&reply),
    ));
    let mut bad = vec![
        ("An unassigned request code", vec![version, 0xa0, 0, 0], UNSUPPORTED),
        ("GET_DIGESTS in another version than was negotiated", vec![0x10, GET_DIGESTS, 0, 0], MISMATCH),
        (
            "GET_CERTIFICATE from beyond the chain's end",
            vec![version, GET_CERTIFICATE, 0, 0, 0xff, 0xff, 16, 0],
            INVALID,
        ),
        ("CHALLENGE without its nonce", vec![version, CHALLENGE, 0, 0], INVALID),
    ];
    if let Some(empty) = slots.and_then(|slots| (0..8u8).find(|slot| slots >> slot & 1 == 0)) {
        bad.push((
            "GET_CERTIFICATE for an empty slot",
            vec![version, GET_CERTIFICATE, empty, 0, 0, 0, 16, 0],
            INVALID,
        ));
    }
    for (what, request, error) in bad {
        findings.add(check_error(line, what, &request, error).await);
    }
}

/// One whole attestation, with its exchanges.
pub(super) struct Attempt {
    outcome: Result<Attestation, TransportError>,
    replies: Vec<Reply>,
}

struct Recorder<'a> {
    line: &'a Line,
    replies: Mutex<Vec<Reply>>,
}

impl Transport for Recorder<'_> {
    async fn exchange(&self, request: &[u8], timeout: Duration) -> Result<Vec<u8>, TransportError> {
        let what = sideband_wire::spdm::Code::of(request).unwrap_or_default().to_string();
        let reply = send(self.line, &what, request, timeout).await;
        let answer = reply.message().and_then(|message| message.get(1..)).map(<[u8]>::to_vec);
        let answer = answer.ok_or_else(|| TransportError(format!("{what}: {}", reply.got())));
        self.replies.lock().unwrap_or_else(PoisonError::into_inner).push(reply);
        answer
    }
}

impl Attempt {
    async fn make(device: &Device<'_>) -> Self {
        let recorder = Recorder { line: &device.line, replies: Mutex::default() };
        let outcome =
            attest(&recorder, &device.options.policy, &Subject::default(), device.options.now).await;
        Self { outcome, replies: recorder.replies.into_inner().unwrap_or_else(PoisonError::into_inner) }
    }

    fn replies_to(&self, codes: &[u8]) -> impl Iterator<Item = &Reply> {
        self.replies
            .iter()
            .filter(move |reply| reply.exchange.sent.get(2).is_some_and(|code| codes.contains(code)))
    }

    fn bytes(&self, codes: &[u8]) -> Vec<Exchange> {
        self.replies_to(codes).take(32).map(|reply| reply.exchange.clone()).collect()
    }

    /// If there is none, `findings` is told why.
    fn report(&self, name: &str, findings: &mut Findings) -> Option<&SpdmReport> {
        let cause = match &self.outcome {
            Ok(Attestation { report: Some(report), .. }) => return Some(report),
            Ok(Attestation { status: AttestationStatus::Unverified, cause, .. }) => {
                findings.skip(cause.clone().unwrap_or_default());
                return None;
            }
            Ok(Attestation { cause, .. }) => cause.clone().unwrap_or_default(),
            Err(silence) => silence.to_string(),
        };
        let last = self.replies.iter().rfind(|reply| reply.attempts > 0).map(|reply| reply.exchange.clone());
        findings.add(
            Check::new(name, false, "a whole conversation, up to signed measurements", cause).with(last),
        );
        None
    }

    fn check_signatures(&self, name: &str, report: &SpdmReport) -> Check {
        let problem = problem(&report.signature).or_else(|| problem(&report.freshness));
        let expected = "signatures by the leaf's key, over this conversation and its nonces";
        let got = problem.map_or_else(|| format!("valid, with {}", report.signing_algorithm), str::to_owned);
        Check::new(name, problem.is_none(), expected, got).with(self.bytes(&[
            CHALLENGE,
            GET_MEASUREMENTS,
            RESPOND_IF_READY,
        ]))
    }

    /// What it promised in CAPABILITIES.
    fn signing_limit(&self) -> Option<Duration> {
        let exponent = self.replies.iter().find_map(|reply| response(reply, GET_CAPABILITIES)?.get(5))?;
        Some(Duration::from_micros(2u64.saturating_pow((*exponent).into())))
    }
}

fn problem(check: &inventory::Check) -> Option<&str> {
    match check {
        inventory::Check::Passed => None,
        inventory::Check::Failed(why) | inventory::Check::Unverified(why) => Some(why),
    }
}

async fn first_attempt<'a>(device: &'a Device<'_>, findings: &mut Findings) -> Option<&'a Attempt> {
    if !device.lists(SPDM) {
        findings.add(device.check_listed(SPDM, "SPDM"));
        return None;
    }
    Some(device.attestation.get_or_init(|| Attempt::make(device)).await)
}

pub(super) async fn authentication(device: &Device<'_>, findings: &mut Findings) {
    let Some(attempt) = first_attempt(device, findings).await else { return };
    let Some(report) = attempt.report("Authentication", findings) else { return };
    findings.add(attempt.check_signatures("Proof of the key", report));
    let has_roots = !device.options.policy.roots.certificates().is_empty();
    if !has_roots && matches!(report.chain, inventory::Check::Unverified(_)) {
        return findings.skip("needs the vendor's root certificate: give --root");
    }
    let got = problem(&report.chain)
        .map_or_else(|| format!("{} certificates", report.certificates.len()), str::to_owned);
    let check = Check::new(
        "Certificate chain",
        problem(&report.chain).is_none(),
        "a valid chain to a given root",
        got,
    );
    findings.add(check.with(attempt.bytes(&[GET_DIGESTS, GET_CERTIFICATE])));
    if device.options.now.is_none() {
        findings.add(Check::skipped("Certificate dates", "this machine's clock is unset"));
    }
}

pub(super) async fn measurements(device: &Device<'_>, findings: &mut Findings) {
    let Some(first) = first_attempt(device, findings).await else { return };
    let Some(before) = first.report("The first attestation", findings) else { return };
    findings.add(first.check_signatures("The first attestation", before));
    let is_firmware = |measurement: &&inventory::Measurement| measurement.kind <= 1;
    let count = before.measurements.iter().filter(is_firmware).count();
    let got = format!("{count}, of {} measurements", before.measurements.len());
    let check =
        Check::new("Firmware measurements", count > 0, "a signed measurement of ROM or firmware", got);
    findings.add(check.with(first.bytes(&[GET_MEASUREMENTS])));

    let second = Attempt::make(device).await;
    let Some(after) = second.report("The second attestation", findings) else { return };
    findings.add(second.check_signatures("The second attestation", after));
    let values = |report: &SpdmReport| -> Vec<_> {
        report.measurements.iter().filter(is_firmware).map(|it| (it.index, it.value.clone())).collect()
    };
    let same = values(before) == values(after);
    let check = Check::new(
        "Both attestations",
        same,
        "the same firmware measurements",
        if same { "the same" } else { "others" },
    );
    findings.add(check.with([first.bytes(&[GET_MEASUREMENTS]), second.bytes(&[GET_MEASUREMENTS])].concat()));

    let Some(limit) = first.signing_limit() else { return };
    let signed = [first, &second]
        .map(|attempt| attempt.replies_to(&[CHALLENGE, GET_MEASUREMENTS]).collect::<Vec<_>>())
        .concat();
    let times: Vec<_> = signed.iter().map(|reply| reply.delay).collect();
    let check = timing("Signing time, against its own CTExponent", &times, limit);
    findings.add(check.with(first.bytes(&[GET_CAPABILITIES])));
    if let Some(slowest) = times.iter().flatten().max() {
        findings.measure("SPDM signing time, slowest", millis(*slowest), "ms", Some(millis(limit)));
    }
}
