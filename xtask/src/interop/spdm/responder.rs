//! Our responder against what libspdm's answers to odd requests.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use sideband_responder::spdm::Config;
use sideband_sim::pki::Pki;
use sideband_sim::root_of_trust::RootOfTrust;
use sideband_wire::spdm::{Code, ErrorCode, Version};

use super::Bench;
use crate::tools;

#[derive(Deserialize)]
struct Case {
    case: String,
    earlier_requests: Vec<String>,
    request: String,
    response: String,
}

pub(crate) fn responder_edge_cases(bench: &Bench) -> Result<String> {
    let cases: Vec<Case> = tools::read_json(&bench.corpus.join("spdm/responder-edge-cases.json"))?;
    ensure!(!cases.is_empty(), "there are no cases");
    let identity = Pki::in_memory()?.identity("1")?;
    // As libspdm's was set up. It lists 1.0 and 1.4 too, which no case goes on to use.
    let versions = (0x10..=0x14).map(Version).collect();
    let config = Config { versions, ct_exponent: 0, transfer_size: 0x1200, ..Config::default() };
    let mut identical = 0;
    for Case { case, earlier_requests, request, response } in &cases {
        let mut device = RootOfTrust::configured(config.clone(), [(0, identity.clone())], "1.0", None)?;
        for earlier in earlier_requests {
            let answer = device.handle(&hex::decode(earlier)?);
            ensure!(Code::of(&answer) != Some(Code::ERROR), "{case}: {earlier} was refused");
        }
        let (request, theirs) = (hex::decode(request)?, hex::decode(response)?);
        let ours = device.handle(&request);
        identical += usize::from(ours == theirs);
        ensure!(
            agrees(&request, &ours, &theirs).context("a message is cut short")?,
            "{case}: we answer {}",
            hex::encode(ours)
        );
    }
    Ok(format!(
        "{} cases agree: {identical} byte for byte, the rest but for the device's own data or by the standard",
        cases.len()
    ))
}

fn agrees(request: &[u8], ours: &[u8], theirs: &[u8]) -> Option<bool> {
    let same_at = |places: &[usize]| {
        ours.len() == theirs.len() && places.iter().all(|at| ours.get(*at) == theirs.get(*at))
    };
    let asked = Code::of(request)?;
    Some(match Code::of(theirs)? {
        // The emulator's application answered this one, with another code than DSP0274's.
        _ if asked.name().is_none() => {
            ours == [*theirs.first()?, Code::ERROR.0, ErrorCode::UNSUPPORTED_REQUEST.0, asked.0]
        }
        // The header and the portion's length. The chain is the device's own.
        Code::CERTIFICATE => same_at(&[0, 1, 2, 3, 4, 5]),
        // All but the count of indices and the nonce.
        Code::MEASUREMENTS => same_at(&[0, 1, 3, 4, 5, 6, 7, 40, 41]),
        _ => ours == theirs,
    })
}
