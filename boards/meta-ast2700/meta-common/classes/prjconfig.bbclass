# Defaults for every AST2700 board. The board is read first, so its own ?= wins.

SOC_NAME ?= "ast2700"
SOC_ARCH ?= "arm64"
FLASH_SIZE ?= "131072"
