# Gives a recipe its board's knobs, the variables that follow from the dts, and prjconfig.hpp.
#
# The tool runs while the recipe is parsed, since image classes read the flash offsets then.

# A board's folder, or the name of a built-in board
SIDEBAND_BOARD ?= "${MACHINE}"
# An unpacked Linux tree, for a board whose dts needs the kernel's includes
SIDEBAND_KERNEL ?= ""
SIDEBAND ?= "sideband"
# Yocto's host tools have gcc, but not cc.
SIDEBAND_CPP ?= "gcc"

PRJCONFIG_DIR ?= "${WORKDIR}/prjconfig"
CPPFLAGS:append = " -I${PRJCONFIG_DIR}"

def prjcommon_run(d, *arguments):
    """Runs `sideband board` on the board, and gives its output and its warnings."""
    import subprocess

    command = [d.getVar("SIDEBAND"), "board", *arguments, d.getVar("SIDEBAND_BOARD")]
    if d.getVar("SIDEBAND_KERNEL"):
        command += ["--kernel", d.getVar("SIDEBAND_KERNEL")]
    environment = dict(os.environ, PATH=d.getVar("PATH"), SIDEBAND_CPP=d.getVar("SIDEBAND_CPP"))
    try:
        done = subprocess.run(command, env=environment, cwd=d.getVar("TOPDIR"), capture_output=True, text=True)
    except OSError as error:
        bb.fatal(f"Cannot run {command[0]} ({error.strerror}). Put it on PATH, or set SIDEBAND to its path.")
    if done.returncode != 0:
        bb.fatal(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout, done.stderr

def prjcommon_show(d):
    import json

    board = json.loads(prjcommon_run(d, "show", "--json")[0])
    layers = [layer.replace("<built-in>", d.getVar("SIDEBAND_LAYERS")) for layer in board["layers"]]
    return dict(board, layers=list(dict.fromkeys(layers)))

def prjcommon_classes(d):
    return [f"{layer}/classes/prjconfig.bbclass" for layer in d.getVar("PRJCONFIG_LAYERS").split()]

# `inherit prjconfig` would load only the first file of that name, so each layer's is named in full.
PRJCONFIG_LAYERS := "${@' '.join(prjcommon_show(d)['layers'])}"
BBPATH:prepend = "${@d.getVar('PRJCONFIG_LAYERS').replace(' ', ':')}:"
inherit ${@' '.join(prjcommon_classes(d))}

python () {
    board = prjcommon_show(d)
    differences = [
        f'  {name} is "{d.getVar(name)}" in BitBake, but "{knob["value"]}" in the header\n'
        for name, knob in board["knobs"].items()
        if not knob["derived"] and "${" not in knob["value"] and d.getVar(name) != knob["value"]
    ]
    if differences:
        bb.fatal(f"prjconfig.hpp would disagree with this build:\n{''.join(differences)}"
                 f"The header follows {prjcommon_classes(d)[0]}, so set knobs there.")
    for name, variable in board["variables"].items():
        d.setVar(name, variable["value"])
    # A file that is added shows only in its folder's time.
    for folder in ("", "trust", "reference"):
        bb.parse.mark_dependency(d, os.path.join(board["layers"][0], folder))
    tool = os.path.realpath(bb.utils.which(d.getVar("PATH"), d.getVar("SIDEBAND")))
    for path in board["inputs"] + prjcommon_classes(d) + [tool]:
        bb.parse.mark_dependency(d, path)
        d.appendVarFlag("do_prjconfig", "file-checksums", f" {path}:True")
}

python do_prjconfig () {
    warnings = prjcommon_run(d, "gen", "--out", d.getVar("PRJCONFIG_DIR"))[1]
    if warnings:
        bb.warn(warnings)
}
addtask prjconfig before do_configure
