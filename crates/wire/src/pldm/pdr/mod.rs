//! Platform descriptor records (DSP0248 1.2, clause 28): how a device describes itself.

mod entity;
mod file;
mod names;
mod numeric;
mod state;
pub mod transfer;

pub use entity::{AssociationKind, Entity, EntityAssociation, Locator, TerminusLocator};
pub use file::FileDescriptor;
pub use names::{EntityNames, MemberNames, Name, Names};
pub use numeric::{CompactSensor, Conversion, NumericEffecter, NumericSensor, Scale, Units};
pub use state::{OemState, OemStateSet, PossibleStates, StateEffecter, StateSensor};

use crate::{DecodeError, Reader, Rest, Wire, write_sized};

const HEADER_VERSION: u8 = 1;

#[derive(Debug, Clone, PartialEq)]
pub struct Pdr {
    pub record_handle: u32,
    pub record_change_number: u16,
    pub body: Body,
}

macro_rules! bodies {
    ($($code:literal $name:literal $variant:ident($body:ty),)*) => {
        #[derive(Debug, Clone, PartialEq)]
        pub enum Body {
            $($variant($body),)*
            Other(u8, Rest),
        }

        impl Body {
            fn read(pdr_type: u8, reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                match pdr_type {
                    $($code => reader.read("body").map(Self::$variant),)*
                    _ => Ok(Self::Other(pdr_type, reader.read("body")?)),
                }
            }

            fn encode(&self) -> (u8, Vec<u8>) {
                match self {
                    $(Self::$variant(body) => ($code, body.encode()),)*
                    Self::Other(pdr_type, body) => (*pdr_type, body.encode()),
                }
            }

            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                    Self::Other(..) => "UnknownPDR",
                }
            }
        }
    };
}

bodies! {
    1 "TerminusLocatorPDR" TerminusLocator(TerminusLocator),
    2 "NumericSensorPDR" NumericSensor(NumericSensor),
    4 "StateSensorPDR" StateSensor(StateSensor),
    6 "SensorAuxiliaryNamesPDR" SensorNames(MemberNames),
    8 "OEMStateSetPDR" OemStateSet(OemStateSet),
    9 "NumericEffecterPDR" NumericEffecter(NumericEffecter),
    11 "StateEffecterPDR" StateEffecter(StateEffecter),
    13 "EffecterAuxiliaryNamesPDR" EffecterNames(MemberNames),
    15 "EntityAssociationPDR" EntityAssociation(EntityAssociation),
    16 "EntityAuxiliaryNamesPDR" EntityNames(EntityNames),
    21 "CompactNumericSensorPDR" CompactSensor(CompactSensor),
    30 "FileDescriptorPDR" FileDescriptor(FileDescriptor),
}

impl Pdr {
    /// From the first part of a record, which may be all that has come so far.
    pub fn change_number_of(first_part: &[u8]) -> Option<u16> {
        u16::decode(first_part.get(6..)?).ok()
    }
}

/// Bytes after the last field are tolerated, inside the stated length or beyond it: shipped devices send both.
impl Wire for Pdr {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let record_handle = reader.read("record_handle")?;
        let version: u8 = reader.read("header_version")?;
        if version != HEADER_VERSION {
            return Err(reader.invalid("header_version", format!("version {version} is unknown")));
        }
        let pdr_type = reader.read("pdr_type")?;
        let record_change_number = reader.read("record_change_number")?;
        let length: u16 = reader.read("data_length")?;
        let body = reader.within("body", length.into(), |body| Body::read(pdr_type, body))?;
        Ok(Self { record_handle, record_change_number, body })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let (pdr_type, body) = self.body.encode();
        (self.record_handle, ([HEADER_VERSION, pdr_type], self.record_change_number)).write(out);
        write_sized::<u16>(&body, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_outgrows_its_field_once_read_is_cut_to_whole_characters() {
        // The second is cut just after its NULs.
        for name in [[&b"en"[..], &[0xff; 253]].concat(), [&[0xff; 84][..], &[0; 3], &[b'x'; 168]].concat()] {
            let compact_sensor = [&[0; 10][..], &[255], &[0; 28], &name].concat();
            let file = [&[0; 25][..], &[255], &name].concat();
            for (pdr_type, body, end) in [(21, compact_sensor, "\u{fffd}"), (30, file, "\u{fffd}\0")] {
                let record =
                    [&[1, 0, 0, 0, 1, pdr_type, 0, 0][..], &(body.len() as u16).to_le_bytes(), &body];
                let encoded = Pdr::decode(&record.concat()).unwrap().encode();
                assert!(encoded.ends_with(end.as_bytes()), "{encoded:x?}");
                assert_eq!(Pdr::decode(&encoded).unwrap().encode(), encoded);
            }
        }
    }
}
