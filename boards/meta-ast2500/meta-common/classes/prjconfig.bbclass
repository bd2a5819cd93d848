# Defaults for every AST2500 board. The board is read first, so its own ?= wins.

SOC_NAME ?= "ast2500"
SOC_ARCH ?= "arm"
FLASH_SIZE ?= "32768"
