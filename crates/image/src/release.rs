//! A folder for each version, which is written whole or not at all, and never changed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use sideband_board::Board;

use crate::{Error, Firmware, Options, Parts, Result, cannot, rootfs, sha256};

const RECORD_VERSION: u32 = 1;
/// In the order in which OpenBMC's updater joins their signatures, to check `image-full.sig`.
const UPDATED: [&str; 4] = ["image-kernel", "image-rofs", "image-rwfs", "image-u-boot"];

type Files = Vec<(String, Vec<u8>)>;

pub struct Release {
    version: String,
    pub files: Files,
}

/// `inputs.json`. It names no folder, so that it is the same on any machine.
#[derive(Serialize)]
struct Record<'a> {
    version: u32,
    tool: &'a str,
    board: &'a str,
    soc: &'a str,
    machine: &'a str,
    firmware_version: &'a str,
    source_date_epoch: u32,
    knobs: BTreeMap<&'a str, &'a str>,
    sha256: BTreeMap<String, String>,
    warnings: &'a [String],
}

impl Release {
    pub fn new(board: &Board, parts: &Parts, options: &Options, firmware: &Firmware) -> Result<Self> {
        let (machine, version) = (&board.platform().hardware.machine, &board.platform().firmware_version);
        let failed = |error: io::Error| Error::CannotRun(format!("cannot make the release's files: {error}"));
        let update = tar(&update_files(board, options, firmware)?, options.time).map_err(failed)?;
        let mut files = vec![
            (format!("{machine}{version}.mtd"), firmware.flash()),
            (format!("{machine}{version}.static.mtd.tar"), update),
            ("inputs.json".into(), record(board, parts, options, firmware).map_err(failed)?),
        ];
        let sums = files.iter().map(|(name, bytes)| format!("{}  {name}\n", hex::encode(sha256(bytes))));
        files.push(("SHA256SUMS".into(), sums.collect::<String>().into()));
        Ok(Self { version: version.clone(), files })
    }

    /// Returns its folder, and whether that is new. The same release again changes nothing.
    pub fn publish(&self, out: &Path) -> Result<(PathBuf, bool)> {
        let folder = out.join(&self.version);
        // Make and BitBake create the folder that a step is to fill, and renaming replaces an empty one.
        let is_taken = || fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some());
        if !is_taken() {
            match self.write(out, &folder) {
                Ok(()) => return Ok((folder, true)),
                // Another run came first.
                Err(_) if is_taken() => {}
                Err(error) => return Err(cannot("write", &folder)(error)),
            }
        }
        let differs =
            |(name, bytes): &&(String, Vec<u8>)| !fs::read(folder.join(name)).is_ok_and(|it| it == *bytes);
        let different: Vec<_> = self.files.iter().filter(differs).map(|(name, _)| name.as_str()).collect();
        if different.is_empty() {
            return Ok((folder, false));
        }
        Err(Error::Refused(format!(
            "{} holds another release of version {}, and was left as it is. These differ: {}\n\
             help: raise VER_AUX, VER_MINOR or VER_MAJOR",
            folder.display(),
            self.version,
            different.join(", ")
        )))
    }

    fn write(&self, out: &Path, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(out)?;
        let everyone = PermissionsExt::from_mode(0o777);
        let draft = tempfile::Builder::new().prefix(".unfinished-").permissions(everyone).tempdir_in(out)?;
        for (name, bytes) in &self.files {
            let mut file = File::create(draft.path().join(name))?;
            file.write_all(bytes)?;
            file.sync_all()?;
        }
        File::open(draft.path())?.sync_all()?;
        fs::rename(draft.path(), folder)?;
        _ = draft.keep();
        File::open(out)?.sync_all()
    }
}

fn update_files(board: &Board, options: &Options, firmware: &Firmware) -> Result<Files> {
    let (machine, version) = (&board.platform().hardware.machine, &board.platform().firmware_version);
    let images = firmware.files().into_iter().filter(|(name, _)| UPDATED.contains(&name.as_str()));
    let mut files: Files = images.map(|(name, bytes)| (name, bytes.to_vec())).collect();
    files.sort_by(|(a, _), (b, _)| a.cmp(b));
    let manifest = format!(
        "purpose=xyz.openbmc_project.Software.Version.VersionPurpose.BMC\nversion={version}\n\
         KeyType=OpenBMC\nHashType=RSA-SHA256\nMachineName={machine}\n"
    );
    files.push(("MANIFEST".into(), manifest.into()));
    if let Some(key) = &options.key {
        files.push(("publickey".into(), key.public_pem().into()));
        let signatures = files.iter().map(|(name, bytes)| Ok((format!("{name}.sig"), key.sign(bytes)?)));
        let signatures: Files = signatures.collect::<Result<_>>()?;
        let joined: Vec<u8> = signatures.iter().flat_map(|(_, signature)| signature.clone()).collect();
        files.extend(signatures);
        files.push(("image-full.sig".into(), key.sign(&joined)?));
    }
    Ok(files)
}

fn tar(files: &Files, time: u32) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(time.into());
        archive.append_data(&mut header, name, bytes.as_slice())?;
    }
    archive.into_inner()
}

fn record(board: &Board, parts: &Parts, options: &Options, firmware: &Firmware) -> io::Result<Vec<u8>> {
    let (platform, system) = (board.platform(), &firmware.system);
    let public_key = options.key.as_ref().map(|key| key.public_pem());
    let files = [
        ("kernel", Some(parts.kernel.as_slice())),
        ("u-boot", Some(&parts.u_boot)),
        ("sideband-bmc", system.root.file(rootfs::DAEMON)),
        ("platform.json", system.root.file(rootfs::PLATFORM)),
        ("publickey", public_key.as_ref().map(String::as_bytes)),
    ];
    let files = files.into_iter().filter_map(|(name, bytes)| Some((name.to_owned(), bytes?)));
    let files = files.chain(system.device_trees.iter().map(|tree| (tree.file_name(), tree.blob.as_slice())));
    let trees = [("rootfs", &parts.rootfs), ("rwfs", &options.initial_files)];
    let record = Record {
        version: RECORD_VERSION,
        tool: concat!("sideband ", env!("CARGO_PKG_VERSION")),
        board: &platform.board,
        soc: board.soc().name(),
        machine: &platform.hardware.machine,
        firmware_version: &platform.firmware_version,
        source_date_epoch: options.time,
        knobs: board.knobs().iter().map(|(name, knob)| (name.as_str(), knob.text.as_str())).collect(),
        sha256: (files.map(|(name, bytes)| (name, hex::encode(sha256(bytes)))))
            .chain(trees.map(|(name, tree)| (name.to_owned(), tree.sha256())))
            .collect(),
        warnings: &system.warnings,
    };
    Ok((serde_json::to_string_pretty(&record)? + "\n").into())
}
