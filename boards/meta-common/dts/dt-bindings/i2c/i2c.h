/* Flags in an I2C address. The kernel's header takes its place under --kernel. */

#define I2C_OWN_SLAVE_ADDRESS 0x40000000
#define I2C_TEN_BIT_ADDRESS 0x80000000
