# For an image recipe: once the image is built, writes its release into RELEASE_DIR/MC_FW_VERSION.

inherit prjcommon

RELEASE_DIR ?= "${DEPLOY_DIR}/release/${MACHINE}"
# An RSA private key in PEM, to sign the FIT and the update tar with
SIDEBAND_KEY ?= ""
SIDEBAND_RELEASE_KERNEL ?= "${@d.getVar('SIDEBAND_KERNEL') or d.getVar('STAGING_KERNEL_DIR')}"

IMAGE_FSTYPES:append = " squashfs-xz"

do_sideband_release() {
    set -- --parts "${DEPLOY_DIR_IMAGE}" --kernel "${SIDEBAND_RELEASE_KERNEL}" --out "${RELEASE_DIR}"
    if [ -n "${SIDEBAND_KEY}" ]; then
        set -- "$@" --key "${SIDEBAND_KEY}"
    fi
    SIDEBAND_CPP="${SIDEBAND_CPP}" "${SIDEBAND}" release "${SIDEBAND_BOARD}" "$@"
}
do_sideband_release[dirs] = "${TOPDIR}"
do_sideband_release[depends] += " \
    dtc-native:do_populate_sysroot virtual/bootloader:do_deploy \
    virtual/kernel:do_deploy virtual/kernel:do_shared_workdir"
do_sideband_release[vardeps] += "MC_FW_VERSION"
addtask sideband_release after do_image_complete before do_build
