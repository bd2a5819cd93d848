//! What a user says of a link, beside its name.

use std::path::PathBuf;

use sideband_bus::link::LinkSpec;
use sideband_model::platform::{Bus, BusOwner, Medium};
use sideband_wire::mctp::Eid;

/// Those below and above are reserved by I2C.
pub(crate) const ADDRESSES: std::ops::RangeInclusive<u8> = 0x08..=0x77;
const SERIAL_BAUD: u32 = 115_200;
const SMBUS_CLOCK: u32 = 400_000;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Link")]
pub struct LinkOptions {
    /// Only the device at this seven-bit address, on the bus or behind a serial line's bridge. May be repeated
    #[arg(long, value_name = "ADDR", value_parser = address, value_delimiter = ',')]
    pub address: Vec<u8>,
    /// Only the device that has this EID already. Nothing is assigned: that is left to mctpd. May be repeated
    #[arg(long, value_name = "EID", value_parser = eid, value_delimiter = ',')]
    pub eid: Vec<u8>,
    /// Write every packet to this pcap file
    #[arg(long, value_name = "FILE")]
    pub capture: Option<PathBuf>,
    /// The baud rate or bus clock [default: 115200 for serial:, otherwise 400000]
    #[arg(long, value_name = "BITS_PER_SECOND", value_parser = clap::value_parser!(u32).range(1200..))]
    pub speed: Option<u32>,
    /// Give this UART to the kernel for the run. The first becomes mctpserial0
    #[arg(long, value_name = "TTY")]
    pub mctp_serial: Option<PathBuf>,
    /// This end's EID [default: 8]
    #[arg(long, value_name = "EID", value_parser = eid)]
    pub local_eid: Option<u8>,
    /// The kernel's number for the MCTP network [default: 1]
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u32).range(1..))]
    pub network: Option<u32>,
}

impl LinkOptions {
    pub(crate) fn bus(&self, link: &LinkSpec) -> Bus {
        let (medium, speed) = match link {
            LinkSpec::Kernel(interface) if interface.starts_with("mctpserial") => {
                (Medium::Serial { device: interface.into() }, SERIAL_BAUD)
            }
            LinkSpec::Kernel(interface) => (Medium::Kernel { interface: interface.clone() }, SMBUS_CLOCK),
            LinkSpec::Serial(device) => (Medium::Serial { device: device.clone() }, SERIAL_BAUD),
            LinkSpec::Smbus(_) => {
                (Medium::I2c { bus: 0, muxes: Vec::new(), local_address: 0x10 }, SMBUS_CLOCK)
            }
        };
        Bus {
            name: link.to_string(),
            medium,
            bits_per_second: self.speed.unwrap_or(speed),
            network: self.network.unwrap_or(1),
            local_eid: self.local_eid.unwrap_or(8),
            owner: if self.eid.is_empty() { BusOwner::Sideband } else { BusOwner::External },
        }
    }
}

fn number(text: &str) -> Option<u8> {
    let text = text.trim().to_ascii_lowercase();
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u8::from_str_radix(digits, 16)).ok()
}

fn address(text: &str) -> Result<u8, String> {
    match number(text) {
        Some(address) if ADDRESSES.contains(&address) => Ok(address),
        Some(shifted) if shifted > 0x77 && ADDRESSES.contains(&(shifted >> 1)) => {
            Err(format!("that is an eight-bit address. In seven bits it is {:#04x}", shifted >> 1))
        }
        _ => Err("an address is from 0x08 to 0x77. Without 0x it is decimal".into()),
    }
}

fn eid(text: &str) -> Result<u8, &'static str> {
    number(text).filter(|eid| Eid(*eid).is_assignable()).ok_or("an EID is from 8 to 254")
}
