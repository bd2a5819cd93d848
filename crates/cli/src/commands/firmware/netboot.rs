//! `sideband netboot`.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use sideband_bmc::process;
use sideband_image::netboot::{self, Servers, Source, Staged, TFTP_PORT};

use super::warn;
use crate::output::{self, Outcome};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: super::Args,
    /// The address of this machine to serve on
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    listen: Ipv4Addr,
    /// The server's address as the board sees it; under QEMU, 10.0.2.2 [default: that of --listen]
    #[arg(long, value_name = "IP")]
    server: Option<Ipv4Addr>,
    /// Any other needs a U-Boot that was built with CONFIG_TFTP_PORT
    #[arg(long, value_name = "PORT", default_value_t = TFTP_PORT)]
    tftp_port: u16,
    /// For both NFS and its mount protocol
    #[arg(long, value_name = "PORT", default_value_t = 12049)]
    nfs_port: u16,
    /// Serve nothing, and fill DIR/tftp and DIR/nfs for the site's own servers, which are at --server
    #[arg(long, value_name = "DIR", requires = "server", conflicts_with_all = ["out", "listen", "nfs_port"])]
    export: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<Outcome> {
    let server = args.server.unwrap_or(args.listen);
    ensure!(
        !server.is_unspecified(),
        "a board cannot ask {server}: give this machine's address with --server"
    );
    args.inputs.run("netboot", |inputs| {
        let folder = args.export.as_ref().unwrap_or(&inputs.out);
        let staged = netboot::stage(&inputs.board, &inputs.parts, &inputs.options, folder)?;
        warn(&staged.warnings);
        let (tftp, root) = (staged.tftp.display(), staged.root.display());
        if args.export.is_some() {
            let steps = steps(&staged, &Source { server, tftp_port: args.tftp_port, nfs_port: None })?;
            output::print(&format!("Serve {tftp} by TFTP, and export {root} by NFSv3 over TCP.\n{steps}"))?;
            return Ok(Outcome::Good);
        }
        process::run_until_stopped(async {
            let servers = Servers::bind(&staged, args.listen, args.tftp_port, args.nfs_port).await?;
            let (listen, tftp_port, nfs_port) = (args.listen, servers.tftp_port, servers.nfs_port);
            let steps = steps(&staged, &Source { server, tftp_port, nfs_port: Some(nfs_port) })?;
            if server.is_loopback() {
                warn(
                    &["no board can reach loopback: give --listen IP, or for QEMU --server 10.0.2.2".into()],
                );
            }
            output::print(&format!(
                "TFTP  {listen}:{tftp_port}  {tftp}\nNFS   {listen}:{nfs_port}  {root}\n{steps}\n\
                 A file that you change in the NFS folder changes on the board. Press Ctrl-C to stop.\n"
            ))?;
            Ok(servers.serve().await?)
        })?;
        Ok(Outcome::Good)
    })
}

fn steps(staged: &Staged, source: &Source) -> Result<String> {
    Ok(format!("\nAt U-Boot's prompt:\n  {}\n", staged.u_boot_commands(source)?.join("\n  ")))
}
