//! The simulated vendor's signed images, and packages of them.
//!
//! An image is a label, filler, and an Ed25519 signature of the SHA-256 of both.

use std::io::{self, Write};

use ring::digest::{Context, SHA256, digest};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use sideband_model::platform::Sku;
use sideband_wire::package::{Component, Package, Record};
use sideband_wire::pldm::firmware::{ComponentId, UpdateComponent, VerifyResult, VersionString, activation};
use sideband_wire::{Wire, layout};

use crate::Random;
use crate::gpu::{Product, REGULATOR};

/// Published, so the key protects nothing. Only simulated devices trust it.
const KEY_PHRASE: &[u8] = b"Sideband simulator firmware key";
const MAGIC: [u8; 4] = *b"SBFW";
pub const SIGNATURE_SIZE: u32 = 64;
const MAX_LABEL_SIZE: usize = 12 + 255;
const MAX_VERSION_LENGTH: usize = 32;
const BLOCK_SIZE: usize = 64 * 1024;

layout! {
    pub struct Label { pub magic: [u8; 4], pub component: u16, pub stamp: u32, pub version: VersionString }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SampleOptions {
    pub version: String,
    /// The bytes that each device takes, over all its components.
    pub size: u32,
    pub revision: u8,
    /// Asks the devices to activate it at once.
    pub self_contained: bool,
}

impl SampleOptions {
    pub const MIN_SIZE: u32 = 1024;
    pub const DEFAULT_SIZE: u32 = 32 * 1024;
}

fn key() -> Option<Ed25519KeyPair> {
    Ed25519KeyPair::from_seed_unchecked(digest(&SHA256, KEY_PHRASE).as_ref()).ok()
}

/// From its first three numbers, so that `2.0.1` is newer than `v1.9`.
pub(crate) fn stamp(version: &str) -> Option<u32> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let mut next = |limit: u32| Some(numbers.next()?.parse().map_or(limit, |number: u32| number.min(limit)));
    Some(next(0x3fe)? << 22 | next(0x3ff).unwrap_or(0) << 12 | next(0xfff).unwrap_or(0))
}

/// The header of a package that the SKU's simulated devices take. [`write_image`] makes each of its images.
pub fn sample(sku: &Sku, options: &SampleOptions) -> Result<Package, String> {
    let SampleOptions { version, size, revision, self_contained } = options;
    if !(1..=MAX_VERSION_LENGTH).contains(&version.len())
        || !version.bytes().all(|byte| byte.is_ascii_graphic())
    {
        return Err(format!("a version is 1 to {MAX_VERSION_LENGTH} ASCII characters, with no spaces"));
    }
    if *size < SampleOptions::MIN_SIZE {
        return Err(format!("the least size is {} bytes", SampleOptions::MIN_SIZE));
    }
    let mut package =
        Package { revision: *revision, version: VersionString::ascii(version), ..Package::default() };
    let mut add = |identifier, size| {
        package.components.push(Component {
            classification: ComponentId::FIRMWARE,
            identifier,
            comparison_stamp: stamp(version).unwrap_or(Component::NO_STAMP),
            options: if stamp(version).is_some() { Component::USE_STAMP } else { 0 },
            requested_activation: if *self_contained { activation::SELF_CONTAINED } else { 0 },
            size,
            version: VersionString::ascii(version),
            ..Component::default()
        });
        package.components.len() - 1
    };
    let (mut devices, mut downstream) = (Vec::<Record>::new(), Vec::new());
    for product in sku.slots.iter().map(|slot| Product::fitting(sku, slot)) {
        if devices.iter().any(|record| record.descriptors == product.descriptors()) {
            continue;
        }
        // The main firmware comes first, and takes what the others leave.
        let (identifiers, minor_size) = (product.components(), size / 8);
        let main_size = size - minor_size * (identifiers.len() as u32 - 1);
        let sizes = std::iter::once(main_size).chain(std::iter::repeat(minor_size));
        devices.push(Record {
            options: Record::CONTINUE_AFTER_FAILURE,
            version: VersionString::ascii(version),
            components: identifiers
                .iter()
                .zip(sizes)
                .map(|(identifier, size)| add(*identifier, size))
                .collect(),
            descriptors: product.descriptors(),
            ..Record::default()
        });
        if product == Product::Gpu && *revision >= 2 {
            let components = vec![add(REGULATOR, *size)];
            downstream.push(Record {
                components,
                descriptors: Product::regulator_descriptors(),
                ..Record::default()
            });
        }
    }
    if devices.is_empty() {
        return Err("the board has no slots".into());
    }
    (package.devices, package.downstream) = (devices, downstream);
    package.lay_out().map_err(|error| error.to_string())?;
    Ok(package)
}

/// The same bytes for the same component, every time.
pub fn write_image(component: &Component, out: &mut impl Write) -> io::Result<()> {
    let Component { identifier, comparison_stamp: stamp, version, size, .. } = component.clone();
    let mut block = Label { magic: MAGIC, component: identifier, stamp, version }.encode();
    let (mut hash, mut random) =
        (Context::new(&SHA256), Random::new(u64::from(stamp) << 16 | u64::from(identifier)));
    let mut left = size.saturating_sub(SIGNATURE_SIZE) as usize;
    while left > 0 {
        let length = left.min(BLOCK_SIZE);
        while block.len() < length {
            block.extend(random.number().to_le_bytes());
        }
        block.truncate(length);
        hash.update(&block);
        out.write_all(&block)?;
        block.clear();
        left -= length;
    }
    let key = key().ok_or_else(|| io::Error::other("the signing key cannot be made"))?;
    out.write_all(key.sign(hash.finish().as_ref()).as_ref())
}

/// An image on its way into a device. Only its two ends are kept, so it may be of any size.
pub(crate) struct Arrival {
    pub(crate) offer: UpdateComponent,
    received: usize,
    label: Vec<u8>,
    signature: Vec<u8>,
    signed: Context,
}

impl Arrival {
    pub(crate) fn new(offer: UpdateComponent) -> Self {
        Self { offer, received: 0, label: Vec::new(), signature: Vec::new(), signed: Context::new(&SHA256) }
    }

    pub(crate) fn add(&mut self, bytes: &[u8]) {
        let signed_left =
            (self.offer.image_size.saturating_sub(SIGNATURE_SIZE) as usize).saturating_sub(self.received);
        let (signed, signature) = bytes.split_at_checked(signed_left).unwrap_or((bytes, &[]));
        self.label.extend(signed.iter().take(MAX_LABEL_SIZE - self.label.len()));
        self.signed.update(signed);
        self.signature.extend(signature);
        self.received += bytes.len();
    }

    pub(crate) fn verify(&self) -> VerifyResult {
        let Some(label) = Label::decode(&self.label).ok().filter(|label| label.magic == MAGIC) else {
            return VerifyResult::FAILED;
        };
        let hash = self.signed.clone().finish();
        let is_signed_by = |key: Ed25519KeyPair| {
            UnparsedPublicKey::new(&ED25519, key.public_key()).verify(hash.as_ref(), &self.signature).is_ok()
        };
        let UpdateComponent { component, comparison_stamp, version, .. } = &self.offer;
        if !key().is_some_and(is_signed_by) {
            VerifyResult::SECURITY
        } else if (label.component, label.stamp, &label.version)
            != (component.identifier, *comparison_stamp, version)
        {
            VerifyResult::MISMATCH
        } else {
            VerifyResult::SUCCESS
        }
    }
}
