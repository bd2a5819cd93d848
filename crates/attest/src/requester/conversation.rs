//! One attempt: negotiate, read a chain, challenge, measure.

use std::time::SystemTime;

use sideband_model::inventory::Check;
use sideband_wire::spdm::{
    Capabilities, Challenge, Code, ErrorCode, Flags, GetCertificate, GetMeasurements, Measurements, Nonce,
    Request, Response, Shape, SignatureRequest, Summary, Version,
};

use super::{Connection, Failure, Freshness, Plan, Transport};
use crate::crypto::{Hash, Suite};
use crate::{Evidence, Roots};

/// Passes over a list of indices, to get one that no error breaks.
const MEASUREMENT_PASSES: usize = 4;

pub(super) async fn run(
    transport: &impl Transport,
    plan: &Plan,
    roots: &Roots,
    now: Option<SystemTime>,
) -> Result<Evidence, Failure> {
    let connection = Connection::new(transport);
    let mut device = Device { connection, plan, version: Version::V1_0, hash: None, nonces: Vec::new() };
    device.agree_on_version().await?;
    let flags = device.exchange_capabilities().await?;
    let hash = device.agree_on_algorithms().await?;
    let slot = device.choose_slot(|chain| roots.judge(chain, hash, now)).await?;
    let signs_measurements = flags.has(Flags::SIGNED_MEASUREMENTS);
    // Only the summary in a challenge can vouch for measurements that the device will not sign.
    let summary = if flags.has(Flags::UNSIGNED_MEASUREMENTS) { Some(Summary::ALL) } else { plan.challenge };
    if let Some(summary) = summary.filter(|_| flags.has(Flags::CHALLENGE)) {
        device.challenge(slot, summary).await?;
    }
    if flags.has_measurements() {
        device.measure(signs_measurements.then_some(slot)).await?;
    }
    Ok(Evidence { nonces: device.nonces, messages: device.connection.into_messages(), ..Evidence::default() })
}

struct Device<'a, T> {
    connection: Connection<'a, T>,
    plan: &'a Plan,
    version: Version,
    hash: Option<Hash>,
    /// Those that the device has signed.
    nonces: Vec<Nonce>,
}

/// Sends a request, and unwraps the one response that answers it.
macro_rules! ask {
    ($device:expr, $request:expr => $variant:ident) => {{
        let request = $request;
        match $device.call(&request).await {
            Ok(Response::$variant(body)) => Ok(body),
            Ok(other) => Err(malformed(request.code(), format!("it is {}", other.code()))),
            Err(failure) => Err(failure),
        }
    }};
}

impl<T: Transport> Device<'_, T> {
    async fn call(&mut self, request: &Request) -> Result<Response, Failure> {
        let bytes = self.connection.call(self.version, request).await?;
        let shape = self.hash.map(|hash| Shape::answering(request, hash.size()));
        match Response::decode(&bytes, shape) {
            Ok((version, response)) if version == self.version => Ok(response),
            Ok((version, _)) => Err(malformed(request.code(), format!("it is of version {version}"))),
            Err(why) => Err(malformed(request.code(), why.to_string())),
        }
    }

    async fn agree_on_version(&mut self) -> Result<(), Failure> {
        let entries = ask!(self, Request::GetVersion => Version)
            .map_err(incapable_if(ErrorCode::UNSUPPORTED_REQUEST, "the device does not speak SPDM"))?;
        let offered = || entries.iter().map(|entry| entry.version());
        let usable =
            offered().filter(|version| Version::SUPPORTED.contains(version) && *version <= self.plan.version);
        self.version = usable.max().ok_or_else(|| {
            let offered: Vec<_> = offered().map(|version| version.to_string()).collect();
            Failure::Incapable(format!(
                "the device speaks SPDM {}, and none of 1.1 to {}",
                offered.join(", "),
                self.plan.version
            ))
        })?;
        Ok(())
    }

    async fn exchange_capabilities(&mut self) -> Result<Flags, Failure> {
        let ours = match self.version {
            Version::V1_1 => {
                Capabilities { ct_exponent: 0, flags: self.plan.flags.without(Flags::CHUNKS), sizes: None }
            }
            _ => Capabilities { ct_exponent: 0, flags: self.plan.flags, sizes: Some(self.plan.sizes) },
        };
        let Capabilities { ct_exponent, flags, .. } =
            ask!(self, Request::GetCapabilities(ours) => Capabilities)?;
        self.connection.set_signing_time(ct_exponent);
        if !flags.has(Flags::CERTIFICATES) {
            return Err(Failure::Incapable("the device has no certificates".into()));
        }
        if !flags.has(Flags::CHALLENGE.with(Flags::SIGNED_MEASUREMENTS)) {
            return Err(Failure::Incapable("the device signs neither challenges nor measurements".into()));
        }
        Ok(flags)
    }

    async fn agree_on_algorithms(&mut self) -> Result<Hash, Failure> {
        const NONE_IN_COMMON: &str =
            "the device signs with none of P-256, P-384 and RSA over SHA-256 or SHA-384";
        let mut offer = self.plan.algorithms.clone();
        if self.version == Version::V1_1 {
            offer.other_parameters = 0;
        }
        let choice = ask!(self, Request::NegotiateAlgorithms(offer) => Algorithms)
            .map_err(incapable_if(ErrorCode::INVALID_REQUEST, NONE_IN_COMMON))?;
        let suite = Suite::new(choice.signing, choice.hash)
            .ok_or_else(|| Failure::Incapable(NONE_IN_COMMON.into()))?;
        self.hash = Some(suite.hash);
        Ok(suite.hash)
    }

    /// Reads chains until one is trusted. Failing that, a chain that fails comes before an unknown one,
    /// so that a second slot cannot hide a forgery.
    async fn choose_slot(&mut self, judge: impl Fn(&[u8]) -> Check) -> Result<u8, Failure> {
        let digests = ask!(self, Request::GetDigests => Digests)?;
        let filled = digests.slots.iter().map(|(slot, _)| *slot);
        let slots: Vec<u8> =
            filled.filter(|slot| self.plan.slot.is_none_or(|wanted| wanted == *slot)).collect();
        let mut failing = None;
        for &slot in &slots {
            let chain = self.read_chain(slot).await?;
            match (slots.len() > 1).then(|| judge(&chain)) {
                None | Some(Check::Passed) => return Ok(slot),
                Some(Check::Failed(_)) => failing = failing.or(Some(slot)),
                Some(Check::Unverified(_)) => {}
            }
        }
        failing.or(slots.first().copied()).ok_or_else(|| {
            let place = self.plan.slot.map_or_else(|| "any slot".to_owned(), |slot| format!("slot {slot}"));
            Failure::Incapable(format!("the device has no certificate chain in {place}"))
        })
    }

    async fn read_chain(&mut self, slot: u8) -> Result<Vec<u8>, Failure> {
        let mut chain = Vec::new();
        let (mut offset, mut length, mut total) = (0u16, self.plan.portion, None);
        loop {
            let request = Request::GetCertificate(GetCertificate { slot, attributes: 0, offset, length });
            let given = ask!(self, request => Certificate)?;
            chain.extend(&given.portion);
            let size = chain.len() + usize::from(given.remainder);
            if given.portion.is_empty() || size != *total.get_or_insert(size) || size > u16::MAX.into() {
                return Err(malformed(
                    Code::GET_CERTIFICATE,
                    "its portions do not add up to one chain".into(),
                ));
            }
            if given.remainder == 0 {
                return Ok(chain);
            }
            (offset, length) = (chain.len() as u16, given.remainder.min(self.plan.portion));
        }
    }

    async fn challenge(&mut self, slot: u8, summary: Summary) -> Result<(), Failure> {
        let Freshness { nonce, context } = self.plan.freshness(self.nonces.len())?;
        ask!(self, Request::Challenge(Challenge { slot, summary, nonce, context }) => ChallengeAuth)?;
        self.nonces.push(nonce);
        Ok(())
    }

    /// Reads the plan's measurements, signed by `slot` if there is one.
    async fn measure(&mut self, slot: Option<u8>) -> Result<(), Failure> {
        if self.plan.measurements != [GetMeasurements::ALL] {
            return self.measure_each(self.plan.measurements.clone(), slot).await;
        }
        match self.measurements(GetMeasurements::ALL, slot).await {
            // Indices are sparse, and nothing lists them: after the count, each has to be tried.
            Err(Failure::Refused { code: ErrorCode::RESPONSE_TOO_LARGE, .. }) => {
                self.measure_each((GetMeasurements::COUNT..GetMeasurements::ALL).collect(), slot).await
            }
            outcome => outcome.map(drop),
        }
    }

    /// A signature covers only the requests since the last error, and an absent index is an error. So
    /// a pass that met one is repeated with the indices that were found.
    async fn measure_each(&mut self, mut operations: Vec<u8>, slot: Option<u8>) -> Result<(), Failure> {
        for _ in 0..MEASUREMENT_PASSES {
            let errors_before = self.connection.errors();
            let (mut found, mut total, mut finished) = (Vec::new(), None, true);
            for (position, &operation) in operations.iter().enumerate() {
                let is_last = position + 1 == operations.len();
                match self.measurements(operation, slot.filter(|_| is_last)).await {
                    Ok(answer) if operation == GetMeasurements::COUNT => {
                        total = Some(usize::from(answer.total))
                    }
                    Ok(answer) if !answer.blocks.is_empty() => found.push(operation),
                    Ok(_) | Err(Failure::Refused { code: ErrorCode::INVALID_REQUEST, .. }) => {}
                    Err(failure) => return Err(failure),
                }
                if total == Some(found.len()) && !is_last {
                    finished = false;
                    break;
                }
            }
            if slot.is_none() || finished && self.connection.errors() == errors_before {
                return Ok(());
            }
            operations = if found.is_empty() { vec![GetMeasurements::COUNT] } else { found };
        }
        Err(Failure::Limit(format!(
            "{MEASUREMENT_PASSES} tries at reading its measurements without an error"
        )))
    }

    async fn measurements(&mut self, operation: u8, slot: Option<u8>) -> Result<Measurements, Failure> {
        let Freshness { nonce, context } = self.plan.freshness(self.nonces.len())?;
        let signature = slot.map(|slot| SignatureRequest { nonce, slot });
        let raw = self.plan.raw && self.version >= Version::V1_2;
        let request =
            Request::GetMeasurements(GetMeasurements { raw, pending: false, operation, signature, context });
        let answer = ask!(self, request => Measurements)?;
        self.nonces.extend(slot.map(|_| nonce));
        Ok(answer)
    }
}

fn malformed(request: Code, why: String) -> Failure {
    Failure::Malformed { request, why }
}

/// Takes one refusal to mean that the device lacks something, not that it is at fault.
fn incapable_if(meaning_so: ErrorCode, why: &'static str) -> impl Fn(Failure) -> Failure {
    move |failure| match failure {
        Failure::Refused { code, .. } if code == meaning_so => Failure::Incapable(why.to_owned()),
        other => other,
    }
}
