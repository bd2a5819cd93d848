//! The TOML from which `pkg build` makes a package. Each value is checked as it is parsed, so that an error
//! shows its line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use sideband_wire::package::{Component, Package, REVISIONS, Record};
use sideband_wire::pldm::firmware::{self, ComponentId, DescriptorType, VersionString};
use sideband_wire::pldm::text::StringType;
use toml::Spanned;
use toml::value::Datetime;

const FORMAT_VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    version: Option<u32>,
    revision: Option<Spanned<u8>>,
    name: Text,
    released: Option<Spanned<Datetime>>,
    components: Vec<Spanned<Image>>,
    #[serde(default)]
    devices: Vec<Spanned<Device>>,
    #[serde(default)]
    downstream: Vec<Spanned<Downstream>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Image {
    file: Spanned<String>,
    identifier: u16,
    version: Text,
    classification: Option<u16>,
    stamp: Option<u32>,
    #[serde(default)]
    force: bool,
    #[serde(default)]
    activation: Vec<Activation>,
    #[serde(default)]
    opaque_data: Hex,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Device {
    version: Text,
    descriptors: Vec<Descriptor>,
    components: Vec<Spanned<String>>,
    continue_after_failure: Option<bool>,
    #[serde(default)]
    package_data: Hex,
    #[serde(default)]
    reference_manifest: Hex,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Downstream {
    descriptors: Vec<Descriptor>,
    components: Vec<Spanned<String>>,
    self_contained_from: Option<Minimum>,
    #[serde(default)]
    package_data: Hex,
    #[serde(default)]
    reference_manifest: Hex,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Minimum {
    version: Text,
    stamp: u32,
}

/// In the order of their bits.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Activation {
    Automatic,
    SelfContained,
    Reset,
    Reboot,
    DcCycle,
    AcCycle,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Descriptor {
    PciVendor(u16),
    Iana(u32),
    Uuid(Uuid),
    PciDevice(u16),
    PciSubsystemVendor(u16),
    PciSubsystem(u16),
    PciRevision(u8),
    Vendor { title: Text, data: Hex },
    Other { r#type: u16, data: Hex },
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Text(VersionString);

#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
struct Hex(Vec<u8>);

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Uuid([u8; 16]);

impl TryFrom<String> for Text {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let kind = if text.is_ascii() { StringType::ASCII } else { StringType::UTF8 };
        let fits = (1..=255).contains(&text.len());
        fits.then(|| Self(VersionString { kind, bytes: text.into() })).ok_or("a text has 1 to 255 bytes")
    }
}

impl TryFrom<String> for Hex {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        hex::decode(text.split_whitespace().collect::<String>())
            .map(Self)
            .map_err(|why| format!("not hex: {why}"))
    }
}

impl TryFrom<String> for Uuid {
    type Error = uuid::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        uuid::Uuid::parse_str(text.trim()).map(|uuid| Self(uuid.into_bytes()))
    }
}

impl From<Descriptor> for firmware::Descriptor {
    fn from(descriptor: Descriptor) -> Self {
        use sideband_wire::Wire;
        let (kind, data) = match descriptor {
            Descriptor::PciVendor(id) => (DescriptorType::PCI_VENDOR, id.encode()),
            Descriptor::Iana(id) => (DescriptorType::IANA, id.encode()),
            Descriptor::Uuid(Uuid(bytes)) => (DescriptorType::UUID, bytes.into()),
            Descriptor::PciDevice(id) => (DescriptorType::PCI_DEVICE, id.encode()),
            Descriptor::PciSubsystemVendor(id) => (DescriptorType::PCI_SUBSYSTEM_VENDOR, id.encode()),
            Descriptor::PciSubsystem(id) => (DescriptorType::PCI_SUBSYSTEM, id.encode()),
            Descriptor::PciRevision(id) => (DescriptorType::PCI_REVISION, id.encode()),
            Descriptor::Vendor { title, data } => {
                (DescriptorType::VENDOR, [title.0.encode(), data.0].concat())
            }
            Descriptor::Other { r#type, data } => (DescriptorType(r#type), data.0),
        };
        Self { kind, data }
    }
}

/// What a manifest's values are checked against.
struct Checker<'a> {
    text: &'a str,
    revision: u8,
    files: Vec<String>,
}

impl Checker<'_> {
    fn line<T>(&self, value: &Spanned<T>) -> String {
        format!(
            "line {}",
            self.text.bytes().take(value.span().start).filter(|byte| *byte == b'\n').count() + 1
        )
    }

    /// A field that the revision has no place for would be lost.
    fn needs(&self, revision: u8, what: &str, is_used: bool) -> Result<()> {
        ensure!(!is_used || self.revision >= revision, "{what} needs `revision = {revision}` or later");
        Ok(())
    }

    fn component(&self, image: Image, folder: &Path) -> Result<Component> {
        let path = folder.join(image.file.get_ref());
        let metadata = std::fs::metadata(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let size = u32::try_from(metadata.len()).ok().filter(|size| *size > 0 && metadata.is_file());
        self.needs(3, "`opaque_data`", !image.opaque_data.0.is_empty())?;
        let listings = self.files.iter().filter(|file| *file == image.file.get_ref()).count();
        ensure!(
            listings == 1,
            "{:?} is listed twice, so a device could not name one of them",
            image.file.get_ref()
        );
        Ok(Component {
            classification: image.classification.unwrap_or(ComponentId::FIRMWARE),
            identifier: image.identifier,
            comparison_stamp: image.stamp.unwrap_or(Component::NO_STAMP),
            options: (u16::from(image.force) * Component::FORCE)
                | image.stamp.map_or(0, |_| Component::USE_STAMP),
            requested_activation: image.activation.iter().fold(0, |bits, method| bits | 1 << *method as u16),
            offset: 0,
            size: size.with_context(|| format!("{} is not a file of 1 byte to 4 GiB", path.display()))?,
            version: image.version.0,
            opaque_data: image.opaque_data.0,
        })
    }

    fn record(
        &self,
        descriptors: Vec<Descriptor>,
        names: &[Spanned<String>],
        data: Hex,
        manifest: Hex,
    ) -> Result<Record> {
        ensure!(
            !descriptors.is_empty() && !names.is_empty(),
            "give at least one descriptor and one component"
        );
        self.needs(4, "`reference_manifest`", !manifest.0.is_empty())?;
        let position = |name: &Spanned<String>| {
            let position = self.files.iter().position(|file| file == name.get_ref());
            position.ok_or_else(|| {
                anyhow!("no component has the file {:?}. There are: {:?}", name.get_ref(), self.files)
            })
        };
        Ok(Record {
            components: names.iter().map(position).collect::<Result<_>>()?,
            descriptors: descriptors.into_iter().map(Into::into).collect(),
            package_data: data.0,
            reference_manifest: manifest.0,
            ..Record::default()
        })
    }

    fn each<T, R>(&self, entries: Vec<Spanned<T>>, convert: impl Fn(T) -> Result<R>) -> Result<Vec<R>> {
        let entry = |entry: Spanned<T>| {
            let line = self.line(&entry);
            convert(entry.into_inner()).context(line)
        };
        entries.into_iter().map(entry).collect()
    }
}

/// Also gives the path of each image.
pub(super) fn parse(text: &str, folder: &Path) -> Result<(Package, Vec<PathBuf>)> {
    let manifest: Manifest = toml::from_str(text)?;
    ensure!(
        manifest.version.is_none_or(|version| version == FORMAT_VERSION),
        "this build reads manifests of `version = {FORMAT_VERSION}`. The package's own version is its `name`"
    );
    let files = manifest.components.iter().map(|image| image.get_ref().file.get_ref().clone()).collect();
    let revision = manifest.revision.as_ref().map_or(1, |revision| *revision.get_ref());
    let checker = Checker { text, revision, files };
    if let Some(given) = manifest.revision.filter(|_| !REVISIONS.contains(&revision)) {
        return Err(anyhow!("{}: the revisions are 1 to 4", checker.line(&given)));
    }
    ensure!(
        manifest.devices.len() + manifest.downstream.len() > 0,
        "it has no [[devices]], so it would fit nothing"
    );
    let release_time = checker.each(Vec::from_iter(manifest.released), timestamp)?.pop().unwrap_or_default();
    let mut package = Package {
        revision,
        release_time,
        version: manifest.name.0,
        components: checker.each(manifest.components, |image| checker.component(image, folder))?,
        devices: checker.each(manifest.devices, |it| {
            let record =
                checker.record(it.descriptors, &it.components, it.package_data, it.reference_manifest)?;
            let options =
                u32::from(it.continue_after_failure.unwrap_or(true)) * Record::CONTINUE_AFTER_FAILURE;
            Ok(Record { options, version: it.version.0, ..record })
        })?,
        downstream: checker.each(manifest.downstream, |it| {
            checker.needs(2, "[[downstream]]", true)?;
            let record =
                checker.record(it.descriptors, &it.components, it.package_data, it.reference_manifest)?;
            Ok(match it.self_contained_from {
                Some(Minimum { version, stamp }) => Record {
                    options: Record::HAS_MINIMUM_VERSION,
                    version: version.0,
                    minimum_stamp: stamp,
                    ..record
                },
                None => record,
            })
        })?,
        ..Package::default()
    };
    package.lay_out()?;
    Ok((package, checker.files.iter().map(|file| folder.join(file)).collect()))
}

fn timestamp(released: Datetime) -> Result<[u8; 13]> {
    let date = released.date.context("`released` needs a date")?;
    let (second, minute, hour) =
        released.time.map_or((0, 0, 0), |time| (time.second, time.minute, time.hour));
    let offset = match released.offset {
        Some(toml::value::Offset::Custom { minutes }) => minutes,
        _ => 0,
    };
    let ([offset_low, offset_high], [year_low, year_high]) = (offset.to_le_bytes(), date.year.to_le_bytes());
    Ok([offset_low, offset_high, 0, 0, 0, second, minute, hour, date.day, date.month, year_low, year_high, 0])
}
