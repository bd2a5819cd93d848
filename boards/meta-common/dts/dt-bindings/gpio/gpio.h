/* GPIO flags. The kernel's header takes its place under --kernel. */

#define GPIO_ACTIVE_HIGH 0
#define GPIO_ACTIVE_LOW 1
#define GPIO_OPEN_SOURCE 2
#define GPIO_OPEN_DRAIN 6
#define GPIO_TRANSITORY 8
#define GPIO_PULL_UP 16
#define GPIO_PULL_DOWN 32
