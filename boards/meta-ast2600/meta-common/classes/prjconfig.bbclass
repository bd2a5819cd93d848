# Defaults for every AST2600 board. The board is read first, so its own ?= wins.

SOC_NAME ?= "ast2600"
SOC_ARCH ?= "arm"
FLASH_SIZE ?= "65536"
