//! Boards for the tests, built directly so that each shows its wiring.

use sideband_model::platform::*;

pub(crate) fn bus(name: &str, network: u32) -> Bus {
    let medium = Medium::I2c { bus: 1, muxes: Vec::new(), local_address: 0x10 };
    Bus {
        name: name.into(),
        medium,
        bits_per_second: 400_000,
        network,
        local_eid: 8,
        owner: BusOwner::Sideband,
    }
}

pub(crate) fn at(bus: &str, bridge: Option<&str>, address: u8) -> Attachment {
    Attachment { bus: bus.into(), bridge: bridge.map(Into::into), address: Some(address), static_eid: None }
}

/// `OAM_n`, whose EEPROM is on channel n of a mux.
pub(crate) fn slot(number: u8, attachment: Attachment) -> Slot {
    let device =
        I2cDevice { bus: 2, muxes: vec![MuxChannel { address: 0x70, channel: number }], address: 0x50 };
    Slot {
        name: format!("OAM_{number}"),
        processor: format!("GPU_{number}"),
        label: format!("J{number}"),
        kind: SlotKind::Module,
        attachment,
        fru: FruSource::Eeprom { device, address_width: AddressWidth::TwoBytes, size: 4096 },
    }
}

/// One 400 kHz SMBus.
pub(crate) fn flat(slots: u8) -> Platform {
    let slots = (0..slots).map(|number| slot(number, at("smbus", None, 0x30 + number))).collect();
    Platform {
        default_sku: Sku { buses: vec![bus("smbus", 1)], slots, ..Sku::default() },
        ..Platform::default()
    }
}

/// `OAM_0` is on the bus, `OAM_1` behind `outer`, `OAM_2` and `OAM_3` behind `inner` behind `outer`, and
/// `OAM_4` on a network of its own.
pub(crate) fn bridged() -> Platform {
    let mut platform = flat(1);
    let sku = &mut platform.default_sku;
    sku.buses.push(bus("other", 2));
    sku.bridges = vec![
        Bridge { name: "inner".into(), attachment: at("smbus", Some("outer"), 0x41) },
        Bridge { name: "outer".into(), attachment: at("smbus", None, 0x40) },
    ];
    sku.slots.extend([
        slot(1, at("smbus", Some("outer"), 0x30)),
        slot(2, at("smbus", Some("inner"), 0x30)),
        slot(3, at("smbus", Some("inner"), 0x31)),
        slot(4, at("other", None, 0x30)),
    ]);
    platform
}
