//! Who a simulated GPU says that it is, in each of the forms that it is asked for.

use ring::digest::{SHA256, digest};
use sideband_attest::{FormatError, Reference};
use sideband_wire::fru::{BoardArea, File, Fru, ProductArea};
use sideband_wire::pldm::fru::{FieldType, Record, RecordType};
use sideband_wire::pldm::text::StringType;

use super::Product;
use crate::Fault;
use crate::root_of_trust::RootOfTrust;

const MANUFACTURER: &str = "Sideband Simulator";
pub const MODEL: &str = "Simulated GPU";
pub(crate) const FACTORY_VERSION: &str = "1.0.0";
const MARKUP_MODEL: &str = "<script>document.title=\"ran\"</script>";
const HARDWARE_VERSION: &str = "A1";

/// What the simulated vendor publishes for a healthy device.
pub fn reference_values() -> Result<Reference, FormatError> {
    RootOfTrust::reference(MODEL, FACTORY_VERSION)
}

pub(super) fn uuid_of(name: &str) -> [u8; 16] {
    let mut uuid = digest(&SHA256, name.as_bytes()).as_ref().first_chunk().copied().unwrap_or([0; 16]);
    // Version 8: made by a method of our own.
    (uuid[6], uuid[8]) = (uuid[6] & 0x0f | 0x80, uuid[8] & 0x3f | 0x80);
    uuid
}

#[derive(Debug, Clone)]
pub(super) struct Identity {
    product: Product,
    model: &'static str,
    pub(super) serial: String,
}

impl Identity {
    pub(super) fn new(product: Product, position: usize, has: impl Fn(Fault) -> bool) -> Self {
        let model = if has(Fault::MarkupName) { MARKUP_MODEL } else { product.model() };
        Self {
            product,
            model,
            serial: format!("SIM{}{position:04}", if has(Fault::SwappedCard) { 'B' } else { 'A' }),
        }
    }

    pub(super) fn uuid(&self) -> [u8; 16] {
        uuid_of(&self.serial)
    }

    /// With a DSP0220 table behind the IPMI areas, whose one file has a format of the simulator's own.
    pub(super) fn fru(&self) -> Fru {
        let board = BoardArea {
            manufacturer: MANUFACTURER.into(),
            name: self.model.into(),
            serial_number: self.serial.as_str().into(),
            part_number: self.product.part_number().into(),
            ..BoardArea::default()
        };
        let product = ProductArea {
            manufacturer: MANUFACTURER.into(),
            name: self.model.into(),
            part_number: self.product.part_number().into(),
            version: HARDWARE_VERSION.into(),
            serial_number: self.serial.as_str().into(),
            custom: vec!["Not a real product".into()],
            ..ProductArea::default()
        };
        let note = File {
            format: Self::new(self.product, usize::MAX, |_| false).uuid(),
            version: 1,
            flags: File::CHECKSUM_PRESENT,
            context: 0,
            data: b"Simulated".to_vec(),
        };
        Fru { board: Some(board), product: Some(product), files: vec![note], ..Fru::default() }
    }

    pub(super) fn pldm_fru(&self) -> Vec<Record> {
        let fields = [
            (FieldType::MANUFACTURER, MANUFACTURER),
            (FieldType::MODEL, self.model),
            (FieldType::PART_NUMBER, self.product.part_number()),
            (FieldType::SERIAL_NUMBER, &self.serial),
            (FieldType::VERSION, HARDWARE_VERSION),
        ];
        let fields = fields.map(|(field, text)| (field, text.as_bytes().to_vec())).into();
        vec![Record { record_set: 1, record_type: RecordType::GENERAL, encoding: StringType::ASCII, fields }]
    }
}
