//! The attestation policy, and the roots and reference values in the board's folder.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use sideband_model::platform::AttestationSettings;

use crate::description::{Description, entries};
use crate::diagnostic::{Checked, Diagnostic, Report};
use crate::source::{SourceFile, Sources, file_names};

const MAX_FILES: usize = 256;

pub(crate) fn attestation(
    description: &Description,
    folder: &Path,
    sources: &mut Sources,
    report: &mut Report,
) -> AttestationSettings {
    let mut settings = AttestationSettings::default();
    if let Some(entry) =
        description.get("attestation").and_then(|key| key.read::<entries::Attestation>(report))
    {
        settings.policy = entry.policy.map_or(settings.policy, Into::into);
        settings.interval_seconds = entry.interval_seconds.map_or(settings.interval_seconds, Into::into);
    }
    for file in files(&folder.join("trust"), ".pem", sources, report) {
        settings.trusted_roots.extend(report.take(certificates(&file)));
    }
    for file in files(&folder.join("reference"), ".json", sources, report) {
        match serde_json::from_str(&file.text) {
            Ok(document) => settings.reference_values.push(document),
            Err(error) => report
                .add(Diagnostic::syntax(file.line_span(error.line()), format!("this is not JSON: {error}"))),
        }
    }
    settings
}

fn files(folder: &Path, extension: &str, sources: &mut Sources, report: &mut Report) -> Vec<Arc<SourceFile>> {
    let mut files = Vec::new();
    for name in file_names(folder).iter().filter(|name| !name.starts_with('.') && !name.starts_with("README"))
    {
        let path = folder.join(name);
        if files.len() == MAX_FILES {
            report.add(Diagnostic::error(
                sources.unread(folder),
                format!("this folder has more than the limit of {MAX_FILES} files"),
            ));
            break;
        } else if name.to_ascii_lowercase().ends_with(extension) {
            files.extend(sources.text(&path, report));
        } else {
            let warning = Diagnostic::warning(sources.unread(&path), "this file is not read");
            report.add(warning.help(format!("only names that end in `{extension}` are")));
        }
    }
    files
}

/// The file's certificates alone. Anything else in PEM is refused, so that a private key never reaches an image.
fn certificates(file: &Arc<SourceFile>) -> Checked<String> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let mut lines = file.text.lines().map(str::trim).zip(1..);
    let mut kept = String::new();
    while let Some((line, number)) = lines.find(|(line, _)| line.starts_with("-----")) {
        let refuse = |message| {
            Diagnostic::error(file.line_span(number), message)
                .help("`trust/` holds root certificates in PEM")
                .into()
        };
        if line != BEGIN {
            return refuse("this is not a certificate");
        }
        let mut closed = false;
        let body = lines.by_ref().map(|(line, _)| line).take_while(|line| {
            closed = *line == END;
            !closed
        });
        let body: Vec<_> = body.filter(|line| !line.is_empty()).collect();
        let der = base64::engine::general_purpose::STANDARD.decode(body.concat()).unwrap_or_default();
        // A certificate is one SEQUENCE, which gives its own length.
        let is_whole = match der.as_slice() {
            [0x30, 0x81, length, rest @ ..] => rest.len() == usize::from(*length),
            [0x30, 0x82, high, low, rest @ ..] => {
                rest.len() == usize::from(u16::from_be_bytes([*high, *low]))
            }
            _ => false,
        };
        if !closed || !is_whole {
            return refuse("this certificate is cut short or damaged");
        }
        kept += &format!("{BEGIN}\n{}\n{END}\n", body.join("\n"));
    }
    if kept.is_empty() {
        let error = Diagnostic::error(file.line_span(1), "this file holds no PEM certificate");
        return error.help("convert one in DER with `openssl x509 -inform der -in FILE`").into();
    }
    Ok(kept)
}
