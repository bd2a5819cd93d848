//! FRU images against FreeIPMI: what it said of real ones, and what it says of ours.

mod freeipmi;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Bench;
use crate::tools;

const MIN_IMAGES: usize = 20;

/// Every warning that the real images deserve. All others must have none.
const WARNINGS: &[(&str, &[&str])] = &[
    ("asrockrack-bad-checksum", &["board bad-checksum"]),
    (
        "creotech-afc-cut-short",
        &[
            "product bad-checksum",
            "product missing-end",
            "product missing-fields",
            "records bad-record-header",
        ],
    ),
    ("opalkelly-fmc-2k", &["records bad-record-header"]),
    ("quanta-multirecord-overlap", &["records overlap"]),
    ("supermicro-x11scz-f", &[UNCHECKED_BY_FREEIPMI]),
    ("xilinx-kv260-carrier", &["records missing-end"]),
];
const UNCHECKED_BY_FREEIPMI: &str = "board padding-not-zero";

pub(super) fn real_images(bench: &Bench) -> Result<String> {
    let (mut images, mut values, mut faulty) = (0, 0, 0);
    for entry in fs::read_dir(bench.corpus.join("fru")).context("cannot list the corpus's fru folder")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "bin") {
            let (compared, warned) = real_image(bench, &path).with_context(|| path.display().to_string())?;
            (images, values, faulty) = (images + 1, values + compared, faulty + usize::from(warned));
        }
    }
    ensure!(images >= MIN_IMAGES, "only {images} images were found");
    Ok(format!(
        "{images} images, {values} values as FreeIPMI reads them, {faulty} with the expected warnings"
    ))
}

/// How many values agreed, and whether there were warnings.
fn real_image(bench: &Bench, image: &Path) -> Result<(usize, bool)> {
    let shown = show(bench, image)?;
    let checked = fs::read_to_string(image.with_extension("txt"))?;
    // With its checks on, FreeIPMI drops each area that fails one.
    let lenient = image.with_extension("skipchecks.txt");
    let printed = if lenient.exists() { fs::read_to_string(lenient)? } else { checked.clone() };
    let compared = freeipmi::compare(&shown, &printed)?;

    let warnings = shown.get("warnings").and_then(Value::as_array).context("no list of warnings")?;
    let name = |warning| format!("{} {}", freeipmi::text(warning, "area"), freeipmi::text(warning, "name"));
    let found: Vec<_> = warnings.iter().map(name).collect();
    let listed = WARNINGS.iter().find(|(name, _)| image.file_stem().is_some_and(|stem| stem == *name));
    let expected = listed.map_or(&[][..], |(_, warnings)| warnings);
    ensure!(found == expected, "the warnings are {found:?}, not {expected:?}");
    let is_faulty = found.iter().any(|warning| warning != UNCHECKED_BY_FREEIPMI);
    ensure!(is_faulty == checked.contains("FRU Error"), "FreeIPMI disagrees on whether it is sound");

    let strict = tools::capture(bench.sideband().args(["fru", "show", "--strict"]).arg(image))?.status;
    ensure!(strict.code() == Some((!found.is_empty()).into()), "--strict ended with {strict}");
    Ok((compared, !found.is_empty()))
}

pub(super) fn built_images(bench: &Bench) -> Result<String> {
    tools::debian_packages(&["freeipmi-tools"])?;
    let folder = tools::scratch_dir("fru")?;
    let (description, image) = (folder.join("module.toml"), folder.join("module.bin"));
    let module = include_str!("module.toml");
    let with_file =
        format!("{module}\n[[files]]\nformat = \"a4f59e2c-b8a9-4fad-b092-41332c90e65b\"\npath = \"data\"");
    fs::write(folder.join("data"), "any bytes")?;

    let mut values = 0;
    for (text, size) in [(module, &[][..]), (&with_file, &["--size", "4096"])] {
        fs::write(&description, text)?;
        tools::run(
            bench.sideband().args(["fru", "build"]).arg(&description).arg("--out").arg(&image).args(size),
        )?;
        let mut ipmi_fru = Command::new("/usr/sbin/ipmi-fru");
        let printed =
            tools::run(ipmi_fru.envs([("TZ", "UTC"), ("LC_ALL", "C")]).arg("--fru-file").arg(&image))?;
        ensure!(!printed.contains("FRU Error"), "ipmi-fru found a fault:\n{printed}");
        // Straight from the description, in case building and showing share a mistake.
        for line in
            ["03/01/26 - 14:30:00", "Part Number: CH-100 REV_B", "Asset Tag: rack 12", "Load: 90000 mA"]
        {
            ensure!(printed.contains(line), "ipmi-fru did not print {line:?}:\n{printed}");
        }
        values += freeipmi::compare(&show(bench, &image)?, &printed)?;
    }
    Ok(format!("ipmi-fru reads 2 images that we built without a fault, and agrees on {values} values"))
}

fn show(bench: &Bench, image: &Path) -> Result<Value> {
    tools::run_json(bench.sideband().args(["fru", "show", "--json"]).arg(image))
}
