/*
 * The SoC outlines hold what a board's dts refers to, under the kernel's labels, so that a board can be
 * checked and simulated without a kernel tree. They have no clocks or interrupts, and cannot boot.
 */

#include <dt-bindings/interrupt-controller/irq.h>

#define OUTLINE_OFF(kind, address) compatible = kind; reg = <address 0x100>; status = "disabled"
#define OUTLINE_NOR(select) compatible = "jedec,spi-nor"; reg = <select>; status = "disabled"
#define OUTLINE_GPIO(kind, address) compatible = kind; reg = <address 0x100>; gpio-controller
