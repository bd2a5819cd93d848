/* ASPEED_GPIO(B, 3) is line 11. The kernel's header takes its place under --kernel. */

#include <dt-bindings/gpio/gpio.h>

#define ASPEED_GPIO(port, bit) (FIRST_LINE_OF_##port + (bit))

#define FIRST_LINE_OF_A 0
#define FIRST_LINE_OF_B 8
#define FIRST_LINE_OF_C 16
#define FIRST_LINE_OF_D 24
#define FIRST_LINE_OF_E 32
#define FIRST_LINE_OF_F 40
#define FIRST_LINE_OF_G 48
#define FIRST_LINE_OF_H 56
#define FIRST_LINE_OF_I 64
#define FIRST_LINE_OF_J 72
#define FIRST_LINE_OF_K 80
#define FIRST_LINE_OF_L 88
#define FIRST_LINE_OF_M 96
#define FIRST_LINE_OF_N 104
#define FIRST_LINE_OF_O 112
#define FIRST_LINE_OF_P 120
#define FIRST_LINE_OF_Q 128
#define FIRST_LINE_OF_R 136
#define FIRST_LINE_OF_S 144
#define FIRST_LINE_OF_T 152
#define FIRST_LINE_OF_U 160
#define FIRST_LINE_OF_V 168
#define FIRST_LINE_OF_W 176
#define FIRST_LINE_OF_X 184
#define FIRST_LINE_OF_Y 192
#define FIRST_LINE_OF_Z 200
#define FIRST_LINE_OF_AA 208
#define FIRST_LINE_OF_AB 216
#define FIRST_LINE_OF_AC 224
