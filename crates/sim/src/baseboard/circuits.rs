//! The board's lines, sensors, fans and LEDs, as the daemon's services reach them.

use std::io;
use std::sync::Arc;

use sideband_host::driver::{Circuits, Flash, Input};
use sideband_model::platform::{Fan, Gpio, GpioRole, Part};
use tokio::time::Instant;

use super::faults::{BIOS, SWITCHES};
use super::{Baseboard, no_answer};
use crate::Fault;

impl Baseboard {
    fn role_of(&self, line: &Gpio) -> Option<GpioRole> {
        self.sku().gpios.iter().find(|(_, known)| *known == line).map(|(role, _)| *role)
    }
}

impl Circuits for Baseboard {
    fn may_block(&self) -> bool {
        false
    }

    fn read_line(&self, line: &Gpio) -> io::Result<bool> {
        self.answer("")?;
        Ok(match self.role_of(line) {
            Some(GpioRole::PowerGood) => self.is_host_on(),
            Some(GpioRole::PostComplete) => self.state().sequencer.has_finished_post(),
            Some(GpioRole::NodeId0) => self.position & 1 != 0,
            Some(GpioRole::NodeId1) => self.position & 2 != 0,
            Some(GpioRole::NodeId2) => self.position & 4 != 0,
            Some(role) => SWITCHES.iter().any(|(it, name)| *it == role && self.has(name, Fault::Pressed)),
            None => {
                let part = self.sku().components.iter().find(|part| part.presence.as_ref() == Some(line));
                !self.has(&part.ok_or_else(no_answer)?.name, Fault::Removed)
            }
        })
    }

    fn drive_line(&self, line: &Gpio, is_active: bool) -> io::Result<()> {
        self.answer("")?;
        let (role, mut state) = (self.role_of(line).ok_or_else(no_answer)?, self.state());
        state.seen.outputs.insert(role, is_active);
        match role {
            GpioRole::PowerControl => state.sequencer.control(self, is_active, Instant::now()),
            GpioRole::ResetControl if is_active => state.sequencer.reset(),
            GpioRole::BiosSpiSelect => self.bios_chip().iter().for_each(|chip| chip.connect(is_active)),
            _ => {}
        }
        Ok(())
    }

    fn read_input(&self, part: &Part, input: Input, channel: u32) -> io::Result<f64> {
        let sku = self.sku();
        let Input::Sensor(input) = input else {
            let fan = sku.fans.iter().find(|fan| fan.part == *part && fan.tachometers.contains(&channel));
            let fan = fan.ok_or_else(no_answer)?;
            return self.answer(&fan.name).map(|()| self.state().air.rpm(fan));
        };
        let sensor = sku.sensors.iter().find(|it| (&it.part, it.input, it.channel) == (part, input, channel));
        let sensor = sensor.filter(|it| self.is_host_on() || !it.host_on_only).ok_or_else(no_answer)?;
        self.answer(&sensor.name).map(|()| self.state().air.read(self, sensor) / sensor.scale)
    }

    fn set_duty(&self, fan: &Fan, percent: u8) -> io::Result<()> {
        self.answer(&fan.name).map(|()| _ = self.state().seen.duties.insert(fan.name.clone(), percent))
    }

    fn set_led(&self, name: &str, is_lit: bool) -> io::Result<()> {
        self.answer("").map(|()| _ = self.state().seen.leds.insert(name.into(), is_lit))
    }

    fn flash(&self, label: &str) -> io::Result<Arc<dyn Flash>> {
        let chip = self.flashes.get(label).ok_or_else(no_answer)?;
        self.answer(if self.bios_chip().is_some_and(|bios| Arc::ptr_eq(bios, chip)) { BIOS } else { "" })?;
        Ok(chip.clone())
    }
}
