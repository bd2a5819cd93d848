//! `sideband pkg show`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use ring::digest;
use serde::Serialize;
use sideband_wire::package::{self, Layer, Package, PackageError};

use crate::output::{Outcome, print, print_json, printable, table};

/// Images may share bytes. Hashing stops at this many times the file's size.
const MAX_OVERLAP: u64 = 16;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A PLDM update package
    file: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    valid: bool,
    error: Option<Damage>,
    /// Absent if the header is damaged.
    #[serde(flatten)]
    header: Option<Header>,
}

#[derive(Serialize)]
struct Damage {
    layer: String,
    message: String,
}

#[derive(Serialize)]
struct Header {
    format_revision: u8,
    version: Option<String>,
    released: Option<String>,
    header_size: u64,
    payload_crc32: Option<u32>,
    devices: Vec<Record>,
    downstream_devices: Vec<Record>,
    components: Vec<Component>,
}

#[derive(Serialize)]
struct Record {
    version: Option<String>,
    update_option_flags: u32,
    descriptors: Vec<Descriptor>,
    /// Positions in `components`.
    applicable_components: Vec<usize>,
    package_data: String,
    reference_manifest: String,
}

#[derive(Serialize)]
struct Descriptor {
    r#type: u16,
    data: String,
    text: String,
}

#[derive(Serialize)]
struct Component {
    classification: u16,
    identifier: u16,
    version: Option<String>,
    comparison_stamp: u32,
    options: u16,
    requested_activation_method: u16,
    offset: u32,
    size: u32,
    opaque_data: String,
    /// `None` if the file ends before the image does.
    sha256: Option<String>,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let cannot_read = || format!("cannot read {}", args.file.display());
    let file = File::open(&args.file).with_context(cannot_read)?;
    let (header, checked) = match Package::read_header(&file) {
        Ok((package, size)) => {
            let checked = package.check_payload(size, &file);
            (Some(Header::of(&package, size, &file).with_context(cannot_read)?), checked)
        }
        Err(error) => (None, Err(error)),
    };
    let error = match checked.err() {
        Some(PackageError { layer: Layer::FILE, why }) => bail!("{}: {why}", args.file.display()),
        error => error.map(|error| Damage { layer: error.layer.to_string(), message: error.why }),
    };
    let report = Report { valid: error.is_none(), error, header };
    if args.json {
        print_json(&report)?;
    } else {
        print(&report.header.as_ref().map(Header::text).unwrap_or_default())?;
    }
    let Some(Damage { layer, message }) = report.error else { return Ok(Outcome::Good) };
    eprintln!("error: {} is damaged in the layer {layer}: {message}", args.file.display());
    Ok(Outcome::FailedCheck)
}

impl Header {
    fn of(package: &Package, header_size: u64, file: &File) -> Result<Self> {
        let file_size = file.metadata()?.len();
        let is_whole = |component: &&package::Component| component.end() <= file_size;
        if package.components.iter().filter(is_whole).map(|it| u64::from(it.size)).sum::<u64>()
            > MAX_OVERLAP * file_size
        {
            bail!("its images overlap, and add up to more than {MAX_OVERLAP} times the file");
        }
        let component = |component: &package::Component| {
            Ok(Component {
                classification: component.classification,
                identifier: component.identifier,
                version: component.version.text(),
                comparison_stamp: component.comparison_stamp,
                options: component.options,
                requested_activation_method: component.requested_activation,
                offset: component.offset,
                size: component.size,
                opaque_data: hex::encode(&component.opaque_data),
                sha256: is_whole(&component).then(|| sha256(file, component)).transpose()?,
            })
        };
        Ok(Self {
            format_revision: package.revision,
            version: package.version.text(),
            released: package.release_time_text(),
            header_size,
            payload_crc32: (package.revision >= 4).then_some(package.payload_crc32),
            devices: package.devices.iter().map(Record::of).collect(),
            downstream_devices: package.downstream.iter().map(Record::of).collect(),
            components: package.components.iter().map(component).collect::<io::Result<_>>()?,
        })
    }

    fn text(&self) -> String {
        let known = |text: &Option<String>| text.clone().unwrap_or_else(|| "-".into());
        let released = self.released.as_ref().map(|time| format!(", released {time}")).unwrap_or_default();
        let protected =
            if self.payload_crc32.is_some() { "the header and the images" } else { "the header alone" };
        let title = format!(
            "Package {}{released}\nHeader revision {}, whose checksums cover {protected}\n",
            printable(&known(&self.version)),
            self.format_revision
        );
        let records = [("device", &self.devices), ("downstream", &self.downstream_devices)];
        let records = records.into_iter().flat_map(|(kind, records)| {
            records.iter().map(move |record| {
                let components = record.applicable_components.iter().map(usize::to_string);
                let descriptors = record.descriptors.iter().map(|descriptor| descriptor.text.as_str());
                [
                    kind.into(),
                    known(&record.version),
                    Vec::from_iter(components).join(" "),
                    Vec::from_iter(descriptors).join(", "),
                ]
            })
        });
        let components = self.components.iter().enumerate().map(|(position, it)| {
            let Component { identifier, version, offset, size, sha256, .. } = it;
            [
                position.to_string(),
                format!("{identifier:#x}"),
                known(version),
                offset.to_string(),
                size.to_string(),
                known(sha256),
            ]
        });
        let records = table(
            [["FOR", "VERSION", "COMPONENTS", "DESCRIPTORS"].map(String::from)].into_iter().chain(records),
        );
        let titles = ["#", "IDENTIFIER", "VERSION", "OFFSET", "SIZE", "SHA-256"].map(String::from);
        format!("{title}\n{records}\n{}", table([titles].into_iter().chain(components)))
    }
}

impl Record {
    fn of(record: &package::Record) -> Self {
        let descriptors = record.descriptors.iter();
        Self {
            version: record.version.text(),
            update_option_flags: record.options,
            descriptors: descriptors
                .map(|it| Descriptor { r#type: it.kind.0, data: hex::encode(&it.data), text: it.to_string() })
                .collect(),
            applicable_components: record.components.clone(),
            package_data: hex::encode(&record.package_data),
            reference_manifest: hex::encode(&record.reference_manifest),
        }
    }
}

fn sha256(mut file: &File, component: &package::Component) -> io::Result<String> {
    file.seek(SeekFrom::Start(component.offset.into()))?;
    let (mut image, mut hash) = (file.take(component.size.into()), digest::Context::new(&digest::SHA256));
    let mut block = Vec::new();
    while image.by_ref().take(1 << 16).read_to_end(&mut block)? > 0 {
        hash.update(&block);
        block.clear();
    }
    Ok(hex::encode(hash.finish()))
}
