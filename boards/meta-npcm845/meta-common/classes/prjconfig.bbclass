# Defaults for every NPCM845 board. The board is read first, so its own ?= wins.

SOC_NAME ?= "npcm845"
SOC_ARCH ?= "arm64"
FLASH_SIZE ?= "65536"
