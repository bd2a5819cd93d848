//! The board's own EEPROM: the part comes from the dts, and its layout from the knobs.

use sideband_model::platform::{BoardEeprom, Region};

use super::Resolver;
use super::i2c::{Claim, require_enabled};
use crate::diagnostic::{Checked, Diagnostic};
use crate::source::Span;

/// The knobs of each field: its offset, and its count of units of so many bytes.
const FIELDS: [(&str, &str, u32); 4] = [
    ("EEPROM_CHASSIS_ID_OFFSET", "EEPROM_CHASSIS_ID_LENGTH", 1),
    ("EEPROM_SERIAL_OFFSET", "EEPROM_SERIAL_LENGTH", 1),
    ("EEPROM_MAC_OFFSET", "EEPROM_MAC_COUNT", 6),
    ("EEPROM_PASSWORD_OFFSET", "EEPROM_PASSWORD_LENGTH", 1),
];
/// A FRU's common header, which is the least that it can be.
const FRU_HEADER_BYTES: u32 = 8;

struct Field {
    knob: &'static str,
    region: Region,
    span: Span,
}

impl Field {
    fn end(&self) -> u32 {
        self.region.offset.saturating_add(self.region.length)
    }
}

impl Resolver<'_> {
    pub(super) fn board_eeprom(&mut self, chassis_ids: &[(String, Span)]) -> Checked<Option<BoardEeprom>> {
        let field = |knob, length: Option<u32>| {
            let (offset, span) = self.knobs.number(knob)?;
            Some(Field { knob, region: Region { offset, length: length? }, span })
        };
        let fields = FIELDS.map(|(knob, count, unit)| {
            field(knob, self.knobs.value(count).map(|count: u32| count.saturating_mul(unit)))
        });
        let fru = field("EEPROM_FRU_OFFSET", Some(FRU_HEADER_BYTES));
        self.check_chassis_ids(chassis_ids);

        let Some((place, address, span)) = self.knob_address("EEPROM_I2C_BUS", "EEPROM_I2C_ADDRESS")? else {
            return Ok(None);
        };
        let Some(node) = self.i2c.part_at(&place, address).map(|part| part.node) else {
            let message =
                format!("the dts has no EEPROM at {place}/{address:#04x}, so the daemon will not read it");
            let help = format!(
                "add it to that bus, as: eeprom@{address:x} {{ compatible = \"atmel,24c128\"; reg = <{address:#04x}>; }};"
            );
            let diagnostic = if chassis_ids.is_empty() {
                Diagnostic::warning(span.clone(), message)
            } else {
                Diagnostic::error(span.clone(), message)
            };
            self.claims.push(Claim {
                name: "EEPROM_I2C_ADDRESS".to_owned(),
                place,
                address,
                span,
                mctp_bus: None,
            });
            return diagnostic.help(help).into();
        };
        require_enabled(node, "the EEPROM", &span)?;
        let (device, size, address_width) = self.eeprom(node, &span)?;
        self.check_layout(fields.iter().chain([&fru]).flatten().collect(), size, &node.span_of("compatible"));

        let fru = fru.map(|Field { region: Region { offset, .. }, .. }| {
            let next =
                fields.iter().flatten().map(|field| field.region.offset).filter(|next| *next > offset).min();
            Region { offset, length: next.unwrap_or(size).saturating_sub(offset) }
        });
        let [chassis_id, serial_number, mac_addresses, password_hash] =
            fields.map(|field| field.map(|field| field.region));
        Ok(Some(BoardEeprom {
            device,
            address_width,
            size,
            fru,
            chassis_id,
            serial_number,
            mac_addresses,
            password_hash,
        }))
    }

    fn check_layout(&mut self, mut fields: Vec<&Field>, size: u32, part: &Span) {
        fields.sort_by_key(|field| field.region.offset);
        for (index, field) in fields.iter().enumerate() {
            let help = format!("set {} in the board's class file; \"\" leaves the field out", field.knob);
            if field.end() > size {
                let message = format!(
                    "the field at {} ends at {:#x}, past the EEPROM's {size:#x} bytes",
                    field.knob,
                    field.end()
                );
                self.report.add(
                    Diagnostic::error(field.span.clone(), message)
                        .related(part.clone(), "this is the part")
                        .help(help),
                );
            } else if let Some(other) =
                fields.iter().take(index).find(|other| other.end() > field.region.offset)
            {
                let error = Diagnostic::error(
                    field.span.clone(),
                    format!("the fields at {} and {} overlap", other.knob, field.knob),
                );
                self.report.add(
                    error
                        .related(other.span.clone(), format!("this one ends at {:#x}", other.end()))
                        .help(help),
                );
            }
        }
    }

    fn check_chassis_ids(&mut self, chassis_ids: &[(String, Span)]) {
        let is_unset = |knob: &&str| self.knobs.0.get(*knob).is_some_and(|knob| knob.text.trim().is_empty());
        let unset = ["EEPROM_I2C_BUS", "EEPROM_CHASSIS_ID_OFFSET"].into_iter().find(is_unset);
        if let Some(((_, span), unset)) = chassis_ids.first().zip(unset) {
            let error = Diagnostic::error(
                span.clone(),
                format!("no chassis ID can be read, since {unset} is not set"),
            );
            self.report
                .add(error.help("SKUs need EEPROM_I2C_BUS, EEPROM_I2C_ADDRESS and EEPROM_CHASSIS_ID_OFFSET"));
        }
        let Some((room, knob)) = self.knobs.number::<usize>("EEPROM_CHASSIS_ID_LENGTH") else { return };
        for (id, span) in chassis_ids.iter().filter(|(id, _)| id.len() > room) {
            let message = format!(
                "the chassis ID `{id}` is too long: it has {} bytes, and its field holds {room}",
                id.len()
            );
            let error = Diagnostic::error(span.clone(), message).related(knob.clone(), "the field's length");
            self.report.add(error.help("shorten it, or raise EEPROM_CHASSIS_ID_LENGTH"));
        }
    }
}
