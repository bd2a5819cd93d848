//! FRU images (section 34), made from what the inventory holds so that no read waits on an EEPROM.

use sideband_model::inventory::Asset;
use sideband_wire::fru::{BoardArea, Field, Fru, ProductArea};

use super::{Answer, Code};
use crate::Parts;
use crate::lan::catalogue::board_asset;

/// The board is device 0.
pub(super) const FIRST_SLOT: u8 = 1;
pub(super) const FIRST_COMPONENT: u8 = 0x80;
const MAX_FIELD_CHARS: usize = 63;
/// Keeps a response within the 255 bytes that clients expect.
const MAX_READ: u8 = 200;

fn field(text: &Option<String>) -> Field {
    let chars = text.iter().flat_map(|text| text.chars()).take(MAX_FIELD_CHARS);
    String::from_iter(chars.map(|it| if it == ' ' || it.is_ascii_graphic() { it } else { '?' })).into()
}

fn asset(parts: &Parts, device: u8) -> Option<(Asset, Option<String>)> {
    let (board, topology) = (parts.inventory.board(), parts.inventory.topology());
    Some(match device {
        0 => (board_asset(parts, &board), Some(board.asset_tag.clone())),
        FIRST_COMPONENT.. => {
            (board.components.get(usize::from(device - FIRST_COMPONENT))?.asset.clone()?, None)
        }
        _ => (topology.modules.get(usize::from(device - FIRST_SLOT))?.asset.clone()?, None),
    })
}

fn image(parts: &Parts, device: u8) -> Answer {
    let (asset, tag) = asset(parts, device).ok_or(Code::NOT_PRESENT)?;
    let board = BoardArea {
        manufacturer: field(&asset.manufacturer),
        name: field(&asset.model),
        serial_number: field(&asset.serial_number),
        part_number: field(&asset.part_number),
        ..BoardArea::default()
    };
    let product = ProductArea {
        manufacturer: field(&asset.manufacturer),
        name: field(&asset.model),
        serial_number: field(&asset.serial_number),
        part_number: field(&asset.part_number),
        version: field(&asset.version),
        asset_tag: field(&tag),
        ..ProductArea::default()
    };
    Fru { board: Some(board), product: Some(product), ..Fru::default() }.encode().or(Err(Code::FAILED))
}

pub(super) fn size(parts: &Parts, device: u8) -> Answer {
    let [low, high] = (image(parts, device)?.len() as u16).to_le_bytes();
    Ok(vec![low, high, 0])
}

pub(super) fn read(parts: &Parts, device: u8, offset: u16, count: u8) -> Answer {
    let image = image(parts, device)?;
    let rest = image.get(usize::from(offset)..).filter(|rest| !rest.is_empty()).ok_or(Code::OUT_OF_RANGE)?;
    let part = rest.get(..usize::from(count.min(MAX_READ))).unwrap_or(rest);
    Ok([&[part.len() as u8], part].concat())
}
