VER_MAJOR ?= "1"
VER_MINOR ?= "0"

EEPROM_I2C_BUS ?= "0"
EEPROM_I2C_ADDRESS ?= "0x57"

inherit prjcommon
