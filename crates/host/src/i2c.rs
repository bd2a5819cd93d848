//! The BMC as an I2C controller.

use std::io;
use std::path::PathBuf;

use futures_util::future::BoxFuture;
use i2cdev::core::{I2CMessage, I2CTransfer};
use i2cdev::linux::{LinuxI2CDevice, LinuxI2CMessage};
use sideband_model::platform::{I2cDevice, MuxChannel};

pub trait I2c: Send + Sync {
    /// One transfer: writes `write`, then after a repeated start fills `read`. With no stop between
    /// the two, an EEPROM never takes `write` for data.
    fn write_read<'a>(
        &'a self,
        device: &'a I2cDevice,
        write: &'a [u8],
        read: &'a mut [u8],
    ) -> BoxFuture<'a, io::Result<()>>;

    /// The file through which a kernel driver that owns this EEPROM offers its contents.
    fn eeprom_file(&self, _device: &I2cDevice) -> Option<PathBuf> {
        None
    }
}

/// Linux's `i2c-dev`. Muxes are switched by the kernel, so each must be in the device tree.
#[derive(Debug, Clone)]
pub struct LinuxI2c {
    root: PathBuf,
}

impl Default for LinuxI2c {
    fn default() -> Self {
        Self::under("/")
    }
}

impl LinuxI2c {
    /// Looks for `sys` and `dev` in `root`.
    pub fn under(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub(crate) fn client(&self, bus: u32, address: u8) -> PathBuf {
        self.root.join(format!("sys/bus/i2c/devices/{bus}-{address:04x}"))
    }

    /// The kernel numbers mux channels as it finds them, and links each from its mux.
    pub fn adapter(&self, controller: u32, muxes: &[MuxChannel]) -> io::Result<u32> {
        muxes.iter().try_fold(controller, |bus, mux| {
            let link = self.client(bus, mux.address).join(format!("channel-{}", mux.channel));
            let target = link.read_link().ok();
            let number =
                target.and_then(|path| path.file_name()?.to_str()?.strip_prefix("i2c-")?.parse().ok());
            number.ok_or_else(|| {
                let why = format!("{} leads to no bus: is the mux in the device tree?", link.display());
                io::Error::new(io::ErrorKind::NotFound, why)
            })
        })
    }
}

impl I2c for LinuxI2c {
    fn write_read<'a>(
        &'a self,
        device: &'a I2cDevice,
        write: &'a [u8],
        read: &'a mut [u8],
    ) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async move {
            let node = self.root.join(format!("dev/i2c-{}", self.adapter(device.bus, &device.muxes)?));
            let (address, write, mut buffer) = (device.address.into(), write.to_vec(), vec![0; read.len()]);
            let transfer = move || {
                // Opening fails if a driver has claimed the address, which leaves that part to its owner.
                let done = LinuxI2CDevice::new(&node, address).and_then(|mut part| {
                    part.transfer(&mut [LinuxI2CMessage::write(&write), LinuxI2CMessage::read(&mut buffer)])
                });
                match done.map_err(io::Error::from) {
                    Ok(_) => Ok(buffer),
                    Err(error) => Err(io::Error::new(error.kind(), format!("{}: {error}", node.display()))),
                }
            };
            read.copy_from_slice(&tokio::task::spawn_blocking(transfer).await??);
            Ok(())
        })
    }

    fn eeprom_file(&self, device: &I2cDevice) -> Option<PathBuf> {
        let file = self.client(self.adapter(device.bus, &device.muxes).ok()?, device.address).join("eeprom");
        file.exists().then_some(file)
    }
}
