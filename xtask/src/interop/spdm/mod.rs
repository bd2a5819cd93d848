//! SPDM: recordings of DMTF's libspdm, a real GPU's report, and OpenSSL.
// Indexing JSON gives null where it finds nothing, and cannot panic.
#![allow(clippy::indexing_slicing)]

mod gpu;
mod openssl;
mod recordings;
mod requester;
mod responder;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sideband_attest::Evidence;

pub(super) use self::gpu::h100_report;
pub(super) use self::openssl::simulator_under_openssl;
pub(super) use self::recordings::{messages_encode_again, recordings_verify, tampering_is_rejected};
pub(super) use self::requester::requester_replays;
pub(super) use self::responder::responder_edge_cases;
use super::Bench;
use crate::tools;

/// A day on which every recorded certificate is valid.
const DATE: &str = "2027-01-01";

struct Recording {
    path: PathBuf,
    document: Value,
    messages: Vec<Vec<u8>>,
}

impl Recording {
    /// Runs `check` on each recording, and returns what each gave.
    fn check_all<T>(bench: &Bench, mut check: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        let entries = std::fs::read_dir(bench.corpus.join("spdm"))?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<Result<Vec<_>>>()?;
        paths.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('v')));
        paths.sort();
        ensure!(!paths.is_empty(), "the corpus has no SPDM recordings");
        let outcome = |path: &PathBuf| {
            Self::load(path)
                .and_then(|recording| check(&recording))
                .with_context(|| path.display().to_string())
        };
        paths.iter().map(outcome).collect()
    }

    fn load(path: &Path) -> Result<Self> {
        let document: Value = tools::read_json(path)?;
        let messages = list(&document["messages"])?
            .iter()
            .map(|message| bytes(&message["hex"]))
            .collect::<Result<_>>()?;
        Ok(Self { path: path.to_owned(), document, messages })
    }

    fn roots(&self) -> Result<String> {
        Ok(list(&self.document["root_ca_pem"])?.iter().filter_map(Value::as_str).collect())
    }
}

/// Runs `sideband attest verify`, and returns its exit status and report.
fn verify(bench: &Bench, evidence: &Path, root: &Path) -> Result<(i32, Value)> {
    let mut command = bench.sideband();
    command.args(["attest", "verify", "--json", "--at", DATE]).arg(evidence).arg("--root").arg(root);
    let output = tools::capture(&mut command)?;
    let report = serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
    Ok((output.status.code().context("sideband was killed")?, report))
}

/// Writes requests and responses, which alternate, as a file of evidence.
fn write_evidence(path: &Path, messages: Vec<Vec<u8>>) -> Result<()> {
    use sideband_attest::{Direction, Message};
    let directions = [Direction::Request, Direction::Response].into_iter().cycle();
    let messages = directions.zip(messages).map(|(direction, bytes)| Message { direction, bytes }).collect();
    Ok(std::fs::write(path, Evidence { messages, ..Evidence::default() }.to_json())?)
}

fn block_on<T>(conversation: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(conversation))
}

fn list(value: &Value) -> Result<&Vec<Value>> {
    value.as_array().with_context(|| format!("{value} is not a list"))
}

fn bytes(value: &Value) -> Result<Vec<u8>> {
    Ok(hex::decode(value.as_str().with_context(|| format!("{value} is not text"))?)?)
}
