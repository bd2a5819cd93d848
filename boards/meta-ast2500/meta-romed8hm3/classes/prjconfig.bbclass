MODEL_NAME ?= "ROMED8HM3"
MANUFACTURER_NAME ?= "ASRock Rack"
VER_MAJOR ?= "1"
VER_MINOR ?= "0"

FLASH_SIZE ?= "65536"

# The maker's own fields in this EEPROM are not described here, so only its FRU is read.
EEPROM_I2C_BUS ?= "7"
EEPROM_I2C_ADDRESS ?= "0x50"
EEPROM_PASSWORD_OFFSET ?= ""
EEPROM_SERIAL_OFFSET ?= ""
EEPROM_CHASSIS_ID_OFFSET ?= ""
EEPROM_MAC_OFFSET ?= ""

inherit prjcommon
