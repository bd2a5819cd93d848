//! From evidence to a verdict.

mod session;

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use sideband_model::inventory::{AttestationStatus, Check, SpdmReport};
use sideband_wire::spdm::{Block, Measurements, Nonce};

use self::session::{Claim, Session};
use crate::chain::Chain;
use crate::crypto::Hash;
use crate::reference::{Appraisal, Observed};
use crate::{Evidence, Policy, Purpose};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    /// Never `Pending`.
    pub status: AttestationStatus,
    /// Why it did not pass.
    pub cause: Option<String>,
    /// `None` if the messages are no SPDM conversation with a signature.
    pub report: Option<SpdmReport>,
    pub signatures: Vec<Signed>,
}

/// One signature in the evidence.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signed {
    pub purpose: Purpose,
    pub slot: u8,
    pub nonce: Nonce,
    /// The measurements that it covers.
    pub indices: Vec<u8>,
    pub transcript_hash: Vec<u8>,
    pub valid: bool,
}

/// Judges evidence at the time `now`, which is `None` while the clock is unset.
///
/// Every signature must hold. The report shows the measurements of the last connection that has any.
pub fn verify(evidence: &Evidence, policy: &Policy, now: Option<SystemTime>) -> Verdict {
    let session = match Session::read(&evidence.messages) {
        Ok(session) => session,
        Err(why) => return Verdict::unreadable(why),
    };
    let claims = &session.claims;
    let Some(main) = claims.iter().rfind(|claim| claim.purpose == Purpose::Measurements).or(claims.last())
    else {
        return Verdict::unreadable("the evidence holds no signature".to_owned());
    };
    // Another key or another connection could be another device, or another day.
    let reported: Vec<&Claim> = claims
        .iter()
        .filter(|claim| claim.connection == main.connection && claim.chain == main.chain)
        .collect();
    let signatures: Vec<Signed> = claims.iter().map(check_signature).collect();
    let signature = match signatures.iter().find(|signed| !signed.valid) {
        Some(Signed { purpose, slot, .. }) => Check::Failed(format!(
            "the signature over the {} was not made for these messages by the key of slot {slot}",
            purpose.name()
        )),
        None => Check::Passed,
    };
    let measurement_hash = main.agreement.measurement_hash.algorithm();
    let observed = Observed { blocks: signed_blocks(&reported, &session), hash: Hash::of(measurement_hash) };
    let Appraisal { measurements, doubt } = match signature {
        Check::Passed => observed.appraise(&policy.references, &evidence.subject),
        _ => Appraisal { measurements: observed.unjudged("a signature does not hold"), doubt: None },
    };
    let suite = main.agreement.suite;
    let report = SpdmReport {
        version: main.agreement.version.to_string(),
        signing_algorithm: suite.signing.name().unwrap_or_default(),
        hash_algorithm: suite.hash.algorithm().name().unwrap_or_default(),
        measurement_hash_algorithm: measurement_hash.name(),
        certificate_slot: main.slot,
        certificates: Chain::parse(&main.chain, suite.hash).map(|chain| chain.to_der()).unwrap_or_default(),
        chain: check_chains(claims, policy, now),
        freshness: check_freshness(claims, &reported, &evidence.nonces, &signature),
        signature,
        measurements,
        signed_measurements: match main.purpose {
            Purpose::Measurements => [&main.transcript[..], &main.signature].concat(),
            Purpose::Challenge => Vec::new(),
        },
        notes: notes(&session, &observed, now),
        evidence: evidence.to_json(),
    };
    let (status, cause) = conclude(&report, doubt);
    Verdict { status, cause, report: Some(report), signatures }
}

impl Verdict {
    /// The verdict on what is not evidence at all.
    pub fn unreadable(why: String) -> Self {
        Self { status: AttestationStatus::Failed, cause: Some(why), report: None, signatures: Vec::new() }
    }
}

fn check_signature(claim: &Claim) -> Signed {
    let suite = claim.agreement.suite;
    let input = claim.purpose.signing_input(claim.agreement.version, suite.hash, &claim.transcript);
    let chain = Chain::parse(&claim.chain, suite.hash);
    Signed {
        purpose: claim.purpose,
        slot: claim.slot,
        nonce: claim.nonce,
        indices: claim.blocks.iter().map(|block| block.index).collect(),
        transcript_hash: suite.hash.digest(&claim.transcript),
        valid: chain.is_ok_and(|chain| suite.verifies(chain.leaf_key(), &input, &claim.signature)),
    }
}

/// The worst verdict on the chains whose keys signed.
fn check_chains(claims: &[Claim], policy: &Policy, now: Option<SystemTime>) -> Check {
    let mut judged = BTreeSet::new();
    let mut worst = Check::Passed;
    for claim in claims {
        let hash = claim.agreement.suite.hash;
        let digest = hash.digest(&claim.chain);
        if claim.chain_hashes.iter().any(|given| *given != digest) {
            return Check::Failed(format!(
                "it does not have the hash that the device gave for slot {}",
                claim.slot
            ));
        }
        if judged.insert(digest) {
            match policy.roots.judge(&claim.chain, hash, now) {
                Check::Passed => {}
                unverified @ Check::Unverified(_) => worst = unverified,
                failed @ Check::Failed(_) => return failed,
            }
        }
    }
    worst
}

fn check_freshness(claims: &[Claim], reported: &[&Claim], nonces: &[Nonce], signature: &Check) -> Check {
    let failed = |why: &str| Check::Failed(why.to_owned());
    let mut seen = BTreeMap::new();
    let replayed = claims.iter().any(|Claim { signature, transcript, .. }| {
        !signature.is_empty()
            && seen.insert(signature, transcript).is_some_and(|earlier| earlier != transcript)
    });
    let vouches_for_blocks = |claim: &Claim| {
        claim.purpose == Purpose::Measurements
            || !claim.summary.is_empty() && !has_signed_measurements(reported)
    };
    let is_stray = |claim: &&Claim| vouches_for_blocks(claim) && !nonces.contains(&claim.nonce);
    if replayed {
        failed("the device replayed an earlier signature")
    } else if claims.iter().any(|claim| !claim.echoed) {
        failed("the device answered with the context of another request")
    } else if reported.last().is_some_and(|claim| claim.changed) {
        failed("the device says that its measurements changed while they were read")
    } else if nonces.is_empty() {
        Check::Unverified("no nonce is given to compare with".to_owned())
    } else if let Some(nonce) = nonces.iter().find(|nonce| claims.iter().all(|claim| claim.nonce != **nonce))
    {
        failed(&format!("no signature covers the nonce {}", hex::encode(nonce)))
    } else if reported.iter().any(is_stray) {
        failed("the measurements were signed for another nonce")
    } else if *signature != Check::Passed {
        Check::Unverified("a signature does not hold".to_owned())
    } else {
        Check::Passed
    }
}

fn has_signed_measurements(reported: &[&Claim]) -> bool {
    reported.iter().any(|claim| claim.purpose == Purpose::Measurements)
}

/// The blocks that a measurement signature covers, or the summary in a challenge.
fn signed_blocks(reported: &[&Claim], session: &Session) -> BTreeMap<u8, Block> {
    if has_signed_measurements(reported) {
        return reported
            .iter()
            .flat_map(|claim| &claim.blocks)
            .map(|block| (block.index, block.clone()))
            .collect();
    }
    let record = Measurements::record(session.blocks_seen.values());
    let summarised = reported.iter().any(|claim| claim.summary == claim.agreement.suite.hash.digest(&record));
    if summarised { session.blocks_seen.clone() } else { BTreeMap::new() }
}

fn notes(session: &Session, observed: &Observed, now: Option<SystemTime>) -> Vec<String> {
    let late = session.late.iter().map(|code| format!("the device answered {code} later than it promised"));
    let mut notes: Vec<String> = late.collect();
    let unsigned = session.blocks_seen.keys().filter(|index| !observed.blocks.contains_key(index));
    let unsigned: Vec<String> = unsigned.map(u8::to_string).collect();
    if !unsigned.is_empty() {
        notes.push(format!("no signature covers measurements {}, so they are left out", unsigned.join(", ")));
    }
    if now.is_none() {
        notes.push("the clock is unset, so the certificates' dates were not checked".to_owned());
    }
    notes
}

/// Any failure fails. An unverified chain, or doubt about the references, is no pass.
fn conclude(report: &SpdmReport, doubt: Option<String>) -> (AttestationStatus, Option<String>) {
    let parts = [
        ("certificate chain", &report.chain),
        ("freshness", &report.freshness),
        ("signature", &report.signature),
    ];
    let parts = parts.into_iter().map(|(name, check)| (format!("{name}:"), check));
    let measurements = report.measurements.iter().map(|m| (format!("measurement {}", m.index), &m.verdict));
    let mut failures = parts.chain(measurements).filter_map(|(name, check)| match check {
        Check::Failed(why) => Some(format!("{name} {why}")),
        _ => None,
    });
    match (failures.next(), &report.chain, doubt) {
        (Some(cause), ..) => (AttestationStatus::Failed, Some(cause)),
        (_, Check::Unverified(why), _) => (AttestationStatus::Unverified, Some(why.clone())),
        (.., Some(why)) => (AttestationStatus::Unverified, Some(why)),
        _ => (AttestationStatus::Passed, None),
    }
}
