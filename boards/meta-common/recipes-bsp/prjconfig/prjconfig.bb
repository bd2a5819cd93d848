SUMMARY = "The board's prjconfig.hpp, and the files that describe it at run time"
LICENSE = "Apache-2.0"
LIC_FILES_CHKSUM = "file://${COMMON_LICENSE_DIR}/Apache-2.0;md5=89aea4e17d99a7cacdbeed46a0096b10"

PACKAGE_ARCH = "${MACHINE_ARCH}"
INHIBIT_DEFAULT_DEPS = "1"

inherit prjcommon

# Yocto stages ${includedir} for each recipe that has DEPENDS += "prjconfig".
do_install() {
    install -D -m 0644 ${PRJCONFIG_DIR}/prjconfig.hpp ${D}${includedir}/prjconfig.hpp
    for name in platform.json config.json fw_env.config; do
        install -D -m 0644 ${PRJCONFIG_DIR}/$name ${D}${datadir}/sideband/$name
    done
}

FILES:${PN} += "${datadir}/sideband"
