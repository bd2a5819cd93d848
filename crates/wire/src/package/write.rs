//! Writing a package's header.

use super::{Component, Package, Record};
use crate::checksum::crc32;
use crate::{Wire, write_sized};

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a package cannot hold so much: the limit is {0}")]
pub struct TooLarge(&'static str);

fn fit<T: TryFrom<usize>>(size: usize, limit: &'static str) -> Result<T, TooLarge> {
    T::try_from(size).map_err(|_| TooLarge(limit))
}

const HEADER_LIMIT: &str = "65,535 bytes of header";

impl Package {
    /// Sizes the bitmaps, and lays the images end to end behind the header.
    pub fn lay_out(&mut self) -> Result<(), TooLarge> {
        self.bitmap_bytes = fit::<u16>(self.components.len().next_multiple_of(8), HEADER_LIMIT)? / 8;
        let mut offset = self.encode_header()?.len() as u32;
        for component in &mut self.components {
            component.offset = offset;
            offset = offset.checked_add(component.size).ok_or(TooLarge("4 GiB"))?;
        }
        Ok(())
    }

    /// What the revision has no place for is left out.
    pub fn encode_header(&self) -> Result<Vec<u8>, TooLarge> {
        let mut body = (self.release_time, self.bitmap_bytes.saturating_mul(8)).encode();
        self.version.write(&mut body);
        self.write_records(&self.devices, false, &mut body)?;
        if self.revision >= 2 {
            self.write_records(&self.downstream, true, &mut body)?;
        }
        fit::<u16>(self.components.len(), HEADER_LIMIT)?.write(&mut body);
        self.components.iter().for_each(|component| self.write_component(component, &mut body));

        let mut header = (self.identifier().ok_or(TooLarge("revision 4"))?, self.revision).encode();
        let checksums = if self.revision >= 4 { 8 } else { 4 };
        fit::<u16>(header.len() + 2 + body.len() + checksums, HEADER_LIMIT)?.write(&mut header);
        header.extend(body);
        (crc32(&header), (self.revision >= 4).then_some(self.payload_crc32)).write(&mut header);
        Ok(header)
    }

    fn write_records(&self, records: &[Record], downstream: bool, out: &mut Vec<u8>) -> Result<(), TooLarge> {
        fit::<u8>(records.len(), "255 records of each kind")?.write(out);
        for record in records {
            let mut body = (fit::<u8>(record.descriptors.len(), "255 descriptors")?, record.options).encode();
            record.version.write_head(&mut body);
            fit::<u16>(record.package_data.len(), HEADER_LIMIT)?.write(&mut body);
            let manifest = (self.revision >= 4).then_some(record.reference_manifest.as_slice());
            manifest.map(|manifest| manifest.len() as u32).write(&mut body);
            let byte = |index| {
                let inside = record.components.iter().filter(|position| **position / 8 == index);
                inside.fold(0u8, |byte, position| byte | 1 << (position % 8))
            };
            body.extend((0..self.bitmap_bytes.into()).map(byte));
            body.extend(&record.version.bytes);
            if downstream && record.options & Record::HAS_MINIMUM_VERSION != 0 {
                record.minimum_stamp.write(&mut body);
            }
            record.descriptors.iter().for_each(|descriptor| descriptor.write(&mut body));
            body.extend(record.package_data.iter().chain(manifest.unwrap_or_default()));
            fit::<u16>(body.len() + 2, HEADER_LIMIT)?.write(out);
            out.extend(body);
        }
        Ok(())
    }

    fn write_component(&self, component: &Component, out: &mut Vec<u8>) {
        ((component.classification, component.identifier), component.comparison_stamp).write(out);
        ((component.options, component.requested_activation), (component.offset, component.size)).write(out);
        component.version.write(out);
        if self.revision >= 3 {
            write_sized::<u32>(&component.opaque_data, out);
        }
    }
}
