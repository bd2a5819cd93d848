//! Packages that others made, and ours as another program reads them.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use sideband_wire::package::Package;

use crate::interop::Bench;
use crate::tools;

#[derive(Deserialize)]
struct Case {
    file: String,
    expected: Value,
    tamper_cases: Vec<Tampering>,
}

#[derive(Deserialize)]
struct Tampering {
    what: String,
    offset: Option<usize>,
    xor: Option<u8>,
    truncate_to: Option<usize>,
    expect: String,
}

/// `pkg show`'s verdict and report.
fn show(bench: &Bench, file: &Path) -> Result<(bool, Value)> {
    let output = tools::capture(bench.sideband().args(["pkg", "show", "--json"]).arg(file))?;
    ensure!(matches!(output.status.code(), Some(0 | 1)), "pkg show ended with {}", output.status);
    Ok((output.status.success(), serde_json::from_slice(&output.stdout)?))
}

/// Every value that both have, under the same keys. Gives their number.
fn compare(ours: &Value, theirs: &Value, path: &str) -> Result<usize> {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => ours
            .iter()
            .filter_map(|(key, ours)| Some(compare(ours, theirs.get(key)?, &format!("{path}/{key}"))))
            .sum(),
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            ours.iter().zip(theirs).map(|(ours, theirs)| compare(ours, theirs, path)).sum()
        }
        _ => {
            ensure!(
                ours == theirs || (ours, theirs) == (&Value::Null, &json!("")),
                "{path} is {theirs}, and we read {ours}"
            );
            Ok(1)
        }
    }
}

pub(crate) fn corpus(bench: &Bench) -> Result<String> {
    let (folder, changed) = (bench.corpus.join("fwpkg"), tools::scratch_dir("packages")?.join("changed"));
    let (mut packages, mut values, mut tamperings) = (0, 0, 0);
    for entry in fs::read_dir(&folder)? {
        let path = entry?.path();
        if path.extension().is_none_or(|extension| extension != "json") {
            continue;
        }
        let Case { file, expected, tamper_cases } = tools::read_json(&path)?;
        let (bytes, (is_valid, shown)) = (fs::read(folder.join(&file))?, show(bench, &folder.join(&file))?);
        let compared = compare(&shown, &expected, &file)?;
        ensure!(is_valid && compared >= 20, "{file}: {compared} values, in {shown}");
        ensure!(
            shown.get("released") == expected.get("release_date_time_text"),
            "{file}: the release time differs"
        );
        ensure!(
            bytes.starts_with(&Package::read(bytes.as_slice())?.encode_header()?),
            "{file}: we write another header"
        );
        for Tampering { what, offset, xor, truncate_to, expect } in &tamper_cases {
            let mut bytes = bytes.clone();
            bytes.truncate(truncate_to.unwrap_or(usize::MAX));
            offset
                .and_then(|offset| bytes.get_mut(offset))
                .into_iter()
                .for_each(|byte| *byte ^= xor.unwrap_or(0));
            fs::write(&changed, bytes)?;
            ensure!(
                show(bench, &changed)?.0 == (expect == "accept"),
                "{file}, {what}: we do not {expect} it"
            );
        }
        (packages, values, tamperings) = (packages + 1, values + compared, tamperings + tamper_cases.len());
    }
    ensure!(packages > 0, "no package in {}", folder.display());
    Ok(format!(
        "{packages} packages give their {values} values and their own headers again; {tamperings} tamper cases"
    ))
}

/// It reads revisions 1 and 2.
pub(crate) fn read_by_pldm_fw(bench: &Bench) -> Result<String> {
    let path = tools::scratch_dir("packages-pldm-fw")?.join("sample");
    for revision in ["1", "2"] {
        tools::run(
            bench
                .sideband()
                .args(["pkg", "sample", "--version", "2.5", "--revision", revision, "--out"])
                .arg(&path),
        )?;
        let (theirs, ours) = (pldm_fw::pkg::Package::parse(File::open(&path)?)?, show(bench, &path)?.1);
        let component = |it: &pldm_fw::pkg::PackageComponent| {
            let mut image = vec![0; it.file_size];
            theirs.read_component(it, 0, &mut image)?;
            let sha256 = hex::encode(ring::digest::digest(&ring::digest::SHA256, &image));
            Ok(
                json!({"identifier": it.identifier, "comparison_stamp": it.comparison_stamp, "version": it.version.to_string(), "sha256": sha256}),
            )
        };
        let devices = theirs.devices.iter().map(|it| json!({"applicable_components": it.components.as_index_vec(), "update_option_flags": it.option_flags}));
        let components = theirs.components.iter().map(component).collect::<Result<Value>>()?;
        let theirs = json!({"version": theirs.version.to_string(), "devices": Value::from_iter(devices), "components": components});
        ensure!(
            compare(&ours, &theirs, revision).context("pldm-fw reads it otherwise")? >= 20,
            "too little was compared"
        );
    }
    Ok("pldm-fw reads the same records, components and images from our revisions 1 and 2".into())
}
