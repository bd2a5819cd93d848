//! Finishing a package's checksums, with at most one layer damaged and the others sound.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use sideband_sim::image::SIGNATURE_SIZE;
use sideband_wire::checksum::{Crc32, crc32};
use sideband_wire::package::Package;

/// Where the header has the length of its bitmaps, in bits.
const BITMAP_LENGTH_AT: usize = 32;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// For negative tests: damage this layer, and keep the others valid
    #[arg(long, value_name = "LAYER")]
    damage: Option<Damage>,
    /// The identifier of the component whose image or signature is damaged [default: all]
    #[arg(long, value_name = "ID", requires = "damage", value_parser = identifier)]
    component: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Damage {
    /// The first 16 bytes are zeros
    Identifier,
    HeaderChecksum,
    /// A field of the header has a value that cannot be
    Header,
    /// The last byte is missing
    Length,
    /// Needs revision 4
    PayloadChecksum,
    /// It fits no device
    Descriptors,
    /// The first half of an image is zeros
    Image,
    /// The last 64 bytes of an image are zeros, which leaves a sample unsigned
    Signature,
}

fn identifier(text: &str) -> Result<u16, std::num::ParseIntError> {
    text.to_ascii_lowercase()
        .strip_prefix("0x")
        .map_or_else(|| text.parse(), |hex| u16::from_str_radix(hex, 16))
}

impl Args {
    pub(super) fn described(&self) -> String {
        let name = self.damage.and_then(|damage| damage.to_possible_value());
        name.map(|name| format!(", with damage to: {}", name.get_name())).unwrap_or_default()
    }

    /// `file` holds the images already.
    pub(super) fn seal(&self, mut package: Package, mut file: &File) -> Result<()> {
        let is = |damage| self.damage == Some(damage);
        ensure!(
            !is(Damage::PayloadChecksum) || package.revision >= 4,
            "only revision 4 has a payload checksum"
        );
        self.damage_images(&package, file)?;
        if is(Damage::Descriptors) {
            let descriptors = package
                .devices
                .iter_mut()
                .chain(&mut package.downstream)
                .flat_map(|it| it.descriptors.last_mut());
            descriptors.flat_map(|descriptor| descriptor.data.last_mut()).for_each(|byte| *byte = !*byte);
        }
        if package.revision >= 4 {
            let mut crc = Crc32::default();
            file.seek(SeekFrom::Start(package.encode_header()?.len() as u64))?;
            io::copy(&mut file, &mut crc)?;
            package.payload_crc32 = crc.so_far() ^ u32::from(is(Damage::PayloadChecksum));
        }

        let mut header = package.encode_header()?;
        let checksum_at = header.len() - if package.revision >= 4 { 8 } else { 4 };
        header.truncate(checksum_at);
        if is(Damage::Identifier) {
            header.splice(..16, [0; 16]);
        }
        header.get_mut(BITMAP_LENGTH_AT).into_iter().for_each(|bits| *bits |= u8::from(is(Damage::Header)));
        header.extend((crc32(&header) ^ u32::from(is(Damage::HeaderChecksum))).to_le_bytes());
        header.extend(package.payload_crc32.to_le_bytes().iter().filter(|_| package.revision >= 4));
        file.write_all_at(&header, 0)?;
        Ok(file.set_len(file.metadata()?.len() - u64::from(is(Damage::Length)))?)
    }

    fn damage_images(&self, package: &Package, mut file: &File) -> Result<()> {
        if !matches!(self.damage, Some(Damage::Image | Damage::Signature)) {
            ensure!(self.component.is_none(), "--component goes with --damage image or --damage signature");
            return Ok(());
        }
        let mut chosen = package
            .components
            .iter()
            .filter(|it| self.component.is_none_or(|id| id == it.identifier))
            .peekable();
        chosen.peek().context("the package has no component with that identifier")?;
        for component in chosen {
            let (start, length) = match self.damage {
                Some(Damage::Image) => (0, component.size.div_ceil(2)),
                _ => (component.size.saturating_sub(SIGNATURE_SIZE), component.size.min(SIGNATURE_SIZE)),
            };
            file.seek(SeekFrom::Start(u64::from(component.offset) + u64::from(start)))?;
            io::copy(&mut io::repeat(0).take(length.into()), &mut file)?;
        }
        Ok(())
    }
}
