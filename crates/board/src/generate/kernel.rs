//! `kernel.cfg`: the Linux options that a board's image, flash and parts call for.

use std::collections::BTreeSet;

use super::NOTICE;
use crate::Board;

/// What the image's init and the daemon use on any board. U-Boot starts the watchdog, so Linux must feed it.
const ALWAYS: &str = "BLK_DEV_INITRD RD_XZ DEVTMPFS TMPFS MTD_BLOCK MTD_OF_PARTS MTD_SPI_NOR SQUASHFS SQUASHFS_XZ \
    JFFS2_FS OVERLAY_FS NFS_FS NFS_V3 PACKET MCTP MCTP_SERIAL I2C_CHARDEV GPIO_CDEV HWMON \
    WATCHDOG_HANDLE_BOOT_ENABLED";

/// The starts of `compatible` strings, without their vendor, and the options for them. The first match counts.
const DRIVERS: &[(&str, &str)] = &[
    ("24c spd", "EEPROM_AT24"),
    ("adm107 adm127 adm129", "PMBUS SENSORS_ADM1275"),
    ("adt7473 adt7475 adt7476 adt7490", "SENSORS_ADT7475"),
    ("ast2400-adc ast2500-adc ast2600-adc", "IIO ASPEED_ADC"),
    ("ast2400-pwm-tacho ast2500-pwm-tacho", "SENSORS_ASPEED"),
    ("ast2500-sgpio ast2600-sgpio", "GPIO_ASPEED_SGPIO"),
    ("ast2500-vuart", "SERIAL_8250_ASPEED_VUART"),
    ("ast2600-mdio", "MDIO_ASPEED"),
    ("emc140 emc141 emc142", "SENSORS_EMC1403"),
    ("emc2305", "SENSORS_EMC2305"),
    ("ftgmac100", "FTGMAC100"),
    ("gpio-leds", "NEW_LEDS LEDS_CLASS LEDS_GPIO LEDS_TRIGGERS LEDS_TRIGGER_TIMER"),
    ("i2c-gpio", "I2C_GPIO"),
    ("i2c-mux-gpio", "I2C_MUX I2C_MUX_GPIO"),
    ("iio-hwmon", "IIO SENSORS_IIO_HWMON"),
    ("ina219 ina220 ina226 ina230 ina231", "SENSORS_INA2XX"),
    ("ina238", "SENSORS_INA238"),
    ("ina3221", "SENSORS_INA3221"),
    ("ir35221", "PMBUS SENSORS_IR35221"),
    ("ir3806 ir38164 ir38263", "PMBUS SENSORS_IR38064"),
    ("isl68 isl69 raa228 raa229", "PMBUS SENSORS_ISL68137"),
    ("lm25056 lm25066 lm5064 lm5066", "PMBUS SENSORS_LM25066"),
    ("lm75 tmp75 tmp100 tmp101 tmp105 tmp112 tmp175 tmp275 tmp1075 pct2075", "SENSORS_LM75"),
    ("max31785", "PMBUS SENSORS_MAX31785"),
    ("max31790", "SENSORS_MAX31790"),
    ("mctp-i2c-controller", "I2C_SLAVE MCTP_TRANSPORT_I2C"),
    ("mp2975", "PMBUS SENSORS_MP2975"),
    ("mp5023", "PMBUS SENSORS_MP5023"),
    ("nct7802", "SENSORS_NCT7802"),
    ("nct7904", "SENSORS_NCT7904"),
    ("npcm750-adc npcm845-adc", "IIO NPCM_ADC"),
    ("npcm750-pwm-fan npcm845-pwm-fan", "SENSORS_NPCM7XX"),
    ("pca9541", "I2C_MUX I2C_MUX_PCA9541"),
    ("pca954 pca984", "I2C_MUX I2C_MUX_PCA954x"),
    ("pca9550 pca9551 pca9552 pca9553", "NEW_LEDS LEDS_CLASS LEDS_PCA955X LEDS_PCA955X_GPIO"),
    ("pca9505 pca9506 pca9534 pca9535 pca9536 pca9537 pca9538 pca9539", "GPIO_PCA953X GPIO_PCA953X_IRQ"),
    ("pca9554 pca9555 pca9556 pca9557 pca9698 tca64 tca95", "GPIO_PCA953X GPIO_PCA953X_IRQ"),
    ("pmbus", "PMBUS SENSORS_PMBUS"),
    ("sbtsi", "SENSORS_SBTSI"),
    ("tmp401 tmp411 tmp431 tmp432 tmp435", "SENSORS_TMP401"),
    ("tmp421 tmp422 tmp423 tmp441 tmp442", "SENSORS_TMP421"),
    ("tmp464 tmp468", "SENSORS_TMP464"),
    ("tps536", "PMBUS SENSORS_TPS53679"),
    ("ucd90", "PMBUS SENSORS_UCD9000"),
    ("w83773g", "SENSORS_W83773G"),
    ("xdpe122", "PMBUS SENSORS_XDPE122"),
];

fn driver(compatible: &str) -> Option<&'static str> {
    let part = compatible.rsplit(',').next()?;
    let found = DRIVERS.iter().find(|(starts, _)| starts.split(' ').any(|start| part.starts_with(start)));
    found.map(|(_, options)| *options)
}

impl Board {
    /// To merge into the SoC's own configuration. It covers every SKU.
    pub fn kernel_fragment(&self) -> String {
        let wirings = || std::iter::once(self.wiring()).chain(self.sku_wirings().iter().map(|(_, it)| it));
        let (mut wanted, mut unknown) = (vec![ALWAYS], BTreeSet::new());
        for device in wirings().flat_map(|wiring| &wiring.devices) {
            match device.compatible.iter().find_map(|it| driver(it)) {
                Some(options) => wanted.push(options),
                None => unknown.extend(device.compatible.first().filter(|_| device.is_on_i2c)),
            }
        }
        if wirings().flat_map(|wiring| &wiring.macs).any(|mac| mac.use_ncsi) {
            wanted.push("NET_NCSI");
        }
        let options: BTreeSet<_> = wanted.iter().flat_map(|options| options.split(' ')).collect();
        let mut text = format!("# {NOTICE}\n");
        text.extend(options.iter().map(|option| format!("CONFIG_{option}=y\n")));
        text += "# The rwfs is formatted for ERASE_BLOCK_SIZE.\n";
        text += match self.knobs.value::<u32>("ERASE_BLOCK_SIZE") {
            Some(4096) => "CONFIG_MTD_SPI_NOR_USE_4K_SECTORS=y\n",
            _ => "# CONFIG_MTD_SPI_NOR_USE_4K_SECTORS is not set\n",
        };
        text.extend(unknown.iter().map(|part| format!("# No option is known for the I2C part {part:?}.\n")));
        text
    }
}
