# Every known knob, declared once: its default, its type and range, and its help.
#
# A type is "text", "name" (fit for a file name), or a range of whole numbers.
# "optional" before a range also allows "", and "list" allows several numbers.
# A board may declare knobs of its own in the same way.

# Identity and version

MODEL_NAME ??= "${MACHINE}"
MODEL_NAME[knob] = "text"
MODEL_NAME[doc] = "The product's name, as Redfish shows it"

MANUFACTURER_NAME ??= ""
MANUFACTURER_NAME[knob] = "text"
MANUFACTURER_NAME[doc] = "Who makes it"

IANA_ENTERPRISE_NUMBER ??= "0"
IANA_ENTERPRISE_NUMBER[knob] = "0..1048574"
IANA_ENTERPRISE_NUMBER[doc] = "The maker's, for IPMI's manufacturer ID and SNMP's OIDs; 0 for none"

MACHINE[knob] = "name"
MACHINE[doc] = "Names release files, and what an update must be for; the board's name by default"

VER_MAJOR ??= "0"
VER_MAJOR[knob] = "0..127"
VER_MAJOR[doc] = "Major version, in the seven bits that IPMI has for it"

VER_MINOR ??= "1"
VER_MINOR[knob] = "0..99"
VER_MINOR[doc] = "Minor version, in the two digits that IPMI has for it"

VER_AUX ??= "0"
VER_AUX[knob] = "0..4294967295"
VER_AUX[doc] = "Build number"

MC_FW_VERSION ??= "${VER_MAJOR}.${VER_MINOR}.${VER_AUX}"
MC_FW_VERSION[knob] = "name"
MC_FW_VERSION[doc] = "The firmware's version"

# The board's EEPROM. An empty offset leaves its field out

EEPROM_I2C_BUS ??= ""
EEPROM_I2C_BUS[knob] = "optional 0..1023"
EEPROM_I2C_BUS[doc] = "The EEPROM's bus in Linux; its size comes from its node in the dts"

EEPROM_I2C_ADDRESS ??= ""
EEPROM_I2C_ADDRESS[knob] = "optional 0x08..0x77"
EEPROM_I2C_ADDRESS[doc] = "Its seven-bit address"

EEPROM_FRU_OFFSET ??= "0x0"
EEPROM_FRU_OFFSET[knob] = "optional 0x0..0x3ffff"
EEPROM_FRU_OFFSET[doc] = "Where the IPMI FRU starts; it may run up to the next field"

EEPROM_PASSWORD_OFFSET ??= "0x3e00"
EEPROM_PASSWORD_OFFSET[knob] = "optional 0x0..0x3ffff"
EEPROM_PASSWORD_OFFSET[doc] = "Where the hash of the unit's first password is"

EEPROM_PASSWORD_LENGTH ??= "128"
EEPROM_PASSWORD_LENGTH[knob] = "64..256"
EEPROM_PASSWORD_LENGTH[doc] = "Bytes kept for that hash"

EEPROM_SERIAL_OFFSET ??= "0x3f40"
EEPROM_SERIAL_OFFSET[knob] = "optional 0x0..0x3ffff"
EEPROM_SERIAL_OFFSET[doc] = "Where the serial number is"

EEPROM_SERIAL_LENGTH ??= "32"
EEPROM_SERIAL_LENGTH[knob] = "1..64"
EEPROM_SERIAL_LENGTH[doc] = "Bytes kept for the serial number"

EEPROM_CHASSIS_ID_OFFSET ??= "0x3f60"
EEPROM_CHASSIS_ID_OFFSET[knob] = "optional 0x0..0x3ffff"
EEPROM_CHASSIS_ID_OFFSET[doc] = "Where the chassis ID is, which picks the SKU"

EEPROM_CHASSIS_ID_LENGTH ??= "16"
EEPROM_CHASSIS_ID_LENGTH[knob] = "1..64"
EEPROM_CHASSIS_ID_LENGTH[doc] = "Bytes kept for the chassis ID"

EEPROM_MAC_OFFSET ??= "0x3f80"
EEPROM_MAC_OFFSET[knob] = "optional 0x0..0x3ffff"
EEPROM_MAC_OFFSET[doc] = "Where the MAC addresses are, six bytes each"

EEPROM_MAC_COUNT ??= "1"
EEPROM_MAC_COUNT[knob] = "1..4"
EEPROM_MAC_COUNT[doc] = "How many MAC addresses there are"

# Fans and PWM

NUM_FAN_SUPPORTED ??= ""
NUM_FAN_SUPPORTED[knob] = "optional 0..1024"
NUM_FAN_SUPPORTED[doc] = "The most fans of any SKU; counted from platform.toml if empty"

FAN_DEFAULT_DUTY ??= "60"
FAN_DEFAULT_DUTY[knob] = "0..100"
FAN_DEFAULT_DUTY[doc] = "Duty in percent until a zone takes over; FAN1_DEFAULT_DUTY sets it for FAN1 alone"

FAN_PWM_FREQUENCY ??= "25000"
FAN_PWM_FREQUENCY[knob] = "10..100000"
FAN_PWM_FREQUENCY[doc] = "PWM frequency in hertz, for a boot loader that starts the fans"

# BIOS update

BIOS_UPDATE_SUPPORTED ??= "0"
BIOS_UPDATE_SUPPORTED[knob] = "0..1"
BIOS_UPDATE_SUPPORTED[doc] = "1 if the BMC can write the host's flash; needs the GPIO role bios_spi_select"

BIOS_FLASH_LABEL ??= "bios"
BIOS_FLASH_LABEL[knob] = "text"
BIOS_FLASH_LABEL[doc] = "The label of that flash in the dts"

BIOS_SPI_GPIO_BMC_LEVEL ??= "1"
BIOS_SPI_GPIO_BMC_LEVEL[knob] = "0..1"
BIOS_SPI_GPIO_BMC_LEVEL[doc] = "The level of bios_spi_select that gives the flash to the BMC"

BIOS_UPDATE_FORCE_HOST_OFF ??= "1"
BIOS_UPDATE_FORCE_HOST_OFF[knob] = "0..1"
BIOS_UPDATE_FORCE_HOST_OFF[doc] = "1 to switch the host off before its flash is written"

# Power-IC firmware

PWMIC_FW_I2C_BUS ??= ""
PWMIC_FW_I2C_BUS[knob] = "optional 0..1023"
PWMIC_FW_I2C_BUS[doc] = "The bus of a power IC that has firmware of its own"

PWMIC_FW_SLAVE_ADDR ??= ""
PWMIC_FW_SLAVE_ADDR[knob] = "optional 0x08..0x77"
PWMIC_FW_SLAVE_ADDR[doc] = "Its seven-bit address"

PWMIC_FW_UPDATE_COMMAND ??= ""
PWMIC_FW_UPDATE_COMMAND[knob] = "text"
PWMIC_FW_UPDATE_COMMAND[doc] = "The program that writes it, and its arguments"

# Flash and dual image. Offsets come from the dts

FLASH_SIZE ??= "65536"
FLASH_SIZE[knob] = "1024..1048576"
FLASH_SIZE[doc] = "The BMC's flash chip, in KiB"

ERASE_BLOCK_SIZE ??= "65536"
ERASE_BLOCK_SIZE[knob] = "4096..1048576"
ERASE_BLOCK_SIZE[doc] = "Its erase block in bytes, as the kernel uses it"

UBOOT_ENV_SIZE ??= "0x10000"
UBOOT_ENV_SIZE[knob] = "0x400..0x100000"
UBOOT_ENV_SIZE[doc] = "Bytes in one copy of U-Boot's environment"

UBOOT_ENV_REDUNDANT ??= "1"
UBOOT_ENV_REDUNDANT[knob] = "0..1"
UBOOT_ENV_REDUNDANT[doc] = "1 if U-Boot keeps a second copy, where the partition has room for it"

DUAL_IMAGE_SUPPORTED ??= "0"
DUAL_IMAGE_SUPPORTED[knob] = "0..1"
DUAL_IMAGE_SUPPORTED[doc] = "1 if there is a second image, in partitions whose labels start with alt-"

# RAID

RAID_I2C_BUS_MAP ??= ""
RAID_I2C_BUS_MAP[knob] = "list 0..1023"
RAID_I2C_BUS_MAP[doc] = "The I2C bus of each RAID controller, in order"

# OpenBMC

DBUS_SUPPORTED ??= "0"
DBUS_SUPPORTED[knob] = "0..1"
DBUS_SUPPORTED[doc] = "1 to publish sensors, inventory and power caps on the system bus"

OPENBMC_GUEST ??= "0"
OPENBMC_GUEST[knob] = "0..1"
OPENBMC_GUEST[doc] = "1 to manage only the accelerators, with endpoints from mctpd, and publish them on the system bus"

# SNMP

SNMP_SUPPORTED ??= "0"
SNMP_SUPPORTED[knob] = "0..1"
SNMP_SUPPORTED[doc] = "1 to serve SNMP before an administrator turns it on"

SNMP_V2C_SUPPORTED ??= "0"
SNMP_V2C_SUPPORTED[knob] = "0..1"
SNMP_V2C_SUPPORTED[doc] = "1 to allow v2c, which has no encryption, beside v3"

SNMP_PORT ??= "161"
SNMP_PORT[knob] = "1..65535"
SNMP_PORT[doc] = "Its UDP port"

SNMP_CONTACT ??= ""
SNMP_CONTACT[knob] = "text"
SNMP_CONTACT[doc] = "The first value of sysContact"

SNMP_LOCATION ??= ""
SNMP_LOCATION[knob] = "text"
SNMP_LOCATION[doc] = "The first value of sysLocation"

# IPMI

IPMI_LAN_SUPPORTED ??= "0"
IPMI_LAN_SUPPORTED[knob] = "0..1"
IPMI_LAN_SUPPORTED[doc] = "1 to serve IPMI over LAN before an administrator turns it on"

IPMI_PORT ??= "623"
IPMI_PORT[knob] = "1..65535"
IPMI_PORT[doc] = "Its UDP port"

IPMI_PRODUCT_ID ??= "0"
IPMI_PRODUCT_ID[knob] = "0..65535"
IPMI_PRODUCT_ID[doc] = "The product ID that Get Device ID gives"

# Multi-node

MULTI_NODE_COUNT ??= "1"
MULTI_NODE_COUNT[knob] = "1..8"
MULTI_NODE_COUNT[doc] = "Nodes in one enclosure, each with its own BMC; needs the GPIO roles node_id0 and up"

MULTI_NODE_FAN_OWNER ??= "0"
MULTI_NODE_FAN_OWNER[knob] = "0..7"
MULTI_NODE_FAN_OWNER[doc] = "The position of the node that drives the shared fans"

# Set by the SoC layer

SOC_NAME[knob] = "name"
SOC_NAME[doc] = "The SoC, which follows from the dts"

SOC_ARCH[knob] = "name"
SOC_ARCH[doc] = "The kernel's name for its architecture"
