//! The BMC's and the host's NOR flash, in memory.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use sideband_host::driver::{Bank, Flash};
use sideband_host::update::environment::{BANK, Environment, PARTITION, TRIAL};
use sideband_model::platform::Platform;

use super::faults::BIOS;
use super::{Baseboard, no_answer};
use crate::{Fault, Hardware, lock};

const BIOS_BYTES: u64 = 8 << 20;
const BIOS_BLOCK: u32 = 64 << 10;
const ERASED: u8 = 0xff;

pub(super) struct Nor {
    hardware: Arc<Hardware>,
    size: u64,
    block: u32,
    is_bios: bool,
    /// To the BMC.
    is_connected: AtomicBool,
    /// Up to the last byte that was ever written.
    bytes: Mutex<Vec<u8>>,
}

pub(super) fn chips(platform: &Platform, hardware: &Arc<Hardware>) -> BTreeMap<String, Arc<Nor>> {
    let chip = |size, block, is_bios: bool| {
        let (is_connected, bytes) = (AtomicBool::new(!is_bios), Mutex::default());
        Arc::new(Nor { hardware: hardware.clone(), size, block, is_bios, is_connected, bytes })
    };
    let bios = platform.hardware.bios_update.iter();
    let mut chips =
        BTreeMap::from_iter(bios.map(|bios| (bios.flash.clone(), chip(BIOS_BYTES, BIOS_BLOCK, true))));
    let Some(flash) = &platform.hardware.flash else { return chips };
    for partition in &flash.partitions {
        for bank in [Bank::A, Bank::B] {
            chips.insert(
                bank.partition(&partition.label),
                chip(partition.size, flash.erase_block_size, false),
            );
        }
    }
    if let Some((layout, chip)) = flash.environment.zip(chips.get(PARTITION)) {
        // A layout that does not fit has been refused by the board's check.
        let _ = Environment::blank(layout).save(&**chip);
    }
    chips
}

impl Baseboard {
    pub(super) fn bios_chip(&self) -> Option<&Arc<Nor>> {
        self.flashes.get(&self.platform.hardware.bios_update.as_ref()?.flash)
    }

    /// What a chip or partition holds, up to the last byte that was ever written.
    pub fn flash_contents(&self, label: &str) -> Option<Vec<u8>> {
        Some(lock(&self.flashes.get(label)?.bytes).clone())
    }

    /// A trial is used up, and an image comes up if its kernel starts as a FIT does.
    pub(super) fn choose_bank(&self) -> Option<Bank> {
        let chip = &**self.flashes.get(PARTITION)?;
        let mut environment =
            Environment::read(chip, self.platform.hardware.flash.as_ref()?.environment?).ok()?;
        let [good, trial] = [BANK, TRIAL].map(|name| environment.get(name).and_then(Bank::named));
        if trial.is_some() {
            environment.set(TRIAL, None);
            environment.save(chip).ok()?;
        }
        let is_fit = |kernel: Vec<u8>| kernel.starts_with(&[0xd0, 0x0d, 0xfe, 0xed]);
        trial.filter(|bank| self.flash_contents(&bank.partition("kernel")).is_some_and(is_fit)).or(good)
    }
}

impl Nor {
    pub(super) fn connect(&self, to_bmc: bool) {
        self.is_connected.store(to_bmc, Ordering::Relaxed);
    }

    fn with(&self, offset: u64, length: usize, act: impl FnOnce(&mut Vec<u8>, usize)) -> io::Result<()> {
        let answers = self.is_connected.load(Ordering::Relaxed) && *self.hardware.ac_power().borrow();
        if !answers || offset.saturating_add(length as u64) > self.size {
            return Err(no_answer());
        }
        act(&mut lock(&self.bytes), offset as usize);
        Ok(())
    }
}

impl Flash for Nor {
    fn size(&self) -> u64 {
        self.size
    }

    fn erase_block(&self) -> u32 {
        self.block
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.with(offset, into.len(), |bytes, start| {
            into.fill(ERASED);
            into.iter_mut().zip(bytes.iter().skip(start)).for_each(|(place, byte)| *place = *byte);
        })
    }

    fn erase(&self, offset: u64, length: u32) -> io::Result<()> {
        if !offset.is_multiple_of(self.block.into()) || !length.is_multiple_of(self.block) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let length = length as usize;
        self.with(offset, length, |bytes, start| {
            bytes.iter_mut().skip(start).take(length).for_each(|it| *it = ERASED)
        })
    }

    fn write(&self, offset: u64, new: &[u8]) -> io::Result<()> {
        let stuck = u8::from(self.is_bios && self.hardware.parts.has(BIOS, Fault::WornFlash));
        self.with(offset, new.len(), |bytes, start| {
            bytes.resize(bytes.len().max(start + new.len()), ERASED);
            bytes.iter_mut().skip(start).zip(new).for_each(|(place, byte)| *place &= byte | stuck);
        })
    }
}
