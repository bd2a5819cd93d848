//! A part's identity, from its FRU.

use sideband_model::inventory::Asset;
use sideband_wire::fru::{Area, Decoded, InfoArea};

/// Each value is the product area's, or else the board's, or else the chassis's. Damaged areas come last.
pub fn asset(decoded: &Decoded) -> Asset {
    let fru = &decoded.fru;
    let mut areas = [
        (Area::Product, fru.product.as_ref().map(InfoArea::fields)),
        (Area::Board, fru.board.as_ref().map(InfoArea::fields)),
        (Area::Chassis, fru.chassis.as_ref().map(InfoArea::fields)),
    ];
    areas.sort_by_key(|(area, _)| decoded.is_damaged(*area));
    let first = |wanted: &str| {
        let fields = areas.iter().flat_map(|(_, fields)| fields.iter().flatten());
        fields
            .filter(|(name, _)| *name == wanted)
            .map(|(_, field)| field.text())
            .find(|text| !text.is_empty())
    };
    Asset {
        manufacturer: first("manufacturer"),
        model: first("name"),
        part_number: first("part_number"),
        serial_number: first("serial_number"),
        version: first("version"),
        stale: false,
    }
}
