//! Booting from a workstation: the FIT by TFTP, and the root file system by NFS.

mod nfs;
mod tftp;
mod unpack;

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Path, PathBuf};

use nfs3_server::tcp::{NFSTcp, NFSTcpListener};
use nfs3_server::vfs::adapters::ReadOnlyAdapter;
use sideband_board::Board;

use crate::environment::BOOT_SKU;
use crate::firmware::System;
use crate::fit::configuration_name;
use crate::soc::boot_facts;
use crate::{Error, Options, Parts, Result, cannot, write_file};

pub const TFTP_PORT: u16 = 69;

/// A board's files, in the two folders that are served.
pub struct Staged {
    pub tftp: PathBuf,
    pub root: PathBuf,
    pub warnings: Vec<String>,
    fit_name: String,
    default_sku: String,
    console: &'static str,
}

/// Where the board finds the files.
pub struct Source {
    pub server: Ipv4Addr,
    pub tftp_port: u16,
    /// `None` for a site's own server, whose ports its portmapper gives.
    pub nfs_port: Option<u16>,
}

/// Fills `folder/tftp` and `folder/nfs/MACHINE`. Each name has the machine's in it, so boards can share them.
pub fn stage(board: &Board, parts: &Parts, options: &Options, folder: &Path) -> Result<Staged> {
    let System { fit, initramfs, root: files, mut warnings, .. } = System::build(board, parts, options)?;
    let folder = std::path::absolute(folder).map_err(cannot("find", folder))?;
    let machine = &board.platform().hardware.machine;
    let (tftp, root, fit_name) =
        (folder.join("tftp"), folder.join("nfs").join(machine), format!("{machine}.itb"));
    write_file(&tftp.join(&fit_name), &fit, 0o644)?;
    write_file(&tftp.join(format!("{machine}.cpio.xz")), &initramfs, 0o644)?;
    warnings.extend(unpack::unpack(&files, &root, &folder.join(format!("{machine}.unpacked.json")))?);
    let default_sku = configuration_name(&board.platform().default_sku);
    Ok(Staged { tftp, root, warnings, fit_name, default_sku, console: boot_facts(board.soc()).console })
}

impl Staged {
    /// For U-Boot's prompt. None of them saves anything.
    pub fn u_boot_commands(&self, source: &Source) -> Result<Vec<String>> {
        let Source { server, tftp_port, nfs_port } = source;
        let place = match nfs_port {
            Some(port) => format!("/,port={port},mountport={port}"),
            None => self.exported_path()?.to_owned(),
        };
        let port = (*tftp_port != TFTP_PORT).then(|| format!("setenv tftpdstp {tftp_port}"));
        let arguments = format!("console={},115200 root=/dev/nfs nfsroot={server}:{place}", self.console);
        // Named with the file, the server cannot be replaced by the one that DHCP offers.
        let load = format!("dhcp && tftpboot ${{loadaddr}} {server}:{}", self.fit_name);
        // Another firmware's environment has no `pick_sku`.
        let sku = format!("setenv sku {}", self.default_sku);
        let lines = ["setenv autoload no".into(), sku, format!("setenv bootargs {arguments}")]
            .into_iter()
            .chain(port);
        Ok(lines
            .chain([format!("setenv netboot 'run pick_sku; {load} && {BOOT_SKU}'"), "run netboot".into()])
            .collect())
    }

    fn exported_path(&self) -> Result<&str> {
        let is_plain = |path: &&str| path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c));
        self.root.to_str().filter(is_plain).ok_or_else(|| {
            let help = "choose a folder whose path has only ASCII letters, digits and /._-+";
            Error::CannotRun(format!("{:?} cannot stand on a kernel's command line\nhelp: {help}", self.root))
        })
    }
}

pub struct Servers {
    tftp: async_tftp::server::TftpServer<tftp::Folder>,
    nfs: NFSTcpListener<ReadOnlyAdapter<nfs::Folder>>,
    pub tftp_port: u16,
    pub nfs_port: u16,
}

impl Servers {
    /// Port 0 is any free one.
    pub async fn bind(staged: &Staged, address: Ipv4Addr, tftp_port: u16, nfs_port: u16) -> Result<Self> {
        let real = |folder: &Path| folder.canonicalize().map_err(cannot("read", folder));
        let (tftp_address, nfs_address) =
            (SocketAddrV4::new(address, tftp_port), SocketAddrV4::new(address, nfs_port));
        let tftp = tftp::bind(real(&staged.tftp)?, tftp_address).await;
        let (tftp, tftp_port) = tftp.map_err(|cause| cannot_bind("tftp", tftp_address, &cause))?;
        // With a fixed generation, a board's handles outlive a restart of this server.
        let folder = ReadOnlyAdapter::new(nfs::Folder::new(real(&staged.root)?));
        let nfs = NFSTcpListener::bind_with_generation(&nfs_address.to_string(), folder, 1).await;
        let nfs = nfs.map_err(|cause| cannot_bind("nfs", nfs_address, &cause))?;
        Ok(Self { tftp_port, nfs_port: nfs.get_listen_port(), tftp, nfs })
    }

    pub async fn serve(self) -> Result<Infallible> {
        let stopped = tokio::select! {
            ended = self.tftp.serve() => format!("the TFTP server has stopped: {ended:?}"),
            ended = self.nfs.handle_forever() => format!("the NFS server has stopped: {ended:?}"),
        };
        Err(Error::CannotRun(stopped))
    }
}

fn cannot_bind(protocol: &str, address: SocketAddrV4, cause: &io::Error) -> Error {
    let help = match cause.kind() {
        ErrorKind::PermissionDenied if protocol == "tftp" => format!(
            "port {} needs privilege. Run this as root or with CAP_NET_BIND_SERVICE, or give --tftp-port 6969 if \
             U-Boot was built with CONFIG_TFTP_PORT; most builds insist on port {TFTP_PORT}",
            address.port()
        ),
        ErrorKind::AddrNotAvailable => "give --listen an address of this machine".into(),
        _ => format!(
            "choose another port with --{protocol}-port, or fill an existing server's folders with --export"
        ),
    };
    Error::CannotRun(format!("cannot serve {} on {address}: {cause}\nhelp: {help}", protocol.to_uppercase()))
}
