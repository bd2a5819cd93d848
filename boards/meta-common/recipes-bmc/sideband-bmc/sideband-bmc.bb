SUMMARY = "The Sideband daemon, with its systemd unit and D-Bus policy"
LICENSE = "Apache-2.0"
LIC_FILES_CHKSUM = "file://LICENSE;md5=3b83ef96387f14655fc854ddc3c6bd57"

# The checkout that holds this layer
SIDEBAND_SOURCE ?= "${@os.path.dirname(d.getVar('SIDEBAND_LAYERS'))}"
FILESEXTRAPATHS:prepend = "${SIDEBAND_SOURCE}:"

SRC_URI = " \
    file://Cargo.lock;subdir=sideband \
    file://Cargo.toml;subdir=sideband \
    file://LICENSE;subdir=sideband \
    file://crates;subdir=sideband \
    file://xtask/Cargo.toml;subdir=sideband \
    file://xtask/src;subdir=sideband \
    file://sideband.service \
    file://xyz.openbmc_project.Sideband.conf \
"
S = "${UNPACKDIR}/sideband"

inherit cargo systemd

# The crates come from Cargo.lock as the recipe is parsed, so there is no second list to keep in step.
python () {
    import re

    lock = os.path.join(d.getVar("SIDEBAND_SOURCE"), "Cargo.lock")
    if not os.path.exists(lock):
        raise bb.parse.SkipRecipe(f"there is no {lock}: set SIDEBAND_SOURCE to a checkout of Sideband")
    bb.parse.mark_dependency(d, lock)
    with open(lock) as file:
        crates = re.findall(r'name = "(.+)"\nversion = "(.+)"\nsource = ".+"\nchecksum = "(.+)"', file.read())
    for name, version, checksum in crates:
        d.appendVar("SRC_URI", f" crate://crates.io/{name}/{version}")
        d.setVarFlag("SRC_URI", f"{name}-{version}.sha256sum", checksum)
}

# OpenBMC has SNMP and IPMI of its own.
PACKAGECONFIG ??= "dbus"
PACKAGECONFIG[dbus] = "--features dbus"
PACKAGECONFIG[ipmi] = "--features ipmi"
PACKAGECONFIG[snmp] = "--features snmp"

CARGO_PROFILE = "firmware"
CARGO_BUILD_FLAGS += "--package sideband-bmc --bin sideband-bmc --no-default-features"
# Yocto strips it, and keeps the symbols in a package of their own.
export CARGO_PROFILE_FIRMWARE_STRIP = "false"

do_install:append() {
    install -D -m 0644 ${UNPACKDIR}/sideband.service ${D}${systemd_system_unitdir}/sideband.service
    install -D -m 0644 -t ${D}${datadir}/dbus-1/system.d ${UNPACKDIR}/xyz.openbmc_project.Sideband.conf
}

SYSTEMD_SERVICE:${PN} = "sideband.service"
FILES:${PN} += "${datadir}/dbus-1"
# For platform.json
RDEPENDS:${PN} += "prjconfig"
