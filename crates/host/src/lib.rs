//! The board's own hardware. The same code runs over Linux and over the simulator: only [`i2c::I2c`] differs.

pub mod eeprom;
pub mod i2c;
pub mod identity;
