//! The codec and the verifier, on conversations between libspdm's requester and responder.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use sideband_attest::crypto::Hash;
use sideband_attest::{Assembly, Step};
use sideband_wire::Reader;
use sideband_wire::spdm::{Request, Response, Shape, describe};

use super::{Bench, Recording, bytes, list, verify, write_evidence};
use crate::tools;

pub(crate) fn recordings_verify(bench: &Bench) -> Result<String> {
    // One file with every root, so that the right one has to be found.
    let roots = tools::scratch_dir("spdm-verify")?.join("roots.pem");
    std::fs::write(&roots, Recording::check_all(bench, Recording::roots)?.concat())?;
    let signatures = Recording::check_all(bench, |recording| {
        let (status, report) = verify(bench, &recording.path, &roots)?;
        ensure!(status == 0 && report["status"] == "passed", "exit status {status}: {}", report["cause"]);
        compare(&report, &recording.document["expected"])
    })?;
    Ok(format!(
        "{} recordings pass, with {} signatures over the expected transcripts",
        signatures.len(),
        signatures.iter().sum::<usize>()
    ))
}

/// Returns the number of signatures.
fn compare(report: &Value, expected: &Value) -> Result<usize> {
    let same = |what: &str, found: Value, expected: Value| {
        ensure!(found == expected, "{what}: found {found}, expected {expected}");
        Ok(())
    };
    let columns = |rows: &Value, keys: &[&str]| -> Result<Value> {
        let cell = |row: &Value, key: &str| row.get(key).cloned().unwrap_or(json!([]));
        Ok(list(rows)?.iter().map(|row| keys.iter().map(|key| cell(row, key)).collect::<Value>()).collect())
    };
    same("version", report["spdm_version"].clone(), expected["version"].clone())?;
    for (ours, theirs) in [
        ("signing_algorithm", "base_asym"),
        ("hash_algorithm", "base_hash"),
        ("measurement_hash_algorithm", "measurement_hash"),
    ] {
        let plain =
            |name: &Value| name.to_string().replace("TPM_ALG_", "").replace("ECC_NIST", "").replace('_', "");
        same(ours, plain(&report[ours]).into(), plain(&expected[theirs]).into())?;
    }
    let keys = ["index", "value_type", "raw", "value"];
    same(
        "measurements",
        columns(&report["measurements"], &keys)?,
        columns(&expected["measurements"], &keys)?,
    )?;
    same(
        "signatures",
        columns(&report["signatures"], &["kind", "slot", "valid", "transcript_hash", "nonce", "indices"])?,
        columns(
            &expected["signatures"],
            &["kind", "slot", "valid", "transcript_hash", "requester_nonce", "covers_indices"],
        )?,
    )?;
    let chain = list(&expected["chains"])?
        .iter()
        .find(|chain| chain["slot"] == report["slot"])
        .context("no chain is expected in that slot")?;
    let certificates = list(&report["certificates"])?;
    let fingerprint =
        |certificate: &Value| Ok(hex::encode(Hash::Sha256.digest(&bytes(&certificate["der"])?)));
    same(
        "certificates",
        certificates.iter().map(fingerprint).collect::<Result<_>>()?,
        chain["cert_sha256"].clone(),
    )?;
    same(
        "subjects",
        certificates.iter().map(|certificate| certificate["subject"].clone()).collect(),
        chain["subjects"].clone(),
    )?;
    Ok(list(&report["signatures"])?.len())
}

#[derive(Deserialize)]
struct Tampering {
    what: String,
    message: usize,
    offset: usize,
    xor: u8,
}

pub(crate) fn tampering_is_rejected(bench: &Bench) -> Result<String> {
    let scratch = tools::scratch_dir("spdm-tamper")?;
    let (evidence, root, wrong_root) =
        (scratch.join("evidence.json"), scratch.join("root.pem"), scratch.join("wrong.pem"));
    std::fs::write(&wrong_root, sideband_sim::pki::Pki::in_memory()?.root_pem())?;
    let counts = Recording::check_all(bench, |recording| {
        std::fs::write(&root, recording.roots()?)?;
        write_evidence(&evidence, recording.messages.clone())?;
        ensure!(verify(bench, &evidence, &root)?.0 == 0, "it is rejected without tampering");
        ensure!(verify(bench, &evidence, &wrong_root)?.0 == 1, "it is not rejected under a wrong root");
        let cases = Vec::<Tampering>::deserialize(&recording.document["tamper_cases"])?;
        for Tampering { what, message, offset, xor } in &cases {
            let mut messages = recording.messages.clone();
            *messages
                .get_mut(*message)
                .and_then(|message| message.get_mut(*offset))
                .context("no such byte")? ^= xor;
            write_evidence(&evidence, messages)?;
            let (status, report) = verify(bench, &evidence, &root)?;
            ensure!(
                status == 1 && report["status"] == "failed",
                "a changed {what} gave {}",
                report["status"]
            );
        }
        Ok(cases.len())
    })?;
    let cases: usize = counts.iter().sum();
    ensure!(cases > 0, "the corpus has no tamper cases");
    Ok(format!("{cases} tamper cases fail, and {} recordings under a wrong root", counts.len()))
}

pub(crate) fn messages_encode_again(bench: &Bench) -> Result<String> {
    let counts = Recording::check_all(bench, |recording| {
        for (message, recorded) in recording.messages.iter().zip(list(&recording.document["messages"])?) {
            let mut reader = Reader::listing(message);
            let name = describe(&mut reader)?;
            ensure!(
                recorded["name"] == name && reader.is_empty(),
                "{recorded} is described as {name}, or only in part"
            );
        }
        let (mut assembly, mut hash_size) = (Assembly::default(), 0);
        for [request, response] in recording.messages.as_chunks().0 {
            match assembly.push(request, response).map_err(anyhow::Error::msg)? {
                Step::Done(whole) => encode_again(&whole.request, &whole.response, &mut hash_size)?,
                Step::Wait { .. } | Step::Fetch(_) => {}
            }
            // What follows RESPOND_IF_READY takes its shape from the first request, as above.
            let (version, follow_up) = Request::decode(request)?;
            ensure!(follow_up.encode(version) == *request, "{} changed", hex::encode(request));
            let (version, shapeless) = Response::decode(response, None)?;
            ensure!(shapeless.encode(version) == *response, "{} changed", hex::encode(response));
        }
        Ok(recording.messages.len())
    })?;
    Ok(format!("{} messages are named rightly and encode to the same bytes", counts.iter().sum::<usize>()))
}

fn encode_again(request: &[u8], response: &[u8], hash_size: &mut usize) -> Result<()> {
    let shape = Shape::answering(&Request::decode(request)?.1, *hash_size);
    let (version, decoded) = Response::decode(response, Some(shape))?;
    ensure!(!matches!(decoded, Response::Other(..)), "{} has no layout", decoded.code());
    ensure!(decoded.encode(version) == response, "{} changed", hex::encode(response));
    if let Response::Algorithms(choice) = decoded {
        *hash_size = Hash::of(choice.hash).context("an unknown hash")?.size();
    }
    Ok(())
}
