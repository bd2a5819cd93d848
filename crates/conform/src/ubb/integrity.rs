//! UBB-8 and UBB-9: certificates, signed measurements and raw bit streams.

use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sideband_attest::{Relayed, Roots};
use sideband_model::inventory::Check as Judged;
use tokio::time::Instant;

use super::tree::{Resource, Tree, check_all, plain_uri, quoted, shown};
use super::{Service, Trouble};
use crate::{Check, Exchange, Findings, Verdict};

const SIGNED: &str = "Actions/#ComponentIntegrity.SPDMGetSignedMeasurements/target";
const RAW: &str = "Actions/Oem/#OCPGPUMgmtWG.SPDMGetRawBitStream/target";
const RAW_AS_DRAFTED: &str = "Actions/OCPGPUMgmtWG.ComponentIntegrity.v1_0_0.SPDMGetRawBitStream";
const CERTIFICATE: &str = "SPDM/IdentityAuthentication/ResponderAuthentication/ComponentCertificate";
const MEASUREMENTS: &str = "SPDM/MeasurementSet/Measurements";
const MARK: &str = "/Oem/OCPGPUMgmtWG/OCPMeasurementType";
/// With the time that an action may take, these bound a rule's time.
const MAX_DEVICES: usize = 64;
const MAX_SILENCES: usize = 2;

/// Posts actions, until the service has been silent too often.
struct Caller<'a, S> {
    service: &'a S,
    silences: usize,
}

struct Called {
    answer: Result<Value, Trouble>,
    nonce: [u8; 32],
    bytes: Exchange,
}

impl<S: Service> Caller<'_, S> {
    /// `None` if that says nothing of the service, which the findings are then told.
    async fn measure(&mut self, uri: &str, findings: &mut Findings) -> Option<Called> {
        let nonce = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new()).map(|it| it.expose());
        let Some(nonce) = nonce.ok().filter(|_| self.silences < MAX_SILENCES) else {
            findings.skip("not every action could be tried");
            return None;
        };
        let (parameters, start) = (json!({"Nonce": hex::encode(nonce)}), Instant::now());
        let answer = self.service.post(uri, &parameters).await;
        self.silences += usize::from(matches!(answer, Err(Trouble::Silent(_))));
        if let Err(Trouble::Forbidden(why)) = &answer {
            findings.skip(format!("needs an account that may post the action: {why}"));
            return None;
        }
        let bytes = Exchange {
            what: format!("POST {uri}"),
            sent: parameters.to_string().into_bytes(),
            received: answer.as_ref().ok().map(quoted),
            took: Some(start.elapsed()),
        };
        Some(Called { answer, nonce, bytes })
    }
}

fn covers(integrity: &Resource, gpu: &Resource) -> bool {
    let named = integrity.text("TargetComponentURI").map(plain_uri).into_iter();
    let mut named = named.chain(integrity.links("Links/ComponentsProtected"));
    integrity.text("ComponentIntegrityType") == Some("SPDM")
        && named.any(|uri| uri == gpu.uri || gpu.links("Links/Chassis").any(|chassis| chassis == uri))
}

/// The GPUs', or all SPDM devices' if none is a GPU's.
fn devices<'a>(tree: &'a Tree, findings: &mut Findings) -> Vec<&'a Resource> {
    let (mut all, gpus) = (tree.all("ComponentIntegrity"), tree.gpus());
    all.retain(|it| it.text("ComponentIntegrityType") == Some("SPDM") && !it.is_absent());
    let is_of_gpu = |it: &&Resource| gpus.iter().any(|gpu| covers(it, gpu));
    if all.iter().any(is_of_gpu) {
        all.retain(is_of_gpu);
    }
    if all.len() > MAX_DEVICES {
        let why = format!("only the first {MAX_DEVICES} devices were tried");
        // As a check too, since a failure would hide the reason for a skip.
        findings.add(Check::skipped("The other devices", why.clone()));
        findings.skip(why);
        all.truncate(MAX_DEVICES);
    }
    all
}

fn name(device: &Resource, what: &str) -> String {
    format!("{what} of {}", device.text("Id").unwrap_or(&device.uri))
}

fn base64_at(holder: &Value, name: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(holder.get(name)?.as_str()?).ok().filter(|bytes| !bytes.is_empty())
}

pub(super) async fn signed(service: &impl Service, tree: &Tree, roots: &Roots, findings: &mut Findings) {
    let (devices, gpus) = (devices(tree, findings), tree.gpus());
    findings.add(Check::new(
        "ComponentIntegrity",
        !devices.is_empty(),
        "members of type SPDM",
        devices.len().to_string(),
    ));
    let bare = gpus
        .iter()
        .filter(|gpu| !devices.iter().any(|it| covers(it, gpu)))
        .map(|gpu| (*gpu, "none".to_owned()));
    if (1..=MAX_DEVICES).contains(&gpus.len()) {
        findings.add(check_all(
            "Each GPU",
            "a ComponentIntegrity that names it",
            gpus.len(),
            &Vec::from_iter(bare),
        ));
    }
    let mut caller = Caller { service, silences: 0 };
    for device in devices {
        let certificate = tree
            .follow(device, CERTIFICATE)
            .first()
            .copied()
            .filter(|it| it.text("CertificateString").is_some());
        let mut add = |what, met, expected, path| {
            findings.add(
                Check::new(name(device, what), met, expected, shown(device.at(path)))
                    .with([device.exchange()]),
            );
        };
        add("ComponentCertificate", certificate.is_some(), "a link to a certificate", CERTIFICATE);
        add("SPDMGetSignedMeasurements", device.text(SIGNED).is_some(), "the action", SIGNED);
        let Some(target) = device.text(SIGNED) else { continue };
        if let Some(called) = caller.measure(target, findings).await {
            for check in evidence(tree, device, certificate, &called, roots, findings) {
                findings.add(check.with([called.bytes.clone()]));
            }
        }
    }
}

fn evidence(
    tree: &Tree,
    device: &Resource,
    own: Option<&Resource>,
    called: &Called,
    roots: &Roots,
    findings: &mut Findings,
) -> Vec<Check> {
    let unmet =
        |expected, got: String| vec![Check::new(name(device, "Signed measurements"), false, expected, got)];
    let answer = match &called.answer {
        Ok(answer) => answer,
        Err(trouble) => return unmet("an answer", trouble.to_string()),
    };
    let text = |property| answer.get(property).and_then(Value::as_str);
    let (Some(version), Some(signing), Some(hash), Some(bytes)) = (
        text("Version"),
        text("SigningAlgorithm"),
        text("HashingAlgorithm"),
        base64_at(answer, "SignedMeasurements"),
    ) else {
        return unmet(
            "Version, SigningAlgorithm, HashingAlgorithm, and SignedMeasurements in Base64",
            shown(Some(answer)),
        );
    };
    let is_fresh = bytes.windows(called.nonce.len()).any(|window| window == called.nonce);
    let got = if is_fresh { "that" } else { "evidence without it" };
    let mut checks =
        vec![Check::new(name(device, "Nonce"), is_fresh, "the request's, in what is signed", got)];
    let named = answer.pointer("/Certificate/@odata.id").and_then(|uri| tree.get(uri.as_str()?));
    let Some(chain_pem) = named.or(own).and_then(|it| it.text("CertificateString")) else { return checks };
    let relayed = Relayed { version, signing, hash, bytes: &bytes, chain_pem };
    let judged = |what, expected, verdict| match verdict {
        Judged::Passed => Check::new(name(device, what), true, expected, "that"),
        Judged::Failed(why) => Check::new(name(device, what), false, expected, why),
        Judged::Unverified(why) if roots.certificates().is_empty() || what == "Signature" => {
            Check::skipped(name(device, what), why)
        }
        Judged::Unverified(why) => Check::new(name(device, what), false, expected, why),
    };
    let signature = relayed.signature();
    if let Judged::Unverified(why) = &signature {
        findings.skip(format!("a signature was not verified: {why}"));
    }
    checks.push(judged("Signature", "one by the certificate's key", signature));
    checks.push(judged(
        "Chain",
        "one that leads to a root of --root",
        relayed.chain(roots, Some(SystemTime::now())),
    ));
    checks
}

pub(super) async fn raw(service: &impl Service, tree: &Tree, findings: &mut Findings) {
    let devices = devices(tree, findings);
    if devices.is_empty() {
        return findings.add(Check::new("ComponentIntegrity", false, "members of type SPDM", "0"));
    }
    let mut caller = Caller { service, silences: 0 };
    for device in devices {
        findings.add(digests(device));
        let drafted = format!("{}/{RAW_AS_DRAFTED}", device.uri);
        let Some(as_drafted) = streams(&mut caller, device, &drafted, findings).await else { continue };
        let works_as_drafted = as_drafted.is_met();
        findings.add(as_drafted.unmet_is(Verdict::Skipped, Verdict::Fail));
        let advertised = match device.text(RAW) {
            Some(target) => streams(&mut caller, device, target, findings).await,
            None => {
                let check = Check::new(
                    name(device, "SPDMGetRawBitStream"),
                    false,
                    "the action, in Actions/Oem",
                    "no such action",
                );
                Some(check.with([device.exchange()]))
            }
        };
        let reviewed = if works_as_drafted { Verdict::Warn } else { Verdict::Fail };
        findings.checks.extend(advertised.map(|check| check.unmet_is(reviewed, Verdict::Skipped)));
    }
}

fn digest_size(algorithm: &str) -> Option<usize> {
    let bits: usize = algorithm.rsplit('_').next()?.parse().ok()?;
    Some(bits / 8)
}

/// A measurement may be listed without a value, as Redfish asks of one that the device gave raw.
fn digests(device: &Resource) -> Check {
    let plain = device
        .list(MEASUREMENTS)
        .iter()
        .filter(|it| it.get("Measurement").is_some() && it.pointer(MARK).is_none());
    let plain: Vec<_> = plain.collect();
    let wrong = plain.iter().copied().find(|it| {
        let size = it.get("MeasurementHashAlgorithm").and_then(Value::as_str).and_then(digest_size);
        size.is_none() || size != base64_at(it, "Measurement").map(|digest| digest.len())
    });
    let got = wrong.map_or_else(|| format!("{} of them", plain.len()), |it| shown(Some(it)));
    let expected = "digests in Base64, each as long as its MeasurementHashAlgorithm makes";
    Check::new(name(device, "MeasurementSet"), wrong.is_none() && !plain.is_empty(), expected, got)
        .with([device.exchange()])
}

/// The streams may be in the answer, or in the resource afterwards.
async fn streams(
    caller: &mut Caller<'_, impl Service>,
    device: &Resource,
    uri: &str,
    findings: &mut Findings,
) -> Option<Check> {
    let Called { answer, bytes, .. } = caller.measure(uri, findings).await?;
    let marked = match answer {
        Ok(answer) if count_streams(&answer) > 0 => Ok(count_streams(&answer)),
        Ok(_) => caller.service.get(&device.uri).await.map(|resource| count_streams(&resource)),
        Err(trouble) => Err(trouble),
    };
    let (met, got) = marked
        .map_or_else(|trouble| (false, trouble.to_string()), |count| (count > 0, format!("{count} of them")));
    let action = uri.split_once("/Actions/").map_or(uri, |(_, action)| action);
    Some(
        Check::new(
            name(device, action),
            met,
            "measurements in Base64 whose OCPMeasurementType is RawBitStream",
            got,
        )
        .with([bytes]),
    )
}

fn count_streams(value: &Value) -> usize {
    match value {
        _ if value.pointer(MARK).is_some_and(|mark| mark == "RawBitStream") => {
            base64_at(value, "Measurement").iter().count()
        }
        Value::Object(members) => members.values().map(count_streams).sum(),
        Value::Array(items) => items.iter().map(count_streams).sum(),
        _ => 0,
    }
}
